# SPDX-License-Identifier: Apache-2.0
"""Run the jobs of the cells whose leases this conductor holds.

A move never leaves its cell, so all that jobs compete for is in one: room,
destinations and server groups. One conductor runs all the jobs of a cell, and
nothing that it keeps in memory is needed to finish them.
"""

import collections
from collections import abc
import contextlib
import datetime
import os
import threading

from oslo_log import log as logging

from nova_lifecycle.adapters.nova import cells
from nova_lifecycle.adapters.nova import migrations
from nova_lifecycle.adapters.nova import servers
from nova_lifecycle.adapters import types
from nova_lifecycle import clock
from nova_lifecycle import conf
from nova_lifecycle.evacuation import dispatch
from nova_lifecycle.evacuation import jobs as job_actions
from nova_lifecycle.evacuation import journal as journals
from nova_lifecycle.evacuation import leases
from nova_lifecycle.evacuation import monitor
from nova_lifecycle.evacuation.planning import disks
from nova_lifecycle.evacuation import records
from nova_lifecycle.evacuation import store
from nova_lifecycle import states

LOG = logging.getLogger(__name__)

#: A move that this many passes could not close is left to the regular poll.
PROMPT_PASSES = 10


class Runner:

    def __init__(
        self, service: types.Service, stopping: threading.Event,
    ) -> None:
        self._service = service
        self._stopping = stopping
        self._leases: dict[str, leases.Lease] = {}
        self._memories: dict[str, dispatch.Memory] = {}
        self._seen_ended: dict[str, int] = {}
        self._under_way: list[tuple[types.Context, dict[str, int | None]]] = []

    def run(self, context: types.Context) -> None:
        while self._pass(context) and not self._stopping.is_set():
            pass

    def _pass(self, context: types.Context) -> bool:
        """Give each cell a turn; return whether any has more to send now."""
        more = False
        by_cell = collections.defaultdict(list)
        active = store.jobs_with_work(context)
        for job in active:
            by_cell[job.cell_id].append(job)
        for job_id in self._memories.keys() - {job.id for job in active}:
            del self._memories[job_id]
        self.release(context, self._leases.keys() - by_cell.keys())
        self._under_way = []
        for cell in cells.list_cells(context) if by_cell else ():
            try:
                if cell.uuid in by_cell:
                    more |= self._run_cell(context, cell)
            except leases.LeaseLost:
                LOG.warning('Another conductor has taken over the '
                            'evacuations of cell %s', cell.uuid)
                self._leases.pop(cell.uuid, None)
            except Exception:
                LOG.exception('Could not run the evacuations of cell %s',
                              cell.uuid)
        return more

    @property
    def has_moves_under_way(self) -> bool:
        return bool(self._under_way)

    def a_move_has_ended(self) -> bool:
        """A cheap look, between passes, at whether the next is worthwhile."""
        self._seen_ended = {
            server_id: self._seen_ended.get(server_id, 0) + 1
            for context, migration_ids in self._under_way
            for server_id, now in migrations.progress(
                context, migration_ids).items()
            if now.status not in (states.ACCEPTED, states.BEGUN)}
        return any(count <= PROMPT_PASSES
                   for count in self._seen_ended.values())

    def renew(self, context: types.Context) -> None:
        for lease in list(self._leases.values()):
            with contextlib.suppress(leases.LeaseLost):
                leases.renew(context, lease)

    def release(
        self, context: types.Context,
        cell_ids: abc.Iterable[str] | None = None,
    ) -> None:
        for cell_id in list(self._leases if cell_ids is None else cell_ids):
            if lease := self._leases.pop(cell_id, None):
                leases.release(context, lease)

    def _lease(
        self, context: types.Context, cell_id: str,
    ) -> leases.Lease | None:
        if lease := self._leases.pop(cell_id, None):
            try:
                leases.renew(context, lease)
            except leases.LeaseLost:
                lease = None
        lease = lease or leases.acquire(
            context, cell_id, f'{self._service.host}:{os.getpid()}'[-255:],
            conf.CONF.lifecycle.evacuation_lease_time)
        if lease:
            self._leases[cell_id] = lease
        return lease

    def _run_cell(self, context: types.Context, cell: types.Cell) -> bool:
        lease = self._lease(context, cell.uuid)
        if lease is None:
            return False
        context = cells.target(context, cell)
        # Read under the lease: the last holder may have written just now.
        jobs = [job for job in store.jobs_with_work(context)
                if job.cell_id == cell.uuid]
        open_moves = store.open_moves(context, [job.id for job in jobs])
        books = [
            journals.Journal(
                context, lease, job,
                [move for move in open_moves if move.job_id == job.id])
            for job in jobs]
        failing: set[str] = set()
        for journal in books:
            with contextlib.suppress(store.Overtaken):
                failing |= _catch_up(journal)
        sender = dispatch.Dispatch(
            self._service, cell,
            [(journal, self._memory(journal)) for journal in books],
            self._stopping)
        for host in failing:
            sender.plan.hold(host)
        sender.run()
        for journal in books:
            with contextlib.suppress(store.Overtaken):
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
                disks.Finder(server_ids))
        return memory


def _catch_up(journal: journals.Journal) -> set[str]:
    """Bring a job's records into line with what has happened since."""
    job = journal.job
    if job.goes_on and (sign := journal.host_is_back()):
        journal.stop(
            f'Host {job.host} {sign}, so the job stopped. If the host is '
            f'still faulty, fence it and start another job.')
    for move in journal.moves:
        if move.phase == records.CLAIMING:
            with monitor.apart(move):
                monitor.drop_claim(journal, move)
    failing = monitor.follow(journal, journal.having(records.MOVING))
    if job.goes_on:
        _take_stock(journal)
    else:
        for move in journal.having(*records.QUEUED):
            with monitor.apart(move):
                journal.skip(move, job.reason)
    return failing


def _take_stock(journal: journals.Journal) -> None:
    """Notice servers that have left the host, and any that came late."""
    context, job = journal.context, journal.job
    present = set(servers.ids_on(context, job.host))
    left = [move for move in journal.having(*records.QUEUED)
            if move.server_id not in present]
    found = servers.whereabouts(
        context, [move.server_id for move in left]) if left else {}
    for move in left:
        with monitor.apart(move):
            host, _trashed = found.get(move.server_id, (None, False))
            dispatch.note_departure(journal, move, host)
    if journal.having(records.PENDING):
        return
    known = {move.server_id for move in store.moves_of(context, [job.id])}
    if present - known:
        late = [move for move in job_actions.list_moves(context, job)
                if move.server_id not in known]
        for position, move in enumerate(late, len(known)):
            move.position = position
        journal.add(late)


def prune(context: types.Context) -> None:
    if seconds := conf.CONF.lifecycle.evacuation_job_retention:
        store.prune(
            context, clock.now() - datetime.timedelta(seconds=seconds))
