# SPDX-License-Identifier: Apache-2.0
"""Begin one server's migration to the host where room is held for it."""

import typing as ty

from nova.compute import task_states
from nova.compute import vm_states
from nova import exception
from oslo_utils import uuidutils

from nova_lifecycle.adapters.nova import contexts
from nova_lifecycle.adapters.nova import evacuate
from nova_lifecycle.adapters.nova import migrate
from nova_lifecycle.adapters.nova import migrations
from nova_lifecycle.adapters.nova import servers
from nova_lifecycle.adapters import types
from nova_lifecycle import clock
from nova_lifecycle.evacuation.drain import monitor
from nova_lifecycle.evacuation.drain import records as drains
from nova_lifecycle.evacuation import monitor as claims
from nova_lifecycle.evacuation.planning import planner
from nova_lifecycle.evacuation import records
from nova_lifecycle.evacuation import task
from nova_lifecycle import exceptions
from nova_lifecycle.runtime import leases
from nova_lifecycle import states
from nova_lifecycle.trash import service as trash


class MoveTask(task.Send):
    _journal: ty.Any
    _ticket: ty.Any
    _move: drains.Move

    def _execute(self) -> None:
        journal, ticket, instance = self._journal, self._ticket, self.instance
        context = contexts.with_service_token(
            self.context, journal.job.user_id)
        live, uuid = ticket.method == drains.LIVE, uuidutils.generate_uuid()
        room = migrate.rooms(context, instance, self._selection)
        arrives, note = ticket.arrival(journal.job)
        journal.note(
            self._move, status=records.MOVING, phase=records.LAUNCHING,
            source=instance.host, destination=self._selection.service_host,
            method=ticket.method, arrives=arrives, reason=note,
            launched_at=clock.now(), migration_id=None, migration_uuid=uuid,
            last_error=None, before={
                'vm_state': instance.vm_state,
                'availability_zone': instance.availability_zone,
                'request_id': context.request_id, 'room': room,
                'attachments': migrate.attachments_of(instance)})
        migration = migrate.open_record(context, instance, uuid, live)
        migrate.launch(
            context, self._take_server(context, migration, live), migration,
            self._selection, room, self._terms(arrives))
        journal.note(
            self._move, phase=records.LAUNCHED, migration_id=migration.id)

    def _take_server(
        self, context: types.Context, migration: migrations.Migration,
        live: bool,
    ) -> types.Instance:
        """Give it its task and the move's key, and return it as it is then."""
        instance = self.instance
        servers.swap(
            context, instance, {drains.KEY: migration.uuid}, progress=0,
            task_state=task_states.MIGRATING if live
            else task_states.RESIZE_PREP)
        if not migrations.swap_status(
            context, migration.id, states.ACCEPTED,
            states.ACCEPTED if live else states.BEGUN,
        ):
            # This conductor has hung, and another has given the move up.
            servers.swap(
                context, instance, {drains.KEY: None}, task_state=None)
            raise exceptions.ServerChanged(instance.uuid)
        now = servers.load(context, instance.uuid, evacuate.ATTRS)
        if now is None:
            raise exceptions.ServerChanged(instance.uuid)
        return now

    def _terms(self, arrives: str) -> migrate.Terms:
        instance, ticket = self.instance, self._ticket
        group = ticket.request.group
        return migrate.Terms(
            may_stop=(
                ticket.method == drains.REBOOT or states.is_trashed(instance)),
            boots=arrives == vm_states.ACTIVE,
            with_group=bool(group and group.policy == planner.AFFINITY),
            lacks_root=trash.LACKS_ROOT in instance.system_metadata)

    def rollback(self, ex: Exception) -> None:
        journal, move = self._journal, self._move
        if isinstance(ex, leases.Lost):
            # A move that has been stored is the next conductor's to follow.
            if move.status != records.MOVING:
                claims.drop_unrecorded_claim(
                    journal, move.server_id, self._selection)
        elif move.status != records.MOVING:
            claims.drop_claim(journal, move)
        else:
            raced = isinstance(
                ex, (exceptions.Conflict, exception.InstanceNotFound))
            journal.note(move, last_error=None if raced else claims.gist(ex))
            monitor.Watch(journal, move).follow(given_up=True)
