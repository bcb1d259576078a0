# SPDX-License-Identifier: Apache-2.0
"""Finish a soft delete or a restore, however it was left."""

from collections import abc
import contextlib

from nova.compute import task_states
from nova.compute import vm_states
from nova import exception
from oslo_log import log as logging

from nova_lifecycle.adapters.nova import delete as nova_delete
from nova_lifecycle.adapters.nova import servers
from nova_lifecycle.adapters import types
from nova_lifecycle import exceptions
from nova_lifecycle.trash import entry
from nova_lifecycle.trash import restore
from nova_lifecycle.trash import rules

LOG = logging.getLogger(__name__)

#: One of the compute manager's own methods, bound to the manager.
NovaStep = abc.Callable[[types.Context, types.Instance], object]


@contextlib.contextmanager
def _still_to_do(
    manager: types.ComputeManager,
    context: types.Context,
    uuid: str,
    task_state: str,
) -> abc.Iterator[types.Instance | None]:
    """Yield the server, unless a late or repeated cast asked for this."""
    with servers.host_lock(uuid):
        instance = servers.load(context, uuid)
        wanted = instance is not None and (
            (instance.host, instance.task_state) == (manager.host, task_state))
        yield instance if wanted else None


def soft_delete_on_host(
    manager: types.ComputeManager,
    context: types.Context,
    uuid: str,
    nova_soft_delete: NovaStep,
) -> None:
    with _still_to_do(
        manager, context, uuid, task_states.SOFT_DELETING,
    ) as instance:
        if instance is None:
            return
        try:
            nova_soft_delete(context, instance)
        except exception.UnexpectedTaskStateError:
            LOG.debug('The soft delete was overtaken', instance=instance)
        except Exception:
            # The delete stands. Each pass tries to power the guest off.
            LOG.exception('Could not power off for the trash',
                          instance=instance)
            instance = servers.load(context, uuid)
            if instance and instance.task_state == task_states.SOFT_DELETING:
                _mark_trashed(context, instance)


def restore_on_host(
    manager: types.ComputeManager,
    context: types.Context,
    uuid: str,
    nova_restore: NovaStep,
) -> None:
    with _still_to_do(
        manager, context, uuid, task_states.RESTORING,
    ) as instance:
        if instance is None:
            return
        try:
            nova_restore(context, instance)
        except Exception:
            current = servers.load(context, uuid)
            if current and current.task_state == task_states.RESTORING:
                restore.give_up(context, current)
            raise
        restore.finish(context, instance)


def _mark_trashed(context: types.Context, instance: types.Instance) -> None:
    servers.swap(
        context, instance, vm_state=vm_states.SOFT_DELETED, task_state=None)


def settle_without_host(
    context: types.Context, instance: types.Instance,
) -> None:
    """Finish in the database what a host that is down was asked to do."""
    if instance.task_state == task_states.SOFT_DELETING:
        _mark_trashed(context, instance)
    elif instance.task_state == task_states.RESTORING:
        restore.restore_in_database(context, instance, vm_states.STOPPED)


def power_off_if_running(
    manager: types.ComputeManager, context: types.Context, uuid: str,
) -> None:
    # A restore boots the guest under this lock, so it comes before or after.
    with servers.host_lock(uuid):
        instance = servers.load(context, uuid)
        if (instance is None or not entry.is_trashed(instance) or
                instance.task_state or instance.host != manager.host):
            return
        power = nova_delete.guest_power_state(manager, instance)
        if rules.may_be_running(power):
            LOG.warning('Powering off a guest that is in the trash',
                        instance=instance)
            nova_delete.power_off(manager, context, instance)
            power = nova_delete.guest_power_state(manager, instance)
        with contextlib.suppress(exceptions.ServerChanged):
            servers.swap(context, instance, power_state=power)
