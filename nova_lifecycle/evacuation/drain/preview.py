# SPDX-License-Identifier: Apache-2.0
"""The dry run: what a drain would do now. It changes nothing."""

from collections import abc

from nova.compute import vm_states

from nova_lifecycle.adapters.nova import evacuate
from nova_lifecycle.adapters import types
from nova_lifecycle.evacuation.drain import placing
from nova_lifecycle.evacuation.drain import records as drains
from nova_lifecycle.evacuation.drain import rules
from nova_lifecycle.evacuation.planning import placing as planning
from nova_lifecycle.evacuation.planning import planner
from nova_lifecycle.evacuation.planning import preview
from nova_lifecycle.evacuation import records
from nova_lifecycle.evacuation import rules as job_rules

Action = rules.Action


class _Trial(placing.Placer, preview.Trial):

    def __init__(
        self, context: types.Context, cell: types.Cell, job: drains.Drain,
        moves: abc.Sequence[drains.Move],
    ) -> None:
        super().__init__(context, cell, job, moves)
        self._finder = placing.Finder(())
        self._moves = moves

    def open_moves(self) -> abc.Sequence[records.Move]:
        return self._moves


def fill_in(
    context: types.Context, cell: types.Cell, job: drains.Drain,
    moves: abc.Sequence[drains.Move],
) -> None:
    """Write the likely fate of the job and its servers into their records."""
    trial, plan = _Trial(context, cell, job, moves), planner.Planner()
    by_id = {move.server_id: move for move in moves}
    for unit in planning.units(moves):
        ready = [ticket for move in unit
                 if (ticket := _ready(trial, job, by_id[move.server_id]))]
        tickets = [each for each in ready if not _note(
            each.move, trial.held_by_group(each, ready))]
        outcome = trial.place(plan, tickets)
        for ticket in tickets:
            move = by_id[ticket.move.server_id]
            if isinstance(host := outcome.get(move.server_id), str):
                move.destination, move.method = host, ticket.method
                move.arrives, note = ticket.arrival(job)
                move.reason = ' '.join(
                    filter(None, (move.reason, note))) or None
            else:
                move.status = records.WAITING
                move.reason = trial.why_it_waits(ticket, tickets)
    job.status = job_rules.job_status(
        [move for move in moves if not move.is_under_way])


def _note(move: records.Move, verdict: rules.Verdict | None) -> bool:
    """Return whether the verdict keeps the server where it is."""
    if verdict is None:
        return False
    move.reason = verdict.reason or move.reason
    move.status = {Action.WAIT: records.WAITING, Action.SKIP: records.SKIPPED,
                   }.get(verdict.action, records.PENDING)
    return move.status != records.PENDING


def _ready(
    trial: _Trial, job: drains.Drain, move: drains.Move,
) -> placing.Ticket | None:
    server = evacuate.inspect(trial.context, move.server_id)
    if server is None:
        _note(move, rules.Verdict(Action.SKIP, job_rules.DELETED))
        move.gone = True
        return None
    instance, verdict = server.instance, trial.judge(move, server)
    if _note(move, verdict) or instance.host != job.host:
        return None
    if verdict.action is not Action.MOVE:
        # As it would be after that step.
        if instance.vm_state in (vm_states.RESIZED, vm_states.RESCUED):
            instance.vm_state = (
                vm_states.ACTIVE if rules.has_running_guest(instance)
                else vm_states.STOPPED)
        if _note(move, verdict := trial.method_for(move, server)):
            return None
    return trial.ticket_for(move, server, verdict.method)
