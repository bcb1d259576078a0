# SPDX-License-Identifier: Apache-2.0
"""``/os-lifecycle/orphans``, ``orphan-scans`` and ``orphan-leftovers``."""

from collections import abc
import dataclasses
import typing as ty

import webob

from nova_lifecycle.adapters import types
from nova_lifecycle.api import inputs
from nova_lifecycle.api import microversion
from nova_lifecycle.api import paging
from nova_lifecycle.api import routing
from nova_lifecycle import clock
from nova_lifecycle import exceptions
from nova_lifecycle.orphans import actions
from nova_lifecycle.orphans import cases
from nova_lifecycle.orphans import leftovers
from nova_lifecycle.orphans import records
from nova_lifecycle.orphans import scan as scanner
from nova_lifecycle.orphans import scan_queue
from nova_lifecycle.orphans import scan_store
from nova_lifecycle.orphans import store
from nova_lifecycle.policies import orphans as policies

_DRY_RUN = {'dry_run': {'type': 'boolean'}}
_OPTIONAL = ['object', 'null']

SCAN_SCHEMA = {
    **inputs.envelope('orphan_scan', {
        **_DRY_RUN,
        'accept_vanished': {'type': 'integer', 'minimum': 0, 'maximum': 10**9},
    }, type=_OPTIONAL),
    'required': [],
}
ACTION_SCHEMAS = {
    **{name: inputs.envelope(name, _DRY_RUN, type=_OPTIONAL)
       for name in ('quarantine', 'release', 'approve')},
    'reassign': inputs.envelope(
        'reassign', {**_DRY_RUN, 'user_id': {'type': 'string'}},
        required=['user_id']),
}
_ACTIONS: dict[str, abc.Callable[..., actions.Outcome]] = {
    'quarantine': actions.put_in_quarantine,
    'release': actions.release,
    'approve': actions.approve,
    'reassign': actions.reassign,
}
_CHOICES: dict[str, list[str]] = {
    'reason': list(records.Reason),
    'status': [status for status in records.Status
               if status != records.Status.CLEARED],
}


def _scan_view(req: webob.Request, scan: scan_store.Scan) -> routing.Body:
    report = {**dataclasses.asdict(scanner.Report()), **scan.report}
    if not microversion.is_at_least(req, (1, 6)):
        del report['projects']
    return {
        'id': scan.uuid,
        'status': scan.status,
        'phase': scan.phase,
        'error': scan.error,
        'origin': scan.origin,
        'requested_by': scan.user_id,
        'dry_run': scan.dry_run,
        'accept_vanished': scan.accept_vanished,
        'created_at': clock.to_text(scan.created_at),
        'finished_at': clock.optional_text(scan.finished_at),
        **report,
    }


def _view(finding: records.Finding) -> routing.Body:
    return {
        **{name: getattr(finding, name) for name in (
            'server_id', 'name', 'project_id', 'user_id', 'reason', 'status',
            'reachable', 'holds', 'pending', 'note', 'quarantined_by',
            'approved_by', 'released_by')},
        **{name: clock.optional_text(getattr(finding, name)) for name in (
            'first_seen_at', 'quarantined_at', 'approved_at', 'trash_at',
            'trashed_at', 'released_at')},
    }


def keystone_id(name: str, value: str) -> str:
    # It becomes a segment of a path in Keystone.
    if '/' in value or value in ('.', '..'):
        raise exceptions.BadRequest(f'{name} must be an id from Keystone.')
    return inputs.text(name, value)


def action_named(body: ty.Any, choices: abc.Collection[str]) -> str:
    names = list(body) if isinstance(body, dict) else []
    if len(names) != 1 or names[0] not in choices:
        raise exceptions.BadRequest(
            f'The body must have exactly one of these keys: '
            f'{", ".join(choices)}.')
    return str(names[0])


def create_scan(
    req: webob.Request, context: types.Context, body: ty.Any = None,
) -> routing.Body:
    context.can(policies.SCAN)
    body = {} if body is None else body
    inputs.validate(body, SCAN_SCHEMA)
    asked = body.get('orphan_scan') or {}
    return {'orphan_scan': _scan_view(req, scan_queue.request(
        context, scan_store.Origin.REQUEST, asked.get('dry_run', False),
        int(asked.get('accept_vanished', 0))))}


