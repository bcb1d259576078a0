# SPDX-License-Identifier: Apache-2.0
"""Scans: a queue that conductors work through in order, and its history."""

import dataclasses
import datetime
import enum
import typing as ty

from oslo_utils import uuidutils
import sqlalchemy as sa

from nova_lifecycle import clock
from nova_lifecycle.db import base
from nova_lifecycle.runtime import leases

SCANS = sa.Table(
    'lifecycle_orphan_scans', base.METADATA,
    sa.Column('id', sa.Integer, primary_key=True),
    *base.required(sa.String(36), 'uuid'),
    *base.required(sa.String(16), 'status', 'origin'),
    *base.required(sa.String(32), 'phase'),
    *base.required(sa.Boolean, 'dry_run'),
    *base.required(sa.Integer, 'accept_vanished', 'generation'),
    *base.required(sa.DateTime, 'created_at'),
    *base.required(sa.JSON, 'report'),
    *base.optional(sa.String(255), 'user_id', 'project_id'),
    *base.optional(sa.DateTime, 'finished_at', 'lease_until'),
    sa.Column('error', sa.Text),
    sa.Index('lifecycle_orphan_scans_uuid_idx', 'uuid', unique=True),
    sa.Index('lifecycle_orphan_scans_status_idx', 'status'))
LEASES = leases.Columns(SCANS, 'id', 'generation', 'lease_until')
_COLUMNS = SCANS.c

#: How many finished scans are remembered.
HISTORY = 1000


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


def get(context: ty.Any, uuid: str) -> Scan | None:
    found = base.read(context, Scan, sa.select(SCANS).filter_by(uuid=uuid))
    return found[0] if found else None


def page(
    context: ty.Any, length: int, before: Scan | None = None,
    **filters: ty.Any,
) -> list[Scan]:
    """Return scans, newest first."""
    query = sa.select(SCANS).filter_by(**filters)
    if before:
        query = query.where(_COLUMNS.id < before.id)
    return base.read(
        context, Scan, query.order_by(_COLUMNS.id.desc()).limit(length))


def unfinished(context: ty.Any) -> list[Scan]:
    return base.read(context, Scan, sa.select(SCANS).filter_by(
        status=Status.RUNNING).order_by(_COLUMNS.id))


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
    (scan,) = base.read(context, Scan, sa.select(SCANS).filter_by(id=row_id))
    return scan
