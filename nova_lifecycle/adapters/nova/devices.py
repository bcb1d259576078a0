# SPDX-License-Identifier: Apache-2.0
"""Traits, and what does not add up: devices, pinned CPUs, huge pages."""

from collections import abc
import copy
import dataclasses
import typing as ty

from nova_lifecycle.adapters import providers

NUMA_FILTER = 'NUMATopologyFilter'
PCI_FILTER = 'PciPassthroughFilter'

#: The classes that the root of a host's tree has.
PLAIN = frozenset({'VCPU', 'PCPU', 'MEMORY_MB', 'DISK_GB'})


@dataclasses.dataclass(frozen=True)
class Part:
    """What a request asks of one provider."""

    resources: tuple[tuple[str, int], ...]
    required: frozenset[str]
    forbidden: frozenset[str]

    @classmethod
    def parse(cls, resources: str, traits: str) -> 'Part':
        names = set(filter(None, traits.split(',')))
        return cls(
            tuple((name, int(amount)) for name, _, amount in (
                each.rpartition(':') for each in resources.split(',')
                if each)),
            frozenset(name for name in names if name[0] != '!'),
            frozenset(name[1:] for name in names if name[0] == '!'))

    @property
    def devices(self) -> dict[str, int]:
        return {name: amount for name, amount in self.resources
                if name not in PLAIN}

    def suits(self, provider: providers.Provider) -> bool:
        return (self.required <= provider.traits and
                self.forbidden.isdisjoint(provider.traits) and
                all(name in provider.total for name, _ in self.resources))


@dataclasses.dataclass(frozen=True)
class Query:
    """A request for allocation candidates."""

    #: The traits of the root.
    root: Part
    #: The group without a suffix, which several providers may serve.
    main: Part
    others: tuple[Part, ...]
    isolate: bool

    @classmethod
    def parse(cls, query: abc.Mapping[str, str]) -> 'Query':
        parts = {
            key.removeprefix('resources'): Part.parse(value, query.get(
                key.replace('resources', 'required', 1), ''))
            for key, value in query.items() if key.startswith('resources')}
        return cls(
            Part.parse('', query.get('root_required', '')),
            parts.pop('', Part.parse('', '')), tuple(parts.values()),
            query.get('group_policy') == 'isolate')

    def refusal(self, tree: providers.Tree) -> str | None:
        """Name a trait or a class that rules out a host."""
        traits = within_reach = tree.root.traits
        if tree.children and self.main.devices:
            within_reach = traits.union(*(
                each.traits for each in tree.children))
        if lacking := (self.root.required - traits) or (
                self.main.required - within_reach):
            return f'without trait {min(lacking)}'
        if unwanted := (self.root.forbidden | self.main.forbidden) & traits:
            return f'marked with trait {min(unwanted)}'
        for name, _amount in self.main.resources:
            if name not in tree.root.total and not any(
                    name in each.total for each in tree.children):
                return f'without {name}'
        for part in self.others:
            if not any(map(part.suits, tree.providers)):
                return 'without ' + ' and '.join(
                    [*dict(part.resources), *sorted(part.required)])
        return None


def filters_for(spec: ty.Any) -> set[str]:
    """Name the filters that keep a server from hosts that would fail it."""
    return {name for name, needed in (
        (NUMA_FILTER, spec.numa_topology),
        (PCI_FILTER, spec.pci_requests and spec.pci_requests.requests),
    ) if needed}


class Devices:

    def __init__(self, query: Query, spec: ty.Any, hardware: str) -> None:
        self._query = query
        self._spec = spec
        self._filters = filters_for(spec)
        self._fitted: dict[str, tuple[int, int]] = {}
        main = query.main
        #: Servers that share one of these compete.
        self.pools = frozenset(self._filters).union(
            main.devices, *(part.devices for part in query.others))
        #: Equal for servers that take just the same.
        self.signature: abc.Hashable = (
            hardware, tuple(main.devices.items()),
            main.devices and (main.required, main.forbidden) or None,
            query.others, query.isolate)

    @classmethod
    def wanted_by(
        cls, query: Query, spec: ty.Any, hardware: str,
    ) -> 'Devices | None':
        found = cls(query, spec, hardware)
        return found if found.pools or query.others else None

    def copies(
        self, placement: providers.Reading, tree: providers.Tree,
        state: ty.Any, filters: abc.Mapping[str, ty.Any], at_most: int,
    ) -> int:
        at_most = min([at_most, *self._in_placement(placement, tree)])
        if not self._filters:
            return at_most
        count, tried = self._fitted.get(tree.root.id, (0, 0))
        if count == tried < at_most:
            count = self._fit(state, filters, at_most)
            self._fitted[tree.root.id] = count, at_most
        return min(count, at_most)

    def _in_placement(
        self, placement: providers.Reading, tree: providers.Tree,
    ) -> abc.Iterator[int]:
        """Yield bounds that hold whichever providers are picked."""
        main, others = self._query.main, self._query.others
        parts = [*others, *(
            Part((item,), main.required - tree.root.traits, main.forbidden)
            for item in main.devices.items())]
        apart = self._query.isolate and len(others) > 1
        for part in parts:
            rivals = [each for each in parts
                      if each.devices.keys() & part.devices.keys()]
            slots = [
                min((max(0, provider.free[name]) // max(
                    each.devices.get(name, 0) for each in rivals)
                    for name in part.devices), default=1)
                for provider in tree.providers if part.suits(provider) and all(
                    provider.id in placement.granting(*item)
                    for item in part.devices.items())]
            if apart:
                yield sum(map(bool, slots)) // len(parts)
            elif rivals:
                yield sum(slots) // len(rivals)

    def _fit(
        self, state: ty.Any, filters: abc.Mapping[str, ty.Any], at_most: int,
    ) -> int:
        state = copy.copy(state)
        state.limits = {}
        state.pci_stats = copy.deepcopy(state.pci_stats)
        state.numa_topology = copy.deepcopy(state.numa_topology)
        for count in range(at_most):
            state.allocation_candidates = [{'mappings': {}}]
            spec = self._spec.obj_clone()
            if not all(filters[name].host_passes(state, spec)
                       for name in self._filters):
                return count
            # Its public form only logs an error, and would count on.
            state._locked_consume_from_request(spec)
        return at_most
