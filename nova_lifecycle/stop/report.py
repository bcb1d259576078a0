# SPDX-License-Identifier: Apache-2.0
"""What stopped servers hold, what offload would free, and what blocks it."""

import collections
from collections import abc
import dataclasses
import functools
import typing as ty

from nova_lifecycle.adapters.nova import cells
from nova_lifecycle.adapters.nova import equipment
from nova_lifecycle.adapters.nova import hosts
from nova_lifecycle.adapters.nova import rows
from nova_lifecycle.adapters.nova import servers
from nova_lifecycle.adapters import types
from nova_lifecycle import states
from nova_lifecycle.stop import queries as stop_queries
from nova_lifecycle.stop import rules
from nova_lifecycle.stop import state

#: Servers that are loaded together.
BATCH_SIZE = 200

AMOUNTS = ('servers', 'vcpus', 'ram_mb', 'disk_gb')


@dataclasses.dataclass(frozen=True)
class Stopped:
    instance: types.Instance
    has: equipment.Equipment
    #: Empty if it could be offloaded, unasked, with nothing lost.
    blockers: list[str]


@dataclasses.dataclass
class Total:
    servers: int = 0
    vcpus: int = 0
    ram_mb: int = 0
    disk_gb: int = 0
    devices: collections.Counter[str] = dataclasses.field(
        default_factory=collections.Counter)

    @classmethod
    def of(cls, server: Stopped) -> 'Total':
        flavor = server.instance.flavor
        return cls(1, flavor.vcpus, flavor.memory_mb, server.has.disk_gb,
                   collections.Counter(equipment.devices(server.instance)))

    def add(self, other: 'Total') -> None:
        for name in AMOUNTS:
            setattr(self, name, getattr(self, name) + getattr(other, name))
        self.devices += other.devices

    def as_dict(self) -> dict[str, ty.Any]:
        return {**{name: getattr(self, name) for name in AMOUNTS},
                'devices': dict(sorted(self.devices.items()))}


@dataclasses.dataclass
class Usage:
    held: Total = dataclasses.field(default_factory=Total)
    freeable: Total = dataclasses.field(default_factory=Total)
    blocked: Total = dataclasses.field(default_factory=Total)
    #: A server counts under each of its blockers.
    blocked_by: dict[str, Total] = dataclasses.field(
        default_factory=lambda: collections.defaultdict(Total))

    def add(self, amounts: Total, blockers: abc.Sequence[str]) -> None:
        self.held.add(amounts)
        (self.blocked if blockers else self.freeable).add(amounts)
        for blocker in blockers:
            self.blocked_by[blocker].add(amounts)


def describe(
    context: types.Context, uuids: abc.Sequence[str],
) -> list[Stopped]:
    """Load those of a cell's servers that are still on a host."""
    instances = [
        instance for instance in servers.load_many(
            context, uuids, equipment.SERVER_ATTRS) if instance.host]
    equipped = equipment.of_servers(context, instances)
    state_of = functools.cache(functools.partial(hosts.state_of, context))
    return [
        Stopped(instance, has := equipped[instance.uuid], [
            *rules.blockers(has, 'stop', instance.vm_state,
                            state_of(instance.host) is states.HostState.UP),
            *rules.wishes_to_stay(
                state.RETAIN in instance.system_metadata,
                instance.flavor.extra_specs, instance.locked)])
        for instance in instances]


def walk(
    context: types.Context,
    query: abc.Callable[[int, str], list[str]],
    after: str = '',
) -> abc.Iterator[Stopped]:
    """Describe every server that a paged query finds in one cell."""
    while uuids := query(BATCH_SIZE, after):
        yield from describe(context, uuids)
        after = uuids[-1]


def page(
    context: types.Context,
    filters: rows.Filters,
    length: int,
    marker: str,
) -> tuple[list[Stopped], list[str]]:
    """Return a page of servers by id, and the cells that did not answer."""
    def query(cell: types.Context) -> list[Stopped]:
        return describe(
            cell, stop_queries.stopped(cell, filters, length, marker))

    by_cell, unavailable = cells.gather(context, query)
    found = [server for each in by_cell.values() for server in each]
    found.sort(key=lambda server: server.instance.uuid)
    return found[:length], unavailable


def usage(
    context: types.Context, filters: rows.Filters,
) -> tuple[Usage, list[str]]:
    """Return the sums, and the cells that did not answer."""
    def query(cell: types.Context) -> list[tuple[Total, list[str]]]:
        return [(Total.of(server), server.blockers) for server in walk(
            cell, functools.partial(stop_queries.stopped, cell, filters))]

    by_cell, unavailable = cells.gather(context, query)
    sums = Usage()
    for each in by_cell.values():
        for amounts, blockers in each:
            sums.add(amounts, blockers)
    return sums, unavailable
