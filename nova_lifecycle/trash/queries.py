# SPDX-License-Identifier: Apache-2.0
"""Read the trash in one cell's database, without loading whole servers."""

import dataclasses
import datetime
import operator

from nova.compute import task_states
from nova.compute import vm_states
import sqlalchemy as sa

from nova_lifecycle.adapters.nova import rows
from nova_lifecycle.adapters import types
from nova_lifecycle import clock
from nova_lifecycle import states
from nova_lifecycle.trash import entry

_SERVER = rows.INSTANCES.c
_TRASHED = _SERVER.vm_state == vm_states.SOFT_DELETED
_TRASHED_OR_ENTERING = sa.or_(
    _TRASHED, _SERVER.task_state == task_states.SOFT_DELETING)
_IDLE = sa.and_(
    _SERVER.task_state.is_(None), _SERVER.vm_state != vm_states.DELETED)
_SEEN = [_SERVER[field.name] for field in dataclasses.fields(rows.Seen)]


@dataclasses.dataclass(frozen=True)
class Row:
    seen: rows.Seen
    power_state: int | None
    updated_at: datetime.datetime | None
    #: The stored purge time, as text.
    purge_at: str | None
    warned_of: datetime.datetime | None
    locked_by: str | None
    ignores_lock: bool
    release: str | None = None


@dataclasses.dataclass(frozen=True)
class Filters(rows.Filters):
    deleted_by: str | None = None
    deleted_since: datetime.datetime | None = None
    deleted_before: datetime.datetime | None = None

    def conditions(self) -> list[sa.ColumnElement[bool]]:
        found = super().conditions()
        if self.deleted_by:
            found.append(rows.key_value(entry.DELETED_BY) == self.deleted_by)
        stored = rows.key_value(entry.DELETED_AT)
        for compare, moment in ((operator.ge, self.deleted_since),
                                (operator.lt, self.deleted_before)):
            if moment:
                # Without the key, Nova deleted it, and the column is true.
                found.append(sa.func.coalesce(
                    compare(stored, clock.to_text(moment)),
                    compare(_SERVER.deleted_at, moment)))
        return found


@dataclasses.dataclass(frozen=True)
class Usage:
    project_id: str
    host: str | None
    #: servers, vcpus, ram_mb and disk_gb.
    amounts: dict[str, int]


@rows.reader
def needing_attention(
    context: types.Context, horizon: datetime.datetime, host: str | None,
) -> list[Row]:
    """Return the trash but for what is idle, off and due after the horizon."""
    query = sa.select(
        *_SEEN, _SERVER.power_state, _SERVER.updated_at, _SERVER.locked_by,
        rows.key_value(entry.PURGE_AT).label('purge_at'),
        rows.key_value(entry.WARNED_OF).label('warned_of'),
        rows.key_value(entry.IGNORES_LOCK).label('ignores_lock'),
        rows.key_value(entry.RELEASE).label('release_step'),
    ).where(
        rows.EXISTS, _TRASHED_OR_ENTERING,
        *rows.Filters(host=host).conditions(),
        sa.or_(_SERVER.deleted_at <= horizon,
               _SERVER.task_state.is_not(None),
               _SERVER.terminated_at.is_not(None),
               _SERVER.power_state.in_(states.RUNNING_STATES)),
    ).order_by(_SERVER.deleted_at)
    return [
        Row(rows.Seen.of(row), row.power_state, row.updated_at, row.purge_at,
            clock.from_text(row.warned_of), row.locked_by,
            bool(row.ignores_lock), row.release_step)
        for row in context.session.execute(query)]


@rows.reader
def outside_with_deadline(context: types.Context) -> list[rows.Seen]:
    """Return the idle servers that have left the trash but for a column."""
    return [rows.Seen.of(row) for row in context.session.execute(
        sa.select(*_SEEN).where(
            rows.EXISTS, _SERVER.deleted_at.is_not(None), _IDLE,
            sa.not_(_TRASHED)))]


