# SPDX-License-Identifier: Apache-2.0
"""The host's part of starting an offloaded server."""

from collections import abc
import contextlib

from nova.compute import power_state
from nova.compute import task_states
from nova.compute import vm_states
from oslo_log import log as logging

from nova_lifecycle.adapters.nova import actions as action_log
from nova_lifecycle.adapters.nova import delete as nova_delete
from nova_lifecycle.adapters.nova import guests
from nova_lifecycle.adapters.nova import servers
from nova_lifecycle.adapters.nova import shelve
from nova_lifecycle.adapters.nova import shelve_on_host
from nova_lifecycle.adapters import types
from nova_lifecycle import exceptions
from nova_lifecycle.stop import offload_on_host
from nova_lifecycle.stop import records
from nova_lifecycle.stop import snapshots
from nova_lifecycle.stop import start
from nova_lifecycle.stop import state

LOG = logging.getLogger(__name__)


def unshelve(
    manager: types.ComputeManager,
    context: types.Context,
    instance: types.Instance,
    mark: state.Mark,
    nova_unshelve: abc.Callable[[], object],
) -> None:
    """Wrap a cast to unshelve a marked server."""
    with shelve_on_host.offload_lock(instance.uuid):
        try:
            records.write(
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
            now = records.reload(context, instance, mark)
            if now and now[0].task_state == task_states.SPAWNING:
                settle(manager, context, *now, action_log.describe(error))
        else:
            _landed(context, instance, mark)


def _landed(
    context: types.Context, instance: types.Instance, mark: state.Mark,
) -> None:
    # Only now is it saved that the disk is on this host.
    snapshots.try_delete(context, mark.snapshot)
    with contextlib.suppress(exceptions.ServerChanged):
        records.write(context, instance, state.NO_KEYS)
    records.succeeded(context, instance, mark, 'started')


def settle(
    manager: types.ComputeManager,
    context: types.Context,
    instance: types.Instance,
    mark: state.Mark,
    reason: str,
) -> None:
    """End a spawn that failed or was cut short."""
    columns = {**shelve_on_host.columns_before_spawn(instance),
               'auto_disk_config': mark.auto_disk_config}
    if _has_whole_guest(manager, instance, mark):
        _keep_guest(manager, context, instance, mark, columns)
        return
    records.failed(
        context, instance, mark, 'start', f'{start.NOT_STARTED} {reason}')
    shelve_on_host.free_devices(manager, context, instance)
    # Half a disk must not stay here: a later start would take it for whole.
    records.write(context, instance,
                  task_state=task_states.SHELVING_OFFLOADING, **columns)
    offload_on_host.finish(manager, context, instance, mark)


def _has_whole_guest(
    manager: types.ComputeManager, instance: types.Instance, mark: state.Mark,
) -> bool:
    """A guest is made last, but after a failed spawn its disks go first."""
    if instance.host != manager.host:
        return False
    power = nova_delete.guest_power_state(manager, instance)
    if power == power_state.RUNNING and not mark.snapshot:
        return True
    return power != power_state.NOSTATE and guests.sees_disks(
        manager, instance)


def _keep_guest(
    manager: types.ComputeManager,
    context: types.Context,
    instance: types.Instance,
    mark: state.Mark,
    columns: abc.Mapping[str, object],
) -> None:
    """Its disk may be newer than the snapshot."""
    power = nova_delete.guest_power_state(manager, instance)
    if power != power_state.RUNNING:
        power = shelve_on_host.shut_down(manager, context, instance)
        records.failed(
            context, instance, mark, 'start',
            'Back on a host, which restarted before it ran. Start it again.')
    running = power == power_state.RUNNING
    records.write(
        context, instance,
        {**state.NO_KEYS, **dict.fromkeys(shelve.NOVA_KEYS)},
        vm_state=vm_states.ACTIVE if running else vm_states.STOPPED,
        task_state=None, power_state=power, **columns)
    shelve_on_host.record_spawn(manager, context, instance)
    snapshots.try_delete(context, mark.snapshot)
    if running:
        records.succeeded(context, instance, mark, 'started')
