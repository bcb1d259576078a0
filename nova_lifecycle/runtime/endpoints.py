# SPDX-License-Identifier: Apache-2.0
"""Write a server's row for a compute, which has no database of its own."""

import typing as ty

from nova_lifecycle.adapters.nova import rows
from nova_lifecycle.adapters.nova import servers as servers_
from nova_lifecycle.adapters import types
from nova_lifecycle.runtime import workers as runtime


class ServersEndpoint(runtime.Endpoint):
    binary = runtime.CONDUCTOR

    def swap_servers(
        self,
        context: types.Context,
        servers: list[dict[str, ty.Any]],
        values: dict[str, ty.Any],
        keys: rows.Keys | None,
    ) -> int:
        return rows.swap(
            context, list(map(servers_.seen_from_wire, servers)),
            servers_.from_wire(values), keys)
