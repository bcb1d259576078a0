# SPDX-License-Identifier: Apache-2.0
"""The routes of the trash, its usage and its retention rules."""

import dataclasses
import functools

from nova.compute import task_states
from nova.compute import vm_states
import webob

from nova_lifecycle.adapters.nova import rows
from nova_lifecycle.adapters.nova import servers
from nova_lifecycle.adapters import types
from nova_lifecycle.api import inputs
from nova_lifecycle.api import microversion
from nova_lifecycle.api import paging
from nova_lifecycle.api import routing
from nova_lifecycle import clock
from nova_lifecycle import exceptions
from nova_lifecycle.policies import trash as policies
from nova_lifecycle import states
from nova_lifecycle.trash import control
from nova_lifecycle.trash import entry
from nova_lifecycle.trash import listing
from nova_lifecycle.trash import notifications
from nova_lifecycle.trash import queries
from nova_lifecycle.trash import release
from nova_lifecycle.trash import restore
from nova_lifecycle.trash import retention
from nova_lifecycle.trash import rules
from nova_lifecycle.trash import store

UPDATE_SCHEMA = inputs.envelope(
    'server',
    {'held': {'type': 'boolean'},
     'purge_at': {'type': 'string', 'maxLength': 64}},
    minProperties=1)

MAX_SERVERS = 1_000_000

RETENTION_SCHEMA = inputs.envelope(
    'retention',
    {name: {'type': ['integer', 'null'], 'minimum': 0, 'maximum': maximum}
     for name, maximum in (
         ('seconds', entry.MAX_RETENTION), ('max_servers', MAX_SERVERS))},
    minProperties=1)
RETENTION_SCHEMA_1_3 = inputs.envelope(
    'retention',
    {**RETENTION_SCHEMA['properties']['retention']['properties'],
     'attachments': {'enum': [retention.KEEP, retention.RELEASE, None]}},
    minProperties=1)

_LIST_PARAMS = (*paging.PARAMS, 'all_projects', 'project_id', 'name', 'host')
_DELETE_FILTERS = ('deleted_by', 'deleted_since', 'deleted_before')


def _is_1_3(req: webob.Request) -> bool:
    return microversion.is_at_least(req, (1, 3))


def _status(instance: types.Instance) -> str:
    return {
        None: 'trashed',
        task_states.SOFT_DELETING: 'trashed',
        task_states.RESTORING: 'restoring',
        entry.RESERVED: 'restoring',
        task_states.DELETING: 'purging',
    }.get(instance.task_state, 'moving')


def _view(
    req: webob.Request, instance: types.Instance, show_host: bool,
) -> routing.Body:
    record = control.read(instance)
    error = record.purge_error
    view = {
        'id': instance.uuid,
        'name': instance.display_name,
        'project_id': instance.project_id,
        'user_id': instance.user_id,
        'deleted_by': record.deleted_by,
        'deleted_at': clock.optional_text(record.deleted_at),
        'purge_at': clock.optional_text(record.deadline.purge_at),
        'held': record.deadline.held,
        'locked': instance.locked,
        'status': _status(instance),
        'restorable': not record.purge_begun,
        'previous_status': servers.status_of(record.previous_state),
        'restores_to': servers.status_of(
            rules.state_after_restore(record.previous_state, host_up=True)
            if record.previous_state == vm_states.ACTIVE else
            rules.state_after_restore(
                record.previous_state, True, bool(instance.host))),
        # The details may name hosts and endpoints.
        'purge_error': error if show_host else error and error.split(': ')[0],
        'vcpus': instance.vcpus,
        'ram_mb': instance.memory_mb,
        'disk_gb': (instance.root_gb or 0) + (instance.ephemeral_gb or 0),
    }
    if show_host:
        view['host'] = instance.host
    if _is_1_3(req):
        view['attachments'] = (
            retention.RELEASE if record.has_released else retention.KEEP)
        if instance.task_state in states.SHELVE_TASKS:
            view['status'] = 'offloading'
    return view


def _details(context: types.Context, instance: types.Instance) -> routing.Body:
    manifest = release.manifest_of(context, instance)
    contents = manifest.contents if manifest else None
    try:
        comes_back = [
            {**dataclasses.asdict(each), 'available': not each.reason}
            for each in restore.outlook(context, instance, contents)]
    except exceptions.LifecycleError:
        comes_back = None
    if contents:
        addresses = [
            address for port in contents['ports'] for address in (
                *(each['ip_address'] for each in port['fixed_ips']),
                *(each['floating_ip_address'] for each in port['floating']))]
    else:
        addresses = [each['address'] for vif in instance.get_network_info()
                     for each in (*vif.fixed_ips(), *vif.floating_ips())]
    return {
        'flavor': instance.flavor.name, 'image_id': instance.image_ref or None,
        'addresses': addresses, 'comes_back': comes_back,
        'tags': [each.tag for each in instance.tags]}


def _shows_host(context: types.Context, project_id: str) -> bool:
    return bool(context.can(
        policies.SHOW_HOST, {'project_id': project_id}, fatal=False))


def index(req: webob.Request, context: types.Context) -> routing.Body:
    context.can(policies.INDEX, {'project_id': context.project_id})
    if not _is_1_3(req):
        inputs.check_query(req, _LIST_PARAMS)
    params = inputs.query(req)
    own = None if inputs.flag(params, 'all_projects') else context.project_id
    project_id = params.get('project_id', own)
    if project_id is None or project_id != context.project_id:
        context.can(policies.ALL_PROJECTS)
    if 'host' in params:
        context.can(policies.SHOW_HOST)
    length = paging.limit(params)
    page = listing.page(
        context,
        queries.Filters(
            project_id, params.get('host'), params.get('name'),
            params.get('deleted_by'),
            **inputs.times(params, 'deleted_since', 'deleted_before')),
        length + 1, params.get('marker'))
    shows_host = functools.cache(functools.partial(_shows_host, context))
    views = [_view(req, instance, shows_host(instance.project_id))
             for instance in page.instances]
    return paging.with_unavailable(
        paging.page(req, '/trash', 'servers', views, length),
        page.unavailable_cells)


