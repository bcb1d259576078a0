# SPDX-License-Identifier: Apache-2.0
"""The decisions about offloading the trash, as pure functions."""

from collections import abc
import dataclasses
import enum
import typing as ty

from nova.compute import task_states
from nova.compute import vm_states

from nova_lifecycle import states

#: While offloads are under way, creates go on up to this many times the bound.
CEILING = 2
#: Offloads at once on a host: Nova's default for its own snapshots.
PER_HOST = 5

FIRST_RETRY = 120
LAST_RETRY = 6 * 3600

# From any other state, the guest's first disk may not be its only, whole one.
_OFFLOADS_FROM = (vm_states.ACTIVE, vm_states.STOPPED, vm_states.PAUSED,
                  vm_states.SUSPENDED)

#: By the name of a quota. A limit that is missing is no limit.
Amounts: ty.TypeAlias = abc.Mapping[str, int]


def exceeded(held: Amounts, quota: Amounts, times: int = 1) -> list[str]:
    return [name for name, limit in quota.items()
            if held.get(name, 0) > limit * times]


class Standing(enum.Enum):
    """Whether a trashed server will give up its host."""

    #: It is being offloaded or purged.
    LEAVING = enum.auto()
    READY = enum.auto()
    #: It is busy, or its host is.
    LATER = enum.auto()
    STAYS = enum.auto()


@dataclasses.dataclass(frozen=True)
class Candidate:
    """A server that is on a host that is up, and in or entering the trash."""

    task_state: str | None = None
    previous_state: str = vm_states.ACTIVE
    #: An offload would lose something of it.
    loses: bool = False
    locked_by_admin: bool = False
    #: Its purge is due, or has begun.
    due: bool = False
    #: Its purge or its offload has failed, and waits to be tried again.
    failing: bool = False
    releasing: bool = False


def standing(server: Candidate) -> Standing:
    if server.failing:
        return Standing.STAYS
    if server.task_state in (*states.SHELVE_TASKS, task_states.DELETING):
        return Standing.LEAVING
    if server.locked_by_admin:
        return Standing.STAYS
    if server.due:
        return Standing.LEAVING
    if server.loses or server.previous_state not in _OFFLOADS_FROM:
        return Standing.STAYS
    if server.task_state or server.releasing:
        return Standing.LATER
    return Standing.READY


def retry_delay(failures: int) -> int:
    return min(FIRST_RETRY << (failures - 1), LAST_RETRY)


class Step(enum.Enum):
    """What a conductor should do about an offload that has not ended."""

    REMIND_HOST = enum.auto()
    CALL_OFF = enum.auto()
    END_WITHOUT_HOST = enum.auto()


def next_step(
    task_state: str, host: states.HostState, due: bool,
) -> Step | None:
    if task_state != task_states.SHELVING_OFFLOADING:
        goes_on = host is states.HostState.UP and not due
        return Step.REMIND_HOST if goes_on else Step.CALL_OFF
    # A silent host may be destroying the disk, even one that others share.
    return {states.HostState.UP: Step.REMIND_HOST,
            states.HostState.FENCED: Step.END_WITHOUT_HOST}.get(host)


def refusal(held: Amounts, quota: Amounts, shrinking: bool) -> str:
    over = ', '.join(f'{name}: {held[name]} of {quota[name]}'
                     for name in exceeded(held, quota))
    why, wait = (
        ('Its oldest servers are being offloaded', 'Try again later, purge')
        if shrinking else ('None of them can be offloaded now', 'Purge'))
    return (
        f"The deleted servers in the project's trash hold more on hosts than "
        f'its quota allows ({over}). {why}. {wait} some ("openstack server '
        f'trash purge"), or ask an administrator to raise the quota.')
