# SPDX-License-Identifier: Apache-2.0
"""Read and change migration records."""

from collections import abc
import dataclasses
import datetime
import typing as ty

from nova import exception
from nova import objects
import oslo_messaging as messaging
import sqlalchemy as sa

from nova_lifecycle.adapters.nova import rows
from nova_lifecycle.adapters.nova import rpc
from nova_lifecycle.adapters import types
from nova_lifecycle import clock
from nova_lifecycle import states

Migration: ty.TypeAlias = ty.Any

ENDED = (
    'confirmed', 'reverted', 'error', 'failed', 'completed', 'cancelled',
    'done')


@dataclasses.dataclass(frozen=True)
class Progress:
    """A server and one of its migration records, read in one statement."""

    #: None if the server is deleted, or has no host.
    host: str | None
    task_state: str | None
    #: None if there is no such record.
    status: str | None
    destination: str | None


@rows.reader
def progress(
    context: types.Context, migration_ids: abc.Mapping[str, int | None],
) -> dict[str, Progress]:
    """Read the migrations that are given, by their servers' ids."""
    server, migration = rows.INSTANCES.c, rows.MIGRATIONS.c
    found = {
        uuid: Progress(*rest) for uuid, *rest in context.session.execute(
            sa.select(server.uuid, server.host, server.task_state,
                      migration.status, migration.dest_compute)
            .outerjoin(rows.MIGRATIONS, sa.and_(
                migration.instance_uuid == server.uuid,
                migration.id.in_(
                    [each for each in migration_ids.values() if each])))
            .where(server.deleted == 0, server.uuid.in_(migration_ids)))}
    gone = Progress(None, None, None, None)
    return {uuid: found.get(uuid, gone) for uuid in migration_ids}


def swap_status(
    context: types.Context, migration_id: int, old: str, new: str,
    **values: str,
) -> bool:
    """Change a migration's status if it is ``old``, from any service."""
    try:
        return _swap_status(context, migration_id, old, new, values)
    except messaging.MessagingException as error:
        if not rpc.lacks_plugin(error):
            raise
    # Nova's own evacuate has to work while the conductors await the plugin.
    migration = objects.Migration.get_by_id(context, migration_id)
    if migration.status != old:
        return False
    for name, value in {'status': new, **values}.items():
        setattr(migration, name, value)
    migration.save()
    return True


@rpc.near_database('swap_migration_status')
@rows.writer
def _swap_status(
    context: types.Context, migration_id: int, old: str, new: str,
    values: abc.Mapping[str, str],
) -> bool:
    return bool(context.session.execute(
        sa.update(rows.MIGRATIONS)
        .filter_by(id=migration_id, status=old, deleted=0)
        .values(status=new, updated_at=clock.now(), **values)).rowcount)


def evacuations(
    context: types.Context, host: str, statuses: abc.Sequence[str],
) -> list[Migration]:
    """List the evacuations from a host and to it."""
    return list(objects.MigrationList.get_by_filters(context, {
        'host': host, 'migration_type': 'evacuation', 'status': statuses}))


def past_visitors(context: types.Context, host: str) -> set[str]:
    """Return the servers that have moved, or tried to, to or from a host."""
    return {
        each.instance_uuid for each in objects.MigrationList.get_by_filters(
            context.elevated(), {'host': host})
        if each.status != states.ACCEPTED or each.source_compute == host}


def is_latest_here(
    context: types.Context, host: str, migration: Migration,
) -> bool:
    """Whether no later move of any kind has involved this host."""
    return migration.id == max(
        each.id for each in objects.MigrationList.get_by_filters(
            context, {'host': host, 'instance_uuid': migration.instance_uuid}))


def status_of(context: types.Context, migration_id: int) -> str | None:
    """Return None for the record of a deleted server."""
    try:
        migration = objects.Migration.get_by_id(context, migration_id)
    except exception.MigrationNotFound:
        return None
    return None if migration.deleted else migration.status


def is_being_evacuated(
    context: types.Context, server_id: str, host: str,
) -> bool:
    return bool(objects.MigrationList.get_by_filters(context, {
        'instance_uuid': server_id, 'source_compute': host,
        'migration_type': 'evacuation',
        'status': [states.ACCEPTED, states.BEGUN]}))


@dataclasses.dataclass(frozen=True)
class Unfinished:
    """A migration that has not ended."""

    id: int
    kind: str
    status: str
    source: str | None
    destination: str | None
    changed_at: datetime.datetime | None = None

    @property
    def awaits_confirmation(self) -> bool:
        return self.status in ('finished', 'confirming')


@rows.reader
def unfinished(context: types.Context, server_id: str) -> list[Unfinished]:
    column = rows.MIGRATIONS.c
    return [Unfinished(*row) for row in context.session.execute(
        sa.select(column.id, column.migration_type, column.status,
                  column.source_compute, column.dest_compute,
                  sa.func.coalesce(column.updated_at, column.created_at))
        .where(column.deleted == 0, column.instance_uuid == server_id,
               column.status.not_in(ENDED))
        .order_by(column.id.desc()))]


def of_server(context: types.Context, server_id: str) -> list[Migration]:
    """List a server's migrations, newest first."""
    return sorted(objects.MigrationList.get_by_filters(
        context.elevated(), {'instance_uuid': server_id}),
        key=lambda each: -each.id)


def is_changing_cell(context: types.Context, server_id: str) -> bool:
    return any(
        each.cross_cell_move and each.status not in ENDED
        for each in objects.MigrationList.get_by_filters(
            context.elevated(), {'instance_uuid': server_id}))
