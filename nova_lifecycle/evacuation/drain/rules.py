# SPDX-License-Identifier: Apache-2.0
"""What a drain does with a server, and next with each move. Pure."""

from __future__ import annotations

import dataclasses
import enum
import typing as ty

from nova.compute import power_state
from nova.compute import task_states
from nova.compute import vm_states

from nova_lifecycle.evacuation.drain import records
from nova_lifecycle import states

if ty.TYPE_CHECKING:
    from nova_lifecycle.adapters.nova import evacuate

# The statuses of a migration record, beside those in ``states``.
QUEUED = 'queued'
PREPARING = 'preparing'
RUNNING = 'running'
CANCELLED = 'cancelled'
COPYING = 'migrating'
COPIED = 'post-migrating'
FINISHED = 'finished'
CONFIRMING = 'confirming'
CONFIRMED = 'confirmed'
#: The hosts are at work, and nothing is asked of the job.
AT_WORK = (states.ACCEPTED, QUEUED, PREPARING, RUNNING, states.BEGUN, COPYING,
           COPIED)

_ALLOW_REBOOT = 'start another job with allow_reboot'


class Action(enum.Enum):
    MOVE = enum.auto()
    WAIT = enum.auto()
    SKIP = enum.auto()
    # Steps that come before a move.
    CONFIRM_RESIZE = enum.auto()
    UNRESCUE = enum.auto()
    #: A migration that nothing works on was never closed.
    CLOSE_RECORD = enum.auto()


@dataclasses.dataclass(frozen=True)
class Verdict:
    action: Action
    reason: str | None = None
    method: str | None = None


def has_running_guest(instance: ty.Any) -> bool:
    return instance.vm_state in (
        vm_states.ACTIVE, vm_states.PAUSED, vm_states.ERROR, vm_states.RESCUED,
        vm_states.RESIZED) and states.may_be_running(instance.power_state)


def judge_readiness(
    server: evacuate.Server, job: records.Drain, long_idle: bool,
) -> Verdict | None:
    """Say what has to happen before a server can move; None if nothing.

    :param long_idle: neither it nor its open migration has changed lately.
    """
    instance, migration = server.instance, server.migration
    vm_state, task = instance.vm_state, instance.task_state
    if vm_state == vm_states.DELETED or task == task_states.DELETING or (
            vm_state == vm_states.SOFT_DELETED and instance.terminated_at):
        return Verdict(Action.WAIT, 'It is being deleted for good.')
    if task or vm_state in (vm_states.BUILDING, vm_states.SHELVED_OFFLOADED):
        return Verdict(
            Action.WAIT,
            f'It is busy ({task or vm_state}), and moves once that has ended.')
    if migration and migration.awaits_confirmation and vm_state in (
            vm_states.RESIZED, vm_states.SOFT_DELETED):
        if job.confirm_resizes:
            return Verdict(
                Action.CONFIRM_RESIZE, 'Its resize is confirmed first.')
        return Verdict(
            Action.WAIT,
            f'Its resize from {migration.source} to {migration.destination} '
            f'has to be confirmed or reverted. Ask its owner, or start '
            f'another job with confirm_resizes.')
    if migration:
        return Verdict(
            Action.CLOSE_RECORD if long_idle else Action.WAIT,
            f'An earlier {migration.kind} has to end first '
            f'({migration.status}).')
    if not instance.launched_at:
        return Verdict(
            Action.SKIP, 'It never finished building, so there is nothing to '
            'move. Delete it.')
    if vm_state == vm_states.RESIZED:
        return Verdict(
            Action.SKIP, 'It waits for a resize that has been closed. Reset '
            'its state, and start another job.')
    if vm_state == vm_states.RESCUED:
        if job.allow_reboot:
            return Verdict(Action.UNRESCUE, 'It is taken out of rescue first.')
        return Verdict(
            Action.SKIP, f'Nova cannot move a server that is in rescue. Have '
            f'it unrescued, or {_ALLOW_REBOOT}.')
    if vm_state in (vm_states.ACTIVE, vm_states.PAUSED) and (
            not has_running_guest(instance)):
        return Verdict(
            Action.WAIT, 'Its guest is not running. It moves once it has been '
            'stopped, or has had a hard reboot.')
    return None


