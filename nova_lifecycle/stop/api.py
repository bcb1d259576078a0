# SPDX-License-Identifier: Apache-2.0
"""Stop modes on Nova's own actions, and the report on stopped servers."""

import functools

from nova.api.openstack import common
from oslo_utils import uuidutils
import webob

from nova_lifecycle.adapters.nova import delete as nova_delete
from nova_lifecycle.adapters import types
from nova_lifecycle.api import inputs
from nova_lifecycle.api import microversion
from nova_lifecycle.api import paging
from nova_lifecycle.api import routing
from nova_lifecycle.api import server_options
from nova_lifecycle import clock
from nova_lifecycle import exceptions
from nova_lifecycle.policies import stop
from nova_lifecycle.stop import offload
from nova_lifecycle.stop import report
from nova_lifecycle.stop import rules
from nova_lifecycle.stop import snapshots
from nova_lifecycle.stop import start
from nova_lifecycle.stop import state
from nova_lifecycle.trash import queries

MODE = server_options.MODE
ACCEPT_LOSS = server_options.ACCEPT_LOSS


def _stop(action: str, name: str, request: routing.ServerRequest) -> bool:
    """:param name: the action's name in the request's body."""
    options = (request.body or {}).get(name)
    mode, accept_loss = None, False
    if request.version is not None:
        options = {} if options is None else options
        inputs.validate({name: options}, inputs.envelope(
            name, server_options.SCHEMAS[name]))
        mode = options.get(MODE, rules.AUTO)
        accept_loss = options.get(ACCEPT_LOSS, False)
    elif isinstance(options, dict) and any(
            key.startswith('lifecycle:') for key in options):
        raise exceptions.BadRequest(
            f'{MODE} and {ACCEPT_LOSS} need the header '
            f'"{microversion.HEADER}: 1.0".')
    return offload.stop(
        request.context, request.instance, action, mode, accept_loss)


def _start(request: routing.ServerRequest) -> bool:
    return start.start(request.context, request.instance)


def _delete_for_good(request: routing.ServerRequest) -> bool:
    """Delete the snapshot too, as the user: Nova cannot, being protected."""
    if request.instance.system_metadata.keys().isdisjoint(
            (state.SNAPSHOT, state.LEFTOVER)):
        return False
    nova_delete.delete_now(request.context, request.instance)
    snapshots.for_server(request.context, request.instance.uuid, deleting=True)
    return True


def _view(server: report.Stopped) -> routing.Body:
    instance = server.instance
    amounts = report.Total.of(server).as_dict()
    del amounts['servers']
    return {
        'id': instance.uuid,
        'name': instance.display_name,
        'project_id': instance.project_id,
        'host': instance.host,
        'status': common.status_from_state(instance.vm_state),
        'idle_since': clock.optional_text(instance.updated_at),
        **amounts,
        'blockers': server.blockers,
    }


def _with_unavailable(body: routing.Body, cells: list[str]) -> routing.Body:
    return {**body, 'unavailable_cells': cells} if cells else body


def index(req: webob.Request, context: types.Context) -> routing.Body:
    context.can(stop.REPORT)
    params = inputs.query(req)
    marker = params.get('marker', '')
    if marker and not uuidutils.is_uuid_like(marker):
        raise exceptions.BadRequest('marker must be the id of a server.')
    length = paging.limit(params)
    found, unavailable = report.page(
        context,
        queries.Filters(params.get('project_id'), params.get('host')),
        length + 1, marker)
    return _with_unavailable(
        paging.page(req, '/stopped-servers', 'servers',
                    list(map(_view, found)), length), unavailable)


def usage(req: webob.Request, context: types.Context) -> routing.Body:
    context.can(stop.REPORT)
    sums, unavailable = report.usage(
        context, queries.Filters(**inputs.query(req)))
    return _with_unavailable({'usage': {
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


SERVER_HOOKS: dict[str, routing.ServerHook] = {
    'stop': functools.partial(_stop, 'stop', 'os-stop'),
    'suspend': functools.partial(_stop, 'suspend', 'suspend'),
    'start': _start,
    'resume': _start,
    'delete': _delete_for_good,
    'force_delete': _delete_for_good,
}
