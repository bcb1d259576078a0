# SPDX-License-Identifier: Apache-2.0
"""Decide what to ask the scheduler, for one server or group after another.

The scheduler makes every choice, but it cannot see a server that is still on
its way, and it places a moving server alone. The planner adds what follows
from that, and the bounds. It does no I/O but through a :class:`Room`.
"""

import collections
from collections import abc
import dataclasses
import enum
import typing as ty

AFFINITY = 'affinity'
ANTI_AFFINITY = 'anti-affinity'
SOFT_AFFINITY = 'soft-affinity'
SOFT_ANTI_AFFINITY = 'soft-anti-affinity'

#: How many hosts are tried for a whole affinity group, best first, in a pass.
MAX_HOSTS_FOR_GROUP = 25
#: After so many of those, it pays to ask which hosts are too full for it.
BLIND_TRIES = 3

Hosts: ty.TypeAlias = frozenset[str]
Tier: ty.TypeAlias = tuple[bool, int]


@dataclasses.dataclass(frozen=True)
class Group:
    policy: str
    members: frozenset[str]
    #: The members that are on living hosts, with those hosts.
    hosts: abc.Mapping[str, str]
    trashed: frozenset[str] = frozenset()
    max_per_host: int = 1


@dataclasses.dataclass(frozen=True)
class Candidate:
    id: str
    group: Group | None = None
    #: The servers in its ``same_host`` and ``different_host`` hints.
    near: frozenset[str] = frozenset()
    apart_from: frozenset[str] = frozenset()
    failed_on: Hosts = frozenset()
    #: Whether it may go back to a host that failed it.
    may_repeat: bool = True
    #: Returns the hosts that lack the room for its whole unit.
    too_full: abc.Callable[[], Hosts] = frozenset


class Room(ty.Protocol):
    """The scheduler, and the room that it hands out."""

    def reserve(
        self, server_id: str, avoid: Hosts, only: str | None,
    ) -> str | None:
        """Hold room on a host and return it; None if there is none."""

    def release(self, server_id: str) -> None:
        """Give back what :meth:`reserve` holds."""


class Refusal(enum.Enum):
    NO_ROOM = enum.auto()
    #: Moves that are under way have to end first.
    NOT_YET = enum.auto()


