# SPDX-License-Identifier: Apache-2.0
"""Read the trash across cells."""

import collections
import dataclasses

from nova_lifecycle.adapters.nova import cells
from nova_lifecycle.adapters.nova import rows
from nova_lifecycle.adapters.nova import servers
from nova_lifecycle.adapters import types
from nova_lifecycle import exceptions
from nova_lifecycle import states
from nova_lifecycle.trash import queries


@dataclasses.dataclass(frozen=True)
class Page:
    instances: list[types.Instance]
    #: Cells that did not answer, whose trash is missing from the page.
    unavailable_cells: list[str]


def page(
    context: types.Context,
    filters: rows.Filters,
    length: int,
    marker: str | None,
) -> Page:
    """Return trashed servers cell by cell, the newest server first in each."""
    remaining = sorted(cells.list_cells(context), key=lambda cell: cell.id)
    marker_cell = marker and cells.cell_of(context, marker)
    if marker:
        if not marker_cell or marker_cell.is_cell0():
            raise _bad_marker(marker)
        remaining = [cell for cell in remaining if cell.id >= marker_cell.id]

    def uuids_in(cell: types.Context) -> list[str] | None:
        here = marker_cell and cell.cell_uuid == marker_cell.uuid
        return queries.page(
            cell, filters, length, marker if here else None)

    found, unavailable = cells.gather(context, uuids_in, remaining)
    instances: list[types.Instance] = []
    for cell in remaining:
        uuids = found.get(cell.uuid, [])
        if uuids is None:
            raise _bad_marker(marker)
        wanted = uuids[:length - len(instances)]
        if wanted:
            instances += servers.load_many(
                cells.target(context, cell), wanted, ['system_metadata'])
    return Page(instances, unavailable)


def _bad_marker(marker: str | None) -> exceptions.BadRequest:
    return exceptions.BadRequest(
        f'Marker {marker} could not be found. Use the id of the last server '
        f'on the page before.')


def find(
    context: types.Context, server_id: str, project_id: str | None,
) -> tuple[types.Context, types.Instance]:
    """Load a trashed server. Another project's is as unknown as any other."""
    try:
        cell, instance = cells.find_server(context.elevated(), server_id)
    except exceptions.NotFound:
        pass
    else:
        if states.is_trashed(instance) and (
                project_id in (None, instance.project_id)):
            return cell, instance
    raise exceptions.NotFound(f'Server {server_id} is not in the trash.')


def usage(
    context: types.Context, filters: rows.Filters,
) -> tuple[list[queries.Usage], list[str]]:
    """Return what the trash holds by project and host, and the cells down."""
    found, unavailable = cells.gather(
        context, lambda cell: queries.usage(cell, filters))
    totals: dict[tuple[str, str], collections.Counter[str]] = (
        collections.defaultdict(collections.Counter))
    for usages in found.values():
        for each in usages:
            totals[each.project_id, each.host or ''].update(each.amounts)
    return [
        queries.Usage(project_id, host or None, dict(amounts))
        for (project_id, host), amounts in sorted(totals.items())], unavailable
