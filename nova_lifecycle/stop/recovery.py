# SPDX-License-Identifier: Apache-2.0
"""Finish or undo the stops, offloads and starts that nobody is working on.

If a cast is lost, or the database is away when the host saves the result, Nova
keeps the task state until nova-compute restarts, and refuses all else.
"""

from collections import abc
import contextlib
import threading

from nova.compute import power_state
from nova.compute import task_states
from nova.compute import vm_states
from oslo_log import log as logging

from nova_lifecycle.adapters.nova import actions as action_log
from nova_lifecycle.adapters.nova import guests
from nova_lifecycle.adapters.nova import hosts
from nova_lifecycle.adapters.nova import locks
from nova_lifecycle.adapters.nova import rpc
from nova_lifecycle.adapters.nova import servers
from nova_lifecycle.adapters.nova import shelve
from nova_lifecycle.adapters import types
from nova_lifecycle import exceptions
from nova_lifecycle import states
from nova_lifecycle.stop import offload_on_host
from nova_lifecycle.stop import queries
from nova_lifecycle.stop import rules
from nova_lifecycle.stop import start
from nova_lifecycle.stop import start_on_host
from nova_lifecycle.stop import state

LOG = logging.getLogger(__name__)

INTERRUPTED = 'A service restarted, or a message was lost. Try again.'

_TASKS = (task_states.POWERING_ON, task_states.POWERING_OFF)


@contextlib.contextmanager
def apart(uuid: str, failure: str) -> abc.Iterator[None]:
    """Keep one server's trouble from the others. The next pass tries again."""
    try:
        yield
    except (locks.Busy, exceptions.ServerChanged):
        LOG.debug('Someone else is at work', instance_uuid=uuid)
    except Exception:
        LOG.exception(failure, instance_uuid=uuid)


def query_unfinished(context: types.Context, host: str | None) -> list[str]:
    return queries.unfinished(
        context, state.CAUSE, state.DESTINATION, host)


def unfinished(context: types.Context, host: str | None) -> list[str]:
    if rpc.has_database():
        return query_unfinished(context, host)
    return rpc.conductor().call(context, 'unfinished_offloads', host=host)


class Recovery:
    """One service's passes.

    A cast may be waiting in a queue, so its work is undone only once it is
    overdue: after the timeout, or if it was waiting when this service started
    and still is a pass later.
    """

    def __init__(
        self,
        stopping: threading.Event,
        manager: types.ComputeManager | None = None,
    ) -> None:
        self._stopping = stopping
        self._manager = manager
        self._host = manager.host if manager else None
        self._lock = (locks.offload_lock if manager else
                      locks.scheduling_lock)
        self._waiting_at_start: set[tuple[str, str]] = set()

    def run(self, context: types.Context, starting_up: bool = False) -> None:
        """Work in the context's cell."""
        for uuid in unfinished(context, self._host):
            if self._stopping.is_set():
                return
            with (apart(uuid, 'Could not recover an offload or a start'),
                  self._lock(uuid, blocking=False)):
                self._recover(context, uuid, starting_up)

    def _recover(
        self, context: types.Context, uuid: str, starting_up: bool,
    ) -> None:
        instance = servers.load(context, uuid)
        mark = instance and state.read(instance)
        if instance is None or not mark:
            return
        outlived_restart = (uuid, mark.request) in self._waiting_at_start
        if starting_up:
            self._waiting_at_start.add((uuid, mark.request))
        overdue = outlived_restart or state.is_overdue(instance.updated_at)
        progress = rules.Progress(
            instance.vm_state, instance.task_state, instance.host,
            mark.destination)
        if self._manager is None:
            fenced = progress.owner is not None and hosts.state_of(
                context, progress.owner) is states.HostState.FENCED
            step = rules.conductor_step(progress, overdue, fenced)
        elif progress.owner is None:
            # The cast that this host's restart lost may have been this one.
            step = rules.conductor_step(progress, outlived_restart, False)
        elif progress.owner == self._host:
            step = rules.host_step(progress, overdue)
        else:
            return
        if step is not None:
            LOG.info('Recovering: %s', step.value, instance=instance)
            self._take(step, context, instance, mark)

    def _take(
        self,
        step: rules.Step,
        context: types.Context,
        instance: types.Instance,
        mark: state.Offload,
    ) -> None:
        manager = self._manager
        match step:
            case rules.Step.UNDO_START:
                start.undo(context, instance, mark, INTERRUPTED)
            case rules.Step.UNDO_OFFLOAD if manager is None:
                offload_on_host.undo_without_host(context, instance, mark)
            case rules.Step.UNDO_OFFLOAD:
                offload_on_host.undo(manager, context, instance, mark, INTERRUPTED)
            case rules.Step.TEAR_DOWN:
                offload_on_host.finish(manager, context, instance, mark)
            case rules.Step.SETTLE_SPAWN:
                start_on_host.recover(manager, context, instance, mark, INTERRUPTED)
            case rules.Step.FORGET_HOST:
                shelve.free_devices(manager, context, instance)
                state.write(context, instance, {state.DESTINATION: None},
                            **shelve.NO_HOST)


def end_stalled(
    manager: types.ComputeManager,
    context: types.Context,
    stopping: threading.Event,
) -> None:
    for uuid in servers.with_task(context, manager.host, _TASKS):
        if stopping.is_set():
            return
        with (apart(uuid, 'Could not end a stalled stop or start'),
              locks.offload_lock(uuid, blocking=False),
              locks.host_lock(uuid, blocking=False)):
            instance = servers.load(context, uuid)
            if (instance and instance.host == manager.host and
                    instance.task_state in _TASKS and
                    state.is_overdue(instance.updated_at)):
                _end_stalled(manager, context, instance)


def _end_stalled(
    manager: types.ComputeManager,
    context: types.Context,
    instance: types.Instance,
) -> None:
    """Record what became of the guest, and do nothing to it."""
    power = guests.power_of(manager, instance)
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
            f'lifecycle_{action}', f'{failure} {INTERRUPTED}',
            manager.host)
    servers.swap(
        context, instance, task_state=None, power_state=power,
        vm_state=goal if reached else instance.vm_state)
