# SPDX-License-Identifier: Apache-2.0
"""Store evacuation jobs. A conductor's every write is fenced by its lease."""

from collections import abc
import dataclasses
import datetime
import typing as ty

from oslo_db import exception as db_exception
from oslo_db.sqlalchemy import types as db_types
import sqlalchemy as sa

from nova_lifecycle import clock
from nova_lifecycle.db import base
from nova_lifecycle.evacuation import records
from nova_lifecycle import exceptions
from nova_lifecycle.runtime import leases


class _Json(db_types.JsonEncodedType):
    cache_ok = True


# ``records`` explains the columns.
JOBS = sa.Table(
    'lifecycle_evacuations', base.METADATA,
    sa.Column('number', sa.Integer, primary_key=True),
    *base.required(sa.String(36), 'id', 'cell_id'),
    *base.required(sa.String(255), 'host'),
    # active_host is the host until the job ends, so a host has one job.
    *base.optional(sa.String(255), 'active_host', 'user_id'),
    *base.required(sa.DateTime, 'created_at'),
    *base.required(sa.String(16), 'status'),
    *base.required(sa.Boolean, 'automatic', 'arrive_stopped'),
    sa.Column('reason', sa.Text),
    sa.Column('finished_at', sa.DateTime),
    sa.Column('accept_disk_loss', _Json(mysql_as_medium=True)),
    sa.Column('host_start_mark', sa.String(36)),
    *(sa.UniqueConstraint(name, name=f'uniq_lifecycle_evacuations0{name}')
      for name in ('id', 'active_host')),
    sa.Index('lifecycle_evacuations_finished_at_idx', 'finished_at'))
MOVES = sa.Table(
    'lifecycle_evacuation_moves', base.METADATA,
    sa.Column('job_id', sa.String(36), primary_key=True),
    sa.Column('server_id', sa.String(36), primary_key=True),
    *base.required(sa.String(255), 'project_id'),
    *base.required(sa.Integer, 'position'),
    *base.required(sa.BigInteger, 'priority'),
    *base.required(sa.Boolean, 'trashed', 'gone'),
    *base.required(sa.String(16), 'status'),
    *base.optional(sa.String(255), 'name', 'destination'),
    *base.optional(sa.Text, 'reason', 'last_error'),
    *base.optional(_Json, 'loses', 'failed_on', 'before'),
    *base.optional(sa.DateTime, 'retry_at', 'launched_at'),
    sa.Column('unit', sa.String(36)),
    sa.Column('arrives', sa.String(32)),
    sa.Column('phase', sa.String(16)),
    sa.Column('migration_id', sa.Integer),
    sa.Index('lifecycle_evacuation_moves_phase_idx', 'phase'))
#: The forced-down hosts that have had their job, or that the brake holds.
OUTAGES = sa.Table(
    'lifecycle_evacuation_outages', base.METADATA,
    sa.Column('host', sa.String(255), primary_key=True),
    *base.required(sa.String(36), 'cell_id'),
    sa.Column('held_because', sa.Text))
#: The right to run a cell's jobs, where conductors of every release look.
CELL_LEASES = leases.Columns(sa.Table(
    'lifecycle_evacuation_leases', base.METADATA,
    sa.Column('cell_id', sa.String(36), primary_key=True),
    *base.required(sa.Integer, 'generation'),
    *base.required(sa.String(255), 'holder'),
    sa.Column('expires_at', sa.DateTime),
), 'cell_id', 'generation', 'expires_at')

_JOB_COLUMNS = [
    JOBS.c[field.name] for field in dataclasses.fields(records.Job)]
_PRUNED_AT_ONCE = 100


def _jobs(context: ty.Any, query: ty.Any) -> list[records.Job]:
    return base.read(context, records.Job, query)


def _moves(context: ty.Any, *where: ty.Any) -> list[records.Move]:
    return base.read(context, records.Move, sa.select(MOVES).where(
        *where).order_by(MOVES.c.position))


def _insert_moves(context: ty.Any, moves: abc.Iterable[records.Move]) -> None:
    if rows := list(map(dataclasses.asdict, moves)):
        context.session.execute(sa.insert(MOVES), rows)


def create(
    context: ty.Any, job: records.Job, moves: abc.Sequence[records.Move],
) -> bool:
    """Store a job. Return False if its host has one already."""
    try:
        _create(context, job, moves)
    except db_exception.DBDuplicateEntry:
        return False
    return True


@base.writer
def _create(
    context: ty.Any, job: records.Job, moves: abc.Sequence[records.Move],
) -> None:
    context.session.execute(sa.insert(JOBS).values(
        active_host=job.host, **dataclasses.asdict(job)))
    # An automatic job collides with an outage that has had its job, however
    # late the conductor that starts it.
    replaced = [OUTAGES.c.held_because.is_not(None)] if job.automatic else []
    context.session.execute(
        sa.delete(OUTAGES).where(OUTAGES.c.host == job.host, *replaced))
    context.session.execute(
        sa.insert(OUTAGES).values(host=job.host, cell_id=job.cell_id))
    _insert_moves(context, moves)


