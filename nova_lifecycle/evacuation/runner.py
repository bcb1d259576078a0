# SPDX-License-Identifier: Apache-2.0
"""Run the jobs of the cells whose leases this conductor holds.

A move never leaves its cell, so all that jobs compete for is in one: room,
destinations and server groups. One conductor runs all the jobs of a cell, and
nothing that it keeps in memory is needed to finish them.
"""

from collections import abc
import contextlib
import os

from oslo_log import log as logging

from nova_lifecycle.adapters.nova import cells
from nova_lifecycle.adapters.nova import migrations
from nova_lifecycle.adapters.nova import servers
from nova_lifecycle.adapters import types
from nova_lifecycle import conf
from nova_lifecycle.evacuation import dispatch
from nova_lifecycle.evacuation import jobs as job_actions
from nova_lifecycle.evacuation import journal as journals
from nova_lifecycle.evacuation import monitor
from nova_lifecycle.evacuation import notices
from nova_lifecycle.evacuation.planning import disks
from nova_lifecycle.evacuation.planning import placing
from nova_lifecycle.evacuation import queries
from nova_lifecycle.evacuation import records
from nova_lifecycle.evacuation import rules
from nova_lifecycle.evacuation import store
from nova_lifecycle import exceptions
from nova_lifecycle.runtime import leases
from nova_lifecycle.runtime import workers as runtime
from nova_lifecycle import states

LOG = logging.getLogger(__name__)

#: A move that this many passes could not close is left to the regular poll.
PROMPT_PASSES = 10


class Runner:
    """Runs evacuations. A subclass runs another kind of job."""

    journal_type = journals.Journal
    dispatch_type = dispatch.Dispatch
    finder_type = disks.Finder
    #: A migration with any other status calls for a pass.
    statuses_at_work: abc.Container[str] = (states.ACCEPTED, states.BEGUN)

    def __init__(self, service: types.Service) -> None:
        self._service = service
        self._tables = self.journal_type.tables
        self._leases: dict[str, leases.Named] = {}
        self._memories: dict[str, dispatch.Memory] = {}
        self._seen_ended: dict[tuple[str, str | None], int] = {}
        self._under_way: list[tuple[types.Context, dict[str, int | None]]] = []

    def run(self, context: types.Context) -> None:
        while self._pass(context) and runtime.may_go_on():
            pass

    def _pass(self, context: types.Context) -> bool:
        """Work in each cell; return whether any has more to send now."""
        active = store.jobs_with_work(context, self._tables)
        cell_ids = {job.cell_id for job in active}
        for job_id in self._memories.keys() - {job.id for job in active}:
            del self._memories[job_id]
        self.release(context, keep=cell_ids)
        self._under_way = []
        more = []

        def work(cell: types.Cell) -> None:
            try:
                more.append(self._run_cell(context, cell))
            except leases.Lost:
                LOG.warning('Another conductor has taken over the %ss of cell '
                            '%s', self._tables.job.KIND, cell.uuid)

        if active:
            runtime.for_each((cell for cell in cells.list_cells(context)
                              if cell.uuid in cell_ids), work)
        return any(more)

    @property
    def has_moves_under_way(self) -> bool:
        return bool(self._under_way)

    def a_move_has_ended(self) -> bool:
        """A cheap look, between passes, at whether the next is worthwhile."""
        ended = [
            (server_id, now.status)
            for context, migration_ids in self._under_way
            for server_id, now in migrations.progress(
                context, migration_ids).items()
            if now.status not in self.statuses_at_work]
        self._seen_ended = {
            each: self._seen_ended.get(each, 0) + 1 for each in ended}
        return any(count <= PROMPT_PASSES
                   for count in self._seen_ended.values())

    def release(
        self, context: types.Context, keep: abc.Set[str] = frozenset(),
    ) -> None:
        for cell_id in self._leases.keys() - keep:
            self._leases.pop(cell_id).release(context)

    def _new_lease(self, cell: types.Cell) -> leases.Named:
        return leases.Named(
            cell.uuid, store.CELL_LEASES,
            holder=f'{self._service.host}:{os.getpid()}'[-255:])

    def _catch_up(self, journal: journals.Journal) -> set[str]:
        """Return the hosts whose room a failed move may still need."""
        if journal.job.id not in self._memories and journal.job.goes_on:
            notices.host_failed(journal.context, journal.job)
        return _catch_up(journal)

    def _run_cell(self, context: types.Context, cell: types.Cell) -> bool:
        # Each pass and each write renews it. A call that hangs does not.
        lease = self._leases.setdefault(cell.uuid, self._new_lease(cell)).hold(
            context, conf.CONF.lifecycle.evacuation_lease_time)
        if lease is None:
            return False
        context = cells.target(context, cell)
        # Read under the lease: the last holder may have written just now.
        jobs = [job for job in store.jobs_with_work(context, self._tables)
                if job.cell_id == cell.uuid]
        open_moves = store.open_moves(
            context, [job.id for job in jobs], self._tables)
        books = [
            self.journal_type(
                context, lease, job,
                [move for move in open_moves if move.job_id == job.id])
            for job in jobs]
        failing: set[str] = set()
        for journal in books:
            with contextlib.suppress(exceptions.Overtaken):
                failing |= self._catch_up(journal)
        sender = self.dispatch_type(
            self._service, cell,
            [(journal, self._memory(journal)) for journal in books])
        for host in failing:
            sender.plan.hold(host)
        sender.run()
        for journal in books:
            with contextlib.suppress(exceptions.Overtaken):
                journal.conclude()
            if moving := journal.having(records.MOVING):
                self._under_way.append((context, {
                    move.server_id: move.migration_id for move in moving}))
            else:
                self._memories[journal.job.id].finder.forget_doubts()
        return sender.cut_short

    def _memory(self, journal: journals.Journal) -> dispatch.Memory:
        server_ids = [move.server_id for move in journal.having(*records.OPEN)]
        memory = self._memories.get(journal.job.id)
        if memory is None or not memory.finder.is_good_for(server_ids):
            memory = self._memories[journal.job.id] = dispatch.Memory(
                self.finder_type(server_ids))
        return memory


