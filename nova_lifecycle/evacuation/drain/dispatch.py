# SPDX-License-Identifier: Apache-2.0
"""Claim room for a drain's queued servers, and send them."""

from collections import abc
import typing as ty

from nova_lifecycle.adapters.nova import contexts
from nova_lifecycle.adapters.nova import evacuate
from nova_lifecycle.adapters.nova import migrate
from nova_lifecycle.adapters.nova import resizes
from nova_lifecycle.evacuation import dispatch
from nova_lifecycle.evacuation.drain import jobs
from nova_lifecycle.evacuation.drain import placing
from nova_lifecycle.evacuation.drain import records as drains
from nova_lifecycle.evacuation.drain import rules
from nova_lifecycle.evacuation.drain import task
from nova_lifecycle.evacuation import journal as journals
from nova_lifecycle.evacuation.planning import placing as planning
from nova_lifecycle.evacuation.planning import planner
from nova_lifecycle.evacuation import records
from nova_lifecycle.evacuation import rules as job_rules
from nova_lifecycle.evacuation import store
from nova_lifecycle.runtime import workers as runtime

Action = rules.Action

GIVES_WAY = 'The servers of a dead host get room first.'


class Claims(placing.Placer, dispatch.Claims):

    def open_moves(self) -> abc.Sequence[records.Move]:
        return self.journal.moves


class Dispatch(dispatch.Dispatch):
    claims_type = Claims
    task_type = task.MoveTask
    bounds = ('drain_moves_per_job', 'drain_moves_per_destination')

    def run(self) -> None:
        books = [claims.journal for claims in self._claims.values()]
        queued = [(journal, move) for journal in books
                  for move in journal.having(*records.QUEUED)]
        yields = bool(queued) and _evacuation_needs_room(books[0])
        for journal, move in queued:
            if move.status == records.PENDING and (
                    move.reason in (None, GIVES_WAY)):
                with runtime.sparing(move.server_id):
                    journal.note(move, reason=GIVES_WAY if yields else None)
        if not yields:
            super().run()

    def _holds_trash_back(self, claims: dispatch.Claims) -> bool:
        """A live server whose move fails still runs."""
        return False

    def _tickets(
        self, claims: ty.Any, unit: list[ty.Any],
    ) -> list[planning.Ticket]:
        ready = [ticket for move in unit if (ticket := _ready(claims, move))]
        return [each for each in ready if not _stays(
            claims.journal, each.move, claims.held_by_group(each, ready))]

    def _leave(
        self, claims: ty.Any, ticket: planning.Ticket,
        unit: list[planning.Ticket], outcome: str | planner.Refusal | None,
    ) -> None:
        job = claims.journal.job
        if job.undoes and outcome is planner.Refusal.NO_ROOM and (
                not ticket.move.failed_on):
            # It is well where it is, and an open job bars the next drain.
            ticket.stays_because = (
                f'Host {job.host} has no room for it, or its group, zone or '
                f'hints now rule that host out.')
        super()._leave(claims, ticket, unit, outcome)


def _evacuation_needs_room(journal: journals.Journal) -> bool:
    ids = [job.id for job in store.jobs_with_work(journal.context)
           if job.cell_id == journal.job.cell_id and job.goes_on]
    return bool(ids) and any(
        move.status == records.PENDING and not move.trashed
        for move in store.open_moves(journal.context, ids))


def _stays(
    journal: journals.Journal, move: records.Move,
    verdict: rules.Verdict | None,
) -> bool:
    if verdict is None or verdict.action is Action.MOVE:
        return False
    if verdict.action is Action.SKIP:
        journal.skip(move, verdict.reason)
    else:
        journal.wait(move, verdict.reason)
    return True


def _ready(
    claims: Claims, move: drains.Move, prepared: bool = False,
) -> placing.Ticket | None:
    """Take the steps that come before a move, or note why there is none."""
    journal = claims.journal
    server = evacuate.inspect(claims.context, move.server_id)
    if server is None or not claims.is_to_move(server):
        note_departure(journal, move, server and server.instance.host)
        return None
    if job_rules.stays_in_trash(server.instance) != move.trashed:
        for now in jobs.list_moves(
                claims.context, journal.job, [move.server_id]):
            journal.note(move, trashed=now.trashed, unit=now.unit)
    verdict = claims.judge(move, server)
    if not prepared and _prepare(journal, server, verdict.action):
        return _ready(claims, move, prepared=True)
    if _stays(journal, move, verdict):
        return None
    return claims.ticket_for(move, server, verdict.method)


def _prepare(
    journal: journals.Journal, server: evacuate.Server, action: Action,
) -> bool:
    if action in (Action.MOVE, Action.WAIT, Action.SKIP):
        return False
    journal.hold_lease()
    context = contexts.with_service_token(journal.context, journal.job.user_id)
    if action is Action.UNRESCUE:
        migrate.unrescue(context, server.instance)
    elif action is Action.CONFIRM_RESIZE and server.migration:
        resizes.confirm_for_evacuation(
            context, server.instance, server.migration)
    elif server.migration:
        resizes.close_if_idle(context, server.migration.id)
    return True


def note_departure(journal: ty.Any, move: records.Move, host: ty.Any) -> None:
    """Account for a server that needs this job no more."""
    if not journal.job.undoes:
        dispatch.note_departure(journal, move, host)
    elif host:
        journal.note(move, status=records.MOVED, destination=host,
                     reason='It was there already.')
    else:
        journal.skip(move, job_rules.DELETED, gone=True)
