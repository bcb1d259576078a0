# SPDX-License-Identifier: Apache-2.0
"""Deleted projects, and a row for each resource of theirs."""

import collections
from collections import abc
import dataclasses
import typing as ty

import sqlalchemy as sa

from nova_lifecycle import clock
from nova_lifecycle.db import base
from nova_lifecycle.orphans.projects import records
from nova_lifecycle.runtime import leases

# Names, reasons and notes are JSON: other services' text may have characters
# that Nova's three-byte columns cannot hold.
PROJECTS = sa.Table(
    'lifecycle_orphan_projects', base.METADATA,
    sa.Column('id', sa.String(64), primary_key=True),
    *base.required(sa.String(16), 'status'),
    *base.required(sa.DateTime, 'first_seen_at', 'scanned_at'),
    *base.required(sa.JSON, 'unread'),
    *base.required(sa.Integer, 'attempts'),
    *base.optional(sa.DateTime, 'approved_at', 'purge_at', 'purged_at',
                   'released_at', 'due_at', 'lease_until'),
    *base.optional(sa.String(255), 'approved_by', 'released_by'),
    *base.optional(sa.JSON, 'transfer', 'note'),
    sa.Column('trash_retention', sa.Integer),
    sa.Column('pending', sa.String(16)),
    sa.Column('lease', sa.String(36)),
    sa.Index('lifecycle_orphan_projects_due_at_idx', 'due_at'))
RESOURCES = sa.Table(
    'lifecycle_orphan_resources', base.METADATA,
    sa.Column('project_id', sa.String(64), primary_key=True),
    sa.Column('kind', sa.String(32), primary_key=True),
    sa.Column('id', sa.String(128), primary_key=True),
    *base.required(sa.Integer, 'attempts'),
    *base.optional(sa.JSON, 'name', 'reason', 'undo'),
    sa.Column('fate', sa.String(16)),
    sa.Column('tried_at', sa.DateTime))
LEASES = leases.Columns(PROJECTS, 'id', 'lease', 'lease_until')

_PROJECT, _RESOURCE = PROJECTS.c, RESOURCES.c
_FIELDS = [field.name for field in dataclasses.fields(records.Entry)]
_ENTRIES = sa.select(*(_RESOURCE[name] for name in _FIELDS))
_NOT_DELETED = sa.func.coalesce(_RESOURCE.fate, '') != records.Fate.DELETED

Entries: ty.TypeAlias = dict[records.Key, records.Entry]


def _is_free() -> sa.ColumnElement[bool]:
    return sa.or_(
        _PROJECT.lease_until.is_(None), _PROJECT.lease_until <= clock.now())


def get(context: ty.Any, project_id: str) -> records.Project | None:
    return next(iter(page(context, 1, None, id=project_id)), None)


def page(
    context: ty.Any, length: int, marker: str | None, **filters: ty.Any,
) -> list[records.Project]:
    return base.read(
        context, records.Project, sa.select(PROJECTS).filter_by(**filters)
        .where(_PROJECT.id > (marker or '')).order_by(_PROJECT.id)
        .limit(length))


@base.reader
def all_ids(context: ty.Any) -> set[str]:
    return set(context.session.scalars(sa.select(_PROJECT.id)))


@base.reader
def due(context: ty.Any, limit: int) -> list[str]:
    return list(context.session.scalars(
        sa.select(_PROJECT.id)
        .where(_PROJECT.due_at <= clock.now(), _is_free())
        .order_by(_PROJECT.due_at).limit(limit)))


@base.reader
def count_by_status(context: ty.Any) -> dict[str, int]:
    return dict(context.session.execute(sa.select(
        _PROJECT.status, sa.func.count()).group_by(_PROJECT.status)).all())


@base.reader
def count_stalled(context: ty.Any, attempts: int) -> int:
    return context.session.scalar(sa.select(sa.func.count()).where(
        _PROJECT.attempts > attempts, sa.or_(
            _PROJECT.status == records.Status.PURGING,
            _PROJECT.pending.is_not(None))))


@base.reader
def counts(context: ty.Any, project_id: str) -> dict[str, int]:
    """Count what is still there, by kind."""
    return dict(context.session.execute(
        sa.select(_RESOURCE.kind, sa.func.count())
        .where(_RESOURCE.project_id == project_id, _NOT_DELETED)
        .group_by(_RESOURCE.kind)).all())


def entries(context: ty.Any, project_id: str) -> Entries:
    return {entry.key: entry for entry in base.read(
        context, records.Entry, _ENTRIES.filter_by(project_id=project_id))}


def first_entries(
    context: ty.Any, project_id: str, order: abc.Mapping[str, int], limit: int,
) -> list[records.Entry]:
    """Return the first of those that are still there."""
    ranks = [sa.case(dict(order), value=_RESOURCE.kind)] if order else []
    return base.read(context, records.Entry, _ENTRIES.where(
        _RESOURCE.project_id == project_id, _NOT_DELETED,
    ).order_by(*ranks, _RESOURCE.id).limit(limit))


@base.inserter
def add(context: ty.Any, project: records.Project) -> bool:
    """Return False if it has a row already."""
    return not get(context, project.id) and bool(
        base.write(context, sa.insert(PROJECTS).values(vars(project))))


@base.writer
def write(
    context: ty.Any, lease: leases.Lease, values: abc.Mapping[str, ty.Any],
    put: abc.Collection[records.Entry], drop: abc.Collection[records.Key],
) -> None:
    """Change a project and its entries together, while the lease holds."""
    lease.renew(context, **values)
    ids = collections.defaultdict(list)
    for kind, resource_id in (*drop, *(entry.key for entry in put)):
        ids[kind].append(resource_id)
    for kind, of_kind in ids.items():
        context.session.execute(sa.delete(RESOURCES).filter_by(
            project_id=lease.key, kind=kind).where(_RESOURCE.id.in_(of_kind)))
    if put:
        context.session.execute(sa.insert(RESOURCES), [
            {'project_id': lease.key,
             **{name: getattr(entry, name) for name in _FIELDS}}
            for entry in put])


@base.writer
def delete(context: ty.Any, lease: leases.Lease) -> None:
    if base.write(context, sa.delete(PROJECTS).where(lease.is_held)):
        base.write(
            context, sa.delete(RESOURCES).filter_by(project_id=lease.key))
