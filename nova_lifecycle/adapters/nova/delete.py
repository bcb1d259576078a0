# SPDX-License-Identifier: Apache-2.0
"""Nova's steps for deleting a server, taken one at a time."""

from nova.compute import instance_actions
from nova.compute import task_states
from nova.compute import utils as compute_utils
from nova import exception
from nova import objects
from oslo_log import log as logging

from nova_lifecycle.adapters import glance
from nova_lifecycle.adapters.nova import rows
from nova_lifecycle.adapters.nova import servers
from nova_lifecycle.adapters import types

LOG = logging.getLogger(__name__)


def check_lock(context: types.Context, instance: types.Instance) -> None:
    if instance.locked and not context.is_admin:
        raise exception.InstanceIsLocked(instance_uuid=instance.uuid)


def delete_now(context: types.Context, instance: types.Instance) -> None:
    servers.compute_api().delete(context, instance)


def mark_mapping(context: types.Context, uuid: str, deleted: bool) -> None:
    """Tell the API database, which counts quota and stands in for a cell."""
    servers.compute_api()._update_queued_for_deletion(context, uuid, deleted)


def mappings_deleted(
    context: types.Context, uuids: list[str],
) -> dict[str, bool]:
    return {
        mapping.instance_uuid: mapping.queued_for_delete
        for mapping in objects.InstanceMappingList.get_by_instance_uuids(
            context, uuids)
        if 'queued_for_delete' in mapping}


def _actions(
    context: types.Context, uuid: str,
) -> list[objects.InstanceAction]:
    """Return the latest entries of the action log, the newest first."""
    return sorted(
        objects.InstanceActionList.get_by_instance_uuid(
            context, uuid, limit=100),
        key=lambda action: -action.id)


def is_untouched_since_delete(context: types.Context, uuid: str) -> bool:
    return [each.action for each in _actions(context, uuid)[:1]] == [
        instance_actions.DELETE]


def task_was_begun(context: types.Context, uuid: str) -> bool:
    """Return whether a service has taken up the server's latest task."""
    return any(
        objects.InstanceActionEventList.get_by_action(context, action.id)
        for action in [
            each for each in _actions(context, uuid) if each.action not in (
                instance_actions.LOCK, instance_actions.UNLOCK)][:1])


def is_running(context: types.Context, uuid: str, name: str) -> bool:
    """Return whether the latest such action has a step that has not ended."""
    return any(
        event.finish_time is None
        for action in [each for each in _actions(context, uuid)
                       if each.action == name][:1]
        for event in objects.InstanceActionEventList.get_by_action(
            context, action.id))


def record_soft_delete(
    context: types.Context, instance: types.Instance, by_host: bool,
) -> None:
    servers.start_action(context, instance, instance_actions.DELETE)
    mark_mapping(context, instance.uuid, deleted=True)
    if not by_host:
        # Nova's own notifications, which the host would have sent.
        with compute_utils.notify_about_instance_delete(
            servers.compute_api().notifier, context, instance, 'soft_delete',
        ):
            LOG.info('Moved to the trash in the database', instance=instance)


def cast_soft_delete(context: types.Context, instance: types.Instance) -> None:
    with servers.cast_may_be_lost(instance):
        servers.compute_api().compute_rpcapi.soft_delete_instance(
            context, instance)


def record_force_delete(
    context: types.Context, instance: types.Instance,
) -> None:
    servers.start_action(context, instance, instance_actions.DELETE)


def cast_terminate(context: types.Context, instance: types.Instance) -> None:
    if image_id := glance.snapshot_id(instance):
        # A compute without the plugin counts on the API for this.
        try:
            glance.delete(context, image_id)
        except Exception as error:
            LOG.warning('Left snapshot %s for the host to delete: %s',
                        image_id, error, instance=instance)
    with servers.cast_may_be_lost(instance):
        servers.compute_api().compute_rpcapi.terminate_instance(
            context, instance, instance.get_bdms())


def repeat_cast(
    manager: types.ComputeManager, context: types.Context, seen: rows.Seen,
) -> None:
    """Do on the host what the cast for a server's task would have it do."""
    instance = servers.load(context, seen.uuid)
    if instance is None:
        return
    if instance.task_state == task_states.SOFT_DELETING:
        manager.soft_delete_instance(context, instance)
    elif instance.task_state == task_states.RESTORING:
        manager.restore_instance(context, instance)


def guest_handle(row_id: int, uuid: str) -> types.Instance:
    """Return as much of a server as a driver needs to find its guest."""
    return objects.Instance(id=row_id, uuid=uuid)


def guest_power_state(
    manager: types.ComputeManager, instance: types.Instance,
) -> int:
    return manager._get_power_state(instance)


def power_off(
    manager: types.ComputeManager,
    context: types.Context,
    instance: types.Instance,
) -> None:
    manager._power_off_instance(context, instance, clean_shutdown=False)
