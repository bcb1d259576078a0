# SPDX-License-Identifier: Apache-2.0
"""Store jobs. A conductor's every write is fenced by its lease."""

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


def jobs_table(name: str, *more: sa.Column[ty.Any]) -> sa.Table:
    """``records`` explains the columns of this table, and of the next."""
    return sa.Table(
        name, base.METADATA,
        sa.Column('number', sa.Integer, primary_key=True),
        *base.required(sa.String(36), 'id', 'cell_id'),
        *base.required(sa.String(255), 'host'),
        # active_host is the host until the job ends, so a host has one job.
        *base.optional(sa.String(255), 'active_host', 'user_id'),
        *base.required(sa.DateTime, 'created_at'),
        *base.required(sa.String(16), 'status'),
        sa.Column('reason', sa.Text),
        sa.Column('finished_at', sa.DateTime),
        *more,
        *(sa.UniqueConstraint(column, name=f'uniq_{name}0{column}')
          for column in ('id', 'active_host')),
        sa.Index(f'{name}_finished_at_idx', 'finished_at'))


def moves_table(name: str, *more: sa.Column[ty.Any]) -> sa.Table:
    return sa.Table(
        name, base.METADATA,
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
        *more,
        sa.Index(f'{name}_phase_idx', 'phase'))


@dataclasses.dataclass(frozen=True)
class Tables:
    """Where one kind of job is kept, and the records that its rows become.

    Each kind has its own, as a conductor of an earlier release would take any
    row among the evacuations for one.
    """

    jobs: sa.Table
    moves: sa.Table
    job: type[records.Job] = records.Job
    move: type[records.Move] = records.Move

    def select_jobs(self) -> sa.Select[ty.Any]:
        return sa.select(*(column for column in self.jobs.c
                           if column.name not in ('number', 'active_host')))


JOBS = jobs_table(
    'lifecycle_evacuations',
    *base.required(sa.Boolean, 'automatic', 'arrive_stopped'),
    sa.Column('accept_disk_loss', _Json(mysql_as_medium=True)),
    sa.Column('host_start_mark', sa.String(36)))
MOVES = moves_table('lifecycle_evacuation_moves')
EVACUATIONS = Tables(JOBS, MOVES)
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

_PRUNED_AT_ONCE = 100


def _moves(context: ty.Any, tables: Tables, *where: ty.Any) -> list[ty.Any]:
    return base.read(context, tables.move, sa.select(tables.moves).where(
        *where).order_by(tables.moves.c.position))


def _insert_moves(
    context: ty.Any, tables: Tables, moves: abc.Iterable[records.Move],
) -> None:
    if rows := list(map(dataclasses.asdict, moves)):
        context.session.execute(sa.insert(tables.moves), rows)


def create(
    context: ty.Any, job: records.Job, moves: abc.Sequence[records.Move],
    tables: Tables = EVACUATIONS,
) -> bool:
    """Store a job. Return False if its host has one already."""
    try:
        _create(context, tables, job, moves)
    except db_exception.DBDuplicateEntry:
        return False
    return True


@base.writer
def _create(
    context: ty.Any, tables: Tables, job: records.Job,
    moves: abc.Sequence[records.Move],
) -> None:
    context.session.execute(sa.insert(tables.jobs).values(
        active_host=job.host,
        **{name: value for name, value in vars(job).items()
           if name in tables.jobs.c}))
    if tables is EVACUATIONS:
        _note_outage(context, job)
    _insert_moves(context, tables, moves)


def _note_outage(context: ty.Any, job: records.Job) -> None:
    # An automatic job collides with an outage that has had its job, however
    # late the conductor that starts it.
    replaced = [OUTAGES.c.held_because.is_not(None)] if job.automatic else []
    context.session.execute(
        sa.delete(OUTAGES).where(OUTAGES.c.host == job.host, *replaced))
    context.session.execute(
        sa.insert(OUTAGES).values(host=job.host, cell_id=job.cell_id))


def get(context: ty.Any, job_id: str, tables: Tables = EVACUATIONS) -> ty.Any:
    """Return a job; None if there is none."""
    found = base.read(
        context, tables.job, tables.select_jobs().filter_by(id=job_id))
    return found[0] if found else None


