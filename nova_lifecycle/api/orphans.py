# SPDX-License-Identifier: Apache-2.0
"""Routes of the orphans feature."""

from nova_lifecycle.api import routing

ROUTES: list[routing.Route] = []
