# SPDX-License-Identifier: Apache-2.0
"""Bring a finding in line with its server, and with Keystone."""

from nova_lifecycle.adapters.nova import owners as ownership
from nova_lifecycle import clock
from nova_lifecycle.orphans import cases
from nova_lifecycle.orphans import owners
from nova_lifecycle.orphans import quarantine
from nova_lifecycle.orphans import records
from nova_lifecycle.orphans import rules
from nova_lifecycle import states

Status = records.Status

_AFRESH = {
    **quarantine.NO_APPROVAL, 'quarantined_at': None, 'quarantined_by': None}


def follow_server(case: cases.Case) -> None:
    """Load the server, and take in what was done to it through Nova."""
    case.load()
    status = case.finding.status
    trashed = states.is_trashed_or_entering(case.instance)
    if trashed and status not in (Status.TRASHED, Status.CLEARED):
        note_trashed(case)
    elif status == Status.TRASHED and not trashed:
        # Someone wanted it back, which counts as a release.
        case.save(status=Status.FOUND, trashed_at=None, note=None,
                  released_at=clock.now(), released_by=None, **_AFRESH)
        case.announce('restored')
    quarantine.catch_up(case)
    if case.finding.status == Status.APPROVED and (
        breach := rules.breach(case.finding, case.instance)
    ):
        withdraw_approval(case, f'the server was {breach}')


def note_trashed(case: cases.Case) -> None:
    # Our lock has to go, since the trash never purges a locked server.
    quarantine.lift(
        case, status=Status.TRASHED, trashed_at=clock.now(), was_running=False)
    case.announce('trashed')


def withdraw_approval(case: cases.Case, why: str) -> None:
    case.save(
        status=Status.QUARANTINED, **quarantine.NO_APPROVAL,
        note=f'The approval was withdrawn, because {why}.')
    case.announce('approval_withdrawn')


def follow_reassign(case: cases.Case) -> None:
    """End a reassign, however far it got. The server's own row decides."""
    user_id = case.instance.user_id
    if case.finding.reassigning_to == user_id:
        quarantine.lift(case, status=Status.CLEARED, **quarantine.NO_APPROVAL)
        case.record('orphanReassign')
        case.announce('reassigned')
        case.save(reassigning_to=None)
        quarantine.catch_up(case)
    elif case.finding.reassigning_to and not case.dry_run:
        case.save()
        ownership.write_records(case.context, case.instance.uuid, user_id)
        case.save(reassigning_to=None,
                  note='A reassign was interrupted, and undone. Repeat it.')


def follow_owner(case: cases.Case, directory: owners.Directory) -> bool:
    """Ask Keystone again; False if the owner that was missing is back."""
    finding, instance = case.finding, case.instance
    reason = directory.reason(instance.project_id, instance.user_id)
    if reason is None:
        if finding.status != Status.CLEARED:
            quarantine.lift(case, status=Status.CLEARED, **_AFRESH)
            case.announce('cleared')
            quarantine.catch_up(case)
        return False
    facts = {
        'reason': reason, 'user_id': instance.user_id,
        'reachable': directory.is_reachable(instance.project_id)}
    project_is_back = (
        finding.reason == records.Reason.PROJECT_DELETED != reason)
    if finding.status == Status.CLEARED or (
        project_is_back and finding.status != Status.TRASHED
    ):
        # What was decided was about another deletion.
        quarantine.lift(
            case, status=Status.FOUND, first_seen_at=clock.now(),
            released_at=None, released_by=None, **facts, **_AFRESH)
        case.announce('found')
        quarantine.catch_up(case)
        return False
    case.save(**facts)
    return True
