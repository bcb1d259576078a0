# SPDX-License-Identifier: Apache-2.0
"""The host's part of an offload.

Until the offload is committed the disk is whole, and a failure leaves the
server stopped. From then on the disk may be gone, so the server keeps its task
state until the host is free: powered on in place, it would get a blank disk.
"""

from collections import abc

from nova.compute import power_state
from nova.compute import task_states
from nova.compute import vm_states
from oslo_log import log as logging

from nova_lifecycle.adapters import cinder
from nova_lifecycle.adapters import glance
from nova_lifecycle.adapters.nova import actions as action_log
from nova_lifecycle.adapters.nova import guests
from nova_lifecycle.adapters.nova import locks
from nova_lifecycle.adapters.nova import rows
from nova_lifecycle.adapters.nova import shelve
from nova_lifecycle.adapters import types
from nova_lifecycle import clock
from nova_lifecycle import exceptions
from nova_lifecycle import states
from nova_lifecycle.stop import snapshots
from nova_lifecycle.stop import state

LOG = logging.getLogger(__name__)

NOT_OFFLOADED = 'Not offloaded; still on its host.'


def run(
    manager: types.ComputeManager,
    context: types.Context,
    instance: types.Instance,
    mark: state.Offload,
    nova_method: abc.Callable[[], object],
) -> None:
    """Wrap a cast to shelve or to offload a marked server."""
    with locks.offload_lock(instance.uuid):
        now = state.reload(context, instance, mark)
        if now is None or (now[0].host, now[0].task_state) != (
                manager.host, instance.task_state):
            LOG.info('Dropping a shelve that came too late', instance=instance)
            return
        current, mark = now
        if current.task_state == task_states.SHELVING and (
                current.vm_state != mark.from_state):
            undo(manager, context, current, mark,
                 f'It became {current.vm_state} meanwhile.')
            return

        def steps() -> None:
            nova_method()
            if instance.vm_state == vm_states.SHELVED:
                _tear_down(manager, context, instance)

        _attempt(manager, context, instance, mark, steps)


def finish(
    manager: types.ComputeManager,
    context: types.Context,
    instance: types.Instance,
    mark: state.Offload,
) -> None:
    """Free the host of a server whose disk is in a snapshot or a volume."""
    cinder.mend_attachments(instance)
    _attempt(manager, context, instance, mark,
             lambda: _tear_down(manager, context, instance))


def _tear_down(
    manager: types.ComputeManager,
    context: types.Context,
    instance: types.Instance,
) -> None:
    if instance.task_state is None:
        state.write(
            context, instance, task_state=task_states.SHELVING_OFFLOADING)
    shelve.tear_down(manager, context, instance)


def commit(
    manager: types.ComputeManager,
    context: types.Context,
    instance: types.Instance,
    mark: state.Offload,
) -> None:
    """Pass the point of no return, just before Nova destroys the disk."""
    if mark.committed or instance.vm_state == vm_states.SHELVED_OFFLOADED:
        return
    if mark.snapshot:
        glance.check_snapshot(context, mark.snapshot)
    power = guests.shut_down(manager, context, instance)
    state.write(
        context, instance,
        {state.COMMITTED: 'True', 'shelved_image_id': mark.snapshot,
         'shelved_at': clock.now().isoformat(timespec='microseconds')},
        vm_state=vm_states.SHELVED, power_state=power,
        task_state=task_states.SHELVING_OFFLOADING)


def _attempt(
    manager: types.ComputeManager,
    context: types.Context,
    instance: types.Instance,
    mark: state.Offload,
    steps: abc.Callable[[], object],
) -> None:
    try:
        steps()
    except Exception as error:
        LOG.exception('The offload failed', instance=instance)
        _after_failure(
            manager, context, instance, mark, action_log.describe(error))
        return
    if not mark.destination:
        state.succeeded(context, instance, mark, 'offloaded')
    if mark.stalled or mark.destination:
        try:
            state.write(context, instance, {
                state.STALLED: None, state.DESTINATION: None})
        except exceptions.ServerChanged:
            LOG.debug('It is being started already', instance=instance)


def _after_failure(
    manager: types.ComputeManager,
    context: types.Context,
    instance: types.Instance,
    mark: state.Offload,
    reason: str,
) -> None:
    now = state.reload(context, instance, mark)
    if now is None or now[0].task_state not in states.SHELVE_TASKS:
        return
    current, mark = now
    if current.vm_state not in states.SHELVED_STATES or (
        current.vm_state == vm_states.SHELVED and not mark.committed and
        guests.has_guest(manager, current)
    ):
        undo(manager, context, current, mark, reason)
        return
    message = f'Its host is not yet free, and will try again. {reason}'
    if mark.stalled != message[:rows.MAX_VALUE_LENGTH]:
        if not mark.destination:
            state.failed(context, current, mark, 'offload', message)
        state.write(context, current, {state.STALLED: message})


def undo(
    manager: types.ComputeManager,
    context: types.Context,
    instance: types.Instance,
    mark: state.Offload,
    reason: str,
) -> None:
    """Leave a server whose disk is whole stopped on its host."""
    if instance.vm_state == vm_states.SHELVED:
        state.write(
            context, instance, dict.fromkeys(shelve.NOVA_KEYS),
            vm_state=vm_states.STOPPED, task_state=task_states.SHELVING)
    values: dict[str, object] = {}
    if instance.vm_state == mark.from_state:
        try:
            with locks.host_lock(instance.uuid):
                values['power_state'] = guests.shut_down(
                    manager, context, instance)
            values['vm_state'] = vm_states.STOPPED
        except Exception:
            LOG.exception('Could not power off', instance=instance)
            reason = f'It could not be powered off. {reason}'
    deleted = snapshots.try_delete(context, mark.snapshot)
    _end_on_host(context, instance, mark, reason, values, deleted)


def undo_without_host(
    context: types.Context, instance: types.Instance, mark: state.Offload,
) -> None:
    """Leave a server stopped on a dead host, from where it is evacuated."""
    stopped: dict[str, object] = {
        'vm_state': vm_states.STOPPED, 'power_state': power_state.SHUTDOWN}
    _end_on_host(
        context, instance, mark, 'That host is down.',
        stopped if instance.vm_state == mark.from_state else {},
        snapshot_gone=not mark.snapshot)


def _end_on_host(
    context: types.Context,
    instance: types.Instance,
    mark: state.Offload,
    reason: str,
    values: abc.Mapping[str, object],
    snapshot_gone: bool,
) -> None:
    state.failed(
        context, instance, mark, 'offload', f'{NOT_OFFLOADED} {reason}')
    leftover = {} if snapshot_gone else {state.LEFTOVER: 'True'}
    state.write(context, instance, {**state.NO_KEYS, **leftover},
                task_state=None, **values)
