# SPDX-License-Identifier: Apache-2.0
"""Why a server would not come back, in words. Pure."""

from collections import abc
import typing as ty

# A host's verdict.
SURVIVABLE = 'survivable'
AT_RISK = 'at_risk'
UNKNOWN = 'unknown'

# A server's cause, with UNKNOWN.
NO_ROOM = 'no_room'
TIGHT = 'tight'
RULES = 'rules'
LOCAL_DISK = 'local_disk'
UNMOVABLE = 'unmovable'
# These two do not count against its host.
MANUAL = 'manual'
TRASH = 'trash'


class Reason(ty.NamedTuple):
    cause: str
    text: str


CELL_AWAY = 'Its cell is not answering.'
SCHEDULER_AWAY = (
    'No scheduler has answered. Check that nova-scheduler runs, with this '
    'release of the plugin, and read its log.')
OUT_OF_TIME = 'The check ran out of time. Ask about this host alone.'
FAILED = "The check met an error. The scheduler's log has it."
NOT_ONE_NODE = 'It has no compute node or several, as with Ironic.'

CHOSEN = Reason(MANUAL, 'Its recovery is set to manual.')
NO_SPEC = Reason(
    UNMOVABLE, 'It has no request spec, so the scheduler cannot place it.')
BUILDING = Reason(
    UNMOVABLE, 'It has not finished building, so there is nothing to recover.')
MAY_FIT = Reason(
    TIGHT, 'Room is so tight that it depends on where the scheduler puts the '
    'servers before it. Free or add capacity, or raise its priority.')


def some(names: abc.Collection[str]) -> str:
    more = f' and {len(names) - 5} more' if len(names) > 5 else ''
    return ', '.join(sorted(names)[:5]) + more


def strange_filters(names: abc.Collection[str]) -> str:
    return (f"The check cannot foresee the answers of the scheduler's "
            f'{some(names)}.')


def cannot_follow(what: str) -> Reason:
    return Reason(UNKNOWN, f'The check cannot follow {what}.')


def busy(doing: str) -> Reason:
    return Reason(
        UNKNOWN, f'It is in the middle of a change ({doing}). Ask again when '
        f'that has ended.')


def local_disk(disks: abc.Sequence[str]) -> Reason:
    return Reason(
        LOCAL_DISK, f'Its {" and ".join(disks)} disk is local: no other host '
        f'can see it. Move that to shared storage or a volume, or set the '
        f"server's recovery to manual.")


def _no_answer(silent: abc.Collection[str]) -> str:
    return (f'No answer came from {some(silent)}: check that nova-compute '
            f'runs there with this release of the plugin, and read its log.')


def disks_unknown(silent: abc.Collection[str]) -> Reason:
    return Reason(
        UNKNOWN, 'It is not known whether another host can see its disks. ' + (
            _no_answer(silent) if silent else
            "Read the other hosts' logs for storage errors."))


def hosts_silent(silent: abc.Collection[str]) -> Reason:
    return Reason(
        UNKNOWN, f'It needs a host that is silent. {_no_answer(silent)}')


def ruled_out(refusals: abc.Mapping[str, int]) -> Reason:
    """:param refusals: how many hosts each thing rules out."""
    if not refusals:
        return Reason(NO_ROOM, 'Its cell has no other host.')
    return Reason(RULES, 'No other host may take it: ' + ', '.join(
        f'{count} {"is" if count == 1 else "are"} {refusal}'
        for refusal, count in sorted(
            refusals.items(), key=lambda each: (-each[1], each[0]))) + '.')


def no_room(
    needs: abc.Mapping[str, int], members: int, devices: bool, apart: bool,
) -> Reason:
    amounts = ', '.join(
        f'{amount} {name}' for name, amount in sorted(needs.items()))
    whom = 'it' if members == 1 else (
        f'all {members} members of its affinity group')
    return Reason(
        NO_ROOM, f'No host that may take it would have room for {whom} '
        f'({amounts}{", with its devices and NUMA layout" * devices})'
        f'{" away from its anti-affinity group" * apart}. Free or add '
        f'capacity.')


def margin_ends(drained: str, hosts: abc.Collection[str]) -> str:
    return (f'Without {drained}, the cloud could no longer be sure to survive '
            f'the loss of {"any of " * (len(hosts) > 1)}{some(hosts)}.')


def margin_unknown(drained: str, why: str) -> str:
    return (f'It is not known whether the cloud would survive the loss of '
            f'another host without {drained}. {why}')
