# SPDX-License-Identifier: Apache-2.0
"""The report on stopped servers."""

from oslo_utils import uuidutils
import webob

from nova_lifecycle.adapters.nova import rows
from nova_lifecycle.adapters.nova import servers
from nova_lifecycle.adapters import types
from nova_lifecycle.api import inputs
from nova_lifecycle.api import paging
from nova_lifecycle.api import routing
from nova_lifecycle import clock
from nova_lifecycle import exceptions
from nova_lifecycle.policies import stop
from nova_lifecycle.stop import report


def _view(server: report.Stopped) -> routing.Body:
    instance = server.instance
    amounts = report.Total.of(server).as_dict()
    del amounts['servers']
    return {
        'id': instance.uuid,
        'name': instance.display_name,
        'project_id': instance.project_id,
        'host': instance.host,
        'status': servers.status_of(instance.vm_state),
        'idle_since': clock.optional_text(instance.updated_at),
        **amounts,
        'blockers': server.blockers,
    }


def index(req: webob.Request, context: types.Context) -> routing.Body:
    context.can(stop.REPORT)
    params = inputs.query(req)
    marker = params.get('marker', '')
    if marker and not uuidutils.is_uuid_like(marker):
        raise exceptions.BadRequest('marker must be the id of a server.')
    length = paging.limit(params)
    found, unavailable = report.page(
        context,
        rows.Filters(params.get('project_id'), params.get('host')),
        length + 1, marker)
    return paging.with_unavailable(
        paging.page(req, '/stopped-servers', 'servers',
                    list(map(_view, found)), length), unavailable)


def usage(req: webob.Request, context: types.Context) -> routing.Body:
    context.can(stop.REPORT)
    sums, unavailable = report.usage(
        context, rows.Filters(**inputs.query(req)))
    return paging.with_unavailable({'usage': {
        'held': sums.held.as_dict(),
        'freeable': sums.freeable.as_dict(),
        'blocked': sums.blocked.as_dict(),
        'blocked_by': {
            blocker: total.as_dict()
            for blocker, total in sorted(sums.blocked_by.items())},
    }}, unavailable)


ROUTES = [
    routing.Route(
        'GET', '/stopped-servers', index,
        params=(*paging.PARAMS, 'project_id', 'host')),
    routing.Route(
        'GET', '/stopped-usage', usage,
        params=('project_id', 'host')),
]
