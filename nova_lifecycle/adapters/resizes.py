# SPDX-License-Identifier: Apache-2.0
"""A resize that awaits confirmation, when its server goes to the trash."""

from nova import objects

from nova_lifecycle.adapters import servers
from nova_lifecycle.adapters import types


def _unconfirmed(
    context: types.Context, instance: types.Instance,
) -> objects.MigrationList:
    return objects.MigrationList.get_by_filters(context.elevated(), {
        'instance_uuid': instance.uuid, 'status': ['finished', 'confirming']})


def confirm_or_set_aside(
    context: types.Context, instance: types.Instance, host_up: bool,
) -> None:
    """Confirm the resize and wait for that, as Nova does before any delete.

    While either host is down it stays unconfirmed, with both disks.
    """
    api = servers.compute_api()
    can_confirm = host_up
    for migration in _unconfirmed(context, instance):
        can_confirm = can_confirm and api.servicegroup_api.service_is_up(
            api._get_source_compute_service(context, migration))
        # Nova neither reverts nor times out a migration with this status.
        migration.status = 'confirming'
        migration.save()
    if can_confirm:
        api._confirm_resize_on_deleting(context, instance)
        instance.refresh()


def reopen(context: types.Context, instance: types.Instance) -> bool:
    """Let the resize be confirmed or reverted, unless the server moved on."""
    for migration in _unconfirmed(context, instance):
        if migration.dest_compute == instance.host:
            migration.status = 'finished'
            migration.save()
            return True
    return False
