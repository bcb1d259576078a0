# SPDX-License-Identifier: Apache-2.0
"""Steer the scheduler for one unshelve, without storing anything."""

import dataclasses
import typing as ty

from nova import objects
from nova.scheduler.client import report

from nova_lifecycle.adapters.nova import hints as hint_rules
from nova_lifecycle.adapters.nova import servers
from nova_lifecycle.adapters import types
from nova_lifecycle import conf

RequestSpec: ty.TypeAlias = objects.request_spec.RequestSpec


@dataclasses.dataclass(frozen=True)
class Group:
    uuid: str
    policy: str
    max_per_host: int


def release(context: types.Context, uuid: str) -> None:
    """Free whatever the scheduler claimed for a server."""
    report.report_client_singleton().delete_allocation_for_instance(
        context, uuid, force=True)


def keep_in_zone(context: types.Context, spec: RequestSpec, zone: str) -> bool:
    """Schedule in the zone that the server left, unless it has its own.

    A zone with no host left in the context's cell does not bind.

    :returns: whether it is held to the default zone, which no spec can say.
    """
    default = conf.CONF.default_availability_zone
    aggregates = objects.AggregateList.get_by_metadata_key(
        context, 'availability_zone')
    zone_of = {host: aggregate.availability_zone
               for aggregate in aggregates for host in aggregate.hosts}
    zones = {
        zone_of.get(service.host, default)
        for service in objects.ServiceList.get_by_binary(
            context.elevated(), 'nova-compute', include_disabled=True)}
    if not spec.availability_zone and zone not in zones:
        return False
    zone = spec.availability_zone or zone
    if zones == {zone}:
        return False
    hint_rules.keep_unsaved(context, spec)
    if zone != default:
        spec.availability_zone = zone
        return False
    # The default zone has no aggregate to ask for: it is all that is left.
    if 'requested_destination' not in spec or (
            spec.requested_destination is None):
        spec.requested_destination = objects.Destination()
    spec.requested_destination.append_forbidden_aggregates({
        aggregate.uuid for aggregate in aggregates
        if aggregate.availability_zone != zone})
    return True


def strict_group(spec: RequestSpec) -> Group | None:
    group = spec.instance_group if 'instance_group' in spec else None
    if group is None or group.policy not in ('affinity', 'anti-affinity'):
        return None
    return Group(
        group.uuid, group.policy, group.rules.get('max_server_per_host', 1))


def other_members(
    context: types.Context, instance: types.Instance, group: Group,
) -> list[types.Instance]:
    members = objects.InstanceGroup.get_by_uuid(context, group.uuid).members
    return servers.load_many(
        context, [uuid for uuid in members if uuid != instance.uuid], attrs=())


def claimed_host(context: types.Context, uuid: str) -> str | None:
    """Return the host that the scheduler has picked for a server, if any."""
    providers = report.report_client_singleton().get_allocs_for_consumer(
        context, uuid)['allocations']
    nodes = providers and objects.ComputeNodeList.get_all_by_uuids(
        context.elevated(), list(providers))
    return nodes[0].host if nodes else None


def join_hosts(spec: RequestSpec, hosts: list[str]) -> None:
    """Tell the affinity filter where the group's other members are."""
    spec.instance_group.hosts = sorted(set(hosts))


def avoid_hosts(spec: RequestSpec, hosts: list[str]) -> None:
    spec.ignore_hosts = sorted({*(spec.ignore_hosts or ()), *hosts})
