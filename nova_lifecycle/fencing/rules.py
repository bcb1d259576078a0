# SPDX-License-Identifier: Apache-2.0
"""When a host is suspect, and when it may be fenced."""

from __future__ import annotations

from collections import abc
import dataclasses
import datetime
import typing as ty

from nova_lifecycle import clock
from nova_lifecycle.fencing import records

if ty.TYPE_CHECKING:
    from nova_lifecycle.adapters.nova import heartbeats

#: How many living hosts are asked about a suspect one.
PEERS = 3
#: A failed request stays on show for this long.
FAILURE_SHOWN = datetime.timedelta(hours=1)

BY_HAND = ('If you know that it is off, mark it: "openstack compute service '
           'set --down {host} nova-compute".')
ON_REQUEST = 'To power it off, run "openstack host fence {host}".'
DRAINED = 'It is disabled and has no servers, so it is left alone.'
UNEXAMINED = 'A conductor is about to ask the witnesses.'


@dataclasses.dataclass(frozen=True)
class Limits:
    report_interval: datetime.timedelta
    suspect_after: datetime.timedelta
    settle_time: datetime.timedelta
    max_silent_hosts: int
    max_silent_percent: int


@dataclasses.dataclass(frozen=True)
class Probe:
    """What one witness found at the suspect's addresses."""

    #: A compute host's name; None for the conductor.
    peer: str | None
    #: The address that answered, if any did.
    heard: str | None
    #: It could reach a healthy host in the same way.
    proven: bool


@dataclasses.dataclass(frozen=True)
class Testimony:
    probes: tuple[Probe, ...] = ()
    answers_ping: bool = False
    peers_asked: int = 0

    @property
    def sign_of_life(self) -> str | None:
        for probe in self.probes:
            if probe.heard:
                return (f'{probe.heard} answers '
                        f'{probe.peer or "the conductor"}')
        return 'its nova-compute answers a ping' if self.answers_ping else None


@dataclasses.dataclass(frozen=True)
class Verdict:
    #: Why its power may not be cut; None if it may.
    cause: str | None
    reason: str
    #: It may still be marked, if its power is found to be off.
    may_mark: bool = False


@dataclasses.dataclass(frozen=True)
class Cell:
    """A cell's hosts, as they were at one moment."""

    hosts: abc.Mapping[str, heartbeats.Pulse]
    now: datetime.datetime
    limits: Limits

    def is_silent(self, host: heartbeats.Pulse) -> bool:
        return not host.forced_down and (
            self.now - host.heartbeat > self.limits.suspect_after)

    def _has_outlived(
        self, host: heartbeats.Pulse, suspect: heartbeats.Pulse,
    ) -> bool:
        """Hosts that fail together sent their last beats an interval apart."""
        return not self.is_silent(host) and (
            host.heartbeat > suspect.heartbeat + self.limits.report_interval)

    def peers(self, name: str) -> list[str]:
        """Return the hosts that were heard from last."""
        living = [host for host in self.hosts.values() if not (
            host.name == name or host.forced_down or self.is_silent(host))]
        living.sort(key=lambda host: host.heartbeat, reverse=True)
        return [host.name for host in living[:PEERS]]

    def brake(self, suspect: heartbeats.Pulse | None = None) -> str | None:
        """Say why no host may be fenced; None if one may.

        :param suspect: also count the hosts that may have failed with it.
        """
        counted = [host for host in self.hosts.values() if not (
            host.forced_down or (host.drained and self.is_silent(host)))]
        silent = sum(
            not self._has_outlived(host, suspect) if suspect
            else self.is_silent(host) for host in counted)
        if silent <= 1 or (
                silent <= self.limits.max_silent_hosts and
                silent * 100 <= len(counted) * self.limits.max_silent_percent):
            return None
        return (f"{silent} of the cell's {len(counted)} hosts are silent at "
                f'once. The fault may be in the network, the message queue or '
                f'the database, so none is fenced.')


def follow(
    case: records.Case, cell: Cell, brake: str | None, watching: bool,
) -> records.Case | None:
    """Return a case as the heartbeats leave it; None if it is closed."""
    if case.is_fencing:
        return case
    host = cell.hosts.get(case.host)
    if host is None:
        return None
    if case.fence_status == records.DONE and host.forced_down:
        return case
    blank = records.Case(case.host, case.cell_id, token=case.token)
    if (case.fence_status == records.FAILED and case.fence_user_id and
            case.fence_at and cell.now - case.fence_at < FAILURE_SHOWN):
        blank = dataclasses.replace(
            blank, fence_status=case.fence_status, fence_at=case.fence_at,
            fence_reason=case.fence_reason, fence_user_id=case.fence_user_id)
    if not (watching and cell.is_silent(host)):
        return blank if blank.fence_status else None

    def silent(cause: str, reason: str, **more: ty.Any) -> records.Case:
        return dataclasses.replace(
            blank, cause=cause, reason=reason, heartbeat=host.heartbeat,
            **more)

    if host.drained:
        return silent(records.DRAINED, DRAINED)
    if brake:
        # Its count changes at each pass, and is not worth a write for each.
        return case if case.cause == records.MANY_SILENT else silent(
            records.MANY_SILENT, brake)
    if case.look_at and case.heartbeat == host.heartbeat:
        return case
    return silent(
        records.UNEXAMINED, UNEXAMINED, look_at=cell.now, spare_until=(
            cell.now + cell.limits.settle_time
            if case.cause == records.MANY_SILENT else case.spare_until))


