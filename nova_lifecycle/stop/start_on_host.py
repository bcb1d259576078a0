# SPDX-License-Identifier: Apache-2.0
"""The host's part of starting an offloaded server."""

from collections import abc
import contextlib
import typing as ty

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
from nova_lifecycle.adapters.nova import storage
from nova_lifecycle import exceptions
from nova_lifecycle.runtime import hooks
from nova_lifecycle import states
from nova_lifecycle.stop import offload_on_host
from nova_lifecycle.stop import snapshots
from nova_lifecycle.stop import start
from nova_lifecycle.stop import state

LOG = logging.getLogger(__name__)


def unshelve(offload: state.Offload, nova: abc.Callable[[], object]) -> None:
    """Wrap a cast to unshelve a server."""
    context, instance = offload.context, offload.instance
    with locks.offload_lock(instance.uuid):
        if hosts.state_of(
                context, offload.manager.host) is states.HostState.FENCED:
            # A conductor would take it off this host, as off one that is dead.
            if (now := offload.reload()) and (
                    now.instance.task_state == task_states.UNSHELVING):
                start.undo(now, 'The host that was picked is forced down.')
            return
        try:
            offload.write(
                {state.DESTINATION: offload.manager.host, state.STALLED: None},
                task_state=task_states.SPAWNING)
        except exceptions.ServerChanged:
            LOG.info('Dropping a start that came too late', instance=instance)
            start.release_if_offloaded(context, instance.uuid)
            return
        try:
            guests.remove_stale_disks(
                offload.manager, context, instance, bool(instance.image_ref))
            nova()
        except Exception as error:
            LOG.exception('The start failed', instance=instance)
            now = offload.reload()
            if now and now.instance.task_state == task_states.SPAWNING:
                recover(now, action_log.describe(error))
            else:
                _remove_stray_guest(offload)
            return
        # Only now is it saved that the disk is on this host.
        _delete_snapshot(offload)
        offload.announce('started')


def _remove_stray_guest(offload: state.Offload) -> None:
    """This host may have been forced down while it lived, and spawned on."""
    now = servers.load(offload.context, offload.instance.uuid)
    if now and now.system_metadata.get(state.LEFT_ON) == offload.manager.host:
        guests.remove_remains(
            offload.manager, offload.context, now, with_disks=False)


def _delete_snapshot(offload: state.Offload) -> None:
    if offload.snapshot:
        snapshots.try_delete(offload.context, offload.snapshot)
        # If it is in use already, the key is left to lapse.
        with contextlib.suppress(exceptions.ServerChanged):
            offload.write({state.DELETING: None})


def unshelve_plain(call: hooks.Call) -> None:
    guests.remove_stale_disks(call.manager, call.context, call.instance)
    call()


def recover(offload: state.Offload, reason: str) -> None:
    """End a spawn that failed or was cut short."""
    columns = {**shelve.columns_before_spawn(offload.instance),
               'auto_disk_config': offload.auto_disk_config}
    if _has_whole_guest(offload):
        _keep_guest(offload, columns)
        return
    offload.failed('start', f'{start.NOT_STARTED} {reason}')
    shelve.free_devices(offload.manager, offload.context, offload.instance)
    # Half a disk must not stay here: a later start would take it for whole.
    offload.write(task_state=task_states.SHELVING_OFFLOADING, **columns)
    offload_on_host.finish(offload)


def _has_whole_guest(offload: state.Offload) -> bool:
    """A guest is made last, but after a failed spawn its disks go first."""
    manager, instance = offload.manager, offload.instance
    if instance.host != manager.host:
        return False
    power = guests.power_of(manager, instance)
    if power == power_state.RUNNING and not offload.snapshot:
        return True
    return power != power_state.NOSTATE and storage.sees_disks(
        manager, instance)


def _keep_guest(offload: state.Offload, columns: dict[str, ty.Any]) -> None:
    """Its disk may be newer than the snapshot."""
    manager, instance = offload.manager, offload.instance
    power = guests.power_of(manager, instance)
    if power != power_state.RUNNING:
        power = guests.shut_down(manager, offload.context, instance)
        offload.failed(
            'start',
            'Back on a host, which restarted before it ran. Start it again.')
    running = power == power_state.RUNNING
    offload.write(
        {**offload.keys_once_back, **dict.fromkeys(shelve.NOVA_KEYS)},
        vm_state=vm_states.ACTIVE if running else vm_states.STOPPED,
        task_state=None, power_state=power, **columns)
    shelve.record_spawn(manager, offload.context, instance)
    _delete_snapshot(offload)
    if running:
        offload.announce('started')
