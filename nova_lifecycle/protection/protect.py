# SPDX-License-Identifier: Apache-2.0
"""Set and lift a server's protection."""

from collections import abc
import functools

from nova.compute import task_states
from nova.compute import vm_states

from nova_lifecycle.adapters.nova import equipment
from nova_lifecycle.adapters.nova import locks
from nova_lifecycle.adapters.nova import migrations
from nova_lifecycle.adapters.nova import servers
from nova_lifecycle.adapters import types
from nova_lifecycle import exceptions
from nova_lifecycle.policies import servers as policies
from nova_lifecycle.runtime import notifications
from nova_lifecycle import states

_DESTROYING = (task_states.DELETING, task_states.SOFT_DELETING,
               *task_states.rebuild_states)


def shelve_loses_disk(
    context: types.Context, instance: types.Instance,
) -> bool:
    has = equipment.of_servers(context, [instance])[instance.uuid]
    return has.ephemeral_disk or has.persistent_memory


def prepare(
    context: types.Context, instance: types.Instance, protected: bool,
) -> abc.Callable[[], None]:
    context.can(
        policies.PROTECT if protected else policies.UNPROTECT,
        servers.policy_target(instance))
    if protected == instance.disable_terminate:
        return lambda: None
    _check(context, instance, protected)
    return functools.partial(_write, context, instance, protected)


def _check(
    context: types.Context, instance: types.Instance, protected: bool,
) -> None:
    task = instance.task_state
    if not protected:
        locks.check_lock(context, instance)
    elif task in _DESTROYING or states.is_trashed(instance):
        raise exceptions.Busy(
            f'Server {instance.uuid} is {task or "deleted"}, which it is too '
            f'late to prevent. If it is there afterwards, protect it then.')
    elif (task in states.SHELVE_TASKS or instance.vm_state == vm_states.SHELVED
          ) and shelve_loses_disk(context, instance):
        raise exceptions.Busy(
            f'Server {instance.uuid} is being shelved, which loses a disk. '
            f'Unshelve it, then protect it.')
    # The other cell has a row of its own, which is about to take over.
    if task and migrations.is_changing_cell(context, instance.uuid):
        raise exceptions.Busy(
            f'Server {instance.uuid} is moving to another cell. Try again '
            f'when that has ended.')


def _write(
    context: types.Context, instance: types.Instance, protected: bool,
) -> None:
    try:
        servers.swap(context, instance, disable_terminate=protected)
    except exceptions.ServerChanged:
        instance.refresh()
        _check(context, instance, protected)
        servers.swap(context, instance, disable_terminate=protected)
    notifications.about_server(
        context, 'server.protected' if protected else 'server.unprotected',
        instance)
