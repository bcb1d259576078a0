# SPDX-License-Identifier: Apache-2.0
"""Close the resizes and cold migrations that nobody will end."""

import datetime

from nova.compute import vm_states
from nova.db.main import api as db
from nova.db.main import models
from nova import objects
from nova.scheduler.client import report
import sqlalchemy as sa

from nova_lifecycle.adapters.nova import rows
from nova_lifecycle.adapters.nova import scheduler
from nova_lifecycle.adapters.nova import servers
from nova_lifecycle.adapters import types

_MIGRATION = models.Migration.__table__.c
_BEFORE_FINISH = ('pre-migrating', 'migrating', 'post-migrating')


@db.pick_context_manager_reader
def abandoned(context: types.Context, since: datetime.datetime) -> list[int]:
    """Find open resizes whose servers have been reset, and gone on."""
    server = rows.INSTANCES.c
    return list(context.session.scalars(
        sa.select(_MIGRATION.id)
        .join(rows.INSTANCES, server.uuid == _MIGRATION.instance_uuid)
        .where(_MIGRATION.deleted == 0, rows.EXISTS_UNINDEXED,
               _MIGRATION.migration_type.in_(['resize', 'migration']),
               _MIGRATION.status.in_(
                   [*_BEFORE_FINISH, 'finished', 'confirming', 'reverting']),
               sa.not_(sa.func.coalesce(_MIGRATION.cross_cell_move, False)),
               sa.func.coalesce(
                   _MIGRATION.updated_at, _MIGRATION.created_at) <= since,
               server.task_state.is_(None),
               server.vm_state.not_in(
                   [vm_states.RESIZED, vm_states.SOFT_DELETED]))))


def close(context: types.Context, migration_id: int) -> None:
    """Leave the server with room on its own host alone. No disk is touched."""
    migration = objects.Migration.get_by_id(context, migration_id)
    instance = servers.load(context, migration.instance_uuid)
    if instance is None or instance.task_state:
        return
    placement = report.report_client_singleton()
    # The migration holds the room on the source.
    if instance.host == migration.source_compute and (
            instance.host != migration.dest_compute or
            migration.status in _BEFORE_FINISH):
        placement.move_allocations(context, migration.uuid, instance.uuid)
    placement.delete_allocation_for_instance(
        context, migration.uuid, 'migration', force=True)
    scheduler.release_all_but(context, instance.uuid, instance.host)
    spec = objects.RequestSpec.get_by_instance_uuid(context, instance.uuid)
    spec.flavor = instance.flavor
    spec.save()
    migration.status = 'error'
    migration.save()
