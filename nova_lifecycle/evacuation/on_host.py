# SPDX-License-Identifier: Apache-2.0
"""What nova-compute does at each end of a move, so that none runs twice."""

import dataclasses
import threading

from nova.compute import task_states
from nova.compute import vm_states
from nova import exception
from oslo_log import log as logging

from nova_lifecycle.adapters.nova import evacuate
from nova_lifecycle.adapters.nova import guests
from nova_lifecycle.adapters.nova import locks
from nova_lifecycle.adapters.nova import migrations
from nova_lifecycle.adapters.nova import rpc
from nova_lifecycle.adapters.nova import servers
from nova_lifecycle.adapters.nova import storage
from nova_lifecycle.adapters import placement
from nova_lifecycle.adapters import types
from nova_lifecycle.evacuation import records
from nova_lifecycle.evacuation import rules
from nova_lifecycle.runtime import hooks
from nova_lifecycle.runtime import workers as runtime
from nova_lifecycle import states

LOG = logging.getLogger(__name__)


@dataclasses.dataclass
class _Arrival:
    context: types.Context
    migration_id: int
    source: str
    #: Nova writes this host's connections into them as it attaches.
    mappings: storage.Mappings
    spawned: bool = False

    def is_over(self, uuid: str) -> bool:
        """Whether only Nova's last records failed. It may be in use by now."""
        now = self.spawned and servers.load(self.context, uuid, ())
        return bool(now and now.host != self.source)


_BOOT_TASKS = (
    task_states.POWERING_ON, task_states.RESUMING, task_states.RESTORING,
    task_states.REBOOTING_HARD)

_this_thread = threading.local()
# The managers' ids and migration ids of the evacuations being received.
_receiving: list[tuple[int, int]] = []


class Endpoint:
    """What a job asks of a host."""

    target = rpc.ENDPOINT_TARGET

    def __init__(self, service: types.Service) -> None:
        self._manager = service.manager

    def look_for_disks(
        self, context: types.Context, server_ids: list[str],
    ) -> dict[str, bool]:
        return storage.look_for_disks(self._manager, context, server_ids)

    def find_disks(
        self, context: types.Context, server_ids: list[str],
    ) -> list[str]:
        """Answer an old conductor, which takes a server left out for a no.

        So a doubt is a yes. It is checked again before a guest is made.
        """
        seen = storage.look_for_disks(self._manager, context, server_ids)
        return [each for each in server_ids if seen.get(each, True)]

    def is_receiving(self, context: types.Context, migration_id: int) -> bool:
        return (id(self._manager), migration_id) in _receiving


def receive(call: hooks.Call) -> None:
    """Do an evacuation, unless it was taken back while its cast was queued."""
    if not call.kwargs.get('recreate'):
        call()
        return
    context, migration = call.context.elevated(), call.kwargs['migration']
    key = (id(call.manager), migration.id if migration else 0)
    _receiving.append(key)
    try:
        if migration and migrations.swap_status(
            context, migration.id, states.ACCEPTED, states.BEGUN,
            dest_compute=call.manager.host,
        ):
            _rebuild(context, migration.id, call)
        else:
            LOG.warning('Dropped an evacuation that was called off, or has '
                        'been begun already', instance=call.instance)
    finally:
        _receiving.remove(key)


def _rebuild(
    context: types.Context, migration_id: int, call: hooks.Call,
) -> None:
    manager, instance = call.manager, call.instance
    try:
        mappings = call.kwargs.get('bdms') or instance.get_bdms()
        _this_thread.arrival = _Arrival(
            context, migration_id, instance.host, mappings)
        args = {'bdms': mappings}
        if instance.vm_state in rules.KEPT:
            args['target_state'] = vm_states.STOPPED
        if call.kwargs.get('on_shared_storage') and (
                not storage.surely_sees_disks(manager, instance, mappings)):
            # Nova's own check would pass, and it would make a blank disk. It
            # refuses, and cleans up, if this differs from its yes or no.
            args['on_shared_storage'] = 'not seen'
        manager = evacuate.binding_once(
            manager, call.kwargs.get('request_spec'))
        manager = evacuate.without_keys(manager, mappings)
        call(evacuate.ending_task_with_move(manager), context, **args)
    except Exception:
        # Nova's first and last steps leave the record as it is if they fail.
        # The old host removes its guest only after a move that is done.
        arrival = _arrival()
        done = arrival and arrival.is_over(instance.uuid)
        if not done:
            _note_failure(context, instance.uuid)
        migrations.swap_status(context, migration_id, states.BEGUN,
                               states.DONE if done else states.FAILED)
        raise
    finally:
        _this_thread.arrival = None


