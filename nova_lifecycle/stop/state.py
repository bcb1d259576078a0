# SPDX-License-Identifier: Apache-2.0
"""What is stored with a server that a stop offloads.

The keys are written in the same save as the task state. They count only for
the launch that they were written in: once the server is back on a host, by
whatever way, they say nothing of a later shelve.
"""

from __future__ import annotations

from collections import abc
import dataclasses
import datetime
import typing as ty

from nova.compute import task_states
from oslo_log import log as logging

from nova_lifecycle.adapters.nova import actions as action_log
from nova_lifecycle.adapters.nova import rows
from nova_lifecycle.adapters.nova import servers
from nova_lifecycle.adapters import types
from nova_lifecycle import clock
from nova_lifecycle import conf
from nova_lifecycle import exceptions
from nova_lifecycle.stop import notifications

LOG = logging.getLogger(__name__)

CAUSE = 'lifecycle_offload_cause'
LAUNCHED_AT = 'lifecycle_offload_launched_at'
FROM_STATE = 'lifecycle_offload_from_state'
ZONE = 'lifecycle_offload_zone'
SNAPSHOT = 'lifecycle_offload_snapshot'
AUTO_DISK_CONFIG = 'lifecycle_offload_auto_disk_config'
REQUEST = 'lifecycle_offload_request'
COMMITTED = 'lifecycle_offload_committed'
STALLED = 'lifecycle_offload_stalled'
DESTINATION = 'lifecycle_offload_destination'
KEYS = (CAUSE, LAUNCHED_AT, FROM_STATE, ZONE, SNAPSHOT, AUTO_DISK_CONFIG,
        REQUEST, COMMITTED, STALLED, DESTINATION)

NO_KEYS: abc.Mapping[str, None] = dict.fromkeys(KEYS)

#: Apart from the mark: the last stop said ``retain``.
RETAIN = 'lifecycle_stop_retain'
#: Apart from the mark: a worker could not delete a snapshot, but the owner's
#: next start or delete may.
LEFTOVER = 'lifecycle_offload_leftover'

_ATTEMPTS = 3


@dataclasses.dataclass(frozen=True)
class Offload:
    #: ``stop``, ``suspend`` or ``idle``.
    cause: str
    #: The vm_state in which the offload was asked for.
    from_state: str
    zone: str
    #: None for a server that boots from a volume.
    snapshot: str | None
    auto_disk_config: bool
    #: The latest request to offload or start it. Casts of others are stale.
    request: str
    #: The host may have begun to destroy the disk: the only way is forward.
    committed: bool = False
    #: Why the host could not be freed, the last time that it tried.
    stalled: str | None = None
    #: The host that has taken up a start, even if it has yet to claim it.
    destination: str | None = None


def read(instance: types.Instance) -> Offload | None:
    stored = instance.system_metadata
    if CAUSE not in stored or (
            stored.get(LAUNCHED_AT) != clock.optional_text(
                instance.launched_at)):
        return None
    snapshot = stored.get(SNAPSHOT)
    if stored.get('shelved_image_id', snapshot) != snapshot:
        return None
    return Offload(
        cause=stored[CAUSE],
        from_state=stored.get(FROM_STATE, ''),
        zone=stored.get(ZONE, ''),
        snapshot=snapshot,
        auto_disk_config=AUTO_DISK_CONFIG in stored,
        request=stored.get(REQUEST, ''),
        committed=COMMITTED in stored,
        stalled=stored.get(STALLED),
        destination=stored.get(DESTINATION))


def keys(mark: Offload, instance: types.Instance) -> dict[str, str | None]:
    return {
        CAUSE: mark.cause,
        LAUNCHED_AT: clock.optional_text(instance.launched_at),
        FROM_STATE: mark.from_state,
        ZONE: mark.zone,
        SNAPSHOT: mark.snapshot,
        AUTO_DISK_CONFIG: 'True' if mark.auto_disk_config else None,
        REQUEST: mark.request,
        COMMITTED: 'True' if mark.committed else None,
        STALLED: mark.stalled,
        DESTINATION: mark.destination,
    }


def stage(
    instance: types.Instance, changes: abc.Mapping[str, str | None],
) -> None:
    """Change keys in the object, for Nova to save with the task state."""
    for key, value in changes.items():
        if value is None:
            instance.system_metadata.pop(key, None)
        else:
            instance.system_metadata[key] = value


def reload(
    context: types.Context, instance: types.Instance, mark: Offload,
) -> tuple[types.Instance, Offload] | None:
    """Read a server again; None if this request no longer speaks for it."""
    current = servers.load(context, instance.uuid)
    current_mark = current and read(current)
    if (current is None or not current_mark or
            current_mark.request != mark.request or
            current.task_state == task_states.DELETING):
        return None
    return current, current_mark


def write(
    context: types.Context,
    instance: types.Instance,
    keys: rows.Keys | None = None,
    **values: ty.Any,
) -> None:
    """Do ``servers.swap``, but let a lock or an unlock come in between."""
    def progress(server: types.Instance) -> tuple[str | None, ...]:
        return (server.vm_state, server.task_state,
                server.system_metadata.get(REQUEST))

    for _attempt in range(_ATTEMPTS):
        current = servers.load(context, instance.uuid, ['system_metadata'])
        if current is None or progress(current) != progress(instance):
            break
        try:
            servers.swap(context, current, keys, **values)
        except exceptions.ServerChanged:
            continue
        servers.mirror(instance, values, keys)
        return
    raise exceptions.ServerChanged(instance.uuid)


def succeeded(
    context: types.Context,
    instance: types.Instance,
    mark: Offload,
    event: str,
) -> None:
    notifications.send(context, event, instance, mark.cause)


def failed(
    context: types.Context,
    instance: types.Instance,
    mark: Offload,
    action: str,
    message: str,
) -> None:
    """Tell the owner and the operator why an ``offload`` or ``start`` failed.

    Call it before the task state is cleared, since clients read it then.
    """
    LOG.warning('%s', message, instance=instance)
    try:
        action_log.record_failure(
            context, instance.uuid, mark.request, f'lifecycle_{action}',
            message, conf.CONF.host)
    except Exception:
        LOG.exception('Could not write the action log', instance=instance)
    notifications.send(
        context, f'{action}_failed', instance, mark.cause, message)


def is_overdue(since: datetime.datetime) -> bool:
    return clock.normalize(since) <= clock.after(
        -conf.CONF.lifecycle.offload_cast_timeout)