def choose_method(
    instance: ty.Any, allow_reboot: bool, not_live: str | None,
    unmovable: str | None,
) -> Verdict:
    """Say how a server that is ready moves.

    :param not_live: why it cannot be live-migrated.
    :param unmovable: what it has that a drain cannot cold-migrate.
    """
    runs = has_running_guest(instance)
    if runs and not not_live:
        return Verdict(Action.MOVE, method=records.LIVE)
    if unmovable:
        return Verdict(
            Action.SKIP, f'A drain cannot cold-migrate a server that has '
            f'{unmovable}. {f"{not_live} " if runs else ""}Move it by hand, '
            f'or have its owner shelve it.')
    if not runs and instance.vm_state != vm_states.SUSPENDED:
        return Verdict(Action.MOVE, method=records.COLD)
    if allow_reboot:
        return Verdict(Action.MOVE, method=records.REBOOT)
    if runs:
        return Verdict(
            Action.SKIP, f'{not_live} Have it stopped, or {_ALLOW_REBOOT}.')
    return Verdict(
        Action.SKIP, f'It is suspended, and its memory cannot follow it. Have '
        f'it resumed, or {_ALLOW_REBOOT}.')


def arrival(vm_state: str, method: str | None) -> tuple[str, str | None]:
    """Return the state that a server arrives in, and a note on that."""
    if method != records.REBOOT:
        return vm_state, None
    if vm_state == vm_states.ACTIVE:
        return vm_state, 'It is rebooted, as it could not be live-migrated.'
    if vm_state in (vm_states.PAUSED, vm_states.SUSPENDED):
        return vm_states.STOPPED, (
            f'It was {vm_state}, and its memory is lost. It arrives stopped.')
    return vm_state, 'It is shut down, as it could not be live-migrated.'


def not_converging(aborted_after: int | None) -> str:
    cause = (
        f'Its live migration had not converged after {aborted_after} s, and '
        f'was aborted' if aborted_after else
        'Its live migration was aborted, by request or at a time limit of '
        "Nova's")
    return (f'{cause}. It runs on where it was. Try again when it is less '
            f'busy or with a longer live_timeout, or {_ALLOW_REBOOT}.')


@dataclasses.dataclass(frozen=True)
class End:
    """What is known of the host at one end of a move."""

    fenced: bool = False
    #: Its guest's power state; None if the host has not answered.
    power: int | None = None
    #: It is at work on this move.
    working: bool = False

    @property
    def answered(self) -> bool:
        return self.power is not None

    @property
    def unknown(self) -> bool:
        return not self.answered and not self.fenced

    @property
    def has_guest(self) -> bool:
        return self.power not in (None, power_state.NOSTATE)

    @property
    def runs(self) -> bool:
        return states.may_be_running(self.power)


class Place(enum.Enum):
    """The host that a server's row names."""

    SOURCE = enum.auto()
    DESTINATION = enum.auto()
    ELSEWHERE = enum.auto()


@dataclasses.dataclass(frozen=True)
class Facts:
    #: None if there is no record yet.
    status: str | None
    place: Place
    source: End
    destination: End
    #: The server carries this move's key.
    marked: bool = True
    #: Its task, if that is still this move's.
    task: str | None = None
    #: The record has not changed for ``evacuation_start_timeout``.
    overdue: bool = False
    #: A live migration has run for its ``live_timeout``.
    too_long: bool = False
    own_disks: bool = True
    #: A cold move boots it, so the destination may have the newer data.
    has_booted: bool = False


class Step(enum.Enum):
    UNDER_WAY = enum.auto()
    #: Only a host that does not answer can say what has happened.
    ASK_AGAIN = enum.auto()
    #: Set the record to ``error``, so that no host begins another step.
    REVOKE = enum.auto()
    ABORT = enum.auto()
    #: The guest is on the destination, and the source has not said so.
    ADOPT = enum.auto()
    #: Have the source drop its copy.
    CONFIRM = enum.auto()
    #: Have the source put its copy back.
    TAKE_BACK = enum.auto()
    ARRIVED = enum.auto()
    STAYED = enum.auto()
    #: Someone else has taken the server over. No disk is touched.
    LET_GO = enum.auto()


