# SPDX-License-Identifier: Apache-2.0
"""``/os-lifecycle/hosts``."""

import webob

from nova_lifecycle.adapters import types
from nova_lifecycle.api import inputs
from nova_lifecycle.api import paging
from nova_lifecycle.api import routing
from nova_lifecycle import clock
from nova_lifecycle import exceptions
from nova_lifecycle.fencing import records
from nova_lifecycle.fencing import report
from nova_lifecycle.fencing import request
from nova_lifecycle.policies import fencing as policies

ACTION_SCHEMA = inputs.envelope('fence', {}, type=['null', 'object'])


def _view(line: report.Line) -> routing.Body:
    host, case, health = line
    return {
        'host': host.name,
        'state': health.state,
        'reason': health.reason,
        'cause': health.cause,
        'disabled': host.disabled,
        'last_heartbeat': clock.to_text(host.heartbeat),
        'fence': {
            'status': case.fence_status,
            'reason': case.fence_reason,
            'user_id': case.fence_user_id,
            'at': clock.optional_text(case.fence_at),
        } if case and case.fence_status else None,
    }


def index(req: webob.Request, context: types.Context) -> routing.Body:
    context.can(policies.INDEX)
    params = inputs.query(req)
    if params.get('state') not in (None, *records.STATES):
        raise exceptions.BadRequest(
            f'state must be one of: {", ".join(records.STATES)}.')
    length = paging.limit(params)
    lines, unavailable = (
        ([report.of_host(context, params['host'])], []) if 'host' in params
        else report.of_cloud(context))
    lines = [line for line in lines
             if line.host.name > params.get('marker', '') and
             params.get('state') in (None, line.health.state)]
    return paging.with_unavailable(paging.page(
        req, '/hosts', 'hosts', list(map(_view, lines[:length + 1])), length,
        marker_key='host'), unavailable)


def act(
    req: webob.Request, context: types.Context, host: str, body: routing.Body,
) -> routing.Body:
    context.can(policies.FENCE)
    inputs.validate(body, ACTION_SCHEMA)
    request.fence(context, inputs.text('The host name', host))
    return {'host': _view(report.of_host(context, host))}


ROUTES = [
    routing.Route('GET', '/hosts', index, since=(1, 5),
                  params=(*paging.PARAMS, 'host', 'state')),
    routing.Route(
        'POST', '/hosts/{host}/action', act, status=202, since=(1, 5)),
]
