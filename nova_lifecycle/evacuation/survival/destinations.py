# SPDX-License-Identifier: Apache-2.0
"""The hosts that a cell has left, their room, and who may go to which."""

import collections
from collections import abc
import copy
import dataclasses
import functools
import itertools

from nova.compute import vm_states

from nova_lifecycle.adapters.nova import census
from nova_lifecycle.adapters.nova import eligibility
from nova_lifecycle.evacuation.planning import planner
from nova_lifecycle.evacuation.survival import disks
from nova_lifecycle.evacuation.survival import reasons
from nova_lifecycle.evacuation.survival import rules

_PLENTY = 10**9

#: By an anti-affinity group's id, its limit and its members by host.
_Groups = dict[str, tuple[int, collections.Counter[str]]]


class _Free(dict[str, int]):
    """A host's room by class, and its places in each anti-affinity group."""

    def __init__(self, host: str, groups: _Groups) -> None:
        super().__init__()
        self._host = host
        self._groups = groups

    def __missing__(self, resource: str) -> int:
        group = self._groups.get(resource)
        return group[0] - group[1][self._host] if group else 0


@dataclasses.dataclass
class Wish:
    """What the servers of one unit ask, once a host is lost."""

    members: list[census.Server]
    kinds: tuple[eligibility.Kind, ...]
    lost: str
    #: For each member with disks, the hosts that see them.
    reaches: list[disks.Hosts]
    #: Hosts that it has to be among, and to stay off, each with the rule.
    only: list[tuple[disks.Hosts, str]]
    never: disks.Hosts
    anti_affinity: census.Group | None

    @property
    def resources(self) -> dict[str, int]:
        return _resources(self.kinds)

    def refusal(self, host: str) -> str | None:
        if host in self.never:
            return 'ruled out by its hint different_host'
        for hosts, rule in self.only:
            if host not in hosts:
                return rule
        for hosts in self.reaches:
            if host not in hosts:
                return 'unable to see its disks'
        return None


def _resources(kinds: abc.Sequence[eligibility.Kind]) -> dict[str, int]:
    if len(kinds) == 1:
        return kinds[0].resources
    total: collections.Counter[str] = collections.Counter()
    for kind in kinds:
        total.update(kind.resources)
    return total


def _anti_affinity(server: census.Server) -> census.Group | None:
    group = server.group
    return group if group and group.policy == planner.ANTI_AFFINITY else None


