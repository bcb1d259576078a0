# SPDX-License-Identifier: Apache-2.0
"""The snapshots that offloads made, and turns that conductors take."""

import datetime
import typing as ty

from oslo_db import api as oslo_db_api
from oslo_db import exception as db_exception
import sqlalchemy as sa
from sqlalchemy import orm

from nova_lifecycle.db import base

_retry_on_deadlock = oslo_db_api.wrap_db_retry(
    max_retries=5, retry_on_deadlock=True)


class Snapshot(base.Model):
    """Written before the image is made, and removed after it is deleted."""

    __tablename__ = 'lifecycle_snapshots'
    __table_args__ = (
        sa.Index('lifecycle_snapshots_server_id_idx', 'server_id'),)

    image_id: orm.Mapped[str] = orm.mapped_column(
        sa.String(36), primary_key=True)
    server_id: orm.Mapped[str] = orm.mapped_column(sa.String(36))


class Turn(base.Model):
    __tablename__ = 'lifecycle_turns'

    name: orm.Mapped[str] = orm.mapped_column(sa.String(64), primary_key=True)
    ends_at: orm.Mapped[datetime.datetime]


@_retry_on_deadlock
@base.writer
def add_snapshot(context: ty.Any, image_id: str, server_id: str) -> None:
    context.session.add(Snapshot(image_id=image_id, server_id=server_id))


@base.reader
def snapshots(
    context: ty.Any, length: int, marker: str = '',
    server_id: str | None = None,
) -> dict[str, str]:
    """Return a page of image ids, in order, each with its server's id."""
    query = sa.select(Snapshot.image_id, Snapshot.server_id).where(
        Snapshot.image_id > marker).order_by(Snapshot.image_id).limit(length)
    if server_id:
        query = query.where(Snapshot.server_id == server_id)
    return {
        row.image_id: row.server_id for row in context.session.execute(query)}


@_retry_on_deadlock
@base.writer
def forget_snapshot(context: ty.Any, image_id: str) -> None:
    context.session.execute(
        sa.delete(Snapshot).where(Snapshot.image_id == image_id))


def take_turn(
    context: ty.Any,
    name: str,
    now: datetime.datetime,
    ends_at: datetime.datetime,
) -> bool:
    """Return whether the caller now has the turn, which one may hold."""
    try:
        _insert_turn(context, name, now, ends_at)
    except db_exception.DBDuplicateEntry:
        return False
    return True


@_retry_on_deadlock
@base.writer
def _insert_turn(
    context: ty.Any,
    name: str,
    now: datetime.datetime,
    ends_at: datetime.datetime,
) -> None:
    context.session.execute(sa.delete(Turn).where(Turn.ends_at <= now))
    context.session.execute(sa.insert(Turn).values(name=name, ends_at=ends_at))


@_retry_on_deadlock
@base.writer
def end_turn(context: ty.Any, name: str, ends_at: datetime.datetime) -> None:
    """Give a turn up early, unless it has lapsed and been taken again."""
    context.session.execute(
        sa.delete(Turn).where(Turn.name == name, Turn.ends_at == ends_at))