def _catch_up(journal: journals.Journal) -> set[str]:
    """Bring a job's records into line with what has happened since."""
    job = journal.job
    if job.goes_on and (sign := journal.host_is_back()):
        journal.stop(
            f'Host {job.host} {sign}, so the job stopped. If the host is '
            f'still faulty, fence it and start another job.')
    drop_claims(journal)
    failing = monitor.follow(journal, journal.having(records.MOVING))
    if job.goes_on:
        _take_stock(journal)
    else:
        skip_the_rest(journal)
    return failing


def drop_claims(journal: journals.Journal) -> None:
    """Give back the room that an interrupted pass has left claimed."""
    for move in journal.moves:
        if move.phase == records.CLAIMING:
            with runtime.sparing(move.server_id):
                monitor.drop_claim(journal, move)


def skip_the_rest(journal: journals.Journal) -> None:
    for move in journal.having(*records.QUEUED):
        with runtime.sparing(move.server_id):
            journal.skip(move, journal.job.reason)


def _take_stock(journal: journals.Journal) -> None:
    """Notice servers that left, came late, or were trashed or restored."""
    context, job = journal.context, journal.job
    present = queries.trashed_or_not(context, job.host)
    left = [move for move in journal.having(*records.QUEUED)
            if move.server_id not in present]
    found = servers.whereabouts(
        context, [move.server_id for move in left]) if left else {}
    for move in left:
        with runtime.sparing(move.server_id):
            host, _trashed = found.get(move.server_id, (None, False))
            dispatch.note_departure(journal, move, host)
    _rank_anew(journal, present, journal.having(*records.QUEUED))
    if any(not move.trashed for move in journal.having(records.PENDING)):
        return
    every_move = journal.every_move()
    _take_up_trash(journal, present, [
        move for move in every_move if move.status == records.SKIPPED and
        move.trashed and not move.gone and move.server_id in present])
    known = {move.server_id for move in every_move}
    if present.keys() - known:
        late = [move for move in job_actions.list_moves(context, job)
                if move.server_id not in known]
        for position, move in enumerate(late, len(known)):
            move.position = position
        journal.add(late)


def _rank_anew(
    journal: journals.Journal, trashed: abc.Mapping[str, bool],
    moves: abc.Iterable[records.Move],
) -> None:
    """Queue again those that have gone into the trash, or come out of it."""
    changed = {move.server_id: move for move in moves
               if trashed.get(move.server_id, move.trashed) != move.trashed}
    if not changed:
        return
    for now in job_actions.list_moves(journal.context, journal.job):
        if move := changed.get(now.server_id):
            with runtime.sparing(move.server_id):
                journal.note(
                    move, status=records.PENDING, reason=None,
                    trashed=now.trashed, unit=now.unit, priority=now.priority)


def _take_up_trash(
    journal: journals.Journal, trashed: abc.Mapping[str, bool],
    skipped: abc.Sequence[records.Move],
) -> None:
    """While a job is open for others, skipped trash gets another chance."""
    _rank_anew(journal, trashed, skipped)
    gave_way = [move for move in skipped
                if (move.reason or '').startswith(rules.GIVES_WAY)]
    if gave_way and not placing.live_left(journal.context):
        for move in gave_way:
            with runtime.sparing(move.server_id):
                journal.note(move, status=records.PENDING, reason=None)
    journal.moves.extend(
        move for move in skipped if move.status == records.PENDING)
