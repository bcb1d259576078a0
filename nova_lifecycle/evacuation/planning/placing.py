# SPDX-License-Identifier: Apache-2.0
"""Find destinations for a job's servers, in a real run or a dry one."""

import abc
import collections
from collections import abc as collections_abc
import dataclasses
import functools

from nova_lifecycle.adapters.nova import evacuate
from nova_lifecycle.adapters.nova import hosts
from nova_lifecycle.adapters.nova import scheduler
from nova_lifecycle.adapters.nova import servers
from nova_lifecycle.adapters import providers
from nova_lifecycle.adapters import types
from nova_lifecycle import clock
from nova_lifecycle.evacuation.planning import disks
from nova_lifecycle.evacuation.planning import planner
from nova_lifecycle.evacuation import queries
from nova_lifecycle.evacuation import records
from nova_lifecycle.evacuation import recovery
from nova_lifecycle.evacuation import rules
from nova_lifecycle.stop import service as stop
from nova_lifecycle.trash import service as trash

Hosts = planner.Hosts


@dataclasses.dataclass
class Ticket:
    """A server that is ready to be placed, and what has been found for it."""

    move: records.Move
    server: evacuate.Server
    request: scheduler.Request
    selection: scheduler.Selection | None = None
    #: The disks that no other host sees.
    loses: list[str] = dataclasses.field(default_factory=list)
    #: Why it has to stay, whatever room there is.
    stays_because: str | None = None
    #: Why it is not yet known whether its disks can follow it.
    waits_because: str | None = None

    def arrival(self, job: records.Job) -> tuple[str, str | None]:
        """Return the state that it would arrive in, and a note on that."""
        server = self.server
        chosen = recovery.of(server.instance) == recovery.STOPPED
        arrives = rules.arrival_state(
            server.instance, job.arrive_stopped or server.encrypted or chosen)
        return arrives, rules.arrival_note(
            server.instance.vm_state, arrives, self.loses, server.encrypted,
            chosen)


