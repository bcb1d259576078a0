# SPDX-License-Identifier: Apache-2.0
"""Which hosts the scheduler would accept, found with its own filters.

It runs in nova-scheduler, as only that knows its options and its filters.
"""

import collections
from collections import abc
import copy
import dataclasses
import functools
import typing as ty
from urllib import parse

from nova import exception
from nova import objects
from nova.scheduler import host_manager
from nova.scheduler import request_filter
from nova.scheduler import utils as scheduler_utils
from nova import servicegroup

from nova_lifecycle.adapters.nova import demands
from nova_lifecycle.adapters.nova import devices
from nova_lifecycle.adapters import providers
from nova_lifecycle.adapters import types
from nova_lifecycle import conf

#: Their answer depends on the host and the demand alone.
_STEADY = frozenset({
    'AggregateImagePropertiesIsolation', 'AggregateInstanceExtraSpecsFilter',
    'AggregateMultiTenancyIsolation', 'AggregateTypeAffinityFilter',
    'ComputeCapabilitiesFilter', 'ImagePropertiesFilter',
    'IsolatedHostsFilter', 'MetricsFilter', 'SimpleCIDRAffinityFilter'})
_COUNTING = frozenset({'AggregateNumInstancesFilter', 'NumInstancesFilter'})
#: They only make a server wait, during which others may pass it.
_DELAYING = frozenset({'AggregateIoOpsFilter', 'IoOpsFilter'})
_KNOWN = _STEADY | _COUNTING | _DELAYING | {
    'AllHostsFilter', 'ComputeFilter', 'DifferentHostFilter', 'JsonFilter',
    'SameHostFilter', 'ServerGroupAffinityFilter',
    'ServerGroupAntiAffinityFilter', devices.NUMA_FILTER, devices.PCI_FILTER}

#: Capabilities that each arrival changes.
_CHANGING = ('free_', 'num_', 'io_workload', 'vcpus_used', 'disk_mb_used')

#: Run for each zone, project and route, and not for each of their mixtures.
_BY_AGGREGATE = (
    request_filter.map_az_to_placement_aggregate,
    request_filter.require_tenant_aggregate,
    request_filter.routed_networks_filter)
#: It rules out no host of Nova's own, and each run of it asks every cell.
_OWNER_FILTER = 'owner_nova_filter'
#: Stands for all the projects that no aggregate names.
_ANY_PROJECT = 'any other project'


@dataclasses.dataclass(eq=False)
class Node:
    """A compute host, with its node if it has exactly one."""

    host: str
    up: bool
    disabled: bool
    record: ty.Any
    service: ty.Any

    @functools.cached_property
    def id(self) -> str:
        return self.record.uuid if self.record else ''


def nodes_in_cell(context: types.Context) -> list[Node]:
    records = collections.defaultdict(list)
    for record in objects.ComputeNodeList.get_all(context):
        records[record.host].append(record)
    is_up = servicegroup.API().service_is_up
    return [
        Node(each.host, is_up(each), each.disabled,
             records[each.host][0] if len(records[each.host]) == 1 else None,
             each)
        for each in objects.ServiceList.get_by_binary(
            context, 'nova-compute', include_disabled=True)]


@dataclasses.dataclass(frozen=True)
class _Fence:
    """Providers that a server has to be among, or to stay out of."""

    members: frozenset[str]
    inside: bool
    refusal: str


