# SPDX-License-Identifier: Apache-2.0
"""End the plain stops and starts that nobody is working on.

If the cast is lost, or the database is away when the host saves the result,
Nova keeps the task state until nova-compute restarts, and refuses the server's
every stop and start meanwhile.
"""

from collections import abc
import threading

from nova.compute import power_state
from nova.compute import task_states
from nova.compute import vm_states
from oslo_log import log as logging

from nova_lifecycle.adapters.nova import actions as action_log
from nova_lifecycle.adapters.nova import delete as nova_delete
from nova_lifecycle.adapters.nova import servers
from nova_lifecycle.adapters.nova import shelve_on_host
from nova_lifecycle.adapters import types
from nova_lifecycle.stop import recovery
from nova_lifecycle.stop import stranding

LOG = logging.getLogger(__name__)

_TASKS = (task_states.POWERING_ON, task_states.POWERING_OFF)


def start(
    manager: types.ComputeManager,
    context: types.Context,
    instance: types.Instance,
    nova_method: abc.Callable[[], object],
) -> None:
    """Wrap a cast to start a server, for which Nova takes no lock."""
    with shelve_on_host.offload_lock(instance.uuid):
        if not stranding.finish_offload(manager, context, instance):
            nova_method()


def settle_all(
    manager: types.ComputeManager,
    context: types.Context,
    stopping: threading.Event,
) -> None:
    for uuid in servers.with_task(context, manager.host, _TASKS):
        if stopping.is_set():
            return
        with (recovery.apart(uuid, 'Could not end a stalled stop or start'),
              shelve_on_host.offload_lock(uuid, blocking=False),
              servers.host_lock(uuid, blocking=False)):
            instance = servers.load(context, uuid)
            if (instance and instance.host == manager.host and
                    instance.task_state in _TASKS and
                    recovery.is_overdue(instance.updated_at)):
                _settle(manager, context, instance)


def _settle(
    manager: types.ComputeManager,
    context: types.Context,
    instance: types.Instance,
) -> None:
    """Record what became of the guest, and do nothing to it."""
    power = nova_delete.guest_power_state(manager, instance)
    if instance.task_state == task_states.POWERING_ON:
        action, failure, goal = 'start', 'Not started.', vm_states.ACTIVE
        reached = power == power_state.RUNNING
    else:
        action, failure, goal = 'stop', 'Not stopped.', vm_states.STOPPED
        reached = power in (power_state.SHUTDOWN, power_state.CRASHED)
    LOG.warning('Ending a stalled %s', action, instance=instance)
    if not reached:
        action_log.record_failure(
            context, instance.uuid,
            action_log.request_of(context, instance.uuid, action),
            f'lifecycle_{action}', f'{failure} {recovery.INTERRUPTED}',
            manager.host)
    servers.swap(
        context, instance, task_state=None, power_state=power,
        vm_state=goal if reached else instance.vm_state)
