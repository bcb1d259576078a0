# SPDX-License-Identifier: Apache-2.0
"""Find cells, and the servers in them."""

from collections import abc
import typing as ty

from nova import context as nova_context
from nova import exception
from nova import objects
from oslo_db import exception as db_exception
from oslo_log import log as logging
from oslo_utils import uuidutils

from nova_lifecycle.adapters import types
from nova_lifecycle import exceptions

LOG = logging.getLogger(__name__)

T = ty.TypeVar('T')

SERVER_ATTRS = ('system_metadata', 'metadata', 'flavor', 'info_cache')


def list_cells(context: types.Context) -> list[types.Cell]:
    """Return the cells that have hosts, which is all but cell0."""
    return [cell for cell in objects.CellMappingList.get_all(context)
            if not cell.is_cell0()]


def target(context: types.Context, cell: types.Cell) -> types.Context:
    """Return a copy of the context that reaches one cell."""
    with nova_context.target_cell(context, cell) as cell_context:
        return cell_context


def gather(
    context: types.Context,
    query: abc.Callable[[types.Context], T],
    cells: abc.Sequence[types.Cell] | None = None,
) -> tuple[dict[str, T], list[str]]:
    """Run a short query in each cell, in parallel.

    :returns: the results by cell UUID, and the cells that did not answer.
    """
    answers = nova_context.scatter_gather_cells(
        context, list_cells(context) if cells is None else cells,
        nova_context.CELL_TIMEOUT, _Query(query).run)
    results = {uuid: answer for uuid, answer in answers.items()
               if not nova_context.is_cell_failure_sentinel(answer)}
    return results, sorted(answers.keys() - results.keys())


class _Query(ty.Generic[T]):
    """Makes a bound method, which Nova's DownCellFixture insists on."""

    def __init__(self, query: abc.Callable[[types.Context], T]) -> None:
        self._query = query

    def run(self, context: types.Context) -> T:
        return self._query(context)


def cell_of(context: types.Context, server_id: str) -> types.Cell | None:
    """Return a server's cell; None if it is unknown or not yet scheduled."""
    if not uuidutils.is_uuid_like(server_id):
        return None
    try:
        return objects.InstanceMapping.get_by_instance_uuid(
            context, server_id).cell_mapping
    except exception.InstanceMappingNotFound:
        return None


def reach_server(context: types.Context, server_id: str) -> types.Context:
    """Return a context for a server's cell, in a conductor of any level."""
    try:
        cell = cell_of(context, server_id)
    except db_exception.CantStartEngineError:
        # A cell's conductor has no API database, and only its own cell.
        return context
    return target(context, cell) if cell else context


def find_server(
    context: types.Context,
    server_id: str,
    attrs: abc.Iterable[str] = SERVER_ATTRS,
) -> tuple[types.Context, types.Instance]:
    """Load a server from any cell, with a context that reaches that cell."""
    cell = cell_of(context, server_id)
    if cell is not None:
        try:
            cell_context = target(context, cell)
            return cell_context, objects.Instance.get_by_uuid(
                cell_context, server_id, expected_attrs=list(attrs))
        except exception.InstanceNotFound:
            pass
        except db_exception.DBError as error:
            LOG.warning('Cell %s did not answer: %s', cell.uuid, error)
            raise exceptions.Unavailable(
                f'The cell that holds server {server_id} is not answering. '
                f'Try again later.') from error
    raise exceptions.NotFound(f'Server {server_id} could not be found.')


def all_cells(context: types.Context) -> list[types.Cell]:
    """Include cell0, where servers that were never scheduled are kept."""
    return list(objects.CellMappingList.get_all(context))
