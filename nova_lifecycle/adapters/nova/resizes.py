# SPDX-License-Identifier: Apache-2.0
"""Confirm, reopen or close a resize that was left open."""

import datetime
import typing as ty

from nova.compute import instance_actions
from nova.compute import power_state
from nova.compute import task_states
from nova.compute import vm_states
from nova import exception
from nova import objects
from nova.scheduler.client import report
from oslo_log import log as logging
import sqlalchemy as sa

from nova_lifecycle.adapters.nova import actions as action_log
from nova_lifecycle.adapters.nova import hosts
from nova_lifecycle.adapters.nova import migrations
from nova_lifecycle.adapters.nova import rows
from nova_lifecycle.adapters.nova import servers
from nova_lifecycle.adapters import placement
from nova_lifecycle.adapters import types
from nova_lifecycle import clock
from nova_lifecycle import states

LOG = logging.getLogger(__name__)

_MIGRATION = rows.MIGRATIONS.c
_BEFORE_FINISH = ('pre-migrating', 'migrating', 'post-migrating')


def _unconfirmed(
    context: types.Context, instance: types.Instance,
) -> objects.MigrationList:
    return objects.MigrationList.get_by_filters(context.elevated(), {
        'instance_uuid': instance.uuid, 'status': ['finished', 'confirming']})


def _claim(context: types.Context, migration: objects.Migration) -> bool:
    return migrations.swap_status(
        context, migration.id, 'finished', 'confirming')


def confirm(context: types.Context, instance: types.Instance) -> bool:
    """Confirm the resize and wait for that, as Nova does before any delete.

    :returns: False if the source is down, or someone else asked it first.
    """
    api = servers.compute_api()
    for migration in _unconfirmed(context, instance):
        try:
            source = api._get_source_compute_service(context, migration)
        except exception.NotFound:
            continue
        # A second confirmation would put the server in ERROR.
        if api.servicegroup_api.service_is_up(source) and _claim(
                context, migration):
            try:
                api._confirm_resize_on_deleting(context, instance)
            except Exception as error:
                LOG.warning('The source host did not confirm the resize: %s',
                            error, instance=instance)
            return True
    return False


def confirming_since(
    context: types.Context, instance: types.Instance,
) -> datetime.datetime | None:
    """Return when a confirmation last made progress; None if there is none."""
    return max((
        clock.normalize(migration.updated_at or migration.created_at)
        for migration in objects.MigrationList.get_by_filters(
            context.elevated(), {'instance_uuid': instance.uuid})
        if migration.status in ('confirming', 'confirmed') and
        instance.migration_context and
        migration.id == instance.migration_context.migration_id), default=None)


def set_aside(context: types.Context, instance: types.Instance) -> None:
    """Keep both disks: Nova neither reverts nor times out ``confirming``."""
    for migration in _unconfirmed(context, instance):
        _claim(context, migration)


def reopen(context: types.Context, instance: types.Instance) -> bool:
    """Let the resize be confirmed or reverted, unless the server moved on."""
    for migration in _unconfirmed(context, instance):
        if migration.dest_compute == instance.host:
            # From here on, the source drops a confirmation that it gets late.
            migrations.swap_status(
                context, migration.id, 'confirming', 'finished')
            if not action_log.is_running(
                    context, instance.uuid, instance_actions.CONFIRM_RESIZE):
                return True
            # It is removing its disks, so a revert would leave no copy.
            _claim(context, migration)
    return False


@rows.reader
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


def close_if_idle(context: types.Context, migration_id: int) -> None:
    migration = objects.Migration.get_by_id(context, migration_id)
    instance = servers.load(context, migration.instance_uuid)
    if instance is not None and not instance.task_state:
        _close(context, instance, migration)


def _close(
    context: types.Context, instance: types.Instance, migration: ty.Any,
) -> None:
    """Leave the server with room on its own host alone. No disk is touched."""
    # The migration holds the room on the source.
    if instance.host == migration.source_compute and (
            instance.host != migration.dest_compute or
            migration.status in _BEFORE_FINISH):
        report.report_client_singleton().move_allocations(
            context, migration.uuid, instance.uuid)
    placement.release_all(context, migration.uuid, 'migration')
    placement.release_all_but(context, instance.uuid, instance.host)
    spec = objects.RequestSpec.get_by_instance_uuid(context, instance.uuid)
    spec.flavor = instance.flavor
    spec.numa_topology = instance.numa_topology
    spec.pci_requests = instance.pci_requests
    spec.save()
    forget_resize(instance)
    migration.status = 'error'
    migration.save()


def forget_resize(instance: types.Instance) -> None:
    instance.drop_migration_context()
    instance.old_flavor = instance.new_flavor = None
    instance.save()


def confirm_for_evacuation(
    context: types.Context, instance: types.Instance,
    pending: migrations.Unfinished,
) -> None:
    """Confirm a resize, in the database alone if its source is down too.

    The same for a trashed server, which the source would bring back to life.
    """
    migration = objects.Migration.get_by_id(context, pending.id)
    if instance.vm_state != vm_states.SOFT_DELETED and (
        migration.cross_cell_move or hosts.state_of(
            context, migration.source_compute) is states.HostState.UP
    ):
        migration.status = 'confirming'
        migration.save()
        # The one way that Nova has to confirm and wait for the result.
        servers.compute_api()._confirm_resize_on_deleting(context, instance)
        return
    # In an order that can be repeated after a crash: the record goes last.
    action_log.start(context, instance, instance_actions.CONFIRM_RESIZE)
    report.report_client_singleton().delete_allocation_for_instance(
        context, migration.uuid, consumer_type='migration', force=False)
    forget_resize(instance)
    vm_state = instance.vm_state
    if vm_state == vm_states.RESIZED:
        running = instance.power_state == power_state.RUNNING
        vm_state = vm_states.ACTIVE if running else vm_states.STOPPED
    servers.swap(context, instance, {'old_vm_state': None}, vm_state=vm_state)
    migration.status = 'confirmed'
    migration.save()


def abandon(
    context: types.Context, instance: types.Instance,
    pending: migrations.Unfinished,
) -> None:
    """Undo a resize or cold migration that the dead host never began."""
    _close(context, instance, objects.Migration.get_by_id(context, pending.id))
    servers.swap(context, instance, {'old_vm_state': None}, task_state=None)


def half_reverted(
    context: types.Context, instance: types.Instance,
) -> objects.Migration | None:
    """Return the resize whose new host has let go, if the old has not begun.

    Until that does, the server may have no disk on the host that it names.
    """
    if instance.task_state != task_states.RESIZE_REVERTING or (
            not instance.migration_context):
        return None
    migration = objects.Migration.get_by_id(
        context.elevated(), instance.migration_context.migration_id)
    return migration if migration.status == 'reverted' and (
        migration.source_compute != instance.host and
        not migration.cross_cell_move) else None


def finish_revert(
    context: types.Context, instance: types.Instance, migration: ty.Any,
) -> None:
    action_log.start(context, instance, instance_actions.REVERT_RESIZE)
    servers.compute_api().compute_rpcapi.finish_revert_resize(
        context, instance, migration, migration.source_compute,
        objects.RequestSpec.get_by_instance_uuid(context, instance.uuid))