class Scheduler:
    """The scheduler's rules as they are now."""

    def __init__(self, context: types.Context, service: types.Service) -> None:
        self.context = context
        self._hosts = service.manager.host_manager
        self.filters: dict[str, ty.Any] = {}
        #: The enabled filters whose answers cannot be foreseen.
        self.strange_filters: list[str] = []
        for each in self._hosts.enabled_filters:
            name = type(each).__name__
            if name in _KNOWN and type(each).__module__.startswith(
                    'nova.scheduler.filters.'):
                self.filters[name] = each
            else:
                self.strange_filters.append(name)
        self.keeps_order = _DELAYING.isdisjoint(self.filters)
        self.max_candidates: int = conf.CONF.scheduler.max_placement_results
        self._named = {
            name.strip() for each in list(self._hosts.aggs_by_id.values())
            for value in each.metadata.values() for name in value.split(',')}
        self.state_of = functools.cache(self._state_of)
        self.twin_of = functools.cache(self._twin_of)
        self._looks: dict[abc.Hashable, Node] = {}
        self._needs = functools.cache(self._needs_of)
        self._kinds = functools.cache(self._kind)
        self._fences = functools.cache(self._fences_of)
        self.placement: providers.Reading

    def read_placement(self, nodes: abc.Iterable[Node]) -> None:
        self.placement = providers.Reading(
            [each.id for each in nodes if each.id])

    def tree_of(self, node: Node) -> providers.Tree | None:
        return self.placement.trees.get(node.id)

    def _state_of(self, node: Node) -> ty.Any:
        state = host_manager.HostState(
            node.host, node.record.hypervisor_hostname, None)
        state.update(node.record, dict(node.service), [
            self._hosts.aggs_by_id[each] for each in list(
                self._hosts.host_aggregates_map.get(node.host, ()))], {})
        return state

    def _twin_of(self, node: Node) -> Node:
        """Return the first host that looks the same to traits and filters."""
        record = node.record
        return self._looks.setdefault((
            tuple((each.traits, frozenset(each.total))
                  for each in self.placement.trees[record.uuid].providers),
            frozenset(self._hosts.host_aggregates_map.get(node.host, ())),
            record.vcpus, record.memory_mb, record.local_gb, record.cpu_info,
            record.hypervisor_version,
            tuple(tuple(each.to_list()) for each in record.supported_hv_specs),
            'MetricsFilter' in self.filters and node.host,
            node.host in conf.CONF.filter_scheduler.isolated_hosts,
        ), node)

    def places_left(self, node: Node) -> int | None:
        """Return how many more servers it may have; None for any number."""
        return min((
            self.filters[name]._get_max_instances_per_host(
                self.state_of(node), None) - self.state_of(node).num_instances
            for name in _COUNTING.intersection(self.filters)), default=None)

    def kind_of(self, request: demands.Request, project_id: str) -> 'Kind':
        return self._kinds(
            request.demand, request.zone, request.route,
            project_id if project_id in self._named else _ANY_PROJECT)

    def _needs_of(self, demand: demands.Demand) -> '_Needs':
        return _Needs(self, demand)

    def _kind(
        self, demand: demands.Demand, zone: str | None,
        route: demands.Route | None, project_id: str,
    ) -> 'Kind':
        needs = self._needs(demand)
        return Kind(self, needs, project_id, [*needs.fences, *(
            fence for step, value in zip(
                _BY_AGGREGATE, (zone, project_id, route), strict=True)
            if value for fence in self._fences(step, value))])

    def _fences_of(self, step: ty.Any, value: ty.Any) -> list[_Fence]:
        if step is request_filter.routed_networks_filter:
            spec, refusal = value.new_spec(), 'not on its network segment'
        else:
            spec = objects.RequestSpec(availability_zone=value)
            spec.project_id = value
            refusal = ('closed to its project'
                       if step is request_filter.require_tenant_aggregate
                       else f'outside zone {value}')
        try:
            step(self.context, spec)
        except exception.RequestFilterFailed:
            return [_Fence(frozenset(), True, refusal)]
        return self.fences_in(spec, refusal)

    def fences_in(self, spec: ty.Any, refusal: str) -> list[_Fence]:
        goal = 'requested_destination' in spec and spec.requested_destination
        if not goal:
            return []
        members = self.placement.members
        return [
            *(_Fence(members(each.split(',')), True, refusal)
              for each in goal.aggregates or ()),
            *(_Fence(members(each), False, refusal)
              for each in [goal.forbidden_aggregates] if each)]


