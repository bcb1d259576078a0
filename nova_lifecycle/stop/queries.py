# SPDX-License-Identifier: Apache-2.0
"""Find stopped and shelved servers in one cell, without loading them."""

from collections import abc
import dataclasses
import datetime
import typing as ty

from nova.compute import task_states
from nova.compute import vm_states
import sqlalchemy as sa

from nova_lifecycle.adapters.nova import rows
from nova_lifecycle.adapters.nova import rpc
from nova_lifecycle.adapters import types
from nova_lifecycle import states
from nova_lifecycle.stop import rules
from nova_lifecycle.stop import state

_SERVER = rows.INSTANCES.c


@dataclasses.dataclass(frozen=True)
class Whereabouts:
    """What tells whether a server's disk is in a snapshot."""

    host: str | None
    vm_state: str
    task_state: str | None
    image_ref: str | None
    shelved_image_id: str | None
    deleting: str | None = None


@rows.reader
def whereabouts(
    context: types.Context, uuids: abc.Collection[str],
) -> dict[str, Whereabouts]:
    """Read each server's row and key in one statement, so that they agree."""
    query = sa.select(
        _SERVER.uuid, _SERVER.host, _SERVER.vm_state, _SERVER.task_state,
        _SERVER.image_ref, rows.key_value('shelved_image_id'),
        rows.key_value(state.DELETING),
    ).where(rows.EXISTS, _SERVER.uuid.in_(list(uuids)))
    return {uuid: Whereabouts(*columns)
            for uuid, *columns in context.session.execute(query)}


@rpc.near_database('unfinished_offloads')
@rows.reader
def unfinished(context: types.Context, host: str | None) -> list[str]:
    """Return the servers that an offload has left half way.

    :param host: only those that are, or may turn out to be, this host's.
    """
    ours = sa.select(_SERVER.uuid).where(
        rows.EXISTS, _SERVER.vm_state != vm_states.SOFT_DELETED,
        rows.key_value(state.CAUSE).is_not(None))
    busy = ours.where(
        _SERVER.task_state.in_([*states.SHELVE_TASKS, *states.UNSHELVE_TASKS]))
    on_host = ours.where(
        _SERVER.host.is_not(None), _SERVER.vm_state.in_(states.SHELVED_STATES))
    if host is not None:
        on_host = on_host.where(_SERVER.host == host)
        busy = busy.where(sa.func.coalesce(
            rows.key_value(state.DESTINATION), _SERVER.host, host) == host)
    return list(context.session.scalars(sa.union(busy, on_host)))


@rpc.near_database('offloads_left_on')
@rows.reader
def left_on(context: types.Context, host: str) -> list[str]:
    """Return the servers that were taken off a host while it was dead."""
    return list(context.session.scalars(
        sa.select(rows.KEYS.c.instance_uuid)
        .filter_by(key=state.LEFT_ON, value=host, deleted=0)))


@rows.reader
def count_stuck(context: types.Context, since: datetime.datetime) -> int:
    """An upload is left out: it may take hours, and shows no progress."""
    tasks = {*states.SHELVE_TASKS, *states.UNSHELVE_TASKS} - {
        task_states.SHELVING_IMAGE_UPLOADING}
    return context.session.scalar(
        sa.select(sa.func.count()).select_from(rows.INSTANCES).where(
            rows.EXISTS, sa.or_(
                sa.and_(_SERVER.task_state.in_(sorted(tasks)),
                        _SERVER.updated_at <= since,
                        rows.key_value(state.CAUSE).is_not(None)),
                sa.and_(_SERVER.vm_state.in_(states.SHELVED_STATES),
                        _SERVER.host.is_not(None),
                        rows.key_value(state.STALLED).is_not(None)))))


def _page(
    context: types.Context, query: sa.Select[ty.Any], length: int, after: str,
) -> list[str]:
    return list(context.session.scalars(
        query
        .where(rows.EXISTS, _SERVER.host.is_not(None), _SERVER.uuid > after)
        .order_by(_SERVER.uuid).limit(length)))


@rows.reader
def stopped(
    context: types.Context,
    filters: rows.Filters,
    length: int,
    after: str,
) -> list[str]:
    """Return a page of the stopped and suspended servers, by UUID."""
    return _page(context, sa.select(_SERVER.uuid).where(
        _SERVER.vm_state.in_([vm_states.STOPPED, vm_states.SUSPENDED]),
        *filters.conditions()), length, after)


@rows.reader
def idle(
    context: types.Context, since: datetime.datetime | None, length: int,
    after: str,
) -> list[str]:
    """Return a page of the stopped servers that may have been idle too long.

    :param since: for those whose flavors set no time; None for never.
    """
    has_own_time = sa.exists().where(
        rows.EXTRA.c.instance_uuid == _SERVER.uuid,
        rows.EXTRA.c.flavor.contains(rules.FLAVOR_IDLE))
    return _page(context, sa.select(_SERVER.uuid).where(
        _SERVER.vm_state == vm_states.STOPPED, _SERVER.task_state.is_(None),
        sa.or_(_SERVER.updated_at <= since if since else sa.false(),
               has_own_time)), length, after)


@rows.reader
def hosts_shelving(context: types.Context) -> set[str]:
    return set(context.session.scalars(sa.select(_SERVER.host).where(
        rows.EXISTS, _SERVER.task_state.in_(states.SHELVE_TASKS))))
