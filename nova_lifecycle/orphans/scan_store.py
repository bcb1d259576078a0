# SPDX-License-Identifier: Apache-2.0
"""Scans: a queue that conductors work through in order, and its history."""

import dataclasses
import datetime
import enum
import typing as ty

from oslo_db import api as oslo_db_api
from oslo_utils import uuidutils
import sqlalchemy as sa

from nova_lifecycle import clock
from nova_lifecycle.db import base

SCANS = sa.Table(
    'lifecycle_orphan_scans', base.Model.metadata,
    sa.Column('id', sa.Integer, primary_key=True),
    sa.Column('uuid', sa.String(36), nullable=False),
    *(sa.Column(name, sa.String(16), nullable=False)
      for name in ('status', 'origin')),
    sa.Column('phase', sa.String(32), nullable=False),
    *(sa.Column(name, sa.String(255)) for name in ('user_id', 'project_id')),
    sa.Column('dry_run', sa.Boolean, nullable=False),
    *(sa.Column(name, sa.Integer, nullable=False)
      for name in ('accept_vanished', 'generation')),
    sa.Column('created_at', sa.DateTime, nullable=False),
    *(sa.Column(name, sa.DateTime) for name in ('finished_at', 'lease_until')),
    sa.Column('report', sa.JSON, nullable=False),
    sa.Column('error', sa.Text),
    sa.Index('lifecycle_orphan_scans_uuid_idx', 'uuid', unique=True),
    sa.Index('lifecycle_orphan_scans_status_idx', 'status'),
)
_COLUMNS = SCANS.c

#: How many finished scans are remembered.
HISTORY = 1000

_retry = oslo_db_api.wrap_db_retry(max_retries=5, retry_on_deadlock=True)


class Status(enum.StrEnum):
    RUNNING = 'running'
    DONE = 'done'
    FAILED = 'failed'


class Origin(enum.StrEnum):
    REQUEST = 'request'
    PERIODIC = 'periodic'
    NOTIFICATION = 'notification'


@dataclasses.dataclass(frozen=True)
class Scan:
    id: int
    uuid: str
    status: str
    phase: str
    origin: str
    #: Who asked, if anyone did.
    user_id: str | None
    project_id: str | None
    dry_run: bool
    accept_vanished: int
    created_at: datetime.datetime
    finished_at: datetime.datetime | None
    report: dict[str, ty.Any]
    error: str | None
    #: How many times a conductor has claimed it.
    generation: int
    lease_until: datetime.datetime | None


@base.reader
def _select(context: ty.Any, query: sa.Select[ty.Any]) -> list[Scan]:
    return [Scan(**row._mapping) for row in context.session.execute(query)]


def get(context: ty.Any, uuid: str) -> Scan | None:
    found = _select(context, sa.select(SCANS).filter_by(uuid=uuid))
    return found[0] if found else None


def page(
    context: ty.Any, length: int, before: Scan | None = None,
    **filters: ty.Any,
) -> list[Scan]:
    """Return scans, newest first."""
    query = sa.select(SCANS).filter_by(**filters)
    if before:
        query = query.where(_COLUMNS.id < before.id)
    return _select(context, query.order_by(_COLUMNS.id.desc()).limit(length))


def unfinished(context: ty.Any) -> list[Scan]:
    return _select(context, sa.select(SCANS).filter_by(
        status=Status.RUNNING).order_by(_COLUMNS.id))


@_retry
@base.writer
def create(
    context: ty.Any, origin: Origin, dry_run: bool, accept_vanished: int,
) -> Scan:
    (row_id,) = context.session.execute(sa.insert(SCANS).values(
        uuid=uuidutils.generate_uuid(), status=Status.RUNNING, phase='queued',
        origin=origin, user_id=context.user_id, project_id=context.project_id,
        dry_run=dry_run, accept_vanished=accept_vanished,
        created_at=clock.now(), report={}, generation=0)).inserted_primary_key
    context.session.execute(sa.delete(SCANS).where(
        _COLUMNS.id <= row_id - HISTORY, _COLUMNS.status != Status.RUNNING))
    (scan,) = _select(context, sa.select(SCANS).filter_by(id=row_id))
    return scan


@_retry
@base.writer
def swap(context: ty.Any, scan: Scan, **values: ty.Any) -> Scan | None:
    """Write a running scan; None if another has claimed it since."""
    count = context.session.execute(sa.update(SCANS).filter_by(
        id=scan.id, generation=scan.generation, status=Status.RUNNING,
    ).values(values)).rowcount
    return dataclasses.replace(scan, **values) if count else None
