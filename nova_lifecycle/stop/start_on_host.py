# SPDX-License-Identifier: Apache-2.0
"""The host's part of starting an offloaded server."""

from collections import abc
import contextlib

from nova.compute import power_state
from nova.compute import task_states
from nova.compute import vm_states
from oslo_log import log as logging

from nova_lifecycle.adapters.nova import actions as action_log
from nova_lifecycle.adapters.nova import guests
from nova_lifecycle.adapters.nova import locks
from nova_lifecycle.adapters.nova import servers
from nova_lifecycle.adapters.nova import shelve
from nova_lifecycle.adapters.nova import storage
from nova_lifecycle.adapters import types
from nova_lifecycle import exceptions
from nova_lifecycle.stop import offload_on_host
from nova_lifecycle.stop import snapshots
from nova_lifecycle.stop import start
from nova_lifecycle.stop import state

LOG = logging.getLogger(__name__)


def unshelve(
    manager: types.ComputeManager,
    context: types.Context,
    instance: types.Instance,
    mark: state.Offload,
    nova_unshelve: abc.Callable[[], object],
) -> None:
    """Wrap a cast to unshelve a marked server."""
    with locks.offload_lock(instance.uuid):
        try:
            state.write(
                context, instance,
                {state.DESTINATION: manager.host, state.STALLED: None},
                task_state=task_states.SPAWNING)
        except exceptions.ServerChanged:
            LOG.info('Dropping a start that came too late', instance=instance)
            if current := servers.load(context, instance.uuid):
                start.release_if_offloaded(context, current)
            return
        try:
            nova_unshelve()
        except Exception as error:
            LOG.exception('The start failed', instance=instance)
            now = state.reload(context, instance, mark)
            if now and now[0].task_state == task_states.SPAWNING:
                recover(manager, context, *now, action_log.describe(error))
        else:
            _started(context, instance, mark)


def _started(
    context: types.Context, instance: types.Instance, mark: state.Offload,
) -> None:
    # Only now is it saved that the disk is on this host.
    snapshots.try_delete(context, mark.snapshot)
    with contextlib.suppress(exceptions.ServerChanged):
        state.write(context, instance, state.NO_KEYS)
    state.succeeded(context, instance, mark, 'started')


def recover(
    manager: types.ComputeManager,
    context: types.Context,
    instance: types.Instance,
    mark: state.Offload,
    reason: str,
) -> None:
    """End a spawn that failed or was cut short."""
    columns = {**shelve.columns_before_spawn(instance),
               'auto_disk_config': mark.auto_disk_config}
    if _has_whole_guest(manager, instance, mark):
        _keep_guest(manager, context, instance, mark, columns)
        return
    state.failed(
        context, instance, mark, 'start', f'{start.NOT_STARTED} {reason}')
    shelve.free_devices(manager, context, instance)
    # Half a disk must not stay here: a later start would take it for whole.
    state.write(context, instance,
                task_state=task_states.SHELVING_OFFLOADING, **columns)
    offload_on_host.finish(manager, context, instance, mark)


def _has_whole_guest(
    manager: types.ComputeManager, instance: types.Instance, mark: state.Offload,
) -> bool:
    """A guest is made last, but after a failed spawn its disks go first."""
    if instance.host != manager.host:
        return False
    power = guests.power_of(manager, instance)
    if power == power_state.RUNNING and not mark.snapshot:
        return True
    return power != power_state.NOSTATE and storage.sees_disks(
        manager, instance)


def _keep_guest(
    manager: types.ComputeManager,
    context: types.Context,
    instance: types.Instance,
    mark: state.Offload,
    columns: abc.Mapping[str, object],
) -> None:
    """Its disk may be newer than the snapshot."""
    power = guests.power_of(manager, instance)
    if power != power_state.RUNNING:
        power = guests.shut_down(manager, context, instance)
        state.failed(
            context, instance, mark, 'start',
            'Back on a host, which restarted before it ran. Start it again.')
    running = power == power_state.RUNNING
    state.write(
        context, instance,
        {**state.NO_KEYS, **dict.fromkeys(shelve.NOVA_KEYS)},
        vm_state=vm_states.ACTIVE if running else vm_states.STOPPED,
        task_state=None, power_state=power, **columns)
    shelve.record_spawn(manager, context, instance)
    snapshots.try_delete(context, mark.snapshot)
    if running:
        state.succeeded(context, instance, mark, 'started')
