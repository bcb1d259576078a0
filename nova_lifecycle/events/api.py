# SPDX-License-Identifier: Apache-2.0
"""``GET /os-lifecycle/events``."""

import webob

from nova_lifecycle.adapters import types
from nova_lifecycle.api import inputs
from nova_lifecycle.api import paging
from nova_lifecycle.api import routing
from nova_lifecycle import clock
from nova_lifecycle.events import store
from nova_lifecycle.policies import events as policies
from nova_lifecycle.runtime import audit

# The others may name hosts, endpoints or another project's servers.
_OPEN_DETAILS = frozenset({
    'attachments', 'cause', 'default', 'deleted_at', 'deleted_by', 'held',
    'loses', 'max_servers', 'missing', 'name', 'new_user_id', 'port_id',
    'purge_at', 'seconds', 'status', 'trash_at', 'user_id', 'was_held',
    'was_purge_at', 'action', 'copy_id', 'due_at', 'flavor_id', 'message',
    'start', 'stop', 'timezone', 'until', 'recovery'})


def _view(event: store.Event, in_full: bool) -> routing.Body:
    return {
        'id': event.id,
        'at': clock.to_text(event.at),
        **{name: getattr(event, name) for name in audit.FILTERS},
        'detail': {name: value for name, value in event.detail.items()
                   if in_full or name in _OPEN_DETAILS}}


def index(req: webob.Request, context: types.Context) -> routing.Body:
    context.can(policies.INDEX, {'project_id': context.project_id})
    params = inputs.query(req)
    filters = {name: params[name] for name in audit.FILTERS if name in params}
    own = context.project_id
    sees_all = context.can(
        policies.ALL_PROJECTS,
        fatal=not own or filters.get('project_id', own) != own)
    if not sees_all:
        filters['project_id'] = own
    length = paging.limit(params)
    events = store.page(context, filters, length + 1, params.get('marker'),
                        **inputs.times(params, 'since', 'before'))
    return paging.page(
        req, '/events', 'events',
        [_view(each, bool(sees_all)) for each in events], length)


ROUTES = [routing.Route(
    'GET', '/events', index, since=(1, 3),
    params=(*paging.PARAMS, *audit.FILTERS, 'since', 'before'))]