def get(context: ty.Any, job_id: str) -> records.Job | None:
    found = _jobs(context, sa.select(*_JOB_COLUMNS).where(JOBS.c.id == job_id))
    return found[0] if found else None


@base.reader
def page(
    context: ty.Any,
    filters: abc.Mapping[str, str],
    length: int,
    marker: str | None = None,
) -> list[records.Job]:
    """List jobs, newest first."""
    query = sa.select(*_JOB_COLUMNS).filter_by(**filters)
    if marker is not None:
        number = context.session.scalar(
            sa.select(JOBS.c.number).where(JOBS.c.id == marker))
        if number is None:
            raise exceptions.BadRequest(
                f'The marker {marker} is not the id of an evacuation.')
        query = query.where(JOBS.c.number < number)
    return _jobs(context, query.order_by(JOBS.c.number.desc()).limit(length))


def moves_of(
    context: ty.Any, job_ids: abc.Sequence[str],
) -> list[records.Move]:
    return _moves(context, MOVES.c.job_id.in_(job_ids))


@base.reader
def jobs_with_work(context: ty.Any) -> list[records.Job]:
    """List active jobs, and cancelled ones with a move to see to its end."""
    ids = context.session.scalars(sa.union(
        sa.select(JOBS.c.id).where(JOBS.c.active_host.is_not(None)),
        sa.select(MOVES.c.job_id).where(MOVES.c.phase.is_not(None)))).all()
    if not ids:
        return []
    return _jobs(context, sa.select(*_JOB_COLUMNS).where(JOBS.c.id.in_(ids))
                 .order_by(JOBS.c.number))


def open_moves(
    context: ty.Any, job_ids: abc.Sequence[str],
) -> list[records.Move]:
    return _moves(
        context, MOVES.c.job_id.in_(job_ids),
        sa.or_(MOVES.c.status.in_(records.OPEN), MOVES.c.phase.is_not(None)))


@base.writer
def add_moves(
    context: ty.Any, lease: leases.Lease, moves: abc.Sequence[records.Move],
) -> None:
    lease.renew(context)
    _insert_moves(context, moves)


@base.writer
def update_move(
    context: ty.Any,
    lease: leases.Lease,
    move: records.Move,
    values: abc.Mapping[str, ty.Any],
) -> None:
    lease.renew(context)
    if not base.write(context, (
        sa.update(MOVES).filter_by(
            job_id=move.job_id, server_id=move.server_id, status=move.status)
        .values(**values)
    )):
        raise exceptions.Overtaken(move.server_id)


@base.writer
def update_job(
    context: ty.Any,
    lease: leases.Lease | None,
    job_id: str,
    values: abc.Mapping[str, ty.Any],
) -> None:
    """Change a job that is active. Only a cancel needs no lease."""
    if lease is not None:
        lease.renew(context)
    if values.get('finished_at'):
        values = {**values, 'active_host': None}
    if not base.write(context, (
        sa.update(JOBS)
        .where(JOBS.c.id == job_id, JOBS.c.active_host.is_not(None))
        .values(**values)
    )):
        raise exceptions.Overtaken(job_id)


@base.writer
def cancel(context: ty.Any, job_id: str, reason: str) -> list[records.Move]:
    """End a job, and return the servers that it now skips."""
    update_job(context, None, job_id, {
        'status': records.CANCELLED, 'reason': reason,
        'finished_at': clock.now()})
    context.session.execute(
        sa.update(MOVES)
        .where(MOVES.c.job_id == job_id, MOVES.c.status.in_(records.QUEUED))
        .values(status=records.SKIPPED, reason=reason))
    return _moves(context, MOVES.c.job_id == job_id, MOVES.c.reason == reason)


@base.writer
def prune(context: ty.Any, ended_before: datetime.datetime) -> None:
    ids = context.session.scalars(
        sa.select(JOBS.c.id)
        .where(JOBS.c.finished_at < ended_before,
               ~sa.exists().where(
                   MOVES.c.job_id == JOBS.c.id, MOVES.c.phase.is_not(None)))
        .limit(_PRUNED_AT_ONCE)).all()
    if ids:
        context.session.execute(
            sa.delete(MOVES).where(MOVES.c.job_id.in_(ids)))
        context.session.execute(sa.delete(JOBS).where(JOBS.c.id.in_(ids)))


class Outage(ty.NamedTuple):
    host: str
    cell_id: str
    #: None once the outage has had its job.
    held_because: str | None


def outages(context: ty.Any) -> list[Outage]:
    return base.read(
        context, Outage, sa.select(OUTAGES).order_by(OUTAGES.c.host))


def hold(context: ty.Any, outage: Outage) -> bool:
    """Record what the brake holds. Return False if that was known."""
    try:
        base.write(context, sa.insert(OUTAGES).values(**outage._asdict()))
    except db_exception.DBDuplicateEntry:
        return False
    return True


def forget_outages(context: ty.Any, hosts: abc.Sequence[str]) -> None:
    base.write(context, sa.delete(OUTAGES).where(OUTAGES.c.host.in_(hosts)))
