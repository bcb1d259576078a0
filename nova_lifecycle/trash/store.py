# SPDX-License-Identifier: Apache-2.0
"""Each project's own retention, where it has one."""

import dataclasses
import typing as ty

import sqlalchemy as sa

from nova_lifecycle.db import base

RETENTIONS = sa.Table(
    'lifecycle_retentions', base.METADATA,
    sa.Column('project_id', sa.String(255), primary_key=True),
    *base.optional(sa.Integer, 'seconds', 'max_servers'),
    *base.optional(sa.String(16), 'attachments'))


@dataclasses.dataclass(frozen=True)
class Rule:
    """A value of None leaves the cloud's default in force."""

    project_id: str
    seconds: int | None
    max_servers: int | None
    attachments: str | None


def get(context: ty.Any, project_id: str) -> Rule | None:
    return next(iter(base.read(context, Rule, sa.select(RETENTIONS).filter_by(
        project_id=project_id))), None)


def page(context: ty.Any, length: int, marker: str | None) -> list[Rule]:
    key = RETENTIONS.c.project_id
    return base.read(context, Rule, sa.select(RETENTIONS).where(
        key > (marker or '')).order_by(key).limit(length))


@base.inserter
def update(
    context: ty.Any, project_id: str, values: dict[str, int | str | None],
) -> Rule | None:
    """Set the values that are given, and keep the others."""
    if not base.write(context, sa.update(RETENTIONS).filter_by(
            project_id=project_id).values(values)):
        base.write(context, sa.insert(RETENTIONS).values(
            project_id=project_id, **values))
    return get(context, project_id)


def delete(context: ty.Any, project_id: str) -> bool:
    return bool(base.write(
        context, sa.delete(RETENTIONS).filter_by(project_id=project_id)))
