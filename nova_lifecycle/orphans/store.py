# SPDX-License-Identifier: Apache-2.0
"""Findings: a row for each server of a deleted owner."""

from collections import abc
import typing as ty

import sqlalchemy as sa

from nova_lifecycle import clock
from nova_lifecycle.db import base
from nova_lifecycle.orphans import records
from nova_lifecycle.runtime import leases

FINDINGS = sa.Table(
    'lifecycle_orphans', base.METADATA,
    sa.Column('server_id', sa.String(36), primary_key=True),
    *base.required(sa.String(255), 'project_id', 'user_id'),
    *base.required(sa.String(32), 'reason'),
    *base.required(sa.String(16), 'status'),
    *base.required(sa.Boolean, 'reachable', 'was_running'),
    *base.required(sa.JSON, 'holds'),
    *base.required(sa.Integer, 'attempts'),
    *base.required(sa.DateTime, 'first_seen_at'),
    *base.optional(sa.DateTime, 'quarantined_at', 'approved_at', 'trash_at',
                   'trashed_at', 'released_at', 'due_at', 'lease_until'),
    *base.optional(sa.String(255), 'name', 'quarantined_by', 'approved_by',
                   'released_by', 'reassigning_to', 'owner_lock'),
    sa.Column('note', sa.Text),
    sa.Column('pending', sa.String(16)),
    sa.Column('lease', sa.String(36)),
    *(sa.Index(f'lifecycle_orphans_{name}_idx', name)
      for name in ('project_id', 'user_id', 'due_at')))
LEASES = leases.Columns(FINDINGS, 'server_id', 'lease', 'lease_until')

_COLUMNS = FINDINGS.c
_SHOWN = _COLUMNS.status != records.Status.CLEARED


def get_many(
    context: ty.Any, ids: abc.Collection[str],
) -> dict[str, records.Finding]:
    return {finding.server_id: finding for finding in base.read(
        context, records.Finding,
        sa.select(FINDINGS).where(_COLUMNS.server_id.in_(ids)))}


def get(context: ty.Any, server_id: str) -> records.Finding | None:
    return get_many(context, [server_id]).get(server_id)


def page(
    context: ty.Any, length: int, marker: str | None, **filters: ty.Any,
) -> list[records.Finding]:
    return base.read(
        context, records.Finding, sa.select(FINDINGS).filter_by(**filters)
        .where(_COLUMNS.server_id > (marker or ''), _SHOWN)
        .order_by(_COLUMNS.server_id).limit(length))


@base.reader
def owners(context: ty.Any) -> list[tuple[str, str, str]]:
    """Return each project id, user id and reason that has a finding."""
    return list(map(tuple, context.session.execute(
        sa.select(_COLUMNS.project_id, _COLUMNS.user_id, _COLUMNS.reason)
        .where(_SHOWN).distinct())))


@base.reader
def count_by_status(context: ty.Any) -> dict[str, int]:
    return dict(context.session.execute(sa.select(
        _COLUMNS.status, sa.func.count()).group_by(_COLUMNS.status)).all())


@base.reader
def due(context: ty.Any, limit: int) -> list[str]:
    return list(context.session.scalars(
        sa.select(_COLUMNS.server_id)
        .where(_COLUMNS.due_at <= clock.now(), sa.or_(
            _COLUMNS.lease.is_(None), _COLUMNS.lease_until <= clock.now()))
        .order_by(_COLUMNS.due_at, _COLUMNS.attempts).limit(limit)))


@base.inserter
def add(
    context: ty.Any, findings: abc.Sequence[records.Finding],
) -> list[records.Finding]:
    """Insert those that have no row yet, and return them."""
    taken = get_many(context, [finding.server_id for finding in findings])
    new = [finding for finding in findings if finding.server_id not in taken]
    if new:
        context.session.execute(sa.insert(FINDINGS), list(map(vars, new)))
    return new


def describe(context: ty.Any, server_id: str, **values: ty.Any) -> None:
    """Write facts that decide nothing by themselves, and need no lease."""
    base.write(context, sa.update(FINDINGS).filter_by(
        server_id=server_id).values(values))


def delete(context: ty.Any, lease: leases.Lease) -> None:
    base.write(context, sa.delete(FINDINGS).where(lease.is_held))
