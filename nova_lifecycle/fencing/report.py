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


def _lines(cell: rules.Cell, cases: dict[str, records.Case]) -> list[Line]:
    return [
        Line(host, cases.get(name), rules.health(host, cases.get(name), cell))
        for name, host in cell.hosts.items()]


def of_cloud(context: types.Context) -> tuple[list[Line], list[str]]:
    """Return the hosts by name, and the cells that did not answer."""
    # Cases first, so that a fence that is done is never seen without its mark.
    cases = store.cases(context)
    found, unavailable = cells.gather(context, survey.of_cell)
    return sorted(
        (line for cell in found.values() for line in _lines(cell, cases)),
        key=lambda line: line.host.name), unavailable


def of_cell(context: types.Context) -> list[Line]:
    cases = store.cases(context)
    return _lines(survey.of_cell(context), cases)


def of_host(context: types.Context, name: str) -> Line:
    cell, found = hosts.find(context, name)
    return next(line for line in of_cell(cell) if line.host.name == found.name)
