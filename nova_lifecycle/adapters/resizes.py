# SPDX-License-Identifier: Apache-2.0
"""A resize that awaits confirmation, when its server goes to the trash."""

import datetime

from nova.compute import instance_actions
from nova import exception
from nova import objects
from oslo_log import log as logging

from nova_lifecycle.adapters.nova import delete as nova_delete
from nova_lifecycle.adapters.nova import evacuate
from nova_lifecycle.adapters.nova import servers
from nova_lifecycle.adapters import types
from nova_lifecycle import clock

LOG = logging.getLogger(__name__)


def _unconfirmed(
    context: types.Context, instance: types.Instance,
) -> objects.MigrationList:
    return objects.MigrationList.get_by_filters(context.elevated(), {
        'instance_uuid': instance.uuid, 'status': ['finished', 'confirming']})


def _claim(context: types.Context, migration: objects.Migration) -> bool:
    return evacuate.swap_status(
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
            evacuate.swap_status(
                context, migration.id, 'confirming', 'finished')
            if not nova_delete.is_running(
                    context, instance.uuid, instance_actions.CONFIRM_RESIZE):
                return True
            # It is removing its disks, so a revert would leave no copy.
            _claim(context, migration)
    return False
