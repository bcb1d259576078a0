# SPDX-License-Identifier: Apache-2.0
"""Claim room for queued servers in the order of their rank, and send them."""

from collections import abc
from concurrent import futures
import dataclasses
import datetime
import functools

from nova.compute import vm_states
from oslo_log import log as logging
from oslo_utils import timeutils

from nova_lifecycle.adapters.nova import contexts
from nova_lifecycle.adapters.nova import evacuate
from nova_lifecycle.adapters.nova import resizes
from nova_lifecycle.adapters.nova import scheduler
from nova_lifecycle.adapters.nova import servers
from nova_lifecycle.adapters import placement
from nova_lifecycle.adapters import types
from nova_lifecycle import clock
from nova_lifecycle import conf
from nova_lifecycle.evacuation import journal as journals
from nova_lifecycle.evacuation import monitor
from nova_lifecycle.evacuation.planning import disks
from nova_lifecycle.evacuation.planning import ordering
from nova_lifecycle.evacuation.planning import placing
from nova_lifecycle.evacuation.planning import planner
from nova_lifecycle.evacuation import records
from nova_lifecycle.evacuation import rules
from nova_lifecycle.evacuation import task
from nova_lifecycle import exceptions
from nova_lifecycle.runtime import leases
from nova_lifecycle.runtime import workers as runtime
from nova_lifecycle.trash import service as trash

LOG = logging.getLogger(__name__)

#: A pass ends after this many units have had to wait for a busy host. The
#: moves that end meanwhile are then replaced without delay.
MAX_HELD_UP = 8

#: How long a pass sends servers. Then ended moves are recorded, a failed one
#: is tried again before lesser servers, and other cells get their pass.
TIME_SLICE = datetime.timedelta(seconds=3)


@dataclasses.dataclass
class Memory:
    """What saves work from one pass of a job to the next. It may be lost."""

    finder: disks.Finder
    #: For each server that found no room, what it asked the scheduler.
    asked: dict[str, abc.Hashable] = dataclasses.field(default_factory=dict)


class Claims(placing.Placer):
    """Holds room in Placement, where it adds up and no race can take it."""

    def __init__(
        self, cell: types.Cell, journal: journals.Journal, memory: Memory,
    ) -> None:
        super().__init__(journal.context, cell, journal.job, memory.finder)
        self.journal = journal
        self.memory = memory

    def _take(
        self, ticket: placing.Ticket, avoid: planner.Hosts, only: str | None,
    ) -> scheduler.Selection | None:
        self.journal.note(ticket.move, phase=records.CLAIMING)
        return ticket.request.claim(avoid, only)

    def _give_back(self, ticket: placing.Ticket) -> None:
        if ticket.selection is not None:
            self.journal.hold_lease()
            placement.release(self.context, ticket.move.server_id,
                              ticket.selection.compute_node_uuid)