def _note_failure(context: types.Context, uuid: str) -> None:
    """Its old host may be back, and start it, before a job has seen this."""
    with runtime.sparing(uuid):
        if now := servers.load(context, uuid):
            servers.swap(context, now, {records.TO_RECONNECT: 'True'})


def _arrival() -> _Arrival | None:
    return getattr(_this_thread, 'arrival', None)


def after_spawn(call: hooks.Call) -> None:
    """Check that a move still stands, and keep a trashed server trashed."""
    manager, instance, arrival = call.manager, call.instance, _arrival()
    if arrival is None:
        call()
        return
    status = migrations.status_of(arrival.context, arrival.migration_id)
    if status not in (states.BEGUN, states.COMPLETED):
        LOG.warning('The evacuation was called off, so its guest is removed',
                    instance=instance)
        _this_thread.called_off = arrival
        guests.remove_guest(
            manager, arrival.context, instance, arrival.mappings,
            with_disks=status is None)
        if status is None:
            raise exception.InstanceNotFound(instance_id=instance.uuid)
        # The one error after which Nova leaves the task state alone.
        raise exception.UnexpectedTaskStateError(
            instance_uuid=instance.uuid, expected=task_states.REBUILD_SPAWNING,
            actual='called off')
    vm_state, launched_at = instance.vm_state, instance.launched_at
    task_state = instance.task_state
    call()
    arrival.spawned = True
    # Until the row names this host, a request would be sent to the dead one.
    instance.task_state = task_state
    instance.system_metadata.pop(records.TO_RECONNECT, None)
    # Nova counts a server's hours from its launch, and it was only moved.
    instance.launched_at = launched_at
    if vm_state in rules.KEPT:
        instance.vm_state = vm_state


def set_error(call: hooks.Call) -> None:
    """A failed move leaves the trash alone, and a server that has moved on."""
    arrival = _arrival()
    if arrival is None or not (
            call.instance.vm_state in rules.KEPT or
            arrival is getattr(_this_thread, 'called_off', None)):
        unless_arrived(call)


def unless_arrived(call: hooks.Call) -> None:
    arrival = _arrival()
    if arrival is None or not arrival.is_over(call.instance.uuid):
        call()


def end_arrival(
    manager: types.ComputeManager, context: types.Context,
    migration: migrations.Migration,
) -> None:
    """Clear up after a move to this host that its death cut short."""
    instance = servers.load(context, migration.instance_uuid)
    if instance is None:
        return
    arrived = instance.host == manager.host
    if not arrived and migrations.is_latest_here(
            context, manager.host, migration):
        guests.remove_guest(manager, context, instance)
        if migration.status == states.BEGUN:
            placement.release_host(context, instance.uuid, manager.host)
    migrations.swap_status(
        context, migration.id, states.BEGUN,
        states.DONE if arrived else states.REVOKED)


def remove_folder(
    manager: types.ComputeManager, context: types.Context,
    migration: migrations.Migration,
) -> None:
    """Remove the folder that a failed move to a host on Ceph has left."""
    instance = servers.load(context, migration.instance_uuid, ())
    if instance and (instance.deleted or (
        instance.host != manager.host and not instance.task_state
    )) and migrations.is_latest_here(context, manager.host, migration):
        guests.remove_folder(manager, instance)


def init_instance(call: hooks.Call) -> None:
    """As a host starts, Nova boots a server that was waiting for that."""
    instance = call.instance
    if records.TO_RECONNECT in instance.system_metadata:
        with runtime.sparing(instance.uuid):
            reconnect(call.manager, call.context, instance.uuid, True)
            instance.refresh()
    call()


def power_off_double(
    manager: types.ComputeManager, context: types.Context,
    migration: migrations.Migration,
) -> None:
    """Stop a guest that has left a host which was only cut off."""
    instance = servers.load(context, migration.instance_uuid)
    if instance is None or (instance.host == manager.host and (
            instance.task_state not in task_states.rebuild_states)):
        return
    if states.may_be_running(guests.power_of(manager, instance)) and (
            migrations.is_latest_here(context, manager.host, migration)):
        LOG.warning('Powering off a guest that has been evacuated',
                    instance=instance)
        guests.power_off(manager, context, instance)


def reconnect(
    manager: types.ComputeManager, context: types.Context, server_id: str,
    starting_up: bool = False,
) -> None:
    """Give a server whose moves all failed its ports and volumes back.

    :param starting_up: a task that would boot it has not begun.
    """
    waiting = _BOOT_TASKS if starting_up else ()
    with locks.host_lock(server_id, blocking=False):
        instance = servers.load(context, server_id)
        if instance and instance.host == manager.host and (
                instance.task_state in (None, *waiting)):
            guests.reconnect(manager, context, instance)
            servers.swap(context, instance, {records.TO_RECONNECT: None})
