# SPDX-License-Identifier: Apache-2.0
"""Compute hosts, and whether they are alive."""

import collections
from collections import abc
import dataclasses
import datetime

from nova.compute import api as compute_api
from nova.db.main import models
from nova import exception
from nova import objects
from nova.objects import service as service_objects
from nova import servicegroup
from oslo_db import exception as db_exception
from oslo_log import log as logging
import oslo_messaging as messaging
from oslo_utils import uuidutils
import sqlalchemy as sa

from nova_lifecycle.adapters.nova import cells
from nova_lifecycle.adapters.nova import rows
from nova_lifecycle.adapters.nova import rpc
from nova_lifecycle.adapters import types
from nova_lifecycle import clock
from nova_lifecycle import exceptions
from nova_lifecycle import states

LOG = logging.getLogger(__name__)

# A host reaches only its cell's database, so its start and its workers' passes
# go in Nova's log of background tasks: one row each, under names of ours.
_TASK_LOG = models.TaskLog.__table__
_NO_PERIOD = dict.fromkeys(
    ('period_beginning', 'period_ending'), datetime.datetime(1970, 1, 1))
_LAST_START = {
    'task_name': 'lifecycle_started_while_forced_down', **_NO_PERIOD}
_PASS = 'lifecycle_pass_'


def state_of(context: types.Context, host: str) -> states.HostState:
    """Return the state of a host in the context's cell."""
    try:
        service = objects.Service.get_by_compute_host(context.elevated(), host)
    except exception.ComputeHostNotFound:
        return states.HostState.FENCED
    if service.forced_down:
        return states.HostState.FENCED
    if servicegroup.API().service_is_up(service):
        return states.HostState.UP
    return states.HostState.SILENT


def state_for(
    context: types.Context, instance: types.Instance,
) -> states.HostState:
    """A server on no host runs nowhere, like one on a host that is fenced."""
    return (state_of(context, instance.host) if instance.host
            else states.HostState.FENCED)


def name_of_service(context: types.Context, service_id: str) -> str:
    return compute_api.HostAPI().service_get_by_id(context, service_id).host


def can_reach(context: types.Context, instance: types.Instance) -> bool:
    """Return whether the server has a host that would act on a cast."""
    return state_for(context, instance) is states.HostState.UP


@dataclasses.dataclass(frozen=True)
class Host:
    name: str
    up: bool
    forced_down: bool
    disabled: bool


def _host(service: service_objects.Service) -> Host:
    return Host(
        service.host, servicegroup.API().service_is_up(service),
        service.forced_down, service.disabled)


def find(context: types.Context, name: str) -> tuple[types.Context, Host]:
    """Return a host, with a context that reaches its cell."""
    try:
        cell = cells.target(
            context.elevated(),
            objects.HostMapping.get_by_host(context, name).cell_mapping)
        return cell, _host(objects.Service.get_by_compute_host(cell, name))
    except (exception.HostMappingNotFound,
            exception.ComputeHostNotFound) as error:
        raise exceptions.NotFound(
            f'Compute host {name} could not be found. "openstack compute '
            f'service list" shows the names.') from error
    except db_exception.DBError as error:
        LOG.warning('The cell of host %s did not answer: %s', name, error)
        raise exceptions.Unavailable(
            f'The cell that holds host {name} is not answering. Try again '
            f'later.') from error


def in_cell(context: types.Context) -> list[Host]:
    return list(map(_host, objects.ServiceList.get_by_binary(
        context, 'nova-compute', include_disabled=True)))


def neighbours(context: types.Context, host: str) -> list[str]:
    """Return the cell's living hosts, first those in the host's aggregates."""
    shared = collections.Counter(
        name for each in objects.AggregateList.get_by_host(context, host)
        for name in each.hosts)
    return sorted((each.name for each in in_cell(context) if each.up),
                  key=lambda name: -shared[name])


@rows.reader
def having_servers(
    context: types.Context, names: abc.Collection[str],
) -> set[str]:
    server = rows.INSTANCES.c
    return set(context.session.scalars(
        sa.select(server.host).distinct()
        .where(server.deleted == 0, server.host.in_(names))))


@rows.reader
def last_start(context: types.Context, host: str) -> str | None:
    return context.session.scalar(
        sa.select(_TASK_LOG.c.message).filter_by(host=host, **_LAST_START))


def record_start(context: types.Context, host: str) -> None:
    try:
        _record_start(context, host)
    except messaging.MessagingException as error:
        # Without the plugin there, there is no job to stop.
        if not rpc.lacks_plugin(error):
            raise


@rpc.near_database('mark_host_start')
@rows.writer
def _record_start(context: types.Context, host: str) -> None:
    context.session.execute(
        sa.delete(_TASK_LOG).filter_by(host=host, **_LAST_START))
    context.session.execute(sa.insert(_TASK_LOG).values(
        host=host, state='DONE', message=uuidutils.generate_uuid(),
        **_LAST_START))


@rpc.near_database('record_pass')
@rows.writer
def record_pass(context: types.Context, host: str, worker: str) -> None:
    key = {'host': host, 'task_name': _PASS + worker, **_NO_PERIOD}
    if not context.session.execute(sa.update(_TASK_LOG).filter_by(
            **key).values(updated_at=clock.now())).rowcount:
        context.session.execute(sa.insert(_TASK_LOG).values(
            state='DONE', message='', updated_at=clock.now(), **key))


@rows.reader
def last_passes(
    context: types.Context,
) -> dict[tuple[str, str], datetime.datetime]:
    """Return when each worker last finished a pass, by host and worker."""
    return {
        (row.host, row.task_name.removeprefix(_PASS)): row.updated_at
        for row in context.session.execute(
            sa.select(_TASK_LOG).filter_by(**_NO_PERIOD))
        if row.task_name.startswith(_PASS)}


def is_working_on(
    context: types.Context, host: str, migration_id: int,
) -> bool | None:
    """Ask whether a destination may yet write to a server; None if unknown."""
    answer = rpc.ask_host(
        context, host, 'is_receiving', migration_id=migration_id)
    return answer if isinstance(answer, bool) else None