class Planner:
    """Give it units in the order of their rank.

    :param per_job: the bound on one job's moves. With None for both bounds,
        moves are taken to end at once, as a dry run wants.
    """

    def __init__(
        self, per_job: int | None = None, per_destination: int | None = None,
    ) -> None:
        self._per_job = per_job
        self._per_destination = per_destination
        self._going_to: dict[str, str] = {}
        self._by_job: collections.Counter[str] = collections.Counter()
        self._by_host: collections.Counter[str] = collections.Counter()
        self._held: set[str] = set()
        self._first_held_up: Tier | None = None

    def count(self, job_id: str, server_id: str, host: str | None) -> None:
        """Take note of a move that is under way."""
        self._by_job[job_id] += 1
        if host:
            self._going_to[server_id] = host
            self._by_host[host] += 1

    def hold(self, host: str) -> None:
        """Keep a host's room for a server that is about to ask for it."""
        self._held.add(host)

    def admits(self, job_id: str, tier: Tier) -> bool:
        """Whether a unit may go now, as far as the job's bound goes."""
        if self._first_held_up is not None and tier > self._first_held_up:
            return False
        if self._per_job is not None and self._by_job[job_id] >= self._per_job:
            # Another job's lesser servers must not take the room meanwhile.
            self._first_held_up = tier
            return False
        return True

    def place(
        self, job_id: str, unit: abc.Sequence[Candidate], room: Room,
    ) -> dict[str, str | Refusal]:
        """Reserve for one server, or for members of one affinity group."""
        ids = [each.id for each in unit]
        awaited = self._awaited(unit[0])
        if awaited:
            self._held |= awaited
            return dict.fromkeys(ids, Refusal.NOT_YET)
        busy = self.busy()
        host, reserved = self._reserve(unit, busy, room)
        outcome: dict[str, str | Refusal] = dict.fromkeys(
            ids, Refusal.NOT_YET if busy else Refusal.NO_ROOM)
        for server_id in reserved:
            if self._has_slot(job_id, host):
                self.count(job_id, server_id, host)
                outcome[server_id] = host
            else:
                room.release(server_id)
                self.hold(host)
                outcome[server_id] = Refusal.NOT_YET
        return outcome

    def _has_slot(self, job_id: str, host: str) -> bool:
        if self._per_job is None or self._per_destination is None:
            return True
        return (self._by_job[job_id] < self._per_job and
                self._by_host[host] < self._per_destination)

    def busy(self) -> Hosts:
        """Return the hosts that can take no more moves just now."""
        bound = self._per_destination
        return frozenset(self._held).union(
            host for host, count in self._by_host.items()
            if bound is not None and count >= bound)

    def _destinations(self, server_ids: abc.Iterable[str]) -> Hosts:
        return frozenset(self._going_to[each] for each in server_ids
                         if each in self._going_to)

    def _awaited(self, server: Candidate) -> Hosts:
        """Return where its companions are going; they may not get there."""
        if self._per_job is None:
            return frozenset()
        companions = server.near
        if server.group and server.group.policy == AFFINITY:
            companions |= server.group.members
        return self._destinations(companions)

    def _member_hosts(self, group: Group) -> dict[str, str]:
        return {**group.hosts, **{
            member: self._going_to[member] for member in group.members
            if member in self._going_to}}

    def _barred(self, server: Candidate) -> Hosts:
        barred = self._destinations(server.apart_from)
        group = server.group
        if group and group.policy == ANTI_AFFINITY:
            counts = collections.Counter(self._member_hosts(group).values())
            barred |= {host for host, count in counts.items()
                       if count >= group.max_per_host}
        return barred

    def _wishes(self, server: Candidate) -> list[tuple[Hosts, str | None]]:
        """List ``(avoid, only)`` pairs to try, the most wanted first."""
        def one_of(hosts: abc.Iterable[str]) -> list[tuple[Hosts, str | None]]:
            return [(frozenset(), host) for host in sorted(set(hosts))]

        anywhere: list[tuple[Hosts, str | None]] = [(frozenset(), None)]
        group = server.group
        if group and group.policy == AFFINITY:
            hosts = self._member_hosts(group)
            pinned = one_of(host for member, host in hosts.items()
                            if member not in group.trashed)
            return pinned or one_of(hosts.values()) + anywhere
        if near := self._destinations(server.near):
            return one_of(near)
        if group and group.policy == SOFT_AFFINITY:
            return one_of(self._destinations(group.members)) + anywhere
        if group and group.policy == SOFT_ANTI_AFFINITY:
            taken = frozenset(self._member_hosts(group).values())
            return [(taken, None), *anywhere] if taken else anywhere
        return anywhere

    def _reserve(
        self, unit: abc.Sequence[Candidate], busy: Hosts, room: Room,
    ) -> tuple[str, list[str]]:
        """Return a host, and the servers that now have room there."""
        barred = busy.union(*map(self._barred, unit))
        failed_on = frozenset().union(*(each.failed_on for each in unit))
        rounds = [barred | failed_on]
        if failed_on - barred and all(each.may_repeat for each in unit):
            rounds.append(barred)
        ids = [each.id for each in unit]
        wishes = self._wishes(unit[0])
        pinned = all(only for _shunned, only in wishes)
        for avoid in rounds:
            for shunned, only in wishes:
                if only in avoid:
                    continue
                if only and pinned:
                    # The group is there for good, so take whoever fits.
                    fit = [each for each in ids
                           if room.reserve(each, avoid, only)]
                    if fit:
                        return only, fit
                elif host := _together(unit, avoid | shunned, only, room):
                    return host, ids
        return '', []


def _together(
    unit: abc.Sequence[Candidate], avoid: Hosts, only: str | None, room: Room,
) -> str | None:
    """Reserve for all on one host, or for none."""
    ids = [each.id for each in unit]
    for attempt in range(1 if only else MAX_HOSTS_FOR_GROUP):
        if attempt == BLIND_TRIES:
            avoid |= unit[0].too_full()
        host = room.reserve(ids[0], avoid, only)
        if host is None:
            break
        reserved = [ids[0]]
        for server_id in ids[1:]:
            if room.reserve(server_id, avoid, host) is None:
                break
            reserved.append(server_id)
        else:
            return host
        for server_id in reserved:
            room.release(server_id)
        avoid |= {host}
    return None
