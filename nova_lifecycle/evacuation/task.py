# SPDX-License-Identifier: Apache-2.0
"""Send one server to the host where room is held for it."""

from nova.compute import vm_states
from nova import exception

from nova_lifecycle.adapters.nova import contexts
from nova_lifecycle.adapters.nova import evacuate
from nova_lifecycle.adapters.nova import migrations
from nova_lifecycle.adapters.nova import scheduler
from nova_lifecycle.adapters.nova import servers
from nova_lifecycle.adapters import types
from nova_lifecycle import clock
from nova_lifecycle.evacuation import journal as journals
from nova_lifecycle.evacuation import monitor
from nova_lifecycle.evacuation.planning import placing
from nova_lifecycle.evacuation import records
from nova_lifecycle import exceptions
from nova_lifecycle.runtime import leases
from nova_lifecycle import states

_PUT_BACK = ('vm_state', 'task_state', 'power_state', 'availability_zone')

# Not the destination's fault, so the attempt does not count.
_RACES = (
    exceptions.Conflict, exception.InstanceInvalidState,
    exception.InstanceNotFound, exception.ComputeServiceInUse)


class Send(evacuate.TaskBase):
    """Ends with the cast. A monitor sees the move to its end.

    Each step is stored first, so what a crash leaves is undone by the same
    code as a failure.
    """

    def __init__(
        self,
        service: types.Service,
        journal: journals.Journal,
        ticket: placing.Ticket,
    ) -> None:
        super().__init__(journal.context, ticket.server.instance)
        self._service = service
        self._journal = journal
        self._ticket = ticket
        self._selection: scheduler.Selection = ticket.selection
        self._move = ticket.move
        self._vm_state = self.instance.vm_state
        self._migration_id: int | None = None


class MoveTask(Send):
    """Evacuates a server."""

    def _execute(self) -> None:
        job, ticket, instance = self._journal.job, self._ticket, self.instance
        self._require_dead_host()
        arrives, note = ticket.arrival(job)
        self._journal.note(
            self._move, status=records.MOVING, phase=records.LAUNCHING,
            destination=self._selection.service_host, arrives=arrives,
            loses=ticket.loses, launched_at=clock.now(), migration_id=None,
            reason=note,
            before={name: getattr(instance, name) for name in _PUT_BACK})
        if (self._vm_state, arrives) == (vm_states.ERROR, vm_states.STOPPED):
            # Nova boots a server that is in error, whatever it is asked.
            servers.swap(self.context, instance, vm_state=arrives)
            self._vm_state = arrives
        evacuate.launch(
            self._service,
            contexts.with_service_token(self.context, job.user_id),
            instance, self._selection,
            power_on=arrives == vm_states.ACTIVE,
            needs_disk=bool(ticket.server.own_disks) and not ticket.loses,
            last_check=self._last_check, port_needs=ticket.request.port_needs)
        self._journal.note(
            self._move, phase=records.LAUNCHED, launched_at=clock.now())

    def _require_dead_host(self) -> None:
        if sign := self._journal.host_is_back():
            raise exceptions.Conflict(f'Host {self._journal.job.host} {sign}.')

    def _last_check(self, migration_id: int) -> None:
        # A host records its start, then looks for migrations. We write the
        # migration, then look for a start: one of us sees the other.
        self._migration_id = migration_id
        self._journal.note(self._move, migration_id=migration_id)
        self._require_dead_host()
        if (self.instance.host, self.instance.vm_state) != (
                self._journal.job.host, self._vm_state):
            raise exceptions.ServerChanged(self.instance.uuid)

    def rollback(self, ex: Exception) -> None:
        move = self._move
        if isinstance(ex, leases.Lost):
            self._get_out_of_the_way()
        elif type(ex) is exceptions.Overtaken:
            # By a cancel. Its subclass means that the server has changed.
            return
        elif move.status != records.MOVING:
            monitor.drop_claim(self._journal, move)
        elif isinstance(ex, evacuate.REFUSALS):
            monitor.undo(self._journal, move)
            self._journal.skip(move, ex.format_message(), phase=None)
        else:
            monitor.follow(
                self._journal, [move],
                None if isinstance(ex, _RACES) else
                str(ex) or type(ex).__name__)

    def _get_out_of_the_way(self) -> None:
        """Undo what the conductor that took over cannot know of."""
        server_id = self.instance.uuid
        if self._move.migration_id is not None:
            return
        if self._migration_id and migrations.swap_status(
            self.context, self._migration_id, states.ACCEPTED, states.REVOKED,
        ):
            servers.swap(self.context, self.instance, task_state=None)
        monitor.drop_unrecorded_claim(
            self._journal, server_id, self._selection)
