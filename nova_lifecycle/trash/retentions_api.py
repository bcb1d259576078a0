# SPDX-License-Identifier: Apache-2.0
"""``/os-lifecycle/retentions``."""

import dataclasses

from nova.api.openstack import identity
import webob

from nova_lifecycle.adapters import types
from nova_lifecycle.api import inputs
from nova_lifecycle.api import paging
from nova_lifecycle.api import routing
from nova_lifecycle import exceptions
from nova_lifecycle.policies import trash as policies
from nova_lifecycle.trash import entry
from nova_lifecycle.trash import retention
from nova_lifecycle.trash import store

MAX_SERVERS = 1_000_000

UPDATE_SCHEMA = inputs.envelope(
    'retention',
    {name: {'type': ['integer', 'null'], 'minimum': 0, 'maximum': maximum}
     for name, maximum in (
         ('seconds', entry.MAX_RETENTION), ('max_servers', MAX_SERVERS))},
    minProperties=1)


def _view(project_id: str, rule: store.Rule | None) -> routing.Body:
    return dataclasses.asdict(retention.from_rule(project_id, rule))


def _allow(context: types.Context, rule: str, project: str) -> None:
    context.can(rule, {'project_id': project})
    inputs.text('The project id', project)


def index(req: webob.Request, context: types.Context) -> routing.Body:
    context.can(policies.RETENTION_INDEX)
    params = inputs.query(req)
    length = paging.limit(params)
    rules = store.page(context, length + 1, params.get('marker'))
    return paging.page(
        req, '/retentions', 'retentions',
        [_view(rule.project_id, rule) for rule in rules], length, 'project_id')


def show(
    req: webob.Request, context: types.Context, project: str,
) -> routing.Body:
    _allow(context, policies.RETENTION_SHOW, project)
    return {'retention': _view(project, store.get(context, project))}


def update(
    req: webob.Request,
    context: types.Context,
    project: str,
    body: routing.Body,
) -> routing.Body:
    _allow(context, policies.RETENTION_UPDATE, project)
    inputs.validate(body, UPDATE_SCHEMA)
    if body['retention'].get('seconds') and not retention.trash_is_on():
        raise exceptions.Conflict(
            'The trash is off, so no retention would be kept. Set '
            '[DEFAULT] reclaim_instance_interval above 0 first.')
    # A rule under a project's name, or a mistyped id, would keep nothing.
    identity.verify_project_id(context, project)
    rule = store.update(context, project, {
        name: None if value is None else int(value)
        for name, value in body['retention'].items()})
    return {'retention': _view(project, rule)}


def delete(req: webob.Request, context: types.Context, project: str) -> None:
    _allow(context, policies.RETENTION_DELETE, project)
    if not store.delete(context, project):
        raise exceptions.NotFound(
            f"Project {project} has no retention rule; the cloud's default "
            f'applies to it.')


ROUTES = [
    routing.Route('GET', '/retentions', index, params=paging.PARAMS),
    routing.Route('GET', '/retentions/{project}', show),
    routing.Route('PUT', '/retentions/{project}', update),
    routing.Route('DELETE', '/retentions/{project}', delete, status=204),
]