class Destinations:

    def __init__(
        self,
        scheduler: eligibility.Scheduler,
        nodes: abc.Sequence[eligibility.Node],
        servers: abc.Mapping[str, census.Server],
        reach: disks.Map,
        draining: str | None,
    ) -> None:
        self._scheduler = scheduler
        self._servers = servers
        self._reach = reach
        self._nodes = {node.host: node for node in nodes}
        self._gone = frozenset(
            node.host for node in nodes
            if not node.up or node.host == draining)
        self._groups: _Groups = {}
        self.room = {
            node.host: self._free_on(node) for node in nodes
            if not node.disabled and node.host not in self._gone}
        self._roomiest = sorted(
            self.room, key=lambda host: -self.room[host][rules.MEMORY])
        self._offers: dict[abc.Hashable, abc.Iterator[str]] = {}
        self._sorts: dict[abc.Hashable, list[disks.Hosts]] = {}
        self._union = functools.cache(frozenset().union)
        self._with_room = functools.cache(self._hosts_with_room)
        self._verdicts = functools.cache(self._verdicts_of)
        self._is_crowded_out = functools.cache(self._crowded_out)

    def _free_on(self, node: eligibility.Node) -> _Free:
        free = _Free(node.host, self._groups)
        if tree := self._scheduler.tree_of(node):
            for provider in tree.providers:
                for name, amount in provider.free.items():
                    free[name] += amount
            places = self._scheduler.places_left(node)
            free[rules.SERVERS] = _PLENTY if places is None else places
        return free

    def _refusal(
        self, kinds: abc.Sequence[eligibility.Kind], host: str,
    ) -> str | None:
        if host not in self.room:
            return 'disabled' if self._nodes[host].up else 'down'
        return next(filter(None, (
            kind.refusal(self._nodes[host]) for kind in kinds)), None)

    def _alike(
        self, kinds: abc.Sequence[eligibility.Kind],
    ) -> list[disks.Hosts]:
        """Sort the hosts so that one can answer for all of its sort."""
        sight = frozenset(kind.sight for kind in kinds)
        if sight not in self._sorts:
            sorts = collections.defaultdict(list)
            for host, node in self._nodes.items():
                sorts[node.up, host in self.room and tuple(
                    kind.likeness(node) for kind in kinds)].append(host)
            self._sorts[sight] = list(map(frozenset, sorts.values()))
        return self._sorts[sight]

    def _verdicts_of(
        self, kinds: tuple[eligibility.Kind, ...],
    ) -> tuple[disks.Hosts, collections.Counter[str]]:
        """Return the hosts that the rules allow, and a tally of refusals."""
        allowed = []
        refusals: collections.Counter[str] = collections.Counter()
        for hosts in self._alike(kinds):
            if why := self._refusal(kinds, next(iter(hosts))):
                refusals[why] += len(hosts)
            else:
                allowed.append(hosts)
        return self._union(*allowed), refusals

    def _hosts_with_room(self, *needs: tuple[str, int]) -> list[str]:
        return [host for host in self._roomiest if all(
            self.room[host][name] >= amount for name, amount in needs)]

    def _offered(
        self, kinds: tuple[eligibility.Kind, ...], lost: str,
    ) -> abc.Iterator[str]:
        # Most servers need only the first few, so the list grows on demand.
        if kinds not in self._offers:
            (self._offers[kinds],) = itertools.tee((
                host for host in self._with_room(*_resources(kinds).items())
                if not self._refusal(kinds, host)), 1)
        return filter(lost.__ne__, copy.copy(self._offers[kinds]))

    def wish(
        self, kinds: abc.Mapping[census.Server, eligibility.Kind], lost: str,
    ) -> Wish | reasons.Reason:
        """Return a reason if the job's course cannot be foreseen."""
        members = list(kinds)
        group, apart = members[0].group, _anti_affinity(members[0])
        wish = Wish(
            members, tuple(kinds.values()), lost,
            [self._reach.reach(each) or frozenset() for each in members
             if each.own_disks],
            [], frozenset(), apart)
        doubt = self._add_hints(wish)
        if group and not apart:
            doubt = doubt or self._add_affinity(wish, group)
        if self._is_crowded_out(wish.kinds[0], *wish.reaches[:1]):
            doubt = ('a scheduler that sees only some of the hosts: raise '
                     '[scheduler] max_placement_results')
        return reasons.cannot_follow(doubt) if doubt else wish

    def _hosts_of(
        self, ids: abc.Iterable[str], trashed: bool,
    ) -> disks.Hosts:
        return frozenset(
            each.host for each in filter(None, map(self._servers.get, ids))
            if trashed or each.vm_state != vm_states.SOFT_DELETED)

    def _add_hints(self, wish: Wish) -> str | None:
        for server in wish.members:
            assert server.request is not None
            near, apart_from = server.request.near, server.request.apart_from
            if not near and not apart_from:
                continue
            moving = self._gone | {wish.lost}
            wish.never |= self._hosts_of(apart_from, trashed=True)
            if wish.never & moving:
                return 'its hint different_host, whose server has to move too'
            group = server.group
            if not near or (group and not wish.anti_affinity and
                            not set(near).isdisjoint(group.members)):
                continue
            hosts = self._hosts_of(near, trashed=False)
            if hosts & moving:
                return ('its hint same_host, whose server has to move too. A '
                        'job keeps room for both only in an affinity group')
            if hosts:
                wish.only.append((hosts, 'ruled out by its hint same_host'))
        return None

    def _add_affinity(self, wish: Wish, group: census.Group) -> str | None:
        hosts = self._hosts_of(group.members, trashed=False) - {
            wish.members[0].host}
        if len(hosts) > 1 or hosts & self._gone:
            return 'an affinity group that is spread over hosts'
        if hosts:
            wish.only.append((hosts, 'away from its affinity group'))
        if len({kind.devices.signature
                for kind in wish.kinds if kind.devices}) > 1:
            return 'an affinity group whose members differ in their devices'
        if not hosts and self._false_starts(wish) >= (
                planner.MAX_HOSTS_FOR_GROUP - planner.BLIND_TRIES):
            return ('an affinity group whose first member suits many hosts '
                    'that the others may not')
        return None

    def _false_starts(self, wish: Wish) -> int:
        """Count the hosts with room on which a job may try a group in vain."""
        first, *others = wish.kinds
        has_devices = any(kind.devices for kind in wish.kinds)
        more_disks = wish.reaches and not wish.members[0].own_disks
        if not others or not (has_devices or more_disks or any(
                kind is not first for kind in others)):
            return 0
        tried = self._verdicts((first,))[0]
        if has_devices:
            return len(tried)
        return len(tried - tried.intersection(
            *wish.reaches, *(self._verdicts((kind,))[0] for kind in others)))

    def _crowded_out(
        self, kind: eligibility.Kind, reach: disks.Hosts | None = None,
    ) -> bool:
        """Whether all that Placement offers at once may be of no use."""
        limit = self._scheduler.max_candidates
        if len(self._scheduler.placement.trees) <= limit or (
                kind.candidates <= limit):
            return False
        usable = (reach or self._reach.answered).intersection(
            self._verdicts((kind,))[0])
        return kind.candidates - len(usable) + 1 >= limit

    def unit(self, wish: Wish) -> rules.Unit:
        needs = {**wish.resources, rules.SERVERS: len(wish.members)}
        if group := wish.anti_affinity:
            needs[group.id] = 1
            if group.id not in self._groups:
                self._groups[group.id] = group.max_per_host, (
                    collections.Counter(
                        self._servers[each].host for each in group.members))
        usable = self._reach.answered
        if len(wish.reaches) == 1:
            (usable,) = wish.reaches
        is_plain = not (wish.only or wish.never or wish.reaches[1:])
        return rules.Unit(
            needs, functools.partial(self._offered, wish.kinds, wish.lost),
            usable.__contains__ if is_plain else
            lambda host: host in usable and not wish.refusal(host),
            self._devices(wish.kinds))

    def rival(
        self, server: census.Server, kind: eligibility.Kind | None, lost: str,
    ) -> rules.Unit:
        """Stand for a server that may take room, though not how or where."""
        if kind:
            return self.unit(Wish(
                [server], (kind,), lost, [], [], frozenset(),
                _anti_affinity(server)))
        return rules.Unit({
            'VCPU': server.vcpus, rules.MEMORY: server.memory_mb,
            'DISK_GB': server.root_gb + server.ephemeral_gb, rules.SERVERS: 1,
        }, lambda: ())

    def _devices(
        self, kinds: abc.Sequence[eligibility.Kind],
    ) -> rules.Devices | None:
        having = [kind for kind in kinds if kind.devices]
        if not having or not (devices := having[0].devices):
            return None
        return rules.Devices(
            devices.signature, devices.pools, len(having),
            lambda host, at_most: having[0].copies(self._nodes[host], at_most))

    def why_not(self, wish: Wish) -> reasons.Reason:
        """Say why a unit has found no host."""
        if silent := self._reach.silent and self._reach.silent.intersection(
                self._offered(wish.kinds, wish.lost)):
            return reasons.hosts_silent(silent)
        allowed, refusals = self._verdicts(wish.kinds)
        refusals = refusals - collections.Counter(
            [self._refusal(wish.kinds, wish.lost) or ''])
        group = wish.anti_affinity
        for host in filter(wish.lost.__ne__, allowed):
            refusal = wish.refusal(host) or (
                group and self.room[host][group.id] < 1 and
                'taken by its anti-affinity group')
            if not refusal:
                return reasons.no_room(
                    wish.resources, len(wish.members),
                    any(kind.devices for kind in wish.kinds),
                    group is not None)
            refusals[refusal] += 1
        return reasons.ruled_out(refusals)
