# SPDX-License-Identifier: Apache-2.0
"""The rules in a request spec that narrow where a server may go."""

import collections
from collections import abc
import functools
import ipaddress
import typing as ty

from nova.compute import utils as compute_utils
from nova.compute import vm_states
from nova import objects

from nova_lifecycle.adapters.nova import cells
from nova_lifecycle.adapters.nova import servers
from nova_lifecycle.adapters import types
from nova_lifecycle import conf

RequestSpec: ty.TypeAlias = objects.request_spec.RequestSpec

_SERVER_HINTS = {'same_host': 'on the host of', 'different_host': 'away from'}
_NEAR = 'build_near_host_ip'


def drop_void_hints(context: types.Context, spec: RequestSpec) -> None:
    """Take out, in memory only, the hints whose subjects are gone.

    Nova keeps a server's hints for ever, and no call changes them. A subject
    whose cell does not answer stays.
    """
    hints = _live_hints(context, spec)
    if hints != _hints(spec):
        keep_unsaved(context, spec)
        spec.scheduler_hints = hints


def binding(context: types.Context, spec: RequestSpec) -> list[str]:
    """Name each rule that restricts a request, to follow "It must be"."""
    hints = _live_hints(context, spec)
    rules = []
    zone = spec.availability_zone if 'availability_zone' in spec else None
    # The scheduler ignores a zone that has no aggregate.
    if zone and objects.AggregateList.get_by_metadata(
            context.elevated(), key='availability_zone', value=zone):
        rules.append(f'in zone {zone}')
    group = spec.instance_group if 'instance_group' in spec else None
    if group and group.policy in ('affinity', 'anti-affinity'):
        members = objects.InstanceGroup.get_by_uuid(
            context.elevated(), group.uuid).members
        # A member that is being started has a claim, though no host yet.
        if _placed(context, set(members) - {spec.instance_uuid},
                   trashed=group.policy != 'affinity', starting=True):
            where = 'with' if group.policy == 'affinity' else 'away from'
            rules.append(
                f'{where} the rest of its server group ({group.policy})')
    rules.extend(
        f'{where} server {", ".join(hints[name])} (hint {name})'
        for name, where in _SERVER_HINTS.items() if name in hints)
    if _NEAR in hints:
        rules.append(f'on a host in {_subnet(hints)} (hint {_NEAR})')
    if 'query' in hints:
        rules.append('on a host that matches its hint query')
    return rules


def keep_unsaved(context: types.Context, spec: RequestSpec) -> None:
    """Call this before a change to a spec that must not be stored.

    Nova saves a spec while it schedules a move only if it has this to mend.
    """
    if 'is_bfv' not in spec:
        context, instance = cells.find_server(context, spec.instance_uuid)
        compute_utils.heal_reqspec_is_bfv(context, spec, instance)


def _hints(spec: RequestSpec) -> dict[str, list[str]]:
    return dict(spec.scheduler_hints or {}) if (
        'scheduler_hints' in spec) else {}


def _live_hints(
    context: types.Context, spec: RequestSpec,
) -> dict[str, list[str]]:
    hints = _hints(spec)
    for name in _SERVER_HINTS:
        # As in a server group, the trash keeps its place but attracts nobody.
        if live := _placed(context, hints.pop(name, ()),
                           trashed=name == 'different_host'):
            hints[name] = live
    if _NEAR in hints and not _may_have_hosts(context, _subnet(hints)):
        del hints[_NEAR]
    return hints


def _placed(
    context: types.Context,
    uuids: abc.Collection[str],
    trashed: bool,
    starting: bool = False,
) -> list[str]:
    """Return the servers that are on a host, or whose cell is silent."""
    if not uuids:
        return []
    context = context.elevated()
    by_cell = collections.defaultdict(list)
    known = {}
    for mapping in objects.InstanceMappingList.get_by_instance_uuids(
            context, list(uuids)):
        if cell := mapping.cell_mapping:
            known[cell.uuid] = cell
            by_cell[cell.uuid].append(mapping.instance_uuid)
    found, silent = cells.gather(
        context, functools.partial(
            servers.load_many, uuids=list(uuids), attrs=()),
        list(known.values()))
    placed = {uuid for cell in silent for uuid in by_cell[cell]}
    placed.update(
        server.uuid for in_cell in found.values() for server in in_cell
        if (trashed or server.vm_state != vm_states.SOFT_DELETED) and (
            (starting and server.task_state) or
            (server.host and server.vm_state != vm_states.SHELVED_OFFLOADED)))
    return [uuid for uuid in uuids if uuid in placed]


def _subnet(hints: abc.Mapping[str, list[str]]) -> str:
    return ''.join([*hints[_NEAR], *hints.get('cidr', ['/24'])])


def _may_have_hosts(context: types.Context, subnet: str) -> bool:
    try:
        network = ipaddress.ip_network(subnet, strict=False)
    except ValueError:
        return True
    found, silent = cells.gather(
        context.elevated(), objects.ComputeNodeList.get_all)
    return bool(silent) or any(
        not node.host_ip or ipaddress.ip_address(str(node.host_ip)) in network
        for nodes in found.values() for node in nodes)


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
    keep_unsaved(context, spec)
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
