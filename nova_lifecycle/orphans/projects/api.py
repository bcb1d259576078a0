# SPDX-License-Identifier: Apache-2.0
"""``/os-lifecycle/orphan-projects``."""

import collections
from collections import abc
import typing as ty

import webob

from nova_lifecycle.adapters import types
from nova_lifecycle.api import inputs
from nova_lifecycle.api import paging
from nova_lifecycle.api import routing
from nova_lifecycle import clock
from nova_lifecycle import exceptions
from nova_lifecycle.orphans import api as orphans
from nova_lifecycle.orphans.projects import actions
from nova_lifecycle.orphans.projects import cases
from nova_lifecycle.orphans.projects import hand_over
from nova_lifecycle.orphans.projects.kinds import base as kinds
from nova_lifecycle.orphans.projects import records
from nova_lifecycle.orphans.projects import rules
from nova_lifecycle.orphans.projects import store
from nova_lifecycle.policies import orphan_projects as policies

Fate = records.Fate

#: The most resources that the list gives for each project.
LISTED = 100

_SINCE = (1, 6)
_DRY_RUN = {'dry_run': {'type': 'boolean'}}
_SECONDS = {'type': 'integer', 'minimum': 0, 'maximum': 3650 * 86400}
_TEXT = {'type': 'string', 'maxLength': inputs.MAX_TEXT_LENGTH}
_IDS = ('project_id', 'user_id', 'network_id')

ACTION_SCHEMAS = {
    'approve': inputs.envelope('approve', {
        **_DRY_RUN, 'plan': _TEXT, 'grace_period': _SECONDS,
        'trash_retention': _SECONDS}, type=['object', 'null']),
    'release': inputs.envelope('release', _DRY_RUN, type=['object', 'null']),
    'transfer': inputs.envelope(
        'transfer', {**_DRY_RUN, **dict.fromkeys(_IDS, _TEXT)},
        required=['project_id', 'user_id']),
}
_ACTIONS: dict[str, abc.Callable[..., actions.Extras]] = {
    'approve': actions.approve,
    'release': actions.release,
    'transfer': hand_over.begin,
}


def _summary(project: records.Project) -> routing.Body:
    return {
        **{name: getattr(project, name) for name in (
            'id', 'status', 'unread', 'note', 'pending', 'approved_by',
            'released_by', 'trash_retention')},
        **{name: clock.optional_text(getattr(project, name)) for name in (
            'first_seen_at', 'scanned_at', 'approved_at', 'purge_at',
            'purged_at', 'released_at')},
        'transfer': project.transfer and {
            name: project.transfer[name]
            for name in ('project_id', 'user_id')},
    }


def _in_order(entries: abc.Iterable[records.Entry]) -> list[routing.Body]:
    order = kinds.order()
    return [
        {name: getattr(entry, name)
         for name in ('kind', 'id', 'name', 'fate', 'reason')}
        for entry in sorted(
            entries, key=lambda each: (order.get(each.kind, 0), each.key))]


def _view(case: cases.Case) -> routing.Body:
    entries = case.entries.values()
    return {
        **_summary(case.project),
        'counts': dict(collections.Counter(
            entry.kind for entry in entries if entry.fate != Fate.DELETED)),
        'resources': _in_order(entries),
        'plan': rules.digest(entries) if all(
            entry.fate in (Fate.DELETE, Fate.KEEP, Fate.DELETED)
            for entry in entries) else None,
    }


def index(req: webob.Request, context: types.Context) -> routing.Body:
    context.can(policies.INDEX)
    params = inputs.query(req)
    filters = {'status': params['status']} if 'status' in params else {}
    if not set(filters.values()) <= set(records.Status):
        raise exceptions.BadRequest(
            f'status must be one of: {", ".join(records.Status)}.')
    length = paging.limit(params)
    return paging.page(req, '/orphan-projects', 'orphan_projects', [
        {**_summary(project), 'plan': None,
         'counts': store.counts(context, project.id),
         'resources': [
             {'kind': entry.kind, 'id': entry.id, 'name': entry.name}
             for entry in store.first_entries(
                 context, project.id, kinds.order(), LISTED)]}
        for project in store.page(
            context, length + 1, params.get('marker'), **filters)
    ], length)


def show(
    req: webob.Request, context: types.Context, project: str,
) -> routing.Body:
    context.can(policies.SHOW)
    with cases.held(context, inputs.text('The project id', project),
                    wait=False, dry_run=True) as case:
        actions.show(case)
        return {'orphan_project': _view(case)}


def act(
    req: webob.Request, context: types.Context, project: str,
    body: ty.Any = None,
) -> tuple[routing.Body, int]:
    name = orphans.action_named(body, _ACTIONS)
    context.can(policies.ACTIONS[name])
    inputs.validate(body, ACTION_SCHEMAS[name])
    asked = dict(body[name] or {})
    dry_run = asked.pop('dry_run', False)
    for key, value in asked.items():
        if key in _IDS:
            orphans.keystone_id(key, value)
        elif isinstance(value, float):  # JSON's schemas take 1.0 for 1.
            asked[key] = int(value)
    with cases.held(context, inputs.text('The project id', project),
                    wait=True, dry_run=dry_run) as case:
        reply = {'warnings': [], **_ACTIONS[name](case, **asked)}
        if plan := reply.get('transfer'):
            plan['resources'] = _in_order(plan['resources'])
        return ({'orphan_project': _view(case), **reply},
                200 if dry_run else 202)


ROUTES = [
    routing.Route('GET', '/orphan-projects', index, since=_SINCE,
                  params=(*paging.PARAMS, 'status')),
    routing.Route('GET', '/orphan-projects/{project}', show, since=_SINCE),
    routing.Route(
        'POST', '/orphan-projects/{project}/action', act, since=_SINCE),
]