def excuse(case: records.Case, cell: Cell) -> Verdict | None:
    """Say why no witness need be asked; None if they are to be."""
    host = cell.hosts.get(case.host)
    if host is None or not cell.is_silent(host):
        return Verdict(records.UNEXAMINED, 'It is no longer silent.')
    if host.drained:
        return Verdict(records.DRAINED, DRAINED)
    until = host.changed_at + cell.limits.settle_time
    # To disable a host is no sign that someone is bringing it back.
    if (not host.disabled and not case.is_fencing and cell.now < until and
            host.changed_at > host.heartbeat + cell.limits.suspect_after):
        return Verdict(
            records.SETTLING,
            f'Someone has enabled it or cleared its mark, so it has until '
            f'{clock.to_text(until)} to boot.')
    return None


def judge(case: records.Case, cell: Cell, testimony: Testimony) -> Verdict:
    """Decide on an automatic fence. One sign of life outweighs all else."""
    if verdict := excuse(case, cell):
        return verdict
    on_request = ON_REQUEST.format(host=case.host)
    if sign := testimony.sign_of_life:
        return Verdict(
            records.HOST_ANSWERS,
            f'The host is alive, and its guests may be running: {sign}. '
            f'Check its nova-compute, and its way to the message queue.')
    # A fence that has begun may have cut the power, and must get to the mark.
    begun = case.is_fencing
    if brake := cell.brake(cell.hosts[case.host]):
        return Verdict(records.NO_WITNESS, brake, may_mark=begun)
    peers = [probe.peer for probe in testimony.probes if probe.peer]
    if testimony.peers_asked and not peers:
        return Verdict(
            records.NO_WITNESS,
            f'No other host answers the conductor either, so the fault may be '
            f"the conductor's or the message queue's. {on_request}",
            may_mark=begun)
    if not peers or not any(probe.proven for probe in testimony.probes):
        return Verdict(
            records.NO_WITNESS,
            f'No witness can reach a healthy host either, so the silence of '
            f'its address proves nothing. Check [lifecycle] fence_probe_port '
            f'and the firewalls. {on_request}', may_mark=True)
    if case.spare_until and cell.now < case.spare_until:
        return Verdict(
            records.SETTLING,
            f'It has until {clock.to_text(case.spare_until)} to return, as it '
            f'answered a moment ago or many hosts were silent.', may_mark=True)
    return Verdict(
        None, f'Its address is silent to the conductor and to '
        f'{", ".join(peers)}, and its nova-compute answers no ping.',
        may_mark=True)


class Health(ty.NamedTuple):
    state: str
    cause: str | None = None
    reason: str | None = None


def health(
    host: heartbeats.Pulse, case: records.Case | None, cell: Cell,
) -> Health:
    if case and case.is_fencing:
        return Health(records.FENCING, records.FENCING, case.fence_reason)
    if host.forced_down:
        back = cell.now - host.heartbeat <= cell.limits.suspect_after
        if case and case.fence_status == records.DONE and case.fence_at:
            cause, reason = records.FENCED, (
                f'It was fenced at {clock.to_text(case.fence_at)}. '
                f'{case.fence_reason}')
            back = back and host.heartbeat > case.fence_at
        else:
            cause, reason = records.MARKED, 'Someone marked it forced down.'
        return Health(records.DOWN, cause, reason + back * (
            f' Its nova-compute is reporting. To use the host again, run '
            f'"openstack compute service set --up {host.name} nova-compute".'))
    if not cell.is_silent(host):
        return Health(records.UP)
    since = f'No heartbeat since {clock.to_text(host.heartbeat)}.'
    if host.drained:
        return Health(records.SUSPECT, records.DRAINED, f'{since} {DRAINED}')
    if case and case.cause:
        return Health(records.SUSPECT, case.cause, f'{since} {case.reason}')
    return Health(
        records.SUSPECT, records.UNEXAMINED,
        f'{since} No conductor has examined it yet. They do so only with '
        f'[lifecycle] fence_automatic.')
