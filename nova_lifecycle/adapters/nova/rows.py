# SPDX-License-Identifier: Apache-2.0
"""Compare-and-swap on a server's row. Needs the cell's database.

``Instance.save`` compares two columns at most, and writes system_metadata
whole, which undoes any key that another request wrote meanwhile.
"""

from collections import abc
import dataclasses
import datetime
import typing as ty

from nova.db.api import models as api_models
from nova.db.main import api as db
from nova.db.main import models
import sqlalchemy as sa

from nova_lifecycle.adapters import types
from nova_lifecycle import clock
from nova_lifecycle.db import base

INSTANCES = models.Instance.__table__
KEYS = models.InstanceSystemMetadata.__table__
DEVICES = models.BlockDeviceMapping.__table__
EXTRA = models.InstanceExtra.__table__
INFO_CACHES = models.InstanceInfoCache.__table__
MAPPINGS = api_models.InstanceMapping.__table__
MIGRATIONS = models.Migration.__table__

# A hidden row is the other cell's copy, during a resize across cells.
_VISIBLE = sa.not_(sa.func.coalesce(INSTANCES.c.hidden, False))
EXISTS = sa.and_(INSTANCES.c.deleted == 0, _VISIBLE)
#: The same rows. "+ 0" keeps the index that starts with this column, which
#: matches nearly every row, from being preferred to a better one.
EXISTS_UNINDEXED = sa.and_(INSTANCES.c.deleted + 0 == 0, _VISIBLE)

UNPROTECTED = sa.not_(sa.func.coalesce(INSTANCES.c.disable_terminate, False))

# Decorators that give a function a transaction in the context's cell.
reader = db.pick_context_manager_reader
writer = base.retrying(db.pick_context_manager_writer)

#: The longest value that system_metadata holds.
MAX_VALUE_LENGTH = 255

#: system_metadata keys to write; None removes one.
Keys: ty.TypeAlias = abc.Mapping[str, str | None]


@dataclasses.dataclass(frozen=True)
class Seen:
    """The columns that a decision about a server rests on."""

    uuid: str
    host: str | None
    vm_state: str
    task_state: str | None
    locked: bool
    deleted_at: datetime.datetime | None
    terminated_at: datetime.datetime | None

    @classmethod
    def of(cls, server: ty.Any) -> 'Seen':
        """Copy the columns from an Instance or from a row."""
        return cls(
            server.uuid, server.host, server.vm_state, server.task_state,
            bool(server.locked),
            server.deleted_at and clock.normalize(server.deleted_at),
            server.terminated_at and clock.normalize(server.terminated_at))


def key_value(name: str) -> sa.ScalarSelect[ty.Any]:
    """Select one system_metadata value of the enclosing query's server."""
    return sa.select(KEYS.c.value).where(
        KEYS.c.instance_uuid == INSTANCES.c.uuid, KEYS.c.key == name,
        KEYS.c.deleted == 0).limit(1).scalar_subquery()


def _unchanged(seen: Seen) -> sa.ColumnElement[bool]:
    columns = INSTANCES.c
    conditions = [
        columns[name] == getattr(seen, name)
        for name in ('uuid', 'host', 'vm_state', 'task_state')]
    conditions.append(sa.func.coalesce(columns.locked, False) == seen.locked)
    for name in ('deleted_at', 'terminated_at'):
        moment = getattr(seen, name)
        if moment is None:
            conditions.append(columns[name].is_(None))
        else:
            # To the second: only some databases keep fractions.
            conditions.append(columns[name] >= moment)
            conditions.append(
                columns[name] < moment + datetime.timedelta(seconds=1))
    return sa.and_(*conditions)


@writer
def swap(
    context: types.Context,
    servers: abc.Sequence[Seen],
    values: abc.Mapping[str, ty.Any],
    keys: Keys | None = None,
    unprotected: bool = False,
) -> int:
    """Write columns of those servers that are still as they were seen.

    :param keys: written in the same transaction; for one server only.
    :param unprotected: leave out those that are protected by now.
    :returns: how many servers were written.
    """
    count = context.session.execute(
        sa.update(INSTANCES)
        .where(INSTANCES.c.deleted == 0,
               INSTANCES.c.uuid.in_([seen.uuid for seen in servers]),
               sa.or_(sa.false(), *map(_unchanged, servers)),
               UNPROTECTED if unprotected else sa.true())
        .values(updated_at=clock.now(), **values)).rowcount
    if count and keys:
        (seen,) = servers
        _write_keys(context, seen.uuid, keys)
    return count


@writer
def drop_owner_lock(context: types.Context, seen: Seen) -> bool:
    """Unlock a server, unless an administrator has locked it meanwhile."""
    count = context.session.execute(
        sa.update(INSTANCES)
        .where(INSTANCES.c.deleted == 0, INSTANCES.c.locked_by == 'owner',
               _unchanged(seen))
        .values(locked=False, locked_by=None)).rowcount
    if count:
        _write_keys(context, seen.uuid, {'locked_reason': None})
    return bool(count)


def _write_keys(context: types.Context, uuid: str, keys: Keys) -> None:
    context.session.execute(sa.delete(KEYS).where(
        KEYS.c.instance_uuid == uuid, KEYS.c.key.in_(list(keys))))
    new_rows = [
        {'instance_uuid': uuid, 'key': key, 'value': value[:MAX_VALUE_LENGTH]}
        for key, value in keys.items() if value is not None]
    if new_rows:
        context.session.execute(sa.insert(KEYS), new_rows)


@dataclasses.dataclass(frozen=True)
class Filters:
    project_id: str | None = None
    host: str | None = None
    name: str | None = None

    def conditions(self) -> list[sa.ColumnElement[bool]]:
        return [column == value for column, value in (
            (INSTANCES.c.project_id, self.project_id),
            (INSTANCES.c.host, self.host),
            (INSTANCES.c.display_name, self.name)) if value is not None]
