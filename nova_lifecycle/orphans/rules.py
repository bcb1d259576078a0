# SPDX-License-Identifier: Apache-2.0
"""The decisions about orphans, as pure functions."""

from __future__ import annotations

from collections import abc
import dataclasses
import datetime
import typing as ty

from nova.compute import task_states
from nova.compute import vm_states

from nova_lifecycle.orphans import records
from nova_lifecycle import states

if ty.TYPE_CHECKING:
    from nova_lifecycle.adapters import types
    from nova_lifecycle.orphans import queries

Status = records.Status

#: A step that cannot finish is tried on every pass, and after this many tries
#: only once in :data:`SLOW_RETRY`.
QUICK_TRIES = 30
SLOW_RETRY = datetime.timedelta(seconds=60)

CONFINED = (Status.QUARANTINED, Status.APPROVED)

_IN_BETWEEN = {
    vm_states.BUILDING: 'it is still being built. Wait for that to end',
    vm_states.RESIZED: 'its resize is not confirmed. Confirm or revert it',
    vm_states.RESCUED: 'it is in rescue. Unrescue it',
}
_VTPM = ('its vTPM secret belongs to its user, and nobody else could boot it '
         'again. Copy its data out while it runs, or re-create the user')

Server: ty.TypeAlias = 'types.Instance | queries.State'


@dataclasses.dataclass(frozen=True)
class Policy:
    #: The reasons for which servers are quarantined automatically.
    automatic: abc.Set[str]
    exempt_projects: abc.Set[str]

    def quarantines(self, finding: records.Finding) -> bool:
        """Policy never overrules a person who let the server go."""
        return (finding.status == Status.FOUND and
                finding.reason in self.automatic and
                finding.project_id not in self.exempt_projects and
                not finding.reachable and finding.released_at is None)


def accounted_for(
    reasons: abc.Mapping[ty.Any, str], known: abc.Sequence[tuple[str, ...]],
) -> tuple[set[str], set[str]]:
    """Return the projects, and the users, whose absence is no news.

    :param reasons: what a scan has found, by project id and user id.
    :param known: the project id, user id and reason of earlier findings.
    """
    blamed = {user for (_project, user), reason in reasons.items()
              if reason == records.Reason.USER_DELETED}
    # A deleted project's finding does not say whether its user was missing.
    return (
        {project for project, _user, reason in known
         if reason == records.Reason.PROJECT_DELETED},
        {user for _project, user, reason in known
         if reason == records.Reason.USER_DELETED or user not in blamed})


def too_many_vanished(
    vanished: int, owners: int, percent: int, floor: int,
) -> bool:
    """:param owners: those not yet known to be deleted, the vanished too."""
    return vanished > floor and vanished * 100 > owners * percent


def is_running(server: Server) -> bool:
    """A paused guest does nothing, and a stop would lose its memory."""
    if server.vm_state == vm_states.ERROR:
        return states.may_be_running(server.power_state)
    return server.vm_state in (
        vm_states.ACTIVE, vm_states.RESCUED, vm_states.RESIZED)


def breach(finding: records.Finding, server: Server) -> str | None:
    """Say what an administrator has done to a server in quarantine."""
    if finding.pending != records.Pending.LOCK and not server.locked:
        return 'unlocked'
    if finding.pending is None and is_running(server):
        return 'started'
    return None


def has_drifted(finding: records.Finding, server: Server | None) -> bool:
    """Return whether the server has changed in a way its finding must show."""
    return (
        server is None or
        server.user_id != finding.user_id or
        states.is_trashed_or_entering(server) !=
        (finding.status == Status.TRASHED) or
        (finding.status == Status.APPROVED and bool(breach(finding, server))))


def _busy(server: Server) -> str | None:
    # A stop, which may be our own, moves nothing and ends by itself.
    if server.task_state not in (None, task_states.POWERING_OFF):
        return f'its task state is {server.task_state}. Wait for that to end'
    return None


def why_not_quarantine(
    server: Server, host: states.HostState | None, needs_owner: bool,
) -> str | None:
    if needs_owner and server.vm_state != vm_states.STOPPED:
        return _VTPM
    # A task on a fenced host never ends.
    return _IN_BETWEEN.get(server.vm_state) or (
        None if host is states.HostState.FENCED else _busy(server))


def why_not_reassign(server: Server, needs_owner: bool) -> str | None:
    if needs_owner:
        return _VTPM
    if server.vm_state == vm_states.RESCUED:
        return _busy(server)
    return _IN_BETWEEN.get(server.vm_state) or _busy(server)


def why_wait(server: Server, host: states.HostState | None) -> str | None:
    """Say why the server can be neither stopped nor started just now."""
    if host is not states.HostState.UP:
        return 'its host is down'
    if server.task_state:
        return f'its task state is {server.task_state}'
    if server.vm_state in _IN_BETWEEN:
        return f'it is {server.vm_state}'
    return None


def why_not_hand_over(
    finding: records.Finding, server: Server, host: states.HostState | None,
) -> str | None:
    """A host that is only silent may run the guest still: wait for it."""
    if host is states.HostState.FENCED:
        return None
    if server.task_state:
        return f'its task state is {server.task_state}'
    return 'it has not stopped yet' if finding.pending else None


def next_due(
    finding: records.Finding, policy: Policy, now: datetime.datetime,
) -> datetime.datetime | None:
    """Return when a worker next has something to do for a finding."""
    retry = now + SLOW_RETRY if finding.attempts > QUICK_TRIES else now
    if (finding.pending or finding.reassigning_to or
            policy.quarantines(finding)):
        return retry
    if finding.status == Status.APPROVED and finding.trash_at:
        return finding.trash_at if finding.trash_at > now else retry
    return None
