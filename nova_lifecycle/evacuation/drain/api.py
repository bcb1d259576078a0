# SPDX-License-Identifier: Apache-2.0
"""``/os-lifecycle/drains``."""

import functools
import typing as ty

import webob

from nova_lifecycle.adapters import types
from nova_lifecycle.api import inputs
from nova_lifecycle.api import routing
from nova_lifecycle.conf import drain as options
from nova_lifecycle.evacuation import api
from nova_lifecycle.evacuation.drain import jobs as drains
from nova_lifecycle.evacuation.drain import store
from nova_lifecycle.evacuation import jobs
from nova_lifecycle.policies import drain as policies

_OPTIONS: dict[str, ty.Any] = {
    'allow_reboot': {'type': 'boolean'},
    'confirm_resizes': {'type': 'boolean'},
    'live_timeout': {
        'type': 'integer', 'minimum': 1, 'maximum': options.MAX_LIVE_TIMEOUT},
}
CREATE_SCHEMA = inputs.envelope(
    'drain',
    {'host': {'type': 'string'}, 'dry_run': {'type': 'boolean'}, **_OPTIONS},
    required=['host'])
ACTION_SCHEMA = inputs.envelope('undo', _OPTIONS, type=['object', 'null'])


def _view(
    req: webob.Request, report: tuple[ty.Any, list[ty.Any]],
    dry_run: bool = False,
) -> routing.Body:
    job, moves = report
    return {
        **api.job_view(job, dry_run),
        **{name: getattr(job, name) for name in (
            *_OPTIONS, 'undoes', 'evacuation_id', 'warning')},
        'servers': [
            {**api.server_view(req, move), 'source': move.source,
             'method': move.method} for move in moves],
    }


def _options(asked: routing.Body) -> drains.Options:
    return drains.Options(
        asked.get('allow_reboot', False), asked.get('confirm_resizes', False),
        # A schema takes 60.0 for an integer.
        int(asked.get('live_timeout', 0)) or None)


def _id(job_id: str) -> str:
    return inputs.text('The drain id', job_id)


def create(
    req: webob.Request, context: types.Context, body: routing.Body,
) -> routing.Body | tuple[routing.Body, int]:
    context.can(policies.CREATE)
    inputs.validate(body, CREATE_SCHEMA)
    asked = body['drain']
    host = inputs.text('host', asked['host'])
    if asked.get('dry_run'):
        report = drains.dry_run(context, host, _options(asked))
        return {'drain': _view(req, report, dry_run=True)}, 200
    return {'drain': _view(req, drains.create(context, host, _options(asked)))}


def index(req: webob.Request, context: types.Context) -> routing.Body:
    context.can(policies.INDEX)
    return api.page_of_jobs(
        req, context, store.DRAINS, functools.partial(_view, req))


def show(
    req: webob.Request, context: types.Context, job_id: str,
) -> routing.Body:
    context.can(policies.SHOW)
    return {'drain': _view(req, jobs.find(context, _id(job_id), store.DRAINS))}


def cancel(
    req: webob.Request, context: types.Context, job_id: str,
) -> routing.Body:
    context.can(policies.CANCEL)
    return {'drain': _view(
        req, jobs.cancel(context, _id(job_id), store.DRAINS))}


def undo(
    req: webob.Request, context: types.Context, job_id: str,
    body: routing.Body,
) -> routing.Body:
    context.can(policies.UNDO)
    inputs.validate(body, ACTION_SCHEMA)
    return {'drain': _view(
        req, drains.undo(context, _id(job_id), _options(body['undo'] or {})))}


_route = functools.partial(routing.Route, since=(1, 5))
ROUTES = [
    _route('POST', '/drains', create, status=202),
    _route('GET', '/drains', index, params=api.LIST_PARAMS),
    _route('GET', '/drains/{job_id}', show),
    _route('DELETE', '/drains/{job_id}', cancel, status=202),
    _route('POST', '/drains/{job_id}/action', undo, status=202),
]
