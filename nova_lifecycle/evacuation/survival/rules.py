# SPDX-License-Identifier: Apache-2.0
"""Whether servers find room, whatever hosts the scheduler picks. Pure.

A job places its servers in a known order, each on a host that weighers,
chance and timing choose. So a server is safe only if no such choices for those
before it can leave it without a host.
"""

import collections
from collections import abc
import dataclasses
import enum
import itertools
import math
import typing as ty

MEMORY = 'MEMORY_MB'
#: The number of servers. The scheduler counts late, so it may overfill this.
SERVERS = 'servers'
_DEVICES = 'devices'

#: The most placings that are tried for one host, and for all in one check.
MAX_STEPS = 50_000
MAX_STEPS_IN_ALL = 400_000

#: By host and resource, how much is free.
Room: ty.TypeAlias = abc.Mapping[str, abc.Mapping[str, int]]


@dataclasses.dataclass(frozen=True)
class Devices:
    """Needs that do not add up. Only like ones can be counted."""

    signature: abc.Hashable
    pools: frozenset[str]
    count: int
    #: Gets a host and a number; returns how many of so many it would hold.
    copies: abc.Callable[[str, int], int]


@dataclasses.dataclass(frozen=True, eq=False)
class Unit:
    """A server, or the members of an affinity group, which move as one."""

    #: By resource. A place in an anti-affinity group is one.
    needs: abc.Mapping[str, int]
    #: Returns every host that it could be sent to, the roomiest first.
    hosts: abc.Callable[[], abc.Iterable[str]]
    #: Whether it is known that it can run on one of those.
    is_sure_of: abc.Callable[[str], bool] = lambda host: True
    devices: Devices | None = None

    def share(self, resource: str, of: 'Unit') -> int:
        """Return how much it takes of something that another unit needs."""
        if resource != _DEVICES:
            return self.needs.get(resource, 0)
        mine, theirs = self.devices, of.devices
        if not mine or not theirs:
            return 0
        if mine.signature == theirs.signature:
            return mine.count
        # What it leaves for another sort is not known.
        return 0 if mine.pools.isdisjoint(theirs.pools) else 10**6


class Fate(enum.Enum):
    #: It finds none if servers are spread, as Nova does by default.
    NO_HOST = enum.auto()
    #: It may find one, and may not.
    TIGHT = enum.auto()


