# SPDX-License-Identifier: Apache-2.0
"""Findings: a row for each server of a deleted owner."""

from collections import abc
import datetime
import typing as ty

from oslo_db import api as oslo_db_api
from oslo_db import exception as db_exception
import sqlalchemy as sa

from nova_lifecycle import clock
from nova_lifecycle.db import base
from nova_lifecycle.orphans import records

FINDINGS = sa.Table(
    'lifecycle_orphans', base.Model.metadata,
    sa.Column('server_id', sa.String(36), primary_key=True),
    sa.Column('name', sa.String(255)),
    *(sa.Column(name, sa.String(255), nullable=False)
      for name in ('project_id', 'user_id')),
    sa.Column('reason', sa.String(32), nullable=False),
    sa.Column('status', sa.String(16), nullable=False),
    *(sa.Column(name, sa.Boolean, nullable=False)
      for name in ('reachable', 'was_running')),
    sa.Column('holds', sa.JSON, nullable=False),
    sa.Column('first_seen_at', sa.DateTime, nullable=False),
    *(sa.Column(name, sa.DateTime) for name in (
        'quarantined_at', 'approved_at', 'trash_at', 'trashed_at',
        'released_at', 'due_at', 'lease_until')),
    *(sa.Column(name, sa.String(255)) for name in (
        'quarantined_by', 'approved_by', 'released_by', 'reassigning_to',
        'owner_lock')),
    sa.Column('note', sa.Text),
    sa.Column('pending', sa.String(16)),
    sa.Column('attempts', sa.Integer, nullable=False),
    sa.Column('lease', sa.String(36)),
    *(sa.Index(f'lifecycle_orphans_{name}_idx', name)
      for name in ('project_id', 'user_id', 'due_at')),
)
_COLUMNS = FINDINGS.c

_retry = oslo_db_api.wrap_db_retry(max_retries=5, retry_on_deadlock=True)


def _select(context: ty.Any, query: sa.Select[ty.Any]) -> list[records.Finding]:
    return [records.Finding(**row._mapping) for row in context.session.execute(query)]


@base.reader
def get_many(context: ty.Any, ids: abc.Collection[str]) -> dict[str, records.Finding]:
    return {finding.server_id: finding for finding in _select(
        context, sa.select(FINDINGS).where(_COLUMNS.server_id.in_(ids)))}


def get(context: ty.Any, server_id: str) -> records.Finding | None:
    return get_many(context, [server_id]).get(server_id)


@base.reader
def page(
    context: ty.Any, length: int, marker: str | None, **filters: ty.Any,
) -> list[records.Finding]:
    return _select(context, sa.select(FINDINGS).filter_by(**filters).where(
        _COLUMNS.server_id > (marker or ''), _COLUMNS.status != records.Status.CLEARED,
    ).order_by(_COLUMNS.server_id).limit(length))


@base.reader
def owners(context: ty.Any) -> list[tuple[str, str, str]]:
    """Return each project id, user id and reason that has a finding."""
    return list(map(tuple, context.session.execute(
        sa.select(_COLUMNS.project_id, _COLUMNS.user_id, _COLUMNS.reason)
        .where(_COLUMNS.status != records.Status.CLEARED).distinct())))


def _is_free() -> sa.ColumnElement[bool]:
    return sa.or_(
        _COLUMNS.lease.is_(None), _COLUMNS.lease_until <= clock.now())


@base.reader
def due(context: ty.Any, limit: int) -> list[str]:
    return list(context.session.scalars(
        sa.select(_COLUMNS.server_id)
        .where(_COLUMNS.due_at <= clock.now(), _is_free())
        .order_by(_COLUMNS.due_at, _COLUMNS.attempts).limit(limit)))


@oslo_db_api.wrap_db_retry(
    max_retries=5, retry_on_deadlock=True,
    exception_checker=lambda error: isinstance(
        error, db_exception.DBDuplicateEntry))
@base.writer
def add(context: ty.Any, findings: abc.Sequence[records.Finding]) -> list[records.Finding]:
    """Insert those that have no row yet, and return them."""
    taken = get_many(context, [finding.server_id for finding in findings])
    new = [finding for finding in findings if finding.server_id not in taken]
    if new:
        context.session.execute(sa.insert(FINDINGS), list(map(vars, new)))
    return new


@_retry
@base.writer
def _update(
    context: ty.Any,
    server_id: str,
    values: abc.Mapping[str, ty.Any],
    *conditions: sa.ColumnElement[bool],
) -> bool:
    return bool(context.session.execute(sa.update(FINDINGS).where(
        _COLUMNS.server_id == server_id, *conditions).values(values)).rowcount)


def describe(context: ty.Any, server_id: str, **values: ty.Any) -> None:
    """Write facts that decide nothing by themselves, and need no lease."""
    _update(context, server_id, values)


def claim(
    context: ty.Any, server_id: str, lease: str, until: datetime.datetime,
) -> bool:
    """Take the lease. If its holder dies, a worker finds the row due."""
    return _update(
        context, server_id,
        {'lease': lease, 'lease_until': until, 'due_at': clock.now()},
        _is_free())


def save(
    context: ty.Any, finding: records.Finding, values: abc.Mapping[str, ty.Any],
) -> bool:
    """Write a row; False if its lease has passed to another."""
    return _update(
        context, finding.server_id, values, _COLUMNS.lease == finding.lease)


@_retry
@base.writer
def delete(context: ty.Any, finding: records.Finding) -> None:
    context.session.execute(sa.delete(FINDINGS).where(
        _COLUMNS.server_id == finding.server_id,
        _COLUMNS.lease == finding.lease))
