# SPDX-License-Identifier: Apache-2.0
"""Store evacuation jobs. A conductor's every write is fenced by its lease."""

from collections import abc
import dataclasses
import datetime
import typing as ty

from oslo_db import api as oslo_db_api
from oslo_db import exception as db_exception
import sqlalchemy as sa

from nova_lifecycle import clock
from nova_lifecycle.db import base
from nova_lifecycle.evacuation import leases
from nova_lifecycle.evacuation import models
from nova_lifecycle.evacuation import records
from nova_lifecycle import exceptions

JOBS: ty.Any = models.Job.__table__
MOVES: ty.Any = models.Move.__table__
OUTAGES: ty.Any = models.Outage.__table__

_JOB_COLUMNS = [
    JOBS.c[field.name] for field in dataclasses.fields(records.Job)]
_PRUNED_AT_ONCE = 100

_retry = oslo_db_api.wrap_db_retry(max_retries=5, retry_on_deadlock=True)


class Overtaken(Exception):
    """A cancel changed the row since it was read."""


def _jobs(context: ty.Any, query: ty.Any) -> list[records.Job]:
    return [records.Job(**row)
            for row in context.session.execute(query).mappings()]


def _moves(context: ty.Any, *where: ty.Any) -> list[records.Move]:
    return [records.Move(**row) for row in context.session.execute(
        sa.select(MOVES).where(*where).order_by(MOVES.c.position)).mappings()]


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


@_retry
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


@base.reader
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


@base.reader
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


@base.reader
def open_moves(
    context: ty.Any, job_ids: abc.Sequence[str],
) -> list[records.Move]:
    return _moves(
        context, MOVES.c.job_id.in_(job_ids),
        sa.or_(MOVES.c.status.in_(records.OPEN), MOVES.c.phase.is_not(None)))


@_retry
@base.writer
def add_moves(
    context: ty.Any, lease: leases.Lease, moves: abc.Sequence[records.Move],
) -> None:
    leases.renew(context, lease)
    _insert_moves(context, moves)


@_retry
@base.writer
def update_move(
    context: ty.Any,
    lease: leases.Lease,
    move: records.Move,
    values: abc.Mapping[str, ty.Any],
) -> None:
    leases.renew(context, lease)
    if not context.session.execute(
        sa.update(MOVES).filter_by(
            job_id=move.job_id, server_id=move.server_id, status=move.status)
        .values(**values),
    ).rowcount:
        raise Overtaken(move.server_id)


@_retry
@base.writer
def update_job(
    context: ty.Any,
    lease: leases.Lease | None,
    job_id: str,
    values: abc.Mapping[str, ty.Any],
) -> None:
    """Change a job that is active. Only a cancel needs no lease."""
    if lease is not None:
        leases.renew(context, lease)
    if values.get('finished_at'):
        values = {**values, 'active_host': None}
    if not context.session.execute(
        sa.update(JOBS)
        .where(JOBS.c.id == job_id, JOBS.c.active_host.is_not(None))
        .values(**values),
    ).rowcount:
        raise Overtaken(job_id)


@_retry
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


@_retry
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


@base.reader
def outages(context: ty.Any) -> list[Outage]:
    return [Outage(**row) for row in context.session.execute(
        sa.select(OUTAGES).order_by(OUTAGES.c.host)).mappings()]


def hold(context: ty.Any, outage: Outage) -> bool:
    """Record what the brake holds. Return False if that was known."""
    try:
        with base.writer.using(context) as session:
            session.execute(sa.insert(OUTAGES).values(**outage._asdict()))
    except db_exception.DBDuplicateEntry:
        return False
    return True


@_retry
@base.writer
def forget_outages(context: ty.Any, hosts: abc.Sequence[str]) -> None:
    context.session.execute(
        sa.delete(OUTAGES).where(OUTAGES.c.host.in_(hosts)))
