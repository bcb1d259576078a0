# SPDX-License-Identifier: Apache-2.0
"""The dry run: what a job would do now. It changes nothing."""

import collections
from collections import abc

from nova_lifecycle.adapters.nova import evacuate
from nova_lifecycle.adapters.nova import scheduler
from nova_lifecycle.adapters import placement
from nova_lifecycle.adapters import types
from nova_lifecycle.evacuation.planning import disks
from nova_lifecycle.evacuation.planning import placing
from nova_lifecycle.evacuation.planning import planner
from nova_lifecycle.evacuation import records
from nova_lifecycle.evacuation import rules
from nova_lifecycle.evacuation import store

#: Hosts are asked for this many like servers at once, so that the scheduler's
#: weighers spread them as they would in the job.
BATCH = 24

_FIRST = {
    rules.Action.CONFIRM_RESIZE: 'Its resize would be confirmed first.',
    rules.Action.ABANDON_RESIZE: 'Its resize would be called off first.',
}

_Question = tuple[str, planner.Hosts, str | None]


class Trial(placing.Placer):
    """Keeps a tally, as answers that claim nothing do not add up."""

    def __init__(
        self,
        context: types.Context,
        cell: types.Cell,
        job: records.Job,
        moves: abc.Sequence[records.Move],
    ) -> None:
        super().__init__(context, cell, job,
                         disks.Finder(move.server_id for move in moves))
        self._free: dict[str, dict[str, int]] = {}
        self._answers: dict[
            _Question, collections.deque[scheduler.Selection]] = {}
        self._refused: set[_Question] = set()

    def _next_answer(
        self, request: scheduler.Request, avoid: planner.Hosts,
        only: str | None,
    ) -> scheduler.Selection | None:
        question = (request.shape, avoid, only)
        if question in self._refused:
            return None
        if not self._answers.get(question):
            alone = only or request.group
            answers = ([] if alone else request.try_out(avoid, only, BATCH)
                       ) or request.try_out(avoid, only, 1)
            if not answers:
                self._refused.add(question)
                return None
            self._answers[question] = collections.deque(answers)
        return self._answers[question].popleft()

    def _take(
        self, ticket: placing.Ticket, avoid: planner.Hosts, only: str | None,
    ) -> scheduler.Selection | None:
        needs = ticket.request.resources
        while only not in avoid and (
            selection := self._next_answer(ticket.request, avoid, only)
        ):
            node = selection.compute_node_uuid
            if node not in self._free:
                self._free[node] = placement.free_on(self.context, node)
            free = self._free[node]
            if all(needs.get(name, 0) <= max(0, left)
                   for name, left in free.items()):
                self._tally(node, needs, -1)
                return selection
            avoid |= {selection.service_host}
        return None

    def _give_back(self, ticket: placing.Ticket) -> None:
        if ticket.selection is not None:
            self._tally(ticket.selection.compute_node_uuid,
                        ticket.request.resources, 1)

    def _tally(self, node: str, needs: dict[str, int], sign: int) -> None:
        for name in self._free[node].keys() & needs.keys():
            self._free[node][name] += sign * needs[name]


def fill_in(
    context: types.Context,
    cell: types.Cell,
    job: records.Job,
    moves: abc.Sequence[records.Move],
) -> None:
    """Write the likely fate of the job and its servers into their records."""
    trial = Trial(context, cell, job, moves)
    plan = planner.Planner()
    live_on: planner.Hosts | None = None
    for unit in placing.units(moves):
        if unit[0].trashed and live_on is None:
            # The trash comes last, so the fate of the others is known.
            others = store.open_moves(
                context, [each.id for each in store.jobs_with_work(context)
                          if each.host != job.host])
            live_on = placing.live_left(context, but={
                move.server_id for move in (*moves, *others)
                if move.is_under_way})
        tickets = [ticket for move in unit
                   if (ticket := _ready(trial, move, live_on or frozenset()))]
        outcome = trial.place(plan, tickets)
        for ticket in tickets:
            move = ticket.move
            move.loses = ticket.loses
            host = outcome.get(move.server_id)
            if ticket.stays_because:
                move.status = records.SKIPPED
                move.reason = ticket.stays_because
            elif isinstance(host, str):
                move.destination = host
                move.arrives, note = ticket.arrival(job)
                move.reason = ' '.join(
                    filter(None, (move.reason, note))) or None
            else:
                move.status = (
                    records.SKIPPED if move.trashed else records.WAITING)
                move.reason = trial.why_it_waits(ticket, tickets)
    job.status = rules.job_status(
        [move for move in moves if not move.is_under_way])


def _ready(
    trial: Trial, move: records.Move, live_on: planner.Hosts,
) -> placing.Ticket | None:
    server = evacuate.inspect(trial.context, move.server_id)
    verdict = (placing.judge(server, live_on) if server
               else rules.Verdict(rules.Action.FORGET, rules.DELETED))
    move.reason = verdict.reason or _FIRST.get(verdict.action)
    if server is None or verdict.action in (
            rules.Action.SKIP, rules.Action.FORGET):
        move.status = records.SKIPPED
        move.gone = verdict.action is rules.Action.FORGET
    elif verdict.action is rules.Action.WAIT:
        move.status = records.WAITING
    elif verdict.action is rules.Action.ADOPT and server.migration:
        move.status = records.MOVING
        move.destination = server.migration.destination
        move.reason = 'It is already being evacuated.'
    else:
        return trial.ticket(move, server)
    return None
