# SPDX-License-Identifier: Apache-2.0
"""Read all of a cell's servers as plain rows. Nova's objects are too dear."""

import collections
from collections import abc
import dataclasses
import datetime
import itertools
import types as python_types
import typing as ty

from nova.db.api import models as api_models
from nova.db.main import models
from oslo_serialization import jsonutils
import sqlalchemy as sa

from nova_lifecycle.adapters.nova import cells
from nova_lifecycle.adapters.nova import demands
from nova_lifecycle.adapters.nova import evacuate
from nova_lifecycle.adapters.nova import migrations
from nova_lifecycle.adapters.nova import rows
from nova_lifecycle.adapters.nova import storage
from nova_lifecycle.adapters import types
from nova_lifecycle.db import base

#: Request specs in memory at once.
_BATCH = 500


@dataclasses.dataclass(frozen=True, eq=False)
class Group:
    id: str
    policy: str
    max_per_host: int
    members: list[str]


@dataclasses.dataclass(slots=True, eq=False)
class Server:
    """Its first fields are columns, so rules can take it for an instance."""

    uuid: str
    display_name: str | None
    project_id: str
    host: str
    vm_state: str
    task_state: str | None
    power_state: int
    launched_at: datetime.datetime | None
    terminated_at: datetime.datetime | None
    image_ref: str | None
    vcpus: int
    memory_mb: int
    root_gb: int
    ephemeral_gb: int
    #: Those of the system_metadata keys that were asked for.
    system_metadata: abc.Mapping[str, str]
    own_priority: str | None = None
    own_disks: abc.Sequence[str] = ()
    has_share: bool = False
    migration: migrations.Unfinished | None = None
    #: Its server group, if that has a strict policy.
    group: Group | None = None
    #: None if it has no request spec.
    request: demands.Request | None = None


_COLUMNS = [each.name for each in dataclasses.fields(Server)
            if each.name in rows.INSTANCES.c]


@rows.reader
def _in_cell(context: types.Context, query: sa.Select[ty.Any]) -> list[ty.Any]:
    return context.session.execute(query).all()


@base.reader
def _in_api(context: types.Context, query: sa.Select[ty.Any]) -> list[ty.Any]:
    return context.session.execute(query).all()


def read(context: types.Context, keys: abc.Collection[str]) -> list[Server]:
    """List those that are on a host, trashed ones too, oldest first.

    Their requests, which take longest, are left to ``add_requests``.
    """
    column, key = rows.INSTANCES.c, rows.KEYS.c
    values: dict[str, dict[str, str]] = collections.defaultdict(dict)
    for uuid, name, value in _in_cell(context, sa.select(
        key.instance_uuid, key.key, key.value,
    ).where(key.deleted == 0, key.key.in_(list(keys)))):
        values[uuid][name] = value
    found = {
        row.uuid: Server(*row, values.get(row.uuid, {}))  # type: ignore
        for row in _in_cell(
            context, sa.select(*(column[name] for name in _COLUMNS))
            .where(rows.EXISTS, column.host.is_not(None)).order_by(column.id))}
    for add in (_add_disks, _add_rare_things, _add_groups):
        add(context, found)
    return list(found.values())


def _add_disks(context: types.Context, found: dict[str, Server]) -> None:
    device = rows.DEVICES.c
    mappings = collections.defaultdict(list)
    for row in _in_cell(context, sa.select(
        device.instance_uuid, device.source_type, device.guest_format,
        (device.boot_index == 0).label('is_root'),
        (device.destination_type == 'volume').label('is_volume'),
    ).where(device.deleted == 0)):
        mappings[row.instance_uuid].append(row)
    for uuid, server in found.items():
        server.own_disks = storage.own_disks(
            python_types.SimpleNamespace(
                image_ref=server.image_ref, flavor=server), mappings[uuid])


