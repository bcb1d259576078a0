# SPDX-License-Identifier: Apache-2.0
"""``/os-lifecycle/evacuations``."""

from collections import abc
import functools

import webob

from nova_lifecycle.adapters.nova import servers
from nova_lifecycle.adapters import types
from nova_lifecycle.api import inputs
from nova_lifecycle.api import microversion
from nova_lifecycle.api import paging
from nova_lifecycle.api import routing
from nova_lifecycle import clock
from nova_lifecycle.evacuation import jobs
from nova_lifecycle.evacuation import records
from nova_lifecycle.evacuation import store
from nova_lifecycle import exceptions
from nova_lifecycle.policies import evacuation as policies

MAX_SERVER_IDS = 2000
#: Each job comes with all its servers.
MAX_PAGE_LENGTH = 100
LIST_PARAMS = (*paging.PARAMS, 'host', 'status')

CREATE_SCHEMA = inputs.envelope(
    'evacuation',
    {
        'host': {'type': 'string'},
        'dry_run': {'type': 'boolean'},
        'arrive_stopped': {'type': 'boolean'},
        'accept_disk_loss': {
            'type': ['boolean', 'array'],
            'maxItems': MAX_SERVER_IDS,
            'items': {'type': 'string', 'format': 'uuid'},
        },
    },
    required=['host'])


def server_view(req: webob.Request, move: records.Move) -> routing.Body:
    view: routing.Body = {
        'id': move.server_id,
        'name': move.name,
        'project_id': move.project_id,
        'priority': move.priority,
        'status': move.status,
        'destination': move.destination,
        'reason': move.reason,
        'arrives_as': move.arrives and servers.status_of(move.arrives),
        'loses': move.loses,
        'failed_attempts': len(move.failed_on),
        'left_behind': move.left_behind,
    }
    if microversion.is_at_least(req, (1, 5)):
        view['trashed'] = move.trashed
    return view


def job_view(job: records.Job, dry_run: bool) -> routing.Body:
    """Return what every kind of job shows."""
    return {
        'id': None if dry_run else job.id,
        'host': job.host,
        'status': job.status,
        'reason': job.reason,
        'dry_run': dry_run,
        'user_id': job.user_id,
        'created_at': clock.to_text(job.created_at),
        'finished_at': clock.optional_text(job.finished_at),
    }


def _view(
    req: webob.Request, report: jobs.Report, dry_run: bool = False,
) -> routing.Body:
    job, moves = report
    return {
        **job_view(job, dry_run),
        'accept_disk_loss': job.accept_disk_loss,
        'arrive_stopped': job.arrive_stopped,
        'automatic': job.automatic,
        'servers': [server_view(req, move) for move in moves],
    }


def create(
    req: webob.Request, context: types.Context, body: routing.Body,
) -> routing.Body | tuple[routing.Body, int]:
    context.can(policies.CREATE)
    inputs.validate(body, CREATE_SCHEMA)
    asked = body['evacuation']
    accepted = asked.get('accept_disk_loss', False)
    wanted = jobs.Wanted(
        inputs.text('host', asked['host']),
        accept_disk_loss=(
            accepted if isinstance(accepted, bool)
            else sorted({each.lower() for each in accepted})),
        arrive_stopped=asked.get('arrive_stopped', False))
    if asked.get('dry_run'):
        report = jobs.dry_run(context, wanted)
        return {'evacuation': _view(req, report, dry_run=True)}, 200
    report = jobs.create(context, wanted)
    jobs.wake_conductors(context)
    return {'evacuation': _view(req, report)}


def page_of_jobs(
    req: webob.Request, context: types.Context, tables: store.Tables,
    view: abc.Callable[[jobs.Report], routing.Body],
) -> routing.Body:
    params = inputs.query(req)
    if params.get('status') not in (None, *records.JOB_STATUSES):
        raise exceptions.BadRequest(
            f'status must be one of: {", ".join(records.JOB_STATUSES)}.')
    length = min(paging.limit(params), MAX_PAGE_LENGTH)
    found = store.page(
        context,
        {name: params[name] for name in ('host', 'status') if name in params},
        length + 1, params.get('marker'), tables)
    name = f'{tables.job.KIND}s'
    return paging.page(
        req, f'/{name}', name,
        list(map(view, jobs.with_moves(context, found, tables))), length)


def index(req: webob.Request, context: types.Context) -> routing.Body:
    context.can(policies.INDEX)
    body = page_of_jobs(
        req, context, store.EVACUATIONS, functools.partial(_view, req))
    if held := [{'host': outage.host, 'reason': outage.held_because}
                for outage in store.outages(context) if outage.held_because]:
        body['held_hosts'] = held
    return body


def show(
    req: webob.Request, context: types.Context, job_id: str,
) -> routing.Body:
    context.can(policies.SHOW)
    return {'evacuation': _view(
        req, jobs.find(context, inputs.text('The evacuation id', job_id)))}


def cancel(
    req: webob.Request, context: types.Context, job_id: str,
) -> routing.Body:
    context.can(policies.CANCEL)
    return {'evacuation': _view(
        req, jobs.cancel(context, inputs.text('The evacuation id', job_id)))}


ROUTES = [
    routing.Route('POST', '/evacuations', create, status=202),
    routing.Route('GET', '/evacuations', index, params=LIST_PARAMS),
    routing.Route('GET', '/evacuations/{job_id}', show),
    routing.Route('DELETE', '/evacuations/{job_id}', cancel, status=202),
]