class Dispatch:
    """One pass over the queued servers of all the jobs of a cell."""

    claims_type = Claims
    task_type: type[task.Send] = task.MoveTask
    #: The options that bound one job's moves, and those to one host.
    bounds = ('evacuation_moves_per_job', 'evacuation_moves_per_destination')

    def __init__(
        self,
        service: types.Service,
        cell: types.Cell,
        jobs: abc.Iterable[tuple[journals.Journal, Memory]],
    ) -> None:
        self._service = service
        self._claims = {journal.job.id: self.claims_type(cell, journal, memory)
                        for journal, memory in jobs}
        self._refused: dict[abc.Hashable, planner.Refusal] = {}
        self._held_up = 0
        self._sent: list[futures.Future[None]] = []
        self._began = timeutils.utcnow()
        self._slice_ends = datetime.datetime.max
        #: Whether the pass ran out of time with servers still to try.
        self.cut_short = False
        self.plan = planner.Planner(
            *(conf.CONF.lifecycle[name] for name in self.bounds))

    def run(self) -> None:
        journals_ = [claims.journal for claims in self._claims.values()]
        moving = set()
        for journal in journals_:
            for move in journal.having(records.MOVING):
                self.plan.count(move.job_id, move.server_id, move.destination)
                moving.add(move.server_id)
        queued = sorted(
            (move for journal in journals_ if journal.job.goes_on
             for move in journal.having(*records.QUEUED)
             # A cancelled job may still have it; or a claim is left over.
             if move.server_id not in moving and move.phase is None),
            key=lambda move: (_tier(move), move.position))
        # One thread: the next claim overlaps this launch, and order is kept.
        with futures.ThreadPoolExecutor(1) as launcher:
            for unit in placing.units(queued):
                claims = self._claims[unit[0].job_id]
                busy = self.plan.busy()
                if (not runtime.may_go_on() or self._held_up >= MAX_HELD_UP or
                        (busy and busy >= claims.usable_hosts)):
                    break
                if not self.plan.admits(unit[0].job_id, _tier(unit[0])) or (
                        unit[0].trashed and self._holds_trash_back(claims)):
                    continue
                if self._is_out_of_time():
                    self.cut_short = True
                    break
                self._try(claims, unit, launcher)
        for sent in self._sent:
            sent.result()

    @functools.cached_property
    def _live_under_way(self) -> dict[str, str]:
        """By live server, its job. First read once each has had its turn."""
        return {
            move.server_id: move.job_id for claims in self._claims.values()
            for move in claims.journal.moves
            if move.is_under_way and not move.trashed}

    @functools.cached_property
    def _live_left(self) -> planner.Hosts:
        """The dead hosts with live servers that no job is moving now."""
        context = next(iter(self._claims.values())).context
        return placing.live_left(context, but=self._live_under_way)

    def _holds_trash_back(self, claims: Claims) -> bool:
        """A live server needs room until it has arrived, as a move can fail.

        Another job's moves hold up only trash that would go after them.
        """
        jobs = self._live_under_way.values()
        return bool(jobs) and (
            claims.journal.job.id in jobs or not self._live_left)

    def _is_out_of_time(self) -> bool:
        # Each pass asks again for the servers that wait. So the slice begins
        # at the first one sent, and lasts at least as long as that took.
        now = timeutils.utcnow()
        if self._sent:
            self._slice_ends = min(
                self._slice_ends, now + max(TIME_SLICE, now - self._began))
        return now >= self._slice_ends

    def _try(
        self,
        claims: Claims,
        unit: list[records.Move],
        launcher: futures.Executor,
    ) -> None:
        journal = claims.journal
        asked = claims.memory.asked.get(unit[0].server_id)
        if asked in self._refused and not unit[0].trashed and (
                unit[0].status == records.WAITING or self.plan.busy()):
            # One just like it has found no room in this very pass.
            if unit[0].status == records.WAITING and unit[0].reason:
                with runtime.sparing(unit[0].server_id):
                    journal.wait(unit[0], rules.with_trash(
                        unit[0].reason, claims.held_by_trash))
            return
        tickets: list[placing.Ticket] = []
        try:
            tickets = self._tickets(claims, unit)
            known = tickets and self._refused.get(claims.likeness(tickets[0]))
            outcome: abc.Mapping[str, str | planner.Refusal] = (
                {tickets[0].move.server_id: known} if known
                else claims.place(self.plan, tickets))
        except leases.Lost:
            for ticket in tickets:
                if ticket.selection is not None:
                    monitor.drop_unrecorded_claim(
                        journal, ticket.move.server_id, ticket.selection)
            raise
        except exceptions.Overtaken:
            return
        except Exception as error:
            LOG.exception('Could not place server %s', unit[0].server_id)
            for move in unit:
                if move.status in records.QUEUED:
                    with runtime.sparing(move.server_id):
                        journal.wait(move, rules.not_placed(
                            monitor.gist(error),
                            move.trashed and not journal.waits_for_trash))
            return
        for ticket in tickets:
            if ticket.selection is not None:
                self._sent.append(launcher.submit(self._send, journal, ticket))
                continue
            with runtime.sparing(ticket.move.server_id):
                self._leave(claims, ticket, tickets,
                            outcome.get(ticket.move.server_id))

    def _tickets(
        self, claims: Claims, unit: list[records.Move],
    ) -> list[placing.Ticket]:
        """Return those of a unit that can go now. Note why others cannot."""
        live_on = self._live_left if unit[0].trashed else frozenset()
        return [ticket for move in unit
                if (ticket := _ready(claims, move, live_on))]

    def _leave(
        self,
        claims: Claims,
        ticket: placing.Ticket,
        unit: list[placing.Ticket],
        outcome: str | planner.Refusal | None,
    ) -> None:
        journal, move = claims.journal, ticket.move
        journal.note(move, phase=None)
        if ticket.stays_because:
            journal.skip(move, ticket.stays_because, loses=ticket.loses)
            return
        if outcome is planner.Refusal.NO_ROOM or ticket.waits_because:
            journal.wait(move, claims.why_it_waits(ticket, unit))
        elif not ticket.request.group:
            self._held_up += 1
        likeness = claims.likeness(ticket)
        if likeness and isinstance(outcome, planner.Refusal):
            claims.memory.asked[move.server_id] = likeness
            self._refused[likeness] = outcome

    def _send(self, journal: journals.Journal, ticket: placing.Ticket) -> None:
        with runtime.sparing(ticket.move.server_id):
            try:
                self.task_type(self._service, journal, ticket).execute()
            except (exceptions.Conflict, *evacuate.REFUSALS) as error:
                LOG.info('Server %s was not sent: %s',
                         ticket.move.server_id, error)


