# SPDX-License-Identifier: Apache-2.0
"""Find the servers that a death or a failed move has left on a host."""

from collections import abc

from nova.compute import vm_states
import sqlalchemy as sa

from nova_lifecycle.adapters.nova import rows
from nova_lifecycle.adapters.nova import rpc
from nova_lifecycle.adapters import types
from nova_lifecycle.evacuation import records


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