class Judge:

    def __init__(self, room: Room) -> None:
        self._room = room
        self._steps_left = MAX_STEPS_IN_ALL

    def fates(
        self, units: abc.Sequence[Unit], ahead: abc.Sequence[Unit] = (),
        in_order: bool = True,
    ) -> dict[Unit, Fate]:
        """Return those of the units that are not safe.

        :param ahead: others that may take room at any time.
        :param in_order: False if a unit may be passed by those after it.
        """
        cramped = {}
        for at, unit in enumerate(units):
            before = [*ahead, *units[:at], *(
                () if in_order else units[at + 1:])]
            hosts = list(
                itertools.islice(self._open_hosts(unit), len(before) + 1))
            # Each of those can spoil one host at most.
            if len(hosts) <= len(before):
                cramped[unit] = before, hosts
        if not cramped:
            return {}
        if left := self._spread([*ahead, *units]).intersection(units):
            return dict.fromkeys(left, Fate.NO_HOST)
        doubtful = [unit for unit, (before, hosts) in cramped.items()
                    if self._might_fill(before, hosts, unit)]
        if doubtful and in_order and not ahead:
            doubtful = self._search(units, doubtful)
        return dict.fromkeys(doubtful, Fate.TIGHT)

    def _open_hosts(self, unit: Unit) -> abc.Iterator[str]:
        """Yield the hosts that are sure to take it if it is the first."""
        room, needs, devices = self._room, unit.needs.items(), unit.devices
        for host in unit.hosts():
            free = room[host]
            for name, amount in needs:
                if free[name] < amount:
                    break
            else:
                if unit.is_sure_of(host) and (not devices or devices.copies(
                        host, devices.count) >= devices.count):
                    yield host

    def _slack(
        self, unit: Unit, host: str, others: abc.Iterable[Unit],
    ) -> dict[str, int]:
        """Return how much others may take of a host and leave it room."""
        slack = {name: self._room[host][name] - amount
                 for name, amount in unit.needs.items()}
        if devices := unit.devices:
            slack[_DEVICES] = devices.copies(host, devices.count + sum(
                each.devices.count for each in others if each.devices and
                each.devices.signature == devices.signature)) - devices.count
        return slack

    def _might_fill(
        self, before: abc.Sequence[Unit], hosts: abc.Sequence[str], unit: Unit,
    ) -> bool:
        """Return False if they are too small to keep it from every host."""
        names = [*unit.needs, *[_DEVICES] * bool(unit.devices)]
        sizes = collections.Counter(
            (1, *(each.share(name, unit) for name in names))
            for each in before)
        slacks: list[dict[str, int]] = []
        # Weigh them by their number, and then by each resource.
        for scale in range(len(names) + 1):
            fillers = {name: _Filler(sizes, at, scale)
                       for at, name in enumerate(names, 1)}
            left: float = sum(
                size[scale] * count for size, count in sizes.items())
            for at, host in enumerate(hosts):
                if at == len(slacks):
                    slacks.append(self._slack(unit, host, before))
                left -= min(fillers[name].cost(slack)
                            for name, slack in slacks[at].items())
                if left < 0:
                    return False
        return True

    def _spread(self, units: abc.Sequence[Unit]) -> set[Unit]:
        """Play the likeliest course, and return those that find no host."""
        loads: dict[str, list[Unit]] = collections.defaultdict(list)
        memory: collections.Counter[str] = collections.Counter()
        left = set()
        for unit in units:
            fitting = []
            for host in self._open_hosts(unit):
                if host not in loads:
                    fitting.append(host)
                    break
                if self._fits(unit, host, loads[host], hopeful=True):
                    fitting.append(host)
            if not fitting:
                left.add(unit)
                continue
            host = max(fitting, key=lambda host: (
                self._room[host][MEMORY] - memory[host]))
            loads[host].append(unit)
            memory[host] += unit.needs.get(MEMORY, 0)
        return left

    def _fits(
        self, unit: Unit, host: str, load: abc.Sequence[Unit],
        hopeful: bool = False,
    ) -> bool:
        """:param hopeful: suppose that other sorts of devices are no bar."""
        for name, slack in self._slack(unit, host, load).items():
            others = load
            if hopeful and name == _DEVICES and unit.devices:
                others = [each for each in load if each.devices and
                          each.devices.signature == unit.devices.signature]
            if sum(each.share(name, unit) for each in others) > slack:
                return False
        return True

    def _search(
        self, units: abc.Sequence[Unit], doubtful: abc.Sequence[Unit],
    ) -> list[Unit]:
        """Try every course, while that is cheap. Return who may be left."""
        open_hosts = {unit: set(self._open_hosts(unit)) for unit in doubtful}
        hosts = sorted(set().union(*open_hosts.values()))
        steps = min(MAX_STEPS, self._steps_left)
        # Units that take the same are one to those after them.
        sorts: dict[abc.Hashable, int] = {}
        # Each course is, for each host, the places of the units that it has.
        courses: set[tuple[tuple[int, ...], ...]] = {((),) * len(hosts)}
        left: list[Unit] = []
        for at, unit in enumerate(units[:units.index(doubtful[-1]) + 1]):
            steps -= len(courses) * len(hosts)
            if steps < 0:
                return left + [each for each in units[at:] if each in doubtful]
            self._steps_left -= len(courses) * len(hosts)
            loads = {(host, load) for course in courses
                     for host, load in zip(hosts, course, strict=True)}
            if unit in open_hosts:
                sure = {
                    (host, load) for host, load in loads
                    if host in open_hosts[unit] and
                    self._fits(unit, host, [units[each] for each in load])}
                if any(sure.isdisjoint(zip(hosts, course, strict=True))
                       for course in courses):
                    left.append(unit)
            offered = set(unit.hosts())
            possible = {
                (host, load) for host, load in loads
                if host in offered and all(
                    amount + sum(units[each].needs.get(name, 0)
                                 for each in load) <= self._room[host][name]
                    for name, amount in unit.needs.items() if name != SERVERS)}
            sort = sorts.setdefault((
                frozenset(unit.needs.items()), unit.devices and (
                    unit.devices.signature, unit.devices.count)), at)
            # It may also go to a host that the doubtful have no use for.
            may_pass = unit in left or not offered.issubset(hosts)
            courses = {
                (*course[:place], tuple(sorted((*load, sort))),
                 *course[place + 1:])
                for course in courses for place, load in enumerate(course)
                if (hosts[place], load) in possible
            } | (courses if may_pass else set())
        return left


class _Filler:
    """The least weight of servers that uses up one resource of a host."""

    def __init__(
        self, sizes: abc.Mapping[tuple[int, ...], int], resource: int,
        scale: int,
    ) -> None:
        self._cheapest_first = sorted(
            ((size[scale], size[resource], count)
             for size, count in sizes.items() if size[resource]),
            key=lambda each: each[0] / each[1])
        self._step = math.gcd(*(size[resource] for size in sizes))

    def cost(self, slack: int) -> float:
        if not self._step:
            return math.inf
        wanted, cost = (slack // self._step + 1) * self._step, 0
        for weight, amount, count in self._cheapest_first:
            if amount * count >= wanted:
                return cost - (-weight * wanted // amount)
            wanted -= amount * count
            cost += weight * count
        return math.inf
