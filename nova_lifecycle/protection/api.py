# SPDX-License-Identifier: Apache-2.0
"""``GET /os-lifecycle/protected-servers``."""

from oslo_utils import uuidutils
import webob

from nova_lifecycle.adapters.nova import cells
from nova_lifecycle.adapters.nova import servers
from nova_lifecycle.adapters import types
from nova_lifecycle.api import inputs
from nova_lifecycle.api import paging
from nova_lifecycle.api import routing
from nova_lifecycle import exceptions
from nova_lifecycle.policies import servers as policies
from nova_lifecycle.protection import queries

_PATH = '/protected-servers'


def index(req: webob.Request, context: types.Context) -> routing.Body:
    context.can(policies.PROTECTED, {'project_id': context.project_id})
    params = inputs.query(req)
    project_id = params.get('project_id', (
        None if inputs.flag(params, 'all_projects') else context.project_id))
    if not project_id or project_id != context.project_id:
        context.can(policies.ALL_PROTECTED)
    marker, length = params.get('marker', ''), paging.limit(params)
    if marker and not uuidutils.is_uuid_like(marker):
        raise exceptions.BadRequest('marker must be the id of a server.')
    by_cell, unavailable = cells.gather(
        context,
        lambda cell: queries.page(cell, project_id, length + 1, marker),
        cells.all_cells(context))
    found = [
        {'id': row.uuid, 'name': row.display_name,
         'project_id': row.project_id,
         'status': servers.status_of(row.vm_state)}
        for row in sorted(row for each in by_cell.values() for row in each)]
    return paging.with_unavailable(
        paging.page(req, _PATH, 'servers', found, length), unavailable)


ROUTES = [routing.Route(
    'GET', _PATH, index, since=(1, 4),
    params=(*paging.PARAMS, 'project_id', 'all_projects'))]
