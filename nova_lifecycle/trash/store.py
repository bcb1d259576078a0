# SPDX-License-Identifier: Apache-2.0
"""Each project's own retention, where it has one."""

import dataclasses
import typing as ty

from oslo_db import api as oslo_db_api
from oslo_db import exception as db_exception
import sqlalchemy as sa
from sqlalchemy import orm

from nova_lifecycle.db import base


class Retention(base.Model):
    __tablename__ = 'lifecycle_retentions'

    project_id: orm.Mapped[str] = orm.mapped_column(
        sa.String(255), primary_key=True)
    seconds: orm.Mapped[int | None]
    max_servers: orm.Mapped[int | None]


@dataclasses.dataclass(frozen=True)
class Rule:
    """A value of None leaves the cloud's default in force."""

    project_id: str
    seconds: int | None
    max_servers: int | None


def _rule(row: Retention) -> Rule:
    return Rule(row.project_id, row.seconds, row.max_servers)


@base.reader
def get(context: ty.Any, project_id: str) -> Rule | None:
    row = context.session.get(Retention, project_id)
    return None if row is None else _rule(row)


@base.reader
def page(context: ty.Any, length: int, marker: str | None) -> list[Rule]:
    return list(map(_rule, context.session.scalars(
        sa.select(Retention).where(Retention.project_id > (marker or ''))
        .order_by(Retention.project_id).limit(length))))


@oslo_db_api.wrap_db_retry(
    max_retries=5, retry_on_deadlock=True,
    exception_checker=lambda error: isinstance(
        error, db_exception.DBDuplicateEntry))
@base.writer
def update(
    context: ty.Any, project_id: str, values: dict[str, int | None],
) -> Rule:
    """Set the values that are given, and keep the others."""
    row = context.session.get(Retention, project_id)
    if row is None:
        row = Retention(project_id=project_id)
        context.session.add(row)
    row.update(values)
    return _rule(row)


@base.writer
def delete(context: ty.Any, project_id: str) -> bool:
    return bool(context.session.execute(sa.delete(Retention).where(
        Retention.project_id == project_id)).rowcount)
