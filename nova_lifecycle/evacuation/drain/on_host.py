# SPDX-License-Identifier: Apache-2.0
"""What nova-compute does at each end of a drain's move.

A step says that it is at work, and then checks that its move still stands. A
conductor revokes the move, and then asks who is at work: one sees the other.
"""

from collections import abc
import contextlib
import typing as ty

from nova.compute import power_state
from nova.compute import task_states
from oslo_log import log as logging

from nova_lifecycle.adapters.nova import attachments
from nova_lifecycle.adapters.nova import evacuate
from nova_lifecycle.adapters.nova import guests
from nova_lifecycle.adapters.nova import locks
from nova_lifecycle.adapters.nova import migrate
from nova_lifecycle.adapters.nova import migrate_on_host
from nova_lifecycle.adapters.nova import migrations
from nova_lifecycle.adapters.nova import rpc
from nova_lifecycle.adapters.nova import servers
from nova_lifecycle.adapters import types
from nova_lifecycle.evacuation.drain import records
from nova_lifecycle.evacuation.drain import rules
from nova_lifecycle.evacuation import rules as job_rules
from nova_lifecycle import exceptions
from nova_lifecycle import states

LOG = logging.getLogger(__name__)

#: For each of Nova's steps, the status that it needs and the one that it sets.
_STEPS = {
    'live_migration': (states.ACCEPTED, rules.QUEUED),
    'prep_resize': (states.BEGUN, states.BEGUN),
    'resize_instance': (states.BEGUN, rules.COPYING),
    'finish_resize': (rules.COPIED, rules.COPIED),
}


def open_move(
    context: types.Context, instance: types.Instance,
) -> migrations.Migration | None:
    """Return the migration of a server whose task is a drain's."""
    uuid = instance.system_metadata.get(records.KEY)
    if not uuid or instance.task_state not in job_rules.TWO_HOST_TASKS:
        return None
    return next((
        latest for latest in migrations.of_server(context, instance.uuid)[:1]
        if latest.uuid == uuid), None)


