# SPDX-License-Identifier: Apache-2.0
"""What a job needs to know of hosts, and what it asks them."""

from collections import abc
from concurrent import futures
import dataclasses
import datetime

from nova.db.main import api as db
from nova.db.main import models
from nova import exception
from nova import objects
from nova.objects import service as service_objects
from nova import servicegroup
from oslo_db import api as oslo_db_api
from oslo_db import exception as db_exception
from oslo_log import log as logging
import oslo_messaging as messaging
from oslo_utils import uuidutils
import sqlalchemy as sa

from nova_lifecycle.adapters.nova import cells
from nova_lifecycle.adapters.nova import rows
from nova_lifecycle.adapters.nova import rpc
from nova_lifecycle.adapters import types
from nova_lifecycle import conf
from nova_lifecycle import exceptions

LOG = logging.getLogger(__name__)

_ASKED_AT_ONCE = 32
#: Servers in one question, which has to be answered within the timeout.
_BATCH = 50

# A host reaches only its cell's database, so its mark goes in Nova's log of
# background tasks: one row a host, under a name of ours.
_TASK_LOG = models.TaskLog.__table__
_START_MARK = {
    'task_name': 'lifecycle_started_while_forced_down',
    'period_beginning': datetime.datetime(1970, 1, 1),
    'period_ending': datetime.datetime(1970, 1, 1),
}


@dataclasses.dataclass(frozen=True)
class Host:
    name: str
    up: bool
    forced_down: bool
    disabled: bool


@dataclasses.dataclass
class Sight:
    """What a host has said of servers' disks."""

    #: A server that is not here is unknown.
    seen: dict[str, bool] = dataclasses.field(default_factory=dict)
    #: It runs the first release, whose no may hide an error, and which needs
    #: a key to receive an encrypted volume.
    outdated: bool = False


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


@db.pick_context_manager_reader
def having_servers(
    context: types.Context, names: abc.Collection[str],
) -> set[str]:
    server = rows.INSTANCES.c
    return set(context.session.scalars(
        sa.select(server.host).distinct()
        .where(server.deleted == 0, server.host.in_(names))))


@db.pick_context_manager_reader
def start_mark(context: types.Context, host: str) -> str | None:
    return context.session.scalar(
        sa.select(_TASK_LOG.c.message).filter_by(host=host, **_START_MARK))


def _name_of(error: Exception) -> str:
    return getattr(error, 'exc_type', None) or type(error).__name__


def lacks_plugin(error: Exception) -> bool:
    """Whether an RPC error says that our namespace is not served."""
    return _name_of(error).startswith('UnsupportedVersion')


def mark_start(context: types.Context, host: str) -> None:
    if rpc.has_database():
        _mark_start(context, host)
        return
    try:
        rpc.conductor().call(context, 'mark_host_start', host=host)
    except messaging.MessagingException as error:
        # Without the plugin there, there is no job to stop.
        if not lacks_plugin(error):
            raise


@oslo_db_api.wrap_db_retry(max_retries=5, retry_on_deadlock=True)
@db.pick_context_manager_writer
def _mark_start(context: types.Context, host: str) -> None:
    context.session.execute(
        sa.delete(_TASK_LOG).filter_by(host=host, **_START_MARK))
    context.session.execute(sa.insert(_TASK_LOG).values(
        host=host, state='DONE', message=uuidutils.generate_uuid(),
        **_START_MARK))


def _ask(
    context: types.Context, host: str, method: str, **args: object,
) -> object:
    """Return a host's answer; None if it gives none, or has no plugin.

    A plugin that lacks the method gives ``NotImplemented``.
    """
    try:
        return rpc.compute(
            context, host, timeout=conf.CONF.lifecycle.evacuation_ask_timeout,
        ).call(context, method, **args)
    except Exception as error:
        if _name_of(error).startswith('NoSuchMethod'):
            return NotImplemented
        LOG.warning('Host %s did not answer %s: %s', host, method, error)
        return None


def ask_about_disks(
    context: types.Context, questions: abc.Mapping[str, abc.Sequence[str]],
) -> dict[str, Sight | None]:
    """Ask each host about its list of servers; None for no answer."""
    def ask(host: str) -> Sight | None:
        server_ids, sight = questions[host], Sight()
        for start in range(0, len(server_ids) or 1, _BATCH):
            batch = server_ids[start:start + _BATCH]
            answer = _ask(context, host, 'look_for_disks', server_ids=batch)
            if answer is NotImplemented:
                sight.outdated = True
                answer = _ask(context, host, 'find_disks', server_ids=batch)
                if isinstance(answer, list):
                    answer = dict.fromkeys(answer, True)
            if not isinstance(answer, dict):
                return sight if start else None
            sight.seen.update(answer)
        return sight

    with futures.ThreadPoolExecutor(_ASKED_AT_ONCE) as pool:
        return dict(zip(questions, pool.map(ask, questions), strict=True))


def is_working_on(
    context: types.Context, host: str, migration_id: int,
) -> bool | None:
    """Ask whether a destination may yet write to a server; None if unknown."""
    answer = _ask(context, host, 'is_receiving', migration_id=migration_id)
    return answer if isinstance(answer, bool) else None
