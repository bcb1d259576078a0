# SPDX-License-Identifier: Apache-2.0
"""Each host's health: its heartbeat as it is now, and what its case adds."""

import typing as ty

from nova_lifecycle.adapters.nova import cells
from nova_lifecycle.adapters.nova import heartbeats
from nova_lifecycle.adapters.nova import hosts
from nova_lifecycle.adapters import types
from nova_lifecycle.fencing import records
from nova_lifecycle.fencing import rules
from nova_lifecycle.fencing import store
from nova_lifecycle.fencing import survey


class Line(ty.NamedTuple):
    host: heartbeats.Pulse
    case: records.Case | None
    health: rules.Health


def of_cloud(context: types.Context) -> tuple[list[Line], list[str]]:
    """Return the hosts by name, and the cells that did not answer."""
    # Cases first, so that a fence that is done is never seen without its mark.
    cases = store.cases(context)
    found, unavailable = cells.gather(context, survey.of_cell)
    return sorted((
        Line(host, cases.get(name), rules.health(host, cases.get(name), cell))
        for cell in found.values() for name, host in cell.hosts.items()
    ), key=lambda line: line.host.name), unavailable


def of_host(context: types.Context, name: str) -> Line:
    cell_context, found = hosts.find(context, name)
    case, cell = store.get(context, found.name), survey.of_cell(cell_context)
    host = cell.hosts[found.name]
    return Line(host, case, rules.health(host, case, cell))
