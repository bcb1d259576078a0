# SPDX-License-Identifier: Apache-2.0
"""The tables of evacuation jobs. ``objects.evacuation`` explains them."""

import datetime
import typing as ty

from oslo_db.sqlalchemy import types
import sqlalchemy as sa
from sqlalchemy import orm

from nova_lifecycle.db import base


class _Json(types.JsonEncodedType):
    cache_ok = True


class Job(base.Model):
    __tablename__ = 'lifecycle_evacuations'
    __table_args__ = (
        sa.UniqueConstraint('id', name='uniq_lifecycle_evacuations0id'),
        sa.UniqueConstraint(
            'active_host', name='uniq_lifecycle_evacuations0active_host'),
        sa.Index('lifecycle_evacuations_finished_at_idx', 'finished_at'))

    number: orm.Mapped[int] = orm.mapped_column(primary_key=True)
    id: orm.Mapped[str] = orm.mapped_column(sa.String(36))
    host: orm.Mapped[str] = orm.mapped_column(sa.String(255))
    #: The host until the job ends. Being unique, it allows one job a host.
    active_host: orm.Mapped[str | None] = orm.mapped_column(sa.String(255))
    cell_id: orm.Mapped[str] = orm.mapped_column(sa.String(36))
    created_at: orm.Mapped[datetime.datetime]
    status: orm.Mapped[str] = orm.mapped_column(sa.String(16))
    reason: orm.Mapped[str | None] = orm.mapped_column(sa.Text)
    finished_at: orm.Mapped[datetime.datetime | None]
    user_id: orm.Mapped[str | None] = orm.mapped_column(sa.String(255))
    automatic: orm.Mapped[bool]
    arrive_stopped: orm.Mapped[bool]
    accept_disk_loss: orm.Mapped[ty.Any] = orm.mapped_column(
        _Json(mysql_as_medium=True), nullable=True)
    host_start_mark: orm.Mapped[str | None] = orm.mapped_column(sa.String(36))


class Move(base.Model):
    __tablename__ = 'lifecycle_evacuation_moves'
    __table_args__ = (
        sa.Index('lifecycle_evacuation_moves_phase_idx', 'phase'),)

    job_id: orm.Mapped[str] = orm.mapped_column(
        sa.String(36), primary_key=True)
    server_id: orm.Mapped[str] = orm.mapped_column(
        sa.String(36), primary_key=True)
    name: orm.Mapped[str | None] = orm.mapped_column(sa.String(255))
    project_id: orm.Mapped[str] = orm.mapped_column(sa.String(255))
    position: orm.Mapped[int]
    priority: orm.Mapped[int] = orm.mapped_column(sa.BigInteger)
    trashed: orm.Mapped[bool]
    unit: orm.Mapped[str | None] = orm.mapped_column(sa.String(36))
    status: orm.Mapped[str] = orm.mapped_column(sa.String(16))
    reason: orm.Mapped[str | None] = orm.mapped_column(sa.Text)
    gone: orm.Mapped[bool]
    destination: orm.Mapped[str | None] = orm.mapped_column(sa.String(255))
    arrives: orm.Mapped[str | None] = orm.mapped_column(sa.String(32))
    loses: orm.Mapped[ty.Any] = orm.mapped_column(_Json, nullable=True)
    failed_on: orm.Mapped[ty.Any] = orm.mapped_column(_Json, nullable=True)
    last_error: orm.Mapped[str | None] = orm.mapped_column(sa.Text)
    retry_at: orm.Mapped[datetime.datetime | None]
    phase: orm.Mapped[str | None] = orm.mapped_column(sa.String(16))
    migration_id: orm.Mapped[int | None]
    launched_at: orm.Mapped[datetime.datetime | None]
    before: orm.Mapped[ty.Any] = orm.mapped_column(_Json, nullable=True)


class Lease(base.Model):
    """The right to run one cell's jobs."""

    __tablename__ = 'lifecycle_evacuation_leases'

    cell_id: orm.Mapped[str] = orm.mapped_column(
        sa.String(36), primary_key=True)
    generation: orm.Mapped[int]
    holder: orm.Mapped[str] = orm.mapped_column(sa.String(255))
    #: None once it has been given back.
    expires_at: orm.Mapped[datetime.datetime | None]


class Outage(base.Model):
    """A forced-down host that has had its job, or that the brake holds."""

    __tablename__ = 'lifecycle_evacuation_outages'

    host: orm.Mapped[str] = orm.mapped_column(sa.String(255), primary_key=True)
    cell_id: orm.Mapped[str] = orm.mapped_column(sa.String(36))
    held_because: orm.Mapped[str | None] = orm.mapped_column(sa.Text)