class Placer(abc.ABC):
    """A ``planner.Room`` that puts a server only where its disks are.

    It serves one job for one pass.
    """

    def __init__(
        self,
        context: types.Context,
        cell: types.Cell,
        job: records.Job,
        finder: disks.Finder,
    ) -> None:
        self.context = context
        self._cell = cell
        self._job = job
        self._finder = finder
        self._surveyed = False
        self._tickets: dict[str, Ticket] = {}

    @abc.abstractmethod
    def _take(
        self, ticket: Ticket, avoid: Hosts, only: str | None,
    ) -> scheduler.Selection | None:
        """Have the scheduler choose, and hold the room."""

    @abc.abstractmethod
    def _give_back(self, ticket: Ticket) -> None:
        """Undo :meth:`_take`."""

    @functools.cached_property
    def _hosts(self) -> list[hosts.Host]:
        return hosts.in_cell(self.context)

    @functools.cached_property
    def usable_hosts(self) -> Hosts:
        return frozenset(
            host.name for host in self._hosts if host.up and not host.disabled)

    @functools.cached_property
    def _fenced_hosts(self) -> Hosts:
        return frozenset(host.name for host in self._hosts if host.forced_down)

    @functools.cached_property
    def held_by_trash(self) -> tuple[int, ...]:
        return queries.held_by_trash(self.context, self.usable_hosts)

    def ticket(
        self, move: records.Move, server: evacuate.Server,
    ) -> Ticket:
        ticket = self._tickets[move.server_id] = Ticket(
            move, server,
            scheduler.Request(self.context, self._cell, server.instance,
                              volume_backed='root' not in server.own_disks),
            # An earlier attempt may have left a blank disk to be found.
            loses=move.loses)
        if server.migration and server.migration.awaits_confirmation:
            self._survey()
        self._weigh_loss(ticket)
        return ticket

    def place(
        self, plan: planner.Planner, tickets: collections_abc.Sequence[Ticket],
    ) -> dict[str, str | planner.Refusal]:
        """Place a unit, but for members that turn out to have to stay."""
        outcome: dict[str, str | planner.Refusal] = {}
        while unit := [
            each for each in tickets
            if not each.stays_because and not each.selection
        ]:
            outcome.update(plan.place(self._job.id, [
                dataclasses.replace(
                    self._candidate(each),
                    too_full=functools.partial(self._too_full, unit))
                for each in unit], self))
            if not any(each.stays_because for each in unit):
                break
        return outcome

    def _too_full(self, unit: collections_abc.Sequence[Ticket]) -> Hosts:
        needs: collections.Counter[str] = collections.Counter()
        for ticket in unit:
            needs.update(ticket.request.resources)
        return providers.hosts_without_room(self.context, needs)

    def _placed(self) -> set[str]:
        return {server_id for server_id, each in self._tickets.items()
                if each.selection}

    def likeness(self, ticket: Ticket) -> collections_abc.Hashable | None:
        """Return a key that servers share if they fit in the same places."""
        request = ticket.request
        group = request.group
        if ticket.move.failed_on or (
                group and group.policy == planner.AFFINITY):
            return None
        yes, _no = self._finder.witnesses(ticket.move.server_id)
        if ticket.waits_because or (self._at_risk(ticket) and not yes):
            # It may turn out that it has to stay, which is another answer.
            return None
        return request.shape, group and group.uuid, self._unfit(ticket)

    def why_it_waits(
        self, ticket: Ticket, unit: collections_abc.Sequence[Ticket],
    ) -> str:
        """Say why it has no host yet; for a trashed one, why it stays."""
        move, request = ticket.move, ticket.request
        if move.trashed:
            return rules.trash_stays(ticket.waits_because or ' '.join(
                filter(None, (move.last_error, rules.NO_ROOM_FOR_TRASH))))
        if ticket.waits_because:
            return ticket.waits_because
        if held_by := [each for each in unit if each.waits_because]:
            return (f'It moves with server {held_by[0].move.server_id} of its '
                    f'affinity group, which is waiting.')
        if move.retry_at and move.retry_at > clock.now():
            return (f'{move.last_error} No other host has room. The next try '
                    f'is at {clock.to_text(move.retry_at)}.')
        near = request.hinted('same_host')
        if near and near.isdisjoint(self._placed()) and not self._living(near):
            return (f'It must be on the host of server '
                    f'{", ".join(sorted(near))} (hint same_host), which is '
                    f'still on a dead host. It moves once that server has '
                    f'moved or has been deleted.')
        finder = self._finder
        reason = rules.no_host(
            request.binding(), len(unit),
            needs_sight=bool(self._unfit(ticket) - finder.silent) and
            self._at_risk(ticket),
            silent=finder.silent,
            outdated=finder.outdated if ticket.server.encrypted else ())
        return rules.with_trash(reason, self.held_by_trash)

    def reserve(
        self, server_id: str, avoid: Hosts, only: str | None,
    ) -> str | None:
        ticket = self._tickets[server_id]
        while not ticket.stays_because and not ticket.waits_because:
            unfit = self._unfit(ticket)
            if only not in unfit:
                ticket.selection = self._take(ticket, avoid | unfit, only)
            if ticket.selection is not None:
                host = ticket.selection.service_host
                self._finder.ask(self.context, [host])
                if host not in self._unfit(ticket):
                    return host
                self.release(server_id)
            elif self._surveyed or not self._in_doubt(ticket):
                break
            if self._in_doubt(ticket):
                self._survey()
                for each in self._tickets.values():
                    self._weigh_loss(each)
        return None

    def release(self, server_id: str) -> None:
        ticket = self._tickets[server_id]
        self._give_back(ticket)
        ticket.selection = None

    @staticmethod
    def _at_risk(ticket: Ticket) -> bool:
        return bool(ticket.server.own_disks) and not ticket.loses

    def _in_doubt(self, ticket: Ticket) -> bool:
        yes, no = self._finder.witnesses(ticket.move.server_id)
        return self._at_risk(ticket) and (bool(no) or not yes)

    def _unfit(self, ticket: Ticket) -> Hosts:
        finder = self._finder
        unfit = finder.silent
        if ticket.server.encrypted:
            unfit |= finder.outdated
        if self._at_risk(ticket):
            yes, no = finder.witnesses(ticket.move.server_id)
            unfit |= (finder.asked | no) - yes
        return unfit

    def _survey(self) -> None:
        self._finder.ask(
            self.context, [host.name for host in self._hosts if host.up])
        self._surveyed = True

    def _weigh_loss(self, ticket: Ticket) -> None:
        """Once every host has been asked, see whether the disks are lost."""
        if not self._surveyed or not self._at_risk(ticket):
            return
        server = ticket.server
        yes, no = self._finder.witnesses(ticket.move.server_id)
        unknown = {host.name for host in self._hosts
                   if not host.forced_down} - {self._job.host} - yes - no
        if server.migration and server.migration.awaits_confirmation:
            # What the host before the resize sees may be the old copy.
            yes -= {server.migration.source}
        if yes:
            return
        if unknown:
            ticket.waits_because = rules.disks_unknown(
                unknown, self._finder.outdated)
        elif no:
            ticket.loses = server.own_disks
            ticket.stays_because = rules.refuse_loss(
                server, self._job.accepts_loss(ticket.move.server_id))

    def _living(
        self, server_ids: collections_abc.Collection[str],
    ) -> dict[str, tuple[str, bool]]:
        """Return the whereabouts of those that are not on a dead host."""
        found = servers.whereabouts(self.context, server_ids)
        return {server_id: where for server_id, where in found.items()
                if where[0] not in self._fenced_hosts}

    def _candidate(self, ticket: Ticket) -> planner.Candidate:
        move, request = ticket.move, ticket.request
        return planner.Candidate(
            move.server_id, self._group(request),
            near=request.hinted('same_host'),
            apart_from=request.hinted('different_host'),
            failed_on=frozenset(move.failed_on),
            may_repeat=not move.retry_at or move.retry_at <= clock.now())

    def _group(self, request: scheduler.Request) -> planner.Group | None:
        group = request.group
        if not group:
            return None
        found = self._living(group.members)
        return planner.Group(
            group.policy, frozenset(group.members),
            hosts={member: host for member, (host, _trashed) in found.items()},
            trashed=frozenset(
                member for member, (_host, trashed) in found.items()
                if trashed),
            max_per_host=int(group.rules.get('max_server_per_host', 1)))


def judge(
    server: evacuate.Server, live_on: collections_abc.Collection[str],
) -> rules.Verdict:
    return rules.judge_server(
        server, trash.LACKS_ROOT in server.instance.system_metadata, live_on,
        stop.is_leaving_host(server.instance),
        recovery.of(server.instance) == recovery.MANUAL)


def live_left(
    context: types.Context, but: collections_abc.Container[str] = (),
) -> Hosts:
    """Return the cell's fenced hosts that still have live servers."""
    fenced = [host.name for host in hosts.in_cell(context) if host.forced_down]
    return frozenset(
        host for server_id, host in queries.needing_room(
            context, fenced).items() if server_id not in but)


def units(
    moves: collections_abc.Iterable[records.Move],
) -> list[list[records.Move]]:
    """Gather the members of each affinity group, keeping the order."""
    found: dict[tuple[str, str], list[records.Move]] = {}
    for move in moves:
        found.setdefault(
            (move.job_id, move.unit or move.server_id), []).append(move)
    return list(found.values())
