# SPDX-License-Identifier: Apache-2.0
"""Take an approved project's servers through quarantine and the trash."""

import datetime

from nova_lifecycle.adapters.nova import cells
from nova_lifecycle.adapters.nova import projects
from nova_lifecycle import clock
from nova_lifecycle import exceptions
from nova_lifecycle.orphans import actions
from nova_lifecycle.orphans import cases as server_cases
from nova_lifecycle.orphans.projects import cases
from nova_lifecycle.orphans.projects.kinds import compute
from nova_lifecycle.orphans.projects import records
from nova_lifecycle.orphans import quarantine
from nova_lifecycle.orphans import reconcile
from nova_lifecycle.orphans import records as findings
from nova_lifecycle.orphans import rules as server_rules
from nova_lifecycle.orphans import store as finding_store
from nova_lifecycle import states
from nova_lifecycle.trash import service as trash

Fate = records.Fate
Step = findings.Status

_TAKEN_BACK = 'It was released, started or restored after the approval.'


def servers(
    case: cases.Case, grace_ends: datetime.datetime,
) -> tuple[int, str | None]:
    """Take each a step on. Return how many remain, and what holds one up."""
    doomed = {entry.id for entry in case.with_fate(Fate.DELETE)
              if entry.kind == records.SERVER}
    if not doomed:
        return 0, None
    remaining, problem = 0, None
    for server in compute.in_every_cell(
        case.context, lambda cell: projects.servers_of(cell, case.id),
    ):
        if server.id in doomed:
            case.keep_alive()
            try:
                _advance(case, server, grace_ends)
            except (cases.Busy, exceptions.Unavailable):
                raise
            except exceptions.LifecycleError as error:
                problem = problem or str(error)
            remaining += (
                case.entries[records.SERVER, server.id].fate == Fate.DELETE)
    return remaining, problem


def _advance(
    case: cases.Case, server: projects.Server, grace_ends: datetime.datetime,
) -> None:
    key = records.SERVER, server.id
    undo = case.entries[key].undo or {}
    finding = finding_store.get(case.context, server.id)
    step = finding and finding.status
    if reason := compute.why_kept(server):
        if step == Step.APPROVED:
            with server_cases.held(case.context, server.id, wait=False) as it:
                it.load()
                reconcile.withdraw_approval(it, 'the server is to be kept')
        case.change(key, fate=Fate.KEEP, reason=reason)
    elif states.is_trashed_or_entering(server):
        if not undo.get('approved'):
            case.change(
                key, undo={'was': Step.TRASHED, **undo, 'approved': True})
        if grace_ends <= clock.now():
            _shorten_stay(case, key, grace_ends)
    elif not finding or (undo.get('approved') and step != Step.APPROVED):
        if not server.task_state:  # Else it may be on its way to the trash.
            _look_again(case, key)
    elif not (undo.get('approved') and finding.trash_at and
              finding.trash_at <= grace_ends):
        _approve(case, key, grace_ends)
    elif finding.note and grace_ends <= clock.now():
        raise exceptions.Busy(f'Server {server.id}: {finding.note}')


def _look_again(case: cases.Case, key: records.Key) -> None:
    """Its row was read before its finding, so may be from before the trash."""
    _context, instance = cells.find_server(case.context, key[1], ())
    if not states.is_trashed_or_entering(instance):
        case.change(key, fate=Fate.KEEP, reason=_TAKEN_BACK, undo=None)


def _approve(
    case: cases.Case, key: records.Key, trash_at: datetime.datetime,
) -> None:
    with server_cases.held(case.context, key[1], wait=False) as server:
        reconcile.follow_server(server)
        if server.finding.status == Step.TRASHED or (
                not reconcile.follow_owner(server, case.directory)):
            return
        undo = case.entries[key].undo or {'was': server.finding.status}
        case.change(key, undo=undo)
        if server.finding.status == Step.APPROVED:
            server.save(trash_at=min(
                trash_at, server.finding.trash_at or trash_at))
        elif undo.get('approved'):
            return
        else:
            if server.finding.status == Step.FOUND or server_rules.breach(
                    server.finding, server.instance):
                quarantine.impose(server)
            actions.approve_for(server, trash_at)
        case.change(key, undo={
            **undo, 'approved': True,
            'was_running': server.finding.was_running})


def _shorten_stay(
    case: cases.Case, key: records.Key, grace_ends: datetime.datetime,
) -> None:
    seconds, undo = case.project.trash_retention, case.entries[key].undo or {}
    # Only once, so that an administrator can put a deadline off again.
    if seconds is None or undo.get('retention') == seconds:
        return
    context, instance = cells.find_server(case.context, key[1])
    entry = trash.entry_of(instance)
    deadline = datetime.timedelta(0, seconds) + max(
        grace_ends, entry.deleted_at or grace_ends)
    if not entry.deadline.falls_by(deadline):
        trash.set_deadline(
            context, instance, purge_at=max(deadline, clock.now()))
    case.change(key, undo={**undo, 'retention': seconds})
