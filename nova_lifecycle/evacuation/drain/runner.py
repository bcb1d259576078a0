# SPDX-License-Identifier: Apache-2.0
"""Run the drains of a cell.

They have a lease and a thread apart from the evacuations', since a step waits
for a host's answer, and the recovery of a dead host must never wait for that.
"""

import contextlib
import typing as ty

from nova_lifecycle.adapters.nova import contexts
from nova_lifecycle.adapters.nova import hosts
from nova_lifecycle.adapters.nova import servers
from nova_lifecycle.adapters import types
from nova_lifecycle.evacuation.drain import dispatch
from nova_lifecycle.evacuation.drain import jobs as drain_jobs
from nova_lifecycle.evacuation.drain import journal as journals
from nova_lifecycle.evacuation.drain import monitor
from nova_lifecycle.evacuation.drain import placing
from nova_lifecycle.evacuation.drain import queries
from nova_lifecycle.evacuation.drain import rules
from nova_lifecycle.evacuation import jobs
from nova_lifecycle.evacuation import records
from nova_lifecycle.evacuation import runner
from nova_lifecycle.evacuation import store
from nova_lifecycle import exceptions
from nova_lifecycle.runtime import leases
from nova_lifecycle.runtime import workers as runtime


class Runner(runner.Runner):
    journal_type = journals.Journal
    dispatch_type = dispatch.Dispatch
    finder_type = placing.Finder
    statuses_at_work = rules.AT_WORK

    def _new_lease(self, cell: types.Cell) -> leases.Named:
        return leases.Named(f'drains-{cell.uuid}')

    def _catch_up(self, journal: ty.Any) -> set[str]:
        runner.drop_claims(journal)
        runtime.for_each(
            journal.having(records.MOVING),
            lambda move: monitor.Watch(journal, move).follow())
        if journal.job.goes_on:
            _check_host(journal)
        if not journal.job.goes_on:
            runner.skip_the_rest(journal)
        elif not journal.job.undoes:
            _take_stock(journal)
        return set()


def _check_host(journal: journals.Journal) -> None:
    job = journal.job
    host = next((each for each in hosts.in_cell(journal.context)
                 if each.name == job.host), None)
    if host is None:
        journal.stop(f'The service of host {job.host} has been deleted.')
    elif host.forced_down and job.undoes:
        journal.stop(f'Host {job.host} is forced down, so the job stopped.')
    elif host.forced_down:
        _hand_over(journal)
    elif host.disabled == bool(job.undoes):
        journal.stop(
            f'Host {job.host} has been '
            f'{"disabled" if host.disabled else "enabled"} again, so the job '
            f'stopped.')


def _hand_over(journal: journals.Journal) -> None:
    """Have an evacuation move what is left on a host that has died."""
    context, job = journal.context, journal.job
    if not servers.ids_on(context, job.host):
        journal.stop(f'Host {job.host} is forced down, and has no servers.')
        return

    def since_drain() -> list[records.Job]:
        return [each for each in store.page(context, {'host': job.host}, 1)
                if each.created_at > job.created_at or
                each.status in records.ACTIVE]

    if not since_drain():
        with contextlib.suppress(exceptions.JobExists):
            jobs.create(contexts.acting_for(context, job.user_id),
                        jobs.Wanted(job.host))
        jobs.wake_conductors(context)
    (evacuation,) = store.page(context, {'host': job.host}, 1)
    journal.stop(
        f'Host {job.host} has died, and evacuation {evacuation.id} has taken '
        f'over.', evacuation_id=evacuation.id)


def _take_stock(journal: journals.Journal) -> None:
    """Notice servers that have left, come late, or come back."""
    context = journal.context
    present = queries.tied_to(context, journal.job.host)
    moves = {move.server_id: move
             for move in (*journal.every_move(), *journal.moves)}
    left = [move for move in moves.values()
            if move.server_id not in present and
            (move.status in records.QUEUED or move.left_behind)]
    found = servers.whereabouts(
        context, [move.server_id for move in left]) if left else {}
    for move in left:
        with runtime.sparing(move.server_id):
            dispatch.note_departure(
                journal, move, found.get(move.server_id, (None,))[0])
    for move in moves.values():
        if move.server_id in present and (
                move.status == records.MOVED or move.gone):
            journal.note(
                move, status=records.PENDING, reason=None, gone=False,
                destination=None, arrives=None)
            if move not in journal.moves:
                journal.moves.append(move)
    late = drain_jobs.list_moves(
        context, journal.job, present - moves.keys())
    for position, move in enumerate(late, len(moves)):
        move.position = position
    if late:
        journal.add(late)