def list_scans(req: webob.Request, context: types.Context) -> routing.Body:
    context.can(policies.SCAN_SHOW)
    params = inputs.query(req)
    length = paging.limit(params)
    marker = None
    if 'marker' in params:
        marker = scan_store.get(context, params['marker'])
        if marker is None:
            raise exceptions.BadRequest('The marker is not a known scan.')
    scans = scan_store.page(context, length + 1, marker)
    return paging.page(
        req, '/orphan-scans', 'orphan_scans',
        [_scan_view(req, scan) for scan in scans], length)


def show_scan(
    req: webob.Request, context: types.Context, scan_id: str,
) -> routing.Body:
    context.can(policies.SCAN_SHOW)
    scan = scan_store.get(context, inputs.text('The scan id', scan_id))
    if scan is None:
        raise exceptions.NotFound(
            f'Scan {scan_id} could not be found. The last '
            f'{scan_store.HISTORY} are kept.')
    return {'orphan_scan': _scan_view(req, scan)}


def index(req: webob.Request, context: types.Context) -> routing.Body:
    context.can(policies.INDEX)
    params = inputs.query(req)
    filters = {name: value for name, value in params.items()
               if name not in paging.PARAMS}
    for name, choices in _CHOICES.items():
        if name in filters and filters[name] not in choices:
            raise exceptions.BadRequest(
                f'{name} must be one of: {", ".join(choices)}.')
    length = paging.limit(params)
    findings = store.page(
        context, length + 1, params.get('marker'), **filters)
    return paging.page(
        req, '/orphans', 'orphans', list(map(_view, findings)), length,
        'server_id')


def show(
    req: webob.Request, context: types.Context, server_id: str,
) -> routing.Body:
    context.can(policies.SHOW)
    params = {'leftovers': 'true', **inputs.query(req)}
    finding = cases.find(context, inputs.text('The server id', server_id))
    view = _view(finding)
    if inputs.flag(params, 'leftovers') and context.can(
            policies.LEFTOVERS, fatal=False):
        view['leftovers'] = leftovers.of_finding(context, finding)
    return {'orphan': view}


def act(
    req: webob.Request,
    context: types.Context,
    server_id: str,
    body: ty.Any = None,
) -> tuple[routing.Body, int]:
    name = action_named(body, _ACTIONS)
    context.can(policies.ACTIONS[name])
    inputs.validate(body, ACTION_SCHEMAS[name])
    asked = {'dry_run': False, **(body[name] or {})}
    if 'user_id' in asked:
        keystone_id('user_id', asked['user_id'])
    outcome = _ACTIONS[name](
        context, inputs.text('The server id', server_id), **asked)
    return ({'orphan': _view(outcome.finding), 'warnings': outcome.warnings},
            200 if asked['dry_run'] else 202)


def show_leftovers(req: webob.Request, context: types.Context) -> routing.Body:
    context.can(policies.LEFTOVERS)
    params = inputs.query(req)
    if len(params) != 1:
        raise exceptions.BadRequest('Give either project_id or user_id.')
    ((name, owner_id),) = params.items()
    return {'leftovers': leftovers.of_owner(
        context, leftovers.Kind(name.removesuffix('_id')),
        keystone_id(name, owner_id))}


ROUTES = [
    routing.Route('POST', '/orphan-scans', create_scan, status=202),
    routing.Route('GET', '/orphan-scans', list_scans, params=paging.PARAMS),
    routing.Route('GET', '/orphan-scans/{scan_id}', show_scan),
    routing.Route(
        'GET', '/orphans', index,
        params=(*paging.PARAMS, *_CHOICES, 'project_id', 'user_id', 'name')),
    routing.Route(
        'GET', '/orphans/{server_id}', show,
        params=('leftovers',)),
    routing.Route('POST', '/orphans/{server_id}/action', act),
    routing.Route(
        'GET', '/orphan-leftovers', show_leftovers,
        params=('project_id', 'user_id')),
]
