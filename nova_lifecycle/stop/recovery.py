# SPDX-License-Identifier: Apache-2.0
"""Finish or undo the stops, offloads and starts that nobody is working on.

If a cast is lost, or the database is away when the host saves the result, Nova
keeps the task state until nova-compute restarts, and refuses all else.
"""

from nova.compute import power_state
from nova.compute import task_states
from nova.compute import vm_states
from oslo_log import log as logging

from nova_lifecycle.adapters.nova import actions as action_log
from nova_lifecycle.adapters.nova import guests
from nova_lifecycle.adapters.nova import hosts
from nova_lifecycle.adapters.nova import locks
from nova_lifecycle.adapters.nova import servers
from nova_lifecycle.adapters.nova import shelve
from nova_lifecycle.adapters import types
from nova_lifecycle.runtime import workers as runtime
from nova_lifecycle import states
from nova_lifecycle.stop import dead_host
from nova_lifecycle.stop import offload_on_host
from nova_lifecycle.stop import queries
from nova_lifecycle.stop import rules
from nova_lifecycle.stop import start
from nova_lifecycle.stop import start_on_host
from nova_lifecycle.stop import state

LOG = logging.getLogger(__name__)

INTERRUPTED = 'A service restarted, or a message was lost. Try again.'

_OFF = (power_state.SHUTDOWN, power_state.CRASHED)
#: By each task that a host ends: its action, what that leaves if it works,
#: and what is said if it has not.
_TASKS = {
    task_states.POWERING_ON: (
        'start', (power_state.RUNNING,), vm_states.ACTIVE, 'Not started.'),
    task_states.POWERING_OFF: (
        'stop', _OFF, vm_states.STOPPED, 'Not stopped.'),
    task_states.RESUMING: (
        'resume', (power_state.RUNNING,), vm_states.ACTIVE, 'Not resumed.'),
    task_states.SUSPENDING: (
        'suspend', (*_OFF, power_state.SUSPENDED), vm_states.SUSPENDED,
        'Not suspended.'),
}


class Recovery(runtime.Worker):
    """One service's passes, in a compute or in a conductor.

    A cast may be waiting in a queue, so its work is undone only once it is
    overdue: after the timeout, or if it was waiting when this service started
    and still is a pass later.
    """

    interval_option = 'offload_poll_interval'

    def __init__(self, service: types.Service) -> None:
        super().__init__(service)
        self._host = service.host if self.binary == runtime.COMPUTE else None
        self._waiting_at_start: set[tuple[str, str]] = set()

    def recover_cell(
        self, context: types.Context, starting_up: bool = False,
    ) -> None:
        lock = locks.offload_lock if self._host else locks.scheduling_lock

        def recover(uuid: str) -> None:
            with lock(uuid, blocking=False):
                instance = servers.load(context, uuid)
                # The trash ends its own offloads, which have the same tasks.
                if instance is None or states.is_trashed(instance):
                    return
                if offload := state.read(
                        context, instance, self._host and self.manager):
                    step = self._choose(offload)
                    if starting_up:
                        self._waiting_at_start.add((uuid, offload.request))
                    if step:
                        _take(step, offload)

        runtime.for_each(queries.unfinished(context, self._host), recover)

    def _choose(self, offload: state.Offload) -> rules.Step | None:
        instance = offload.instance
        outlived = (instance.uuid, offload.request) in self._waiting_at_start
        overdue = outlived or state.is_overdue(instance)
        progress = rules.Progress(
            instance.vm_state, instance.task_state, instance.host,
            offload.destination, offload.committed)
        if self._host is None:
            fenced = progress.owner is not None and hosts.state_of(
                offload.context, progress.owner) is states.HostState.FENCED
            return rules.conductor_step(progress, overdue, fenced)
        if progress.owner is None:
            # The cast that this host's restart lost may have been this one.
            return rules.conductor_step(progress, outlived, False)
        if progress.owner == self._host:
            return rules.host_step(progress, overdue)
        return None


def _take(step: rules.Step, offload: state.Offload) -> None:
    LOG.info('Recovering: %s', step.value, instance=offload.instance)
    match step:
        case rules.Step.LEAVE_DEAD_HOST:
            dead_host.leave(offload)
        case rules.Step.UNDO_START:
            dead_host.let_go(offload.context, offload.instance)
            start.undo(offload, INTERRUPTED)
        case rules.Step.UNDO_OFFLOAD if offload.manager is None:
            offload_on_host.undo_without_host(offload)
        case rules.Step.UNDO_OFFLOAD:
            offload_on_host.undo(offload, INTERRUPTED)
        case rules.Step.TEAR_DOWN:
            offload_on_host.finish(offload)
        case rules.Step.END_SPAWN:
            start_on_host.recover(offload, INTERRUPTED)
        case rules.Step.FORGET_HOST:
            shelve.free_devices(
                offload.manager, offload.context, offload.instance)
            offload.write({state.DESTINATION: None}, **shelve.NO_HOST)


def end_stalled(manager: types.ComputeManager, context: types.Context) -> None:
    def look(uuid: str) -> None:
        with (locks.offload_lock(uuid, blocking=False),
              locks.host_lock(uuid, blocking=False)):
            instance = servers.load(context, uuid)
            if (instance and instance.host == manager.host and
                    instance.task_state in _TASKS and
                    state.is_overdue(instance)):
                _end_stalled(manager, context, instance)

    runtime.for_each(
        servers.with_task(context, _TASKS, host=manager.host), look)


def _end_stalled(
    manager: types.ComputeManager,
    context: types.Context,
    instance: types.Instance,
) -> None:
    """Record what became of the guest, and do nothing to it."""
    power = guests.power_of(manager, instance)
    action, powers, goal, failure = _TASKS[instance.task_state]
    reached = power in powers
    LOG.warning('Ending a stalled %s', action, instance=instance)
    if not reached:
        action_log.record_failure(
            context, instance.uuid,
            action_log.request_of(context, instance.uuid, action),
            f'lifecycle_{action}', f'{failure} {INTERRUPTED}',
            manager.host)
    servers.swap(
        context, instance, task_state=None, power_state=power,
        vm_state=goal if reached else instance.vm_state)
