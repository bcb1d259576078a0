# SPDX-License-Identifier: Apache-2.0
"""Projects' own retentions, and the manifests of what servers released."""

from collections import abc
import dataclasses
import datetime
import typing as ty

import sqlalchemy as sa

from nova_lifecycle.db import base

RETENTIONS = sa.Table(
    'lifecycle_retentions', base.METADATA,
    sa.Column('project_id', sa.String(255), primary_key=True),
    *base.optional(sa.Integer, 'seconds', 'max_servers'),
    *base.optional(sa.String(16), 'attachments'))

MANIFESTS = sa.Table(
    'lifecycle_manifests', base.METADATA,
    sa.Column('server_id', sa.String(36), primary_key=True),
    *base.required(sa.String(36), 'cell_id'),
    *base.optional(sa.DateTime, 'deleted_at'),
    *base.required(sa.JSON, 'contents'))


class Contents(ty.TypedDict):
    host: str | None
    ports: list[dict[str, ty.Any]]
    volumes: list[dict[str, ty.Any]]
    group: str | None


@dataclasses.dataclass(frozen=True)
class Manifest:
    """What a server had attached when it was deleted."""

    server_id: str
    cell_id: str
    deleted_at: datetime.datetime | None
    contents: Contents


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


def delete_if_empty(context: ty.Any, project_id: str) -> bool:
    return bool(base.write(context, sa.delete(RETENTIONS).filter_by(
        project_id=project_id, seconds=None, max_servers=None,
        attachments=None)))


def manifest(context: ty.Any, server_id: str) -> Manifest | None:
    query = sa.select(MANIFESTS).filter_by(server_id=server_id)
    return next(iter(base.read(context, Manifest, query)), None)


def manifests(context: ty.Any, length: int, after: str) -> list[Manifest]:
    key = MANIFESTS.c.server_id
    return base.read(context, Manifest, sa.select(MANIFESTS).where(
        key > after).order_by(key).limit(length))


@base.inserter
def save_manifest(context: ty.Any, new: Manifest) -> None:
    drop_manifests(context, [new.server_id])
    base.write(context, sa.insert(MANIFESTS).values(vars(new)))


def drop_manifests(context: ty.Any, server_ids: abc.Collection[str]) -> None:
    base.write(context, sa.delete(MANIFESTS).where(
        MANIFESTS.c.server_id.in_(server_ids)))


@base.reader
def servers_with_manifests(
    context: ty.Any, cell_id: str, after: str, limit: int,
) -> list[str]:
    key = MANIFESTS.c.server_id
    return list(context.session.scalars(sa.select(key).where(
        MANIFESTS.c.cell_id == cell_id, key > after,
    ).order_by(key).limit(limit)))