class _Needs:
    """What a demand comes to, once Nova has made a query of it."""

    def __init__(self, scheduler: Scheduler, demand: demands.Demand) -> None:
        self.spec = demand.new_spec()
        spec = demand.new_spec()
        if spec.pci_requests:
            spec.generate_request_groups_from_pci_requests()
        for step in request_filter.ALL_REQUEST_FILTERS:
            if step not in _BY_AGGREGATE and step.__name__ != _OWNER_FILTER:
                step(scheduler.context, spec)
        self.fences = scheduler.fences_in(spec, 'in an isolated aggregate')
        request = scheduler_utils.ResourceRequest.from_request_spec(spec)
        self.resources: dict[str, int] = request.merged_resources()
        self.query = devices.Query.parse(
            dict(parse.parse_qsl(request.to_querystring())))
        self.devices = devices.Devices.wanted_by(
            self.query, self.spec, demand.hardware)
        #: Completes "The check cannot follow ...".
        self.doubt = self._doubt(scheduler, demand)
        self.tells_twins_apart = bool(spec.scheduler_hints) or any(
            ':' not in key or key.startswith('capabilities:')
            for key in spec.flavor.extra_specs)
        #: By project and host, what rules the host out.
        self.refusals: dict[str, dict[Node, str | None]] = {}

    def _doubt(
        self, scheduler: Scheduler, demand: demands.Demand,
    ) -> str | None:
        spec, filters = self.spec, scheduler.filters
        extra_specs = spec.flavor.extra_specs
        if demand.has_special_port:
            return 'a port that asks for bandwidth, packet rate or a SmartNIC'
        if extra_specs.get('accel:device_profile'):
            return 'a Cyborg device profile'
        if 'JsonFilter' in filters and 'query' in spec.scheduler_hints:
            return 'the scheduler hint query'
        if 'ComputeCapabilitiesFilter' in filters:
            for key in extra_specs:
                if key.removeprefix('capabilities:').startswith(_CHANGING):
                    return f'the extra spec {key}'
        if lent := scheduler.placement.shared_classes & self.resources.keys():
            return f'{min(lent)} from a provider that hosts share'
        if missing := devices.filters_for(spec) - filters.keys():
            return f'its devices or CPUs while {min(missing)} is off'
        return None


class Kind:
    """Servers that the scheduler would answer alike, groups aside."""

    def __init__(
        self, scheduler: Scheduler, needs: _Needs, project_id: str,
        fences: abc.Sequence[_Fence],
    ) -> None:
        self._scheduler = scheduler
        self._needs = needs
        self._fences = fences
        self._spec = copy.copy(needs.spec)
        self._spec.project_id = project_id
        self._known = needs.refusals.setdefault(project_id, {})
        self.resources = needs.resources
        self.devices = needs.devices
        self.doubt = needs.doubt
        #: The same for kinds to which the same hosts look alike.
        self.sight = (*fences, needs.tells_twins_apart)

    def _fenced_off(self, root: str) -> str | None:
        for fence in self._fences:
            if (root in fence.members) != fence.inside:
                return fence.refusal
        return None

    @functools.cached_property
    def candidates(self) -> int:
        """The most hosts, of any cell, that Placement would offer it."""
        return sum(
            not (self._fenced_off(root) or self._needs.query.refusal(tree))
            for root, tree in self._scheduler.placement.trees.items())

    def likeness(self, node: Node) -> Node | str:
        """Return the host that answers for this one, or else a refusal."""
        tree = self._scheduler.tree_of(node)
        if tree is None:
            return 'full, or not in Placement'
        return self._fenced_off(tree.root.id) or (
            node if self._needs.tells_twins_apart
            else self._scheduler.twin_of(node))

    def refusal(self, node: Node) -> str | None:
        """Say what keeps it from a host however empty, after "hosts are"."""
        like = self.likeness(node)
        if isinstance(like, str):
            return like
        if like not in self._known:
            tree = self._scheduler.placement.trees[node.id]
            self._known[like] = (self._needs.query.refusal(tree) or
                                 self._too_small(like) or self._filtered(like))
        return self._known[like]

    def _too_small(self, node: Node) -> str | None:
        # nova-compute gives a host's real size as the most for one server.
        record, needs = node.record, self.resources.get
        if (needs('VCPU', 0) > record.vcpus or
                needs('MEMORY_MB', 0) > record.memory_mb or
                needs('DISK_GB', 0) > record.local_gb):
            return 'smaller than its flavor'
        return None

    def _filtered(self, node: Node) -> str | None:
        state = self._scheduler.state_of(node)
        return next((
            f'refused by {name}'
            for name, each in self._scheduler.filters.items()
            if name in _STEADY and not each.host_passes(state, self._spec)
        ), None)

    def copies(self, node: Node, at_most: int) -> int:
        """Count the servers with its devices that a host is sure to hold."""
        scheduler = self._scheduler
        tree = scheduler.tree_of(node)
        if self.devices is None or tree is None:
            return at_most
        return self.devices.copies(
            scheduler.placement, tree, scheduler.state_of(node),
            scheduler.filters, at_most)