@rows.reader
def idle_after(
    context: types.Context, after_id: int, limit: int,
) -> list[tuple[int, rows.Seen]]:
    return [(row.id, rows.Seen.of(row)) for row in context.session.execute(
        sa.select(_SERVER.id, *_SEEN)
        .where(rows.EXISTS_UNINDEXED, _IDLE, _SERVER.id > after_id)
        .order_by(_SERVER.id).limit(limit))]


@rows.reader
def existing(context: types.Context, uuids: list[str]) -> set[str]:
    return set(context.session.scalars(sa.select(_SERVER.uuid).where(
        rows.EXISTS_UNINDEXED, _SERVER.uuid.in_(uuids))))


@rows.reader
def guests_on(
    context: types.Context, host: str, after_id: int, limit: int | None,
) -> list[tuple[int, str]]:
    return [(row.id, row.uuid) for row in context.session.execute(
        sa.select(_SERVER.id, _SERVER.uuid)
        .where(rows.EXISTS, _TRASHED, _SERVER.host == host,
               _SERVER.id > after_id)
        .order_by(_SERVER.id).limit(limit))]


@rows.reader
def count(context: types.Context, project_id: str) -> int:
    return context.session.scalar(
        sa.select(sa.func.count()).select_from(rows.INSTANCES).where(
            rows.EXISTS, _TRASHED_OR_ENTERING,
            _SERVER.project_id == project_id))


@rows.reader
def held_and_failing(context: types.Context) -> tuple[int, int]:
    return context.session.execute(sa.select(
        sa.func.count(sa.case((_SERVER.deleted_at == entry.HELD, 1))),
        sa.func.count(rows.key_value(entry.PURGE_ERROR)),
    ).where(rows.EXISTS, _TRASHED)).one()


@rows.reader
def page(
    context: types.Context, filters: rows.Filters, length: int,
    marker: str | None,
) -> list[str] | None:
    """Return a page of UUIDs; None if the marker is not a known server.

    The marker may have been restored or purged since the page before.
    """
    # Through the index on "deleted", every row would have to be sorted.
    exists = rows.EXISTS if filters.project_id else rows.EXISTS_UNINDEXED
    query = sa.select(_SERVER.uuid).where(
        exists, _TRASHED, *filters.conditions())
    if marker:
        marker_id = context.session.scalar(sa.select(_SERVER.id).where(
            _SERVER.uuid == marker,
            *rows.Filters(filters.project_id).conditions()))
        if marker_id is None:
            return None
        query = query.where(_SERVER.id < marker_id)
    return list(context.session.scalars(
        query.order_by(_SERVER.id.desc()).limit(length)))


@rows.reader
def usage(context: types.Context, filters: rows.Filters) -> list[Usage]:
    """Sum what trashed servers hold on hosts: nothing, if they have none."""
    devices = rows.DEVICES.c
    on_volume = sa.exists().where(
        devices.instance_uuid == _SERVER.uuid, devices.deleted == 0,
        devices.boot_index == 0, devices.destination_type == 'volume')
    disk = sa.case((on_volume, 0), else_=_SERVER.root_gb) + sa.func.coalesce(
        _SERVER.ephemeral_gb, 0)
    query = sa.select(
        _SERVER.project_id, _SERVER.host, sa.func.count(),
        sa.func.sum(_SERVER.vcpus), sa.func.sum(_SERVER.memory_mb),
        sa.func.sum(disk),
    ).where(rows.EXISTS, _TRASHED, *filters.conditions()).group_by(
        _SERVER.project_id, _SERVER.host)
    return [
        Usage(project_id, host, {'servers': servers, **{
            name: int(amount or 0) if host else 0 for name, amount in
            zip(('vcpus', 'ram_mb', 'disk_gb'), amounts, strict=True)}})
        for project_id, host, servers, *amounts
        in context.session.execute(query)]