def judge_move(facts: Facts, live: bool) -> Step:
    if facts.status is None:
        return Step.STAYED if facts.overdue else Step.UNDER_WAY
    if facts.source.working or facts.destination.working:
        return (Step.ABORT if facts.too_long and facts.status == RUNNING
                else Step.UNDER_WAY)
    if facts.status in (states.ACCEPTED, states.BEGUN):
        # Safe whatever the source does: it has to swap this status too.
        return (Step.REVOKE if facts.overdue or facts.source.fenced or
                facts.destination.fenced else Step.UNDER_WAY)
    if not facts.marked:
        # The move never began, or all but the job's own record has been done.
        arrived = facts.status in (CONFIRMED, states.COMPLETED) and (
            facts.place is not Place.SOURCE)
        return Step.ARRIVED if arrived else Step.STAYED
    return _judge_live(facts) if live else _judge_cold(facts)


def _judge_live(facts: Facts) -> Step:
    """The record can be wrong, so it is the guests that tell."""
    source, destination = facts.source, facts.destination
    if facts.status in (states.FAILED, CANCELLED):
        return Step.STAYED
    if facts.place is not Place.SOURCE:
        unfinished = (facts.place is Place.DESTINATION and destination.runs and
                      facts.status != states.COMPLETED)
        return Step.ADOPT if unfinished else Step.ARRIVED
    if source.power == power_state.RUNNING:
        # A guest that is being received is paused, until the abort ends it.
        return Step.UNDER_WAY if destination.runs else Step.STAYED
    if not source.unknown and destination.power == power_state.RUNNING:
        return Step.ADOPT
    if source.answered and not source.has_guest and (
            destination.has_guest or destination.fenced):
        return Step.ADOPT
    if source.unknown or destination.unknown or destination.runs:
        return Step.ASK_AGAIN if facts.task else Step.LET_GO
    return Step.STAYED


def _judge_cold(facts: Facts) -> Step:
    """Until it is confirmed, the source has a whole copy to go back to."""
    source, destination = facts.source, facts.destination
    if facts.status == CONFIRMED:
        return Step.ARRIVED
    if not facts.task or facts.place is Place.ELSEWHERE:
        return Step.LET_GO
    if facts.status == CONFIRMING or (
        facts.place is Place.DESTINATION and destination.answered and (
            facts.status == FINISHED or destination.runs)
    ):
        if source.unknown:
            return Step.ASK_AGAIN
        return Step.ARRIVED if source.fenced else Step.CONFIRM
    if facts.place is Place.DESTINATION:
        if destination.unknown or not source.answered or (
                facts.has_booted and facts.status == FINISHED):
            return Step.ASK_AGAIN
        if facts.status == COPIED and not (
                facts.overdue or destination.fenced):
            return Step.UNDER_WAY
    elif facts.task == task_states.RESIZE_PREP and not (
            source.unknown and facts.status == COPYING):
        return Step.STAYED
    elif not source.answered:
        # On a shared folder, what a host would find may be half a copy.
        return (Step.STAYED if source.fenced and not facts.own_disks
                else Step.ASK_AGAIN)
    return Step.TAKE_BACK if facts.status == states.REVOKED else Step.REVOKE


def why_stalled(facts: Facts, source: str, destination: str) -> str:
    """Say what a move waits for, after ``ASK_AGAIN``."""
    ends = {source: facts.source, destination: facts.destination}
    for host, end in ends.items():
        if end.unknown:
            return (f'Host {host} does not answer, and only it knows how far '
                    f'the move has come. Bring it back, or fence it and mark '
                    f'it forced down.')
    dead = source if facts.source.fenced else destination
    return (f'Host {dead} died during the move, and may have the only whole '
            f'copy. The move is settled when that host is back. If it never '
            f'will be, look at the guest and its disks on both hosts, then '
            f'use "openstack server set --state error" on it.')
