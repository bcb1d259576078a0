# SPDX-License-Identifier: Apache-2.0
"""Find the servers that a death or a failed move has left on a host."""

from collections import abc

from nova.compute import task_states
from nova.compute import vm_states
import sqlalchemy as sa

from nova_lifecycle.adapters.nova import rows
from nova_lifecycle.adapters.nova import rpc
from nova_lifecycle.adapters import types
from nova_lifecycle.evacuation import records
from nova_lifecycle.evacuation import recovery
from nova_lifecycle.evacuation import rules
from nova_lifecycle.trash import service as trash


@rpc.near_database('servers_to_reconnect')
@rows.reader
def to_reconnect(context: types.Context, host: str) -> list[str]:
    server = rows.INSTANCES.c
    return list(context.session.scalars(sa.select(server.uuid).where(
        rows.EXISTS, server.host == host,
        rows.key_value(records.TO_RECONNECT).is_not(None))))


@rows.reader
def live_servers(
    context: types.Context, hosts: abc.Collection[str],
) -> dict[str, int]:
    """Count those outside the trash, for each host that has any."""
    server = rows.INSTANCES.c
    return dict(context.session.execute(
        sa.select(server.host, sa.func.count()).where(
            rows.EXISTS, server.host.in_(list(hosts)),
            server.vm_state != vm_states.SOFT_DELETED,
        ).group_by(server.host)).all())


@rows.reader
def owners_of_live(context: types.Context, host: str) -> dict[str, str]:
    """Return the project of each server on a host, but for the trash."""
    server = rows.INSTANCES.c
    return dict(context.session.execute(
        sa.select(server.uuid, server.project_id).where(
            rows.EXISTS, server.host == host,
            server.vm_state != vm_states.SOFT_DELETED)).all())


@rows.reader
def trashed_or_not(context: types.Context, host: str) -> dict[str, bool]:
    """Say of each server on a host whether it stays in the trash."""
    server = rows.INSTANCES.c
    return {
        row.uuid: rules.stays_in_trash(row) for row in context.session.execute(
            sa.select(server.uuid, server.vm_state, server.task_state)
            .where(server.deleted == 0, server.host == host))}


@rows.reader
def needing_room(
    context: types.Context, hosts: abc.Collection[str],
) -> dict[str, str]:
    """Return the host of each live server that a job might ever move."""
    server = rows.INSTANCES.c
    return {
        row.uuid: row.host for row in context.session.execute(
            sa.select(
                server.uuid, server.host, server.vm_state, server.task_state,
            ).where(
                rows.EXISTS, server.host.in_(list(hosts)),
                server.launched_at.is_not(None),
                rows.key_value(trash.LACKS_ROOT).is_(None),
                rows.key_value(recovery.KEY).is_distinct_from(
                    recovery.MANUAL)))
        if not rules.stays_in_trash(row) and
        row.task_state != task_states.DELETING}


@rows.reader
def held_by_trash(
    context: types.Context, hosts: abc.Collection[str],
) -> tuple[int, ...]:
    """Sum the trash on some hosts: servers, vCPUs, memory and local disk.

    The trash's own report asks every cell, and one that hangs would stall a
    job.
    """
    server, device = rows.INSTANCES.c, rows.DEVICES.c
    on_volume = sa.exists().where(
        device.instance_uuid == server.uuid, device.deleted == 0,
        device.boot_index == 0, device.destination_type == 'volume')
    disk = sa.case(
        (on_volume | rows.key_value(trash.LACKS_ROOT).is_not(None), 0),
        else_=server.root_gb) + sa.func.coalesce(server.ephemeral_gb, 0)
    return tuple(int(amount or 0) for amount in context.session.execute(
        sa.select(sa.func.count(),
                  *map(sa.func.sum, (server.vcpus, server.memory_mb, disk)))
        .where(rows.EXISTS, server.host.in_(list(hosts)),
               server.vm_state == vm_states.SOFT_DELETED)).one())
