# SPDX-License-Identifier: Apache-2.0
"""What is stored with a trashed server that is being offloaded.

It stays ``soft-delete`` throughout, and its task says how far it is:

``shelving``
    Asked for. Its host has not taken it up.
``shelving_image_pending_upload``, ``shelving_image_uploading``
    Only its host sets these, under the offload lock. Whoever clears one, or
    the first, calls the offload off, and the disk is whole.
``shelving_offloading``
    The disk may be gone: the only way is forward.

The keys mean nothing without one of those tasks, but for those of a failure.
"""

from collections import abc
import dataclasses
import typing as ty

from nova.compute import power_state
from nova.compute import task_states
from oslo_log import log as logging

from nova_lifecycle.adapters.nova import shelve
from nova_lifecycle.adapters import types
from nova_lifecycle import clock
from nova_lifecycle import states
from nova_lifecycle.stop import service as stop
from nova_lifecycle.trash import service as trash
from nova_lifecycle.trash_offload import rules

LOG = logging.getLogger(__name__)

#: New for each try. Missing if the server has no disk of its own.
SNAPSHOT = 'lifecycle_trash_offload_snapshot'
ZONE = 'lifecycle_trash_offload_zone'
#: Why the latest try failed, or has stalled.
ERROR = 'lifecycle_trash_offload_error'
FAILURES = 'lifecycle_trash_offload_failures'
RETRY_AT = 'lifecycle_trash_offload_retry_at'
KEYS = (SNAPSHOT, ZONE, ERROR, FAILURES, RETRY_AT)


def is_offloading(instance: types.Instance) -> bool:
    return (states.is_trashed(instance) and bool(instance.host) and
            instance.task_state in states.SHELVE_TASKS)


def is_releasing(instance: types.Instance) -> bool:
    return instance.system_metadata.get(trash.RELEASE, 'done') != 'done'


def is_due(instance: types.Instance) -> bool:
    record = trash.entry_of(instance)
    return record.purge_begun or record.deadline.falls_by(clock.now())


def is_failing(instance: types.Instance) -> bool:
    stored = instance.system_metadata
    if is_offloading(instance):
        return ERROR in stored
    retry_at = clock.from_text(stored.get(RETRY_AT))
    return retry_at is not None and clock.now() < retry_at


def _keys_of_offloaded(
    context: types.Context, instance: types.Instance,
) -> dict[str, str | None]:
    stored = instance.system_metadata
    return {
        **shelve.keys_of_shelved(instance, stored.get(SNAPSHOT)),
        **stop.keys_of_offloaded(
            context, instance, 'trash', stored.get(ZONE, ''),
            stored.get(SNAPSHOT))}


def commit(context: types.Context, instance: types.Instance) -> None:
    """Pass the point of no return, and say where the disk now is."""
    trash.write(
        context, instance, _keys_of_offloaded(context, instance),
        task_state=task_states.SHELVING_OFFLOADING,
        power_state=power_state.SHUTDOWN)


def end(context: types.Context, instance: types.Instance) -> None:
    # The keys again, as Nova may have saved system_metadata whole meanwhile.
    trash.write(context, instance, {
        **dict.fromkeys((*KEYS, trash.TO_CONNECT)),
        **_keys_of_offloaded(context, instance),
    }, task_state=None, **shelve.NO_HOST)
    trash.announce(context, 'offloaded', instance, trash.entry_of(instance))


def give_up(
    context: types.Context, instance: types.Instance, reason: str,
) -> None:
    """Leave a server whose disk is whole on its host, for a later try."""
    failures = int(instance.system_metadata.get(FAILURES, 0)) + 1
    _failed(context, instance, reason, {
        FAILURES: str(failures),
        RETRY_AT: clock.to_text(clock.after(rules.retry_delay(failures))),
    }, task_state=None)


def stall(
    context: types.Context, instance: types.Instance, reason: str,
) -> None:
    """Say, once, that the host could not be freed."""
    if ERROR not in instance.system_metadata:
        _failed(context, instance, reason, {})


def _failed(
    context: types.Context, instance: types.Instance, reason: str,
    keys: abc.Mapping[str, str], **values: ty.Any,
) -> None:
    LOG.warning('Not offloaded from the trash: %s', reason, instance=instance)
    trash.write(context, instance, {**keys, ERROR: reason}, **values)
    trash.announce(context, 'offload_failed', instance, dataclasses.replace(
        trash.entry_of(instance), purge_error=reason))