@base.reader
def page(
    context: ty.Any,
    filters: abc.Mapping[str, str],
    length: int,
    marker: str | None = None,
    tables: Tables = EVACUATIONS,
) -> list[ty.Any]:
    """List jobs, newest first."""
    job = tables.jobs.c
    query = tables.select_jobs().filter_by(**filters)
    if marker is not None:
        number = context.session.scalar(
            sa.select(job.number).where(job.id == marker))
        if number is None:
            raise exceptions.BadRequest(
                f'The marker {marker} is not the id of {tables.job.ONE}.')
        query = query.where(job.number < number)
    return base.read(
        context, tables.job, query.order_by(job.number.desc()).limit(length))


def moves_of(
    context: ty.Any, job_ids: abc.Sequence[str], tables: Tables = EVACUATIONS,
) -> list[ty.Any]:
    return _moves(context, tables, tables.moves.c.job_id.in_(job_ids))


@base.reader
def jobs_with_work(
    context: ty.Any, tables: Tables = EVACUATIONS,
) -> list[ty.Any]:
    """List active jobs, and cancelled ones with a move to see to its end."""
    job, move = tables.jobs.c, tables.moves.c
    ids = context.session.scalars(sa.union(
        sa.select(job.id).where(job.active_host.is_not(None)),
        sa.select(move.job_id).where(move.phase.is_not(None)))).all()
    if not ids:
        return []
    return base.read(context, tables.job, tables.select_jobs().where(
        job.id.in_(ids)).order_by(job.number))


def open_moves(
    context: ty.Any, job_ids: abc.Sequence[str], tables: Tables = EVACUATIONS,
) -> list[ty.Any]:
    move = tables.moves.c
    return _moves(
        context, tables, move.job_id.in_(job_ids),
        sa.or_(move.status.in_(records.OPEN), move.phase.is_not(None)))


@base.writer
def add_moves(
    context: ty.Any, lease: leases.Lease, moves: abc.Sequence[records.Move],
    tables: Tables = EVACUATIONS,
) -> None:
    lease.renew(context)
    _insert_moves(context, tables, moves)


@base.writer
def update_move(
    context: ty.Any,
    lease: leases.Lease,
    move: records.Move,
    values: abc.Mapping[str, ty.Any],
    tables: Tables = EVACUATIONS,
) -> None:
    lease.renew(context)
    if not base.write(context, (
        sa.update(tables.moves).filter_by(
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
    tables: Tables = EVACUATIONS,
) -> None:
    """Change a job that is active. Only a cancel needs no lease."""
    if lease is not None:
        lease.renew(context)
    if values.get('finished_at'):
        values = {**values, 'active_host': None}
    job = tables.jobs.c
    if not base.write(context, (
        sa.update(tables.jobs)
        .where(job.id == job_id, job.active_host.is_not(None))
        .values(**values)
    )):
        raise exceptions.Overtaken(job_id)


@base.writer
def cancel(
    context: ty.Any, job_id: str, reason: str, tables: Tables = EVACUATIONS,
) -> list[ty.Any]:
    """End a job, and return the servers that it now skips."""
    update_job(context, None, job_id, {
        'status': records.CANCELLED, 'reason': reason,
        'finished_at': clock.now()}, tables)
    move = tables.moves.c
    context.session.execute(
        sa.update(tables.moves)
        .where(move.job_id == job_id, move.status.in_(records.QUEUED))
        .values(status=records.SKIPPED, reason=reason))
    return _moves(
        context, tables, move.job_id == job_id, move.reason == reason)


@base.writer
def prune(
    context: ty.Any, ended_before: datetime.datetime,
    tables: Tables = EVACUATIONS,
) -> None:
    job, move = tables.jobs.c, tables.moves.c
    ids = context.session.scalars(
        sa.select(job.id)
        .where(job.finished_at < ended_before,
               ~sa.exists().where(
                   move.job_id == job.id, move.phase.is_not(None)))
        .limit(_PRUNED_AT_ONCE)).all()
    if ids:
        context.session.execute(
            sa.delete(tables.moves).where(move.job_id.in_(ids)))
        context.session.execute(sa.delete(tables.jobs).where(job.id.in_(ids)))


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