def _find(
    context: types.Context, server_id: str,
) -> tuple[types.Context, types.Instance]:
    sees_all = context.can(policies.ALL_PROJECTS, fatal=False)
    return listing.find(
        context, inputs.text('The server id', server_id),
        None if sees_all else context.project_id or '')


def show(
    req: webob.Request, context: types.Context, server_id: str,
) -> routing.Body:
    cell, instance = _find(context, server_id)
    context.can(policies.SHOW, {'project_id': instance.project_id})
    view = _view(req, instance, _shows_host(context, instance.project_id))
    if _is_1_3(req):
        view.update(_details(cell, instance))
    return {'server': view}


def update(
    req: webob.Request,
    context: types.Context,
    server_id: str,
    body: routing.Body,
) -> routing.Body:
    cell, instance = _find(context, server_id)
    target = {'project_id': instance.project_id}
    unlimited = context.can(policies.UPDATE, target, fatal=not _is_1_3(req))
    if not unlimited:
        context.can(policies.SET_DEADLINE, target)
    inputs.validate(body, UPDATE_SCHEMA)
    asked = body['server']
    purge_at = inputs.times(asked, 'purge_at').get('purge_at')
    if not unlimited and 'held' in asked:
        context.can(policies.UPDATE, target)
    if not unlimited and purge_at:
        control.check_own_deadline(context, instance, purge_at)
    control.update(cell, instance, asked.get('held'), purge_at)
    return {'server': _view(
        req, instance, _shows_host(context, instance.project_id))}


def usage(req: webob.Request, context: types.Context) -> routing.Body:
    context.can(policies.USAGE)
    params = inputs.query(req)
    usages, unavailable = listing.usage(
        context, rows.Filters(**params))
    return paging.with_unavailable({'usages': [
        {'project_id': each.project_id, 'host': each.host, **each.amounts}
        for each in usages]}, unavailable)


def _retention_view(
    req: webob.Request, project_id: str, rule: store.Rule | None,
) -> routing.Body:
    view = dataclasses.asdict(retention.from_rule(project_id, rule))
    if not _is_1_3(req):
        del view['attachments']
    return view


def _allow(context: types.Context, rule: str, project: str) -> None:
    context.can(rule, {'project_id': project})
    inputs.text('The project id', project)


def list_retentions(
    req: webob.Request, context: types.Context,
) -> routing.Body:
    context.can(policies.RETENTION_INDEX)
    params = inputs.query(req)
    length = paging.limit(params)
    rules = store.page(context, length + 1, params.get('marker'))
    return paging.page(
        req, '/retentions', 'retentions',
        [_retention_view(req, rule.project_id, rule) for rule in rules],
        length, 'project_id')


def show_retention(
    req: webob.Request, context: types.Context, project: str,
) -> routing.Body:
    own = _is_1_3(req) and project == context.project_id and context.can(
        policies.RETENTION_SHOW_OWN, {'project_id': project}, fatal=False)
    if not own:
        _allow(context, policies.RETENTION_SHOW, project)
    return {'retention': _retention_view(
        req, project, store.get(context, project))}


def update_retention(
    req: webob.Request,
    context: types.Context,
    project: str,
    body: routing.Body,
) -> routing.Body:
    _allow(context, policies.RETENTION_UPDATE, project)
    inputs.validate(
        body, RETENTION_SCHEMA_1_3 if _is_1_3(req) else RETENTION_SCHEMA)
    if body['retention'].get('seconds') and not retention.trash_is_on():
        raise exceptions.FeatureOff(
            'The trash is off, so no retention would be kept. Set '
            '[DEFAULT] reclaim_instance_interval above 0 first.')
    # A rule under a project's name, or a mistyped id, would keep nothing.
    inputs.check_project_exists(context, project)
    rule = store.update(context, project, {
        name: int(value) if isinstance(value, float) else value
        for name, value in body['retention'].items()})
    if _is_1_3(req) and store.delete_if_empty(context, project):
        rule = None
    notifications.about_retention(
        context, 'updated', retention.from_rule(project, rule))
    return {'retention': _retention_view(req, project, rule)}


def delete_retention(
    req: webob.Request, context: types.Context, project: str,
) -> None:
    _allow(context, policies.RETENTION_DELETE, project)
    if not store.delete(context, project):
        raise exceptions.NotFound(
            f"Project {project} has no retention rule; the cloud's default "
            f'applies to it.')
    notifications.about_retention(
        context, 'deleted', retention.from_rule(project, None))


ROUTES = [
    routing.Route(
        'GET', '/trash', index, params=(*_LIST_PARAMS, *_DELETE_FILTERS)),
    routing.Route('GET', '/trash/{server_id}', show),
    routing.Route('PUT', '/trash/{server_id}', update),
    routing.Route(
        'GET', '/trash-usage', usage,
        params=('project_id', 'host')),
    routing.Route('GET', '/retentions', list_retentions, params=paging.PARAMS),
    routing.Route('GET', '/retentions/{project}', show_retention),
    routing.Route('PUT', '/retentions/{project}', update_retention),
    routing.Route(
        'DELETE', '/retentions/{project}', delete_retention, status=204),
]
