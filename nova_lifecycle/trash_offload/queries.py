# SPDX-License-Identifier: Apache-2.0
"""Find the trash that is on a cell's hosts, without loading whole servers."""

import collections
import dataclasses
import datetime

from nova.compute import task_states
from nova.compute import vm_states
import sqlalchemy as sa

from nova_lifecycle.adapters.nova import rows
from nova_lifecycle.adapters import types
from nova_lifecycle import clock
from nova_lifecycle import states
from nova_lifecycle.trash import service as trash

_SERVER = rows.INSTANCES.c
_TRASHED = _SERVER.vm_state == vm_states.SOFT_DELETED
_ON_HOST = sa.and_(rows.EXISTS, _SERVER.host.is_not(None), sa.or_(
    _TRASHED, _SERVER.task_state == task_states.SOFT_DELETING))


@dataclasses.dataclass(frozen=True)
class Row:
    uuid: str
    host: str
    deleted_at: datetime.datetime
    holds: dict[str, int]


def _amounts(count: int, vcpus: int, memory_mb: int) -> dict[str, int]:
    return {'instances': count, 'cores': int(vcpus or 0),
            'ram': int(memory_mb or 0)}


@rows.reader
def held(
    context: types.Context, project_id: str | None = None,
) -> dict[str, dict[str, int]]:
    """Return what each project's trash holds."""
    query = sa.select(
        _SERVER.project_id, sa.func.count(), sa.func.sum(_SERVER.vcpus),
        sa.func.sum(_SERVER.memory_mb),
    ).where(_ON_HOST, *rows.Filters(project_id).conditions())
    return {
        project: _amounts(*sums) for project, *sums
        in context.session.execute(query.group_by(_SERVER.project_id))}


@rows.reader
def on_hosts(
    context: types.Context, project_id: str | None = None,
) -> list[Row]:
    """Return the servers, first those that were deleted first."""
    query = sa.select(
        _SERVER.uuid, _SERVER.host, _SERVER.vcpus, _SERVER.memory_mb,
        _SERVER.deleted_at, rows.key_value(trash.DELETED_AT).label('stored'),
    ).where(_ON_HOST, *rows.Filters(project_id).conditions())
    found = [
        # Only if Nova deleted it without us is the column no deadline.
        Row(row.uuid, row.host,
            clock.from_text(row.stored) or row.deleted_at or clock.now(),
            _amounts(1, row.vcpus, row.memory_mb))
        for row in context.session.execute(query.order_by(_SERVER.id))]
    return sorted(found, key=lambda row: row.deleted_at)


@rows.reader
def unfinished(context: types.Context) -> list[str]:
    return list(context.session.scalars(sa.select(_SERVER.uuid).where(
        _ON_HOST, _SERVER.task_state.in_(states.SHELVE_TASKS))))


@rows.reader
def offloads_by_host(context: types.Context) -> collections.Counter[str]:
    return collections.Counter(context.session.scalars(
        sa.select(_SERVER.host).where(
            _ON_HOST, _SERVER.task_state.in_(states.SHELVE_TASKS))))