def _add_rare_things(context: types.Context, found: dict[str, Server]) -> None:
    item = models.InstanceMetadata.__table__.c
    share = models.ShareMapping.__table__.c
    move = rows.MIGRATIONS.c
    for uuid, value in _in_cell(context, sa.select(
        item.instance_uuid, item.value,
    ).where(item.deleted == 0, item.key == evacuate.PRIORITY)):
        if uuid in found:
            found[uuid].own_priority = value
    for (uuid,) in _in_cell(context, sa.select(share.instance_uuid)):
        if uuid in found:
            found[uuid].has_share = True
    for uuid, *rest in _in_cell(context, sa.select(
        move.instance_uuid, move.id, move.migration_type, move.status,
        move.source_compute, move.dest_compute,
    ).where(
        move.deleted == 0, move.status.not_in(migrations.ENDED),
    ).order_by(move.id)):
        if uuid in found:
            found[uuid].migration = migrations.Unfinished(*rest)


def _add_groups(context: types.Context, found: dict[str, Server]) -> None:
    group, policy = api_models.InstanceGroup, api_models.InstanceGroupPolicy
    member = api_models.InstanceGroupMember
    groups: dict[str, Group] = {}
    for row in _in_api(
        context,
        sa.select(
            group.uuid, policy.policy, policy.rules, member.instance_uuid)
        .join(policy, policy.group_id == group.id)
        .join(member, member.group_id == group.id)
        .where(policy.policy.in_(('affinity', 'anti-affinity'))),
    ):
        if server := found.get(row.instance_uuid):
            if row.uuid not in groups:
                groups[row.uuid] = Group(row.uuid, row.policy, int(
                    jsonutils.loads(row.rules or '{}').get(
                        'max_server_per_host', 1)), [])
            server.group = groups[row.uuid]
            server.group.members.append(server.uuid)


def add_requests(context: types.Context, servers: list[Server]) -> None:
    found = {each.uuid: each for each in servers}
    spec, cache = api_models.RequestSpec, rows.INFO_CACHES.c
    caches = sa.select(cache.instance_uuid, cache.network_info).where(
        cache.deleted == 0)
    special = {row.instance_uuid for row in _in_cell(
        context, caches.with_only_columns(cache.instance_uuid).where(sa.or_(
            *map(cache.network_info.contains, demands.SPECIAL_PORTS))))}
    reader, uuids = demands.Reader(), iter(found)

    def add(uuid: str, parsed: ty.Any, ports: str | None = None) -> None:
        found[uuid].request = reader.read(
            parsed, 'root' not in found[uuid].own_disks, ports)

    while batch := list(itertools.islice(uuids, _BATCH)):
        wired = {}
        for uuid, text in _in_api(context, sa.select(
            spec.instance_uuid, spec.spec,
        ).where(spec.instance_uuid.in_(batch))):
            # Few are kept: the garbage collector would go through them all.
            parsed = jsonutils.loads(text)
            if uuid in special or demands.needs_ports(parsed):
                wired[uuid] = parsed
            else:
                add(uuid, parsed)
        ports = dict(_in_cell(context, caches.where(
            cache.instance_uuid.in_(list(wired))))) if wired else {}
        for uuid, parsed in wired.items():
            add(uuid, parsed, ports.get(uuid))


def flavor_priorities(context: types.Context) -> dict[str, str]:
    """Return those that flavors have now, by the flavors' ids."""
    flavor, extra = api_models.Flavors, api_models.FlavorExtraSpecs
    return dict(_in_api(
        context, sa.select(flavor.flavorid, extra.value)
        .join(extra, extra.flavor_id == flavor.id)
        .where(extra.key == evacuate.PRIORITY)))


def mapped_hosts(context: types.Context) -> dict[str, types.Cell]:
    """Return each host's cell, without asking the cells."""
    mapping = api_models.HostMapping
    by_id = {each.id: each for each in cells.all_cells(context)}
    return {host: by_id[cell_id] for host, cell_id in _in_api(
        context, sa.select(mapping.host, mapping.cell_id))}
