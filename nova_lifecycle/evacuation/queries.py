# SPDX-License-Identifier: Apache-2.0
"""Find the servers that a failed move has left on a host."""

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
