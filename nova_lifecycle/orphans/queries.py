# SPDX-License-Identifier: Apache-2.0
"""Read who owns what in the cells' databases, without loading servers."""

import collections
from collections import abc
import dataclasses
import typing as ty

from nova.compute import task_states
from nova.compute import vm_states
import sqlalchemy as sa

from nova_lifecycle.adapters import neutron
from nova_lifecycle.adapters.nova import rows
from nova_lifecycle.adapters import types
from nova_lifecycle.db import base

#: The most volumes, ports or addresses that are recorded for one server.
MAX_HELD = 256

_SERVER = rows.INSTANCES.c
_OUTSIDE_TRASH = sa.and_(
    sa.func.coalesce(_SERVER.vm_state, '') != vm_states.SOFT_DELETED,
    sa.func.coalesce(_SERVER.task_state, '') != task_states.SOFT_DELETING)


class Owner(ty.NamedTuple):
    project_id: str
    user_id: str


@dataclasses.dataclass(frozen=True)
class State:
    user_id: str
    vm_state: str
    task_state: str | None
    power_state: int | None
    locked: bool | None


@dataclasses.dataclass(frozen=True)
class Holder:
    uuid: str
    name: str | None
    owner: Owner
    holds: dict[str, ty.Any]


@rows.reader
def count_by_owner(context: types.Context) -> dict[Owner, int]:
    return {
        Owner(project_id, user_id): count
        for project_id, user_id, count in context.session.execute(
            sa.select(_SERVER.project_id, _SERVER.user_id, sa.func.count())
            .where(rows.EXISTS_UNINDEXED, _OUTSIDE_TRASH,
                   _SERVER.project_id != '', _SERVER.user_id != '')
            .group_by(_SERVER.project_id, _SERVER.user_id))}


@rows.reader
def servers_of(context: types.Context, owners: abc.Set[Owner]) -> list[str]:
    return [
        uuid for uuid, *owner in context.session.execute(
            sa.select(_SERVER.uuid, _SERVER.project_id, _SERVER.user_id).where(
                rows.EXISTS_UNINDEXED, _OUTSIDE_TRASH,
                _SERVER.project_id.in_({each.project_id for each in owners}),
                _SERVER.user_id.in_({each.user_id for each in owners})))
        if Owner(*owner) in owners]


@rows.reader
def states_of(
    context: types.Context, uuids: abc.Collection[str],
) -> dict[str, State]:
    columns = [_SERVER[field.name] for field in dataclasses.fields(State)]
    return {uuid: State(*values) for uuid, *values in context.session.execute(
        sa.select(_SERVER.uuid, *columns)
        .where(rows.EXISTS_UNINDEXED, _SERVER.uuid.in_(uuids)))}


@rows.reader
def holders(
    context: types.Context, uuids: abc.Collection[str],
) -> list[Holder]:
    devices = rows.DEVICES.c
    volumes = collections.defaultdict(list)
    for volume in context.session.execute(
        sa.select(devices.instance_uuid, devices.volume_id, devices.boot_index)
        .where(devices.instance_uuid.in_(uuids), devices.deleted == 0,
               devices.volume_id.is_not(None)).order_by(devices.id),
    ):
        volumes[volume.instance_uuid].append(volume)
    caches = rows.INFO_CACHES
    query = sa.select(
        _SERVER.uuid, _SERVER.display_name, _SERVER.project_id,
        _SERVER.user_id, _SERVER.host, _SERVER.vcpus, _SERVER.memory_mb,
        _SERVER.root_gb, _SERVER.ephemeral_gb, caches.c.network_info,
    ).outerjoin(caches, caches.c.instance_uuid == _SERVER.uuid).where(
        rows.EXISTS_UNINDEXED, _OUTSIDE_TRASH, _SERVER.uuid.in_(uuids))
    return [
        Holder(row.uuid, row.display_name, Owner(row.project_id, row.user_id),
               _holds(row, volumes[row.uuid]))
        for row in context.session.execute(query)]


def _holds(server: ty.Any, volumes: list[ty.Any]) -> dict[str, ty.Any]:
    ports = neutron.parse_cache(server.network_info)
    on_volume = any(volume.boot_index == 0 for volume in volumes)
    root_gb = 0 if on_volume else server.root_gb or 0
    amounts = {
        'vcpus': server.vcpus or 0,
        'ram_mb': server.memory_mb or 0,
        'disk_gb': root_gb + (server.ephemeral_gb or 0),
    }
    lists = {
        'volumes': [volume.volume_id for volume in volumes],
        'ports': [port['id'] for port in ports],
        'addresses': [ip['address'] for ip in ports.fixed_ips()],
        'floating_addresses': [ip['address'] for ip in ports.floating_ips()],
    }
    return {
        'host': server.host,
        **(amounts if server.host else dict.fromkeys(amounts, 0)),
        **{name: items[:MAX_HELD] for name, items in lists.items()},
    }


@base.reader
def has_servers(context: types.Context, **owner: str) -> bool:
    """Ask the API database, by ``user_id`` or by ``project_id``."""
    mappings = rows.MAPPINGS
    return context.session.scalar(
        sa.select(mappings.c.id).filter_by(**owner).where(
            sa.not_(sa.func.coalesce(mappings.c.queued_for_delete, False)),
        ).limit(1)) is not None
