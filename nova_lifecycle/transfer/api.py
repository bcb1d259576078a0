# SPDX-License-Identifier: Apache-2.0
"""The ``transfer`` action, and ``/os-lifecycle/transfers``."""

import webob

from nova_lifecycle.adapters.nova import servers
from nova_lifecycle.adapters import types
from nova_lifecycle.api import inputs
from nova_lifecycle.api import paging
from nova_lifecycle.api import routing
from nova_lifecycle.api import server_lookup
from nova_lifecycle import exceptions
from nova_lifecycle.policies import transfer as policies
from nova_lifecycle.transfer import records
from nova_lifecycle.transfer import service
from nova_lifecycle.transfer import store

SINCE = (1, 6)

_UUID = {'type': 'string', 'format': 'uuid', 'maxLength': 36}
OPTIONS = {
    'user_id': {'type': 'string'},
    'project_id': {'type': ['string', 'null']},
    'network_id': _UUID,
    'with_servers': {'type': 'array', 'items': _UUID,
                     'maxItems': records.MAX_SERVERS - 1},
    'dry_run': {'type': 'boolean'},
}


def transfer(
    context: types.Context, instance: types.Instance, options: routing.Body,
) -> routing.Reply:
    context.can(policies.TRANSFER, servers.policy_target(instance))
    if 'user_id' not in options:
        raise exceptions.BadRequest(
            'transfer needs user_id, the id of the new owner.')
    user_id = inputs.text('user_id', options['user_id'].strip())
    project_id = options.get('project_id')
    if project_id is not None:
        project_id = inputs.text('project_id', project_id.strip())
    server_ids = [instance.uuid, *(
        server_lookup.find(context, each.lower(), policies.TRANSFER)[1].uuid
        for each in options.get('with_servers', ()))]
    args = server_ids, user_id, project_id, options.get('network_id')
    if options.get('dry_run'):
        return {'transfer': service.view_plan(
            service.plan(context, *args))}, 200
    return {'transfer': service.view(service.begin(context, *args))}


def index(req: webob.Request, context: types.Context) -> routing.Body:
    context.can(policies.SHOW)
    params = inputs.query(req)
    if params.get('status', records.DONE) not in records.STATUSES:
        raise exceptions.BadRequest(
            f'status must be one of {", ".join(records.STATUSES)}.')
    length = paging.limit(params)
    params.pop('limit', None)
    return paging.page(req, '/transfers', 'transfers', list(map(
        service.view, store.page(context, length + 1, **params))), length)


def show(
    req: webob.Request, context: types.Context, transfer_id: str,
) -> routing.Body:
    context.can(policies.SHOW)
    return {'transfer': service.view(service.find(context, transfer_id))}


def cancel(
    req: webob.Request, context: types.Context, transfer_id: str,
) -> routing.Body:
    context.can(policies.CANCEL)
    return {'transfer': service.view(service.cancel(context, transfer_id))}


ROUTES = [
    routing.Route('GET', '/transfers', index, since=SINCE,
                  params=(*paging.PARAMS, 'server_id', 'status')),
    routing.Route('GET', '/transfers/{transfer_id}', show, since=SINCE),
    routing.Route(
        'DELETE', '/transfers/{transfer_id}', cancel, 202, since=SINCE),
]