def _tier(move: records.Move) -> planner.Tier:
    return ordering.tier(move.trashed, move.priority)


def _ready(
    claims: Claims, move: records.Move, live_on: planner.Hosts,
) -> placing.Ticket | None:
    """Take the steps that come before a move, or note why there is none."""
    journal, context = claims.journal, claims.context
    for _step in range(3):
        server = evacuate.inspect(context, move.server_id)
        if server is None or server.instance.host != journal.job.host:
            note_departure(
                journal, move, server.instance.host if server else None)
            return None
        instance, migration = server.instance, server.migration
        if rules.stays_in_trash(instance) != move.trashed:
            # Deleted or restored just now. The next pass ranks it anew.
            return None
        verdict = rules.await_drain(instance) or placing.judge(server, live_on)
        match verdict.action:
            case rules.Action.MOVE:
                return claims.ticket(move, server)
            case rules.Action.FINISH_TRASH:
                trash.finish_without_host(context, instance)
            case rules.Action.ABANDON_RESIZE if migration:
                resizes.abandon(context, instance, migration)
            case rules.Action.CONFIRM_RESIZE if migration:
                # Confirming deletes the copy from before the resize.
                ticket = claims.ticket(move, server)
                if ticket.stays_because or ticket.waits_because:
                    return ticket
                resizes.confirm_for_evacuation(
                    contexts.with_service_token(context, journal.job.user_id),
                    instance, migration)
            case rules.Action.ADOPT if migration:
                journal.note(
                    move, status=records.MOVING, phase=records.LAUNCHED,
                    migration_id=migration.id, launched_at=clock.now(),
                    destination=migration.destination, reason=None,
                    before={'vm_state': instance.vm_state, 'task_state': None})
                return None
            case rules.Action.WAIT:
                journal.wait(move, verdict.reason)
                return None
            case _:
                journal.skip(move, verdict.reason,
                             gone=verdict.action is rules.Action.FORGET)
                return None
    return None


def note_departure(
    journal: journals.Journal, move: records.Move, host: str | None,
) -> None:
    """Account for a server that has left the host without this job."""
    if host is None:
        server = servers.load(journal.context, move.server_id, ())
        if server is None or server.vm_state != vm_states.SHELVED_OFFLOADED:
            journal.skip(move, rules.DELETED, gone=True)
            return
    placement.release_host(journal.context, move.server_id, journal.job.host)
    journal.note(move, status=records.MOVED, destination=host,
                 reason=rules.MOVED_BY_OTHERS)
