# SPDX-License-Identifier: Apache-2.0
"""What nova-compute does at each end of a move, so that none runs twice."""

from collections import abc
import contextlib
import dataclasses
import threading
import typing as ty

from nova.compute import task_states
from nova.compute import vm_states
from nova import exception
from oslo_log import log as logging

from nova_lifecycle.adapters.nova import evacuate
from nova_lifecycle.adapters.nova import guests
from nova_lifecycle.adapters.nova import hosts
from nova_lifecycle.adapters.nova import migrations
from nova_lifecycle.adapters.nova import servers
from nova_lifecycle.adapters.nova import storage
from nova_lifecycle.adapters import placement
from nova_lifecycle.adapters import types
from nova_lifecycle.evacuation import rules
from nova_lifecycle import states

LOG = logging.getLogger(__name__)


@dataclasses.dataclass(frozen=True)
class _Arrival:
    context: types.Context
    migration_id: int
    #: Nova writes this host's connections into them as it attaches.
    mappings: storage.Mappings


_this_thread = threading.local()


# The managers' ids and migration ids of the evacuations being received.
_receiving: list[tuple[int, int]] = []


def find_disks(
    manager: types.ComputeManager,
    context: types.Context,
    server_ids: abc.Sequence[str],
) -> list[str]:
    """Answer a conductor that takes any server left out for a no.

    A doubt has to be a yes, then. It is checked again before a guest is made.
    """
    seen = storage.look_for_disks(manager, context, server_ids)
    return [each for each in server_ids if seen.get(each, True)]


def is_receiving(manager: types.ComputeManager, migration_id: int) -> bool:
    return (id(manager), migration_id) in _receiving


def receive(
    manager: types.ComputeManager,
    context: types.Context,
    instance: types.Instance,
    rebuild: abc.Callable[..., object],
    args: dict[str, ty.Any],
) -> None:
    """Do an evacuation, unless it was taken back while its cast was queued.

    :param rebuild: Nova's ``rebuild_instance``, and ``args`` its arguments.
    """
    context, migration = context.elevated(), args['migration']
    key = (id(manager), migration.id if migration else 0)
    _receiving.append(key)
    try:
        if migration and migrations.swap_status(
            context, migration.id, states.ACCEPTED, states.BEGUN,
            dest_compute=manager.host,
        ):
            _rebuild(manager, context, instance, rebuild, args)
        else:
            LOG.warning('Dropped an evacuation that was called off, or has '
                        'been begun already', instance=instance)
    finally:
        _receiving.remove(key)


def _rebuild(
    manager: types.ComputeManager,
    context: types.Context,
    instance: types.Instance,
    rebuild: abc.Callable[..., object],
    args: dict[str, ty.Any],
) -> None:
    migration_id = args['migration'].id
    try:
        mappings = args.get('bdms') or storage.mappings_of(context, instance)
        _this_thread.arrival = _Arrival(context, migration_id, mappings)
        args = {**args, 'bdms': mappings}
        if instance.vm_state in rules.KEPT:
            args['target_state'] = vm_states.STOPPED
        if args.get('on_shared_storage') and not storage.surely_sees_disks(
                manager, instance, mappings):
            # Nova's own check would pass, and it would make a blank disk. It
            # refuses, and cleans up, if this differs from its yes or no.
            args['on_shared_storage'] = 'not seen'
        rebuild(evacuate.without_keys(manager, mappings), context, instance,
                **args)
    except Exception:
        # Nova's first and last steps leave the record as it is if they fail.
        migrations.swap_status(context, migration_id, states.BEGUN, states.FAILED)
        raise
    finally:
        _this_thread.arrival = None


def _arrival() -> _Arrival | None:
    return getattr(_this_thread, 'arrival', None)


def state_after_spawn(
    manager: types.ComputeManager, instance: types.Instance, vm_state: str,
) -> str:
    """Check that a move still stands, and keep a trashed server trashed."""
    arrival = _arrival()
    if arrival is None:
        return vm_state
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
    return instance.vm_state if instance.vm_state in rules.KEPT else vm_state


def may_set_error(instance: types.Instance) -> bool:
    """A failed move leaves the trash alone, and a server that has moved on."""
    arrival = _arrival()
    return arrival is None or not (
        instance.vm_state in rules.KEPT or
        arrival is getattr(_this_thread, 'called_off', None))


def announce_start(context: types.Context, host: str) -> None:
    """Stop the job of a host that starts while it is still forced down."""
    if hosts.state_of(context, host) is states.HostState.FENCED:
        hosts.record_start(context, host)


@contextlib.contextmanager
def _apart(migration: migrations.Migration) -> abc.Iterator[None]:
    try:
        yield
    except Exception:
        LOG.exception('Could not clean up after migration %s', migration.id)


class Leftovers:
    """Removes what evacuations have left on this host."""

    def __init__(self, manager: types.ComputeManager) -> None:
        self._manager = manager
        #: Moves away that were under way when this service started.
        self._unfinished: set[int] = set()

    def after_restart(self, context: types.Context) -> None:
        host = self._manager.host
        for migration in migrations.evacuations(context, host, [
            states.ACCEPTED, states.BEGUN, states.DONE, states.REVOKED,
        ]):
            if migration.source_compute == host:
                self._unfinished.add(migration.id)
            elif migration.status in (states.BEGUN, states.REVOKED):
                with _apart(migration):
                    self._end_arrival(context, migration)

    def _end_arrival(
        self, context: types.Context, migration: migrations.Migration,
    ) -> None:
        """Clear up after a move to this host that its death cut short."""
        manager = self._manager
        instance = servers.load(context, migration.instance_uuid)
        if instance is None:
            return
        arrived = instance.host == manager.host
        if not arrived and migrations.is_latest_here(
                context, manager.host, migration):
            guests.remove_guest(manager, context, instance)
            if migration.status == states.BEGUN:
                placement.release_host(manager, context, instance.uuid)
        migrations.swap_status(
            context, migration.id, states.BEGUN,
            states.DONE if arrived else states.REVOKED)

    def run(self, context: types.Context) -> None:
        manager = self._manager
        away = [
            each for each in migrations.evacuations(
                context, manager.host, [states.BEGUN, states.DONE])
            if each.source_compute == manager.host]
        if not away or hosts.state_of(
                context, manager.host) is not states.HostState.UP:
            return
        done = {each.id for each in away if each.status == states.DONE}
        if done & self._unfinished:
            guests.clean_up_as_at_start(manager, context)
            self._unfinished -= done
            return
        for migration in away:
            with _apart(migration):
                self._power_off_double(context, migration)

    def _power_off_double(
        self, context: types.Context, migration: migrations.Migration,
    ) -> None:
        """Stop a guest that has left a host which was only cut off."""
        manager = self._manager
        instance = servers.load(context, migration.instance_uuid)
        if instance is None or not (
            instance.host != manager.host or
            instance.task_state in task_states.rebuild_states
        ):
            return
        if states.may_be_running(
            guests.power_of(manager, instance),
        ) and migrations.is_latest_here(context, manager.host, migration):
            LOG.warning('Powering off a guest that has been evacuated',
                        instance=instance)
            guests.power_off(manager, context, instance)