class Endpoint:
    """What a drain asks of a host."""

    target = rpc.ENDPOINT_TARGET

    def __init__(self, service: types.Service) -> None:
        self._manager = service.manager
        #: The server of each step that is being taken, and the step.
        self._at_work: list[tuple[str, str]] = []

    @contextlib.contextmanager
    def _working(self, server_id: str, step: str) -> abc.Iterator[bool]:
        """Yield whether no copy of the same request is running."""
        self._at_work.append((server_id, step))
        try:
            yield self._at_work.count((server_id, step)) == 1
        finally:
            self._at_work.remove((server_id, step))

    def can_drain(self, context: types.Context) -> bool:
        return True

    def look_at_move(
        self, context: types.Context, server_id: str,
    ) -> dict[str, ty.Any]:
        # In this order, as a live migration goes from a step to the queue and
        # then to another step.
        working = (
            self._is_at_work(server_id) or
            migrate_on_host.is_queued(self._manager, server_id) or
            self._is_at_work(server_id))
        instance = servers.load(context, server_id, ())
        return {'working': working, 'power': (
            guests.power_of(self._manager, instance) if instance
            else power_state.NOSTATE)}

    def _is_at_work(self, server_id: str) -> bool:
        return any(each == server_id for each, _step in list(self._at_work))

    def check_live_move(
        self, context: types.Context, terms: dict[str, bool],
        args: list[ty.Any],
    ) -> ty.Any:
        return migrate_on_host.on_terms(
            self._manager, migrate.Terms(**terms),
        ).check_can_live_migrate_destination(context, *args)

    def prepare_live_move(
        self, context: types.Context, terms: dict[str, bool],
        args: list[ty.Any],
    ) -> ty.Any:
        with self._working(args[0].uuid, 'prepare'):
            return migrate_on_host.on_terms(
                self._manager, migrate.Terms(**terms),
            ).pre_live_migration(context, *args)

    def take_drain_step(
        self, context: types.Context, step: str, terms: dict[str, bool],
        args: dict[str, ty.Any],
    ) -> None:
        instance, migration = args['instance'], args['migration']
        with self._working(instance.uuid, step) as alone:
            now = servers.load(context, instance.uuid)
            if not (alone and now and now.task_state == instance.task_state and
                    now.system_metadata.get(records.KEY) == migration.uuid and
                    migrations.swap_status(
                        context, migration.id, *_STEPS[step])):
                LOG.warning('Dropped %s, as its move has been called off or '
                            'has gone on', step, instance=instance)
                return
            # Nova writes them all at once, and some may have changed.
            servers.mirror(instance, {'system_metadata': now.system_metadata})
            self._take(context, step, migrate.Terms(**terms), args)

    def _take(
        self, context: types.Context, step: str, terms: migrate.Terms,
        args: dict[str, ty.Any],
    ) -> None:
        instance, migration = args['instance'], args['migration']
        manager = migrate_on_host.on_terms(self._manager, terms)
        if step == 'live_migration':
            migrate_on_host.around_live_migration(
                manager, self._working(instance.uuid, 'copy'))
        else:
            migrate_on_host.keep_state(instance, terms.boots)
        if step == 'prep_resize':
            migrate_on_host.keep_revoked(migration)
        elif step == 'finish_resize':
            manager = evacuate.without_keys(manager, instance.get_bdms())
        elif step == 'resize_instance':
            if reason := migrate_on_host.why_not_cold(
                    manager, instance, terms.may_stop):
                migrate_on_host.record_refusal(context, instance, reason)
                migrations.swap_status(
                    context, migration.id, rules.COPYING, states.REVOKED)
                return
            if attachments.awaits_host(instance):
                attachments.connect(manager, context, instance)
        getattr(manager, step)(context, **args)

    @contextlib.contextmanager
    def _settling(
        self, context: types.Context, server_id: str, migration_uuid: str,
        status: str,
    ) -> abc.Iterator[tuple[types.Instance, migrations.Migration]]:
        with self._working(server_id, status), locks.host_lock(server_id):
            instance = servers.load(context, server_id, evacuate.ATTRS)
            migration = instance and open_move(context, instance)
            if not (instance and migration) or (
                    migration.uuid, migration.status) != (
                    migration_uuid, status):
                raise exceptions.ServerChanged(server_id)
            yield instance, migration

    def confirm_move(
        self, context: types.Context, server_id: str, migration_uuid: str,
    ) -> None:
        with self._settling(
            context, server_id, migration_uuid, rules.CONFIRMING,
        ) as (instance, migration):
            migrate_on_host.drop_old_copy(
                self._manager, context, instance, migration)

    def take_back_move(
        self, context: types.Context, server_id: str, migration_uuid: str,
        boots: bool,
    ) -> None:
        manager = self._manager
        with self._settling(
            context, server_id, migration_uuid, states.REVOKED,
        ) as (instance, migration):
            runs = states.may_be_running(guests.power_of(manager, instance))
            if not runs:
                migrate_on_host.put_disks_back(
                    manager, context, instance, migration)
            guests.reconnect(manager, context, instance)
            if boots and not runs:
                with instance.mutated_migration_context(revert=True):
                    guests.power_on(manager, context, instance)

    def clear_move(
        self, context: types.Context, server_id: str, migration_uuid: str,
    ) -> None:
        manager = self._manager
        with locks.host_lock(server_id):
            instance = servers.load(
                context.elevated(read_deleted='yes'), server_id)
            if instance and (instance.deleted or (
                instance.host != manager.host and
                (migration := open_move(context, instance)) and
                migration.uuid == migration_uuid and
                not states.may_be_running(guests.power_of(manager, instance))
            )):
                migrate_on_host.remove_copy(manager, context, instance)


def after_restart(
    manager: types.ComputeManager, instance: types.Instance,
) -> None:
    """A live migration outlasts the service, and nothing would end it."""
    if instance.task_state == task_states.MIGRATING:
        try:
            migrate_on_host.abort_job(manager, instance)
        except Exception as error:
            LOG.info('No live migration was left to abort: %s', error,
                     instance=instance)
