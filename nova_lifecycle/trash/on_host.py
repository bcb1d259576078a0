# SPDX-License-Identifier: Apache-2.0
"""A host's part: power the trash off, and boot what is restored."""

from collections import abc
import contextlib

from nova.compute import task_states
from nova.compute import vm_states
from nova import exception
from oslo_log import log as logging

from nova_lifecycle.adapters.nova import attachments
from nova_lifecycle.adapters.nova import guests
from nova_lifecycle.adapters.nova import locks
from nova_lifecycle.adapters.nova import rows
from nova_lifecycle.adapters.nova import servers
from nova_lifecycle.adapters import types
from nova_lifecycle import exceptions
from nova_lifecycle.runtime import hooks
from nova_lifecycle import states
from nova_lifecycle.trash import control
from nova_lifecycle.trash import delete
from nova_lifecycle.trash import entry
from nova_lifecycle.trash import release
from nova_lifecycle.trash import restore

LOG = logging.getLogger(__name__)


@contextlib.contextmanager
def _still_to_do(
    call: hooks.Call, task_state: str,
) -> abc.Iterator[types.Instance | None]:
    """Yield the server, unless a cast and a pass have both come for it."""
    with locks.host_lock(call.instance.uuid):
        instance = servers.load(call.context, call.instance.uuid)
        wanted = instance and (instance.host, instance.task_state) == (
            call.manager.host, task_state)
        yield instance if wanted else None


def soft_delete(call: hooks.Call) -> None:
    # A start that is under way holds only the first of the two locks.
    with (locks.offload_lock(call.instance.uuid)
          if release.is_under_way(call.instance) else contextlib.nullcontext(),
          _still_to_do(call, task_states.SOFT_DELETING) as instance):
        if instance is None or (
            release.is_under_way(instance) and
            not release.on_host(call.manager, call.context, instance)
        ):
            return
        try:
            call(instance)
        except exception.UnexpectedTaskStateError:
            LOG.debug('The soft delete was overtaken', instance=instance)
        except Exception:
            # The delete stands. Each pass tries to power the guest off.
            LOG.exception('Could not power off for the trash',
                          instance=instance)
            instance = servers.load(call.context, instance.uuid)
            if instance and instance.task_state == task_states.SOFT_DELETING:
                delete.finish_in_database(call.context, instance)


def boot(call: hooks.Call) -> None:
    with _still_to_do(call, task_states.RESTORING) as instance:
        if instance is None:
            return
        if entry.TO_CONNECT in instance.system_metadata:
            try:
                attachments.connect(call.manager, call.context, instance)
            except Exception:
                # Its disk is back all the same, and a start tries again.
                restore.leave_off(call.context, instance)
                raise
            control.write(call.context, instance, {entry.TO_CONNECT: None})
        if instance.system_metadata.get(entry.RESTORES_TO) not in (
                None, vm_states.ACTIVE):
            restore.leave_off(call.context, instance)
            return
        try:
            call(instance)
        except Exception:
            current = servers.load(call.context, instance.uuid)
            if current and current.task_state == task_states.RESTORING:
                restore.give_up(call.context, current)
            raise
        restore.finish(call.context, instance)


def repeat_cast(
    manager: types.ComputeManager, context: types.Context, seen: rows.Seen,
) -> None:
    """Do what the cast for a server's task would have had the host do."""
    instance = servers.load(context, seen.uuid)
    if instance and instance.task_state == task_states.SOFT_DELETING:
        manager.soft_delete_instance(context, instance)
    elif instance and instance.task_state == task_states.RESTORING:
        manager.restore_instance(context, instance)


def power_off_if_running(
    manager: types.ComputeManager, context: types.Context, uuid: str,
) -> None:
    # A restore boots the guest under this lock, so it comes before or after.
    with locks.host_lock(uuid):
        instance = servers.load(context, uuid)
        if (instance is None or not states.is_trashed(instance) or
                instance.task_state or instance.host != manager.host):
            return
        power = guests.power_of(manager, instance)
        if states.may_be_running(power):
            LOG.warning('Powering off a guest that is in the trash',
                        instance=instance)
            guests.power_off(manager, context, instance)
            power = guests.power_of(manager, instance)
        with contextlib.suppress(exceptions.ServerChanged):
            servers.swap(context, instance, power_state=power)
