# SPDX-License-Identifier: Apache-2.0
"""Routes of the power feature."""

from nova_lifecycle.api import routing

ROUTES: list[routing.Route] = []
SERVER_HOOKS: dict[str, routing.ServerHook] = {}
