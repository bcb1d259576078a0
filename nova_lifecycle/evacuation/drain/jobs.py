# SPDX-License-Identifier: Apache-2.0
"""Create a drain, or the job that undoes one."""

from collections import abc
import contextlib
import dataclasses
import typing as ty

from oslo_log import log as logging
from oslo_utils import uuidutils

from nova_lifecycle.adapters.nova import evacuate
from nova_lifecycle.adapters.nova import hosts
from nova_lifecycle.adapters.nova import services
from nova_lifecycle.adapters import types
from nova_lifecycle import clock
from nova_lifecycle import conf
from nova_lifecycle.evacuation.drain import preview
from nova_lifecycle.evacuation.drain import queries
from nova_lifecycle.evacuation.drain import records as drains
from nova_lifecycle.evacuation.drain import store as tables
from nova_lifecycle.evacuation import jobs
from nova_lifecycle.evacuation import notifications
from nova_lifecycle.evacuation import records
from nova_lifecycle.evacuation import store
from nova_lifecycle.evacuation.survival import margin
from nova_lifecycle import exceptions

LOG = logging.getLogger(__name__)

#: An undo looks back over this many drains that carried each other on.
MAX_CHAIN = 100

Report = tuple[drains.Drain, list[drains.Move]]


@dataclasses.dataclass(frozen=True)
class Options:
    allow_reboot: bool = False
    confirm_resizes: bool = False
    live_timeout: int | None = None


def list_moves(
    context: types.Context, job: records.Job, server_ids: abc.Iterable[str],
) -> list[drains.Move]:
    listed = evacuate.list_these(context, sorted(server_ids))
    host_of = {each.instance.uuid: each.instance.host for each in listed}
    return [drains.Move(**vars(move), source=host_of[move.server_id])
            for move in jobs.rank(job, listed)]


def _draft(
    context: types.Context, name: str, options: Options, **values: ty.Any,
) -> tuple[types.Context, drains.Drain]:
    cell, host = hosts.find(context, name)
    if not host.up:
        raise exceptions.HostDown(
            f'Host {host.name} is down, and servers can be migrated only from '
            f'or to one that is up. Bring it back; or fence it, mark it '
            f'forced down and use "openstack host evacuation create".')
    return cell, drains.Drain(
        uuidutils.generate_uuid(), host.name, cell.cell_uuid, clock.now(),
        user_id=context.user_id, allow_reboot=options.allow_reboot,
        confirm_resizes=options.confirm_resizes, was_disabled=host.disabled,
        live_timeout=(
            options.live_timeout or conf.CONF.lifecycle.drain_live_timeout),
        **values)


def _draft_drain(
    context: types.Context, host: str, options: Options,
) -> tuple[types.Context, drains.Drain, list[drains.Move]]:
    cell, job = _draft(context, host, options)
    job.warning = margin.warning_for_drain(context, job.host)
    return cell, job, list_moves(cell, job, queries.tied_to(cell, job.host))


def dry_run(context: types.Context, host: str, options: Options) -> Report:
    cell, job, moves = _draft_drain(context, host, options)
    preview.fill_in(cell, jobs.cell_of(context, job), job, moves)
    return job, moves


def _latest(context: types.Context, host: str, count: int) -> list[ty.Any]:
    return store.page(context, {'host': host}, count, tables=tables.DRAINS)


def _refuse_if_busy(context: types.Context, host: str) -> None:
    for other in _latest(context, host, 1):
        if other.status in records.ACTIVE:
            doing = 'getting its servers back' if other.undoes else 'draining'
            raise exceptions.JobExists(
                f'Host {host} is already {doing}, in job {other.id}. Wait for '
                f'that job, or cancel it.')


def _start(
    context: types.Context, cell: types.Context, job: drains.Drain,
    moves: list[drains.Move],
) -> Report:
    _refuse_if_busy(context, job.host)
    # First, as a job stops if it finds its host otherwise.
    if job.undoes:
        services.enable(cell, job.host)
    else:
        services.disable(cell, job.host, f'Drained by job {job.id}')
    if not store.create(context, job, moves, tables.DRAINS):
        raise exceptions.JobExists(
            f'Another job for host {job.host} was started just now. See '
            f'"openstack host drain list".')
    LOG.info('Job %s is to move %d servers %s host %s', job.id, len(moves),
             'back to' if job.undoes else 'off', job.host)
    notifications.about_job(context, job, moves, 'created')
    jobs.wake_conductors(context)
    return job, moves


def create(context: types.Context, host: str, options: Options) -> Report:
    return _start(context, *_draft_drain(context, host, options))


def _chain(context: types.Context, last: drains.Drain) -> list[str]:
    """Return a drain, and those before it since its host was enabled."""
    ids, later = [last.id], last
    for earlier in store.page(
            context, {'host': last.host}, MAX_CHAIN, last.id, tables.DRAINS):
        if earlier.undoes or not later.was_disabled:
            break
        ids.append(earlier.id)
        later = earlier
    return ids


def undo(context: types.Context, job_id: str, options: Options) -> Report:
    drain: ty.Any = jobs.find(context, job_id, tables.DRAINS)[0]
    if drain.undoes:
        raise exceptions.Conflict(
            f'Job {drain.id} is itself the undo of drain {drain.undoes}. Undo '
            f'that drain again, or drain the host anew.')
    cell, job = _draft(context, drain.host, options, undoes=drain.id)
    if drain.status in records.ACTIVE:
        with contextlib.suppress(exceptions.JobEnded):
            jobs.cancel(context, drain.id, tables.DRAINS)
    left = {
        move.server_id for move in store.moves_of(
            context, _chain(context, drain), tables.DRAINS)
        if move.source == job.host and move.method and
        move.status in (records.MOVING, records.MOVED)}
    return _start(context, cell, job, list_moves(cell, job, left))
