# SPDX-License-Identifier: Apache-2.0
"""Write a server's row for a compute, which has no database of its own."""

import typing as ty

from nova_lifecycle.adapters import rows
from nova_lifecycle.adapters import servers as server_adapter
from nova_lifecycle.adapters import types
from nova_lifecycle.workers import base


class ServersEndpoint(base.Endpoint):
    binary = base.CONDUCTOR

    def swap_servers(
        self,
        context: types.Context,
        servers: list[dict[str, ty.Any]],
        values: dict[str, ty.Any],
        keys: rows.Keys | None,
    ) -> int:
        return rows.swap(
            context, list(map(server_adapter.seen_from_wire, servers)),
            server_adapter.from_wire(values), keys)
