# SPDX-License-Identifier: Apache-2.0
"""A reading of all of Placement, in a few requests however large it is."""

import collections
from collections import abc
import dataclasses
import typing as ty
from urllib import parse

from keystoneauth1 import exceptions as ks_exceptions
from nova import exception
from nova import objects
from nova.scheduler.client import report

from nova_lifecycle.adapters import types
from nova_lifecycle import exceptions

_VERSION = '1.36'
#: Placement sums up only trees with room. So many others are read one by one.
_MAX_READ_ALONE = 50


@dataclasses.dataclass(frozen=True)
class Provider:
    id: str
    traits: frozenset[str]
    #: By class, with the reserve taken off and the allocation ratio applied.
    total: abc.Mapping[str, int]
    free: abc.Mapping[str, int]


@dataclasses.dataclass(frozen=True)
class Tree:
    root: Provider
    children: abc.Sequence[Provider] = ()

    @property
    def providers(self) -> list[Provider]:
        return [self.root, *self.children]


def _get(path: str, **query: str) -> dict[str, ty.Any]:
    try:
        response = report.report_client_singleton().get(
            f'{path}?{parse.urlencode(query)}', version=_VERSION)
    except (ks_exceptions.ClientException, exception.NovaException) as error:
        raise exceptions.Unavailable('Placement is not answering.') from error
    if response is not None and response.status_code in (400, 404):
        # It has no such class, trait or provider.
        return {}
    if not response:
        raise exceptions.Unavailable('Placement answers with an error.')
    return response.json()


def _provider(uuid: str, summary: dict[str, ty.Any]) -> Provider:
    stock = summary['resources']
    return Provider(
        uuid, frozenset(summary['traits']),
        {name: each['capacity'] for name, each in stock.items()},
        {name: each['capacity'] - each['used']
         for name, each in stock.items()})


def _trees_with_room(name: str) -> dict[str, Tree]:
    reply = _get('/allocation_candidates', resources=f'{name}:1')
    if 'provider_summaries' not in reply:
        raise exceptions.Unavailable('Placement answers with an error.')
    members: dict[str, dict[str, Provider]] = collections.defaultdict(dict)
    for uuid, summary in reply['provider_summaries'].items():
        members[summary['root_provider_uuid']][uuid] = _provider(uuid, summary)
    return {root: Tree(found.pop(root), list(found.values()))
            for root, found in members.items()}


def _full_tree(uuid: str) -> Tree | None:
    path = f'/resource_providers/{uuid}'
    stock = _get(f'{path}/inventories').get('inventories')
    if not stock:
        return None
    used = _get(f'{path}/usages').get('usages', {})
    return Tree(_provider(uuid, {
        'traits': _get(f'{path}/traits').get('traits', ()),
        'resources': {
            name: {'used': used.get(name, 0), 'capacity': int(
                (each['total'] - each['reserved']) * each['allocation_ratio'])}
            for name, each in stock.items()}}))


def hosts_without_room(
    context: types.Context, needs: abc.Mapping[str, int],
) -> frozenset[str]:
    """Return the cell's hosts that have too little left of some class."""
    trees = _trees_with_room('MEMORY_MB')

    def has_room(tree: Tree) -> bool:
        # A class that it lacks may come from a provider that hosts share.
        return all(
            sum(free) >= amount for name, amount in needs.items()
            if (free := [each.free[name] for each in tree.providers
                         if name in each.free]))

    nodes = objects.ComputeNodeList.get_all(context)
    return frozenset(node.host for node in nodes) - {
        node.host for node in nodes
        if node.uuid in trees and has_room(trees[node.uuid])}


class Reading:
    """Anything here raises ``Unavailable`` if Placement is away."""

    def __init__(self, nodes: abc.Collection[str]) -> None:
        self._found: dict[tuple[str, str], frozenset[str]] = {}
        #: By root, of the whole cloud. A node may be missing.
        self.trees = _trees_with_room('MEMORY_MB')
        if len(set(nodes) - self.trees.keys()) > _MAX_READ_ALONE:
            self.trees = _trees_with_room('VCPU') | self.trees
        for node in sorted(set(nodes) - self.trees.keys())[:_MAX_READ_ALONE]:
            if tree := _full_tree(node):
                self.trees[node] = tree
        #: The classes of which some provider lends to others.
        self.shared_classes = frozenset(
            name for uuid in self._find(
                'required', 'MISC_SHARES_VIA_AGGREGATE')
            for name in _get(f'/resource_providers/{uuid}/inventories').get(
                'inventories', ()))

    def _find(self, key: str, value: str) -> frozenset[str]:
        if (key, value) not in self._found:
            self._found[key, value] = frozenset(
                each['uuid'] for each in _get(
                    '/resource_providers', **{key: value},
                ).get('resource_providers', ()))
        return self._found[key, value]

    def members(self, aggregates: abc.Iterable[str]) -> frozenset[str]:
        """Return the providers that are in any of the aggregates."""
        return self._find('member_of', f'in:{",".join(sorted(aggregates))}')

    def granting(self, name: str, amount: int) -> frozenset[str]:
        """Return the providers that would give this much in one piece."""
        return self._find('resources', f'{name}:{amount}')
