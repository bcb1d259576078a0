# SPDX-License-Identifier: Apache-2.0
"""Destroy trashed servers, and everything that they hold.

A purge first asks each service that it will need whether it is there, while
the server can still be restored. Then it claims the server, and there is no
way back: a step that fails is tried again until nothing is left.
"""

from collections import abc
import contextlib
import dataclasses

from nova.compute import task_states
from nova.compute import vm_states
from oslo_log import log as logging

from nova_lifecycle.adapters.nova import actions as action_log
from nova_lifecycle.adapters.nova import contexts
from nova_lifecycle.adapters.nova import delete as nova_delete
from nova_lifecycle.adapters.nova import hosts
from nova_lifecycle.adapters.nova import locks
from nova_lifecycle.adapters.nova import rbd
from nova_lifecycle.adapters.nova import rows
from nova_lifecycle.adapters.nova import servers
from nova_lifecycle.adapters.nova import storage
from nova_lifecycle.adapters import types
from nova_lifecycle import clock
from nova_lifecycle import conf
from nova_lifecycle import exceptions
from nova_lifecycle.runtime import hooks
from nova_lifecycle.runtime import workers as runtime
from nova_lifecycle import states
from nova_lifecycle.trash import control
from nova_lifecycle.trash import entry
from nova_lifecycle.trash import notifications
from nova_lifecycle.trash import remains
from nova_lifecycle.trash import rules

LOG = logging.getLogger(__name__)

#: Servers that are loaded and claimed together.
BATCH_SIZE = 20


def _claim_values() -> dict[str, object]:
    return {'task_state': task_states.DELETING, 'terminated_at': clock.now()}


def purge_due(
    context: types.Context,
    due: abc.Sequence[rows.Seen],
    manager: types.ComputeManager | None = None,
) -> None:
    """Purge those of a batch of servers that are still as they were seen.

    :param manager: their host's; None where no host can do it.
    """
    instances = [
        instance for instance in servers.load_many(
            context, [seen.uuid for seen in due], nova_delete.SERVER_ATTRS)
        if rows.Seen.of(instance) in due]
    disks = storage.block_devices(context, instances)
    ready = [instance for instance in instances
             if _may_begin(context, instance, disks[instance.uuid])]
    claimed = _claim(context, ready)
    if any(storage.has_volumes(disks[each.uuid]) for each in claimed):
        # Until the claim, a volume could be detached in order to keep it.
        disks = storage.block_devices(context, claimed)
    for instance in claimed:
        with locks.host_lock(instance.uuid):
            _purge_claimed(context, instance, disks[instance.uuid], manager)


def _may_begin(
    context: types.Context,
    instance: types.Instance,
    disks: storage.BlockDevices,
) -> bool:
    try:
        if not instance.terminated_at:
            _pass_door(context, instance)
        nova_delete.check_services(context, instance, disks)
    except (nova_delete.Failed, exceptions.LifecycleError) as error:
        _record_failure(context, instance, error)
        return False
    return True


def _claim(
    context: types.Context, instances: list[types.Instance],
) -> list[types.Instance]:
    if not instances:
        return []
    values = _claim_values()
    count = servers.swap_many(
        context, [rows.Seen.of(instance) for instance in instances], values)
    if count == len(instances):
        for instance in instances:
            servers.mirror(instance, values)
        return instances
    if not count:
        return []
    return [
        instance for instance in servers.load_many(
            context, [each.uuid for each in instances],
            nova_delete.SERVER_ATTRS)
        if _is_claimed(instance)]


def _is_claimed(instance: types.Instance) -> bool:
    return (states.is_trashed(instance) and
            instance.task_state == task_states.DELETING)


def finish(
    context: types.Context,
    uuid: str,
    manager: types.ComputeManager | None = None,
) -> None:
    """Purge a server that is claimed already."""
    with locks.host_lock(uuid):
        instance = servers.load(context, uuid, nova_delete.SERVER_ATTRS)
        if instance is not None and _is_claimed(instance):
            disks = storage.block_devices(context, [instance])
            _purge_claimed(context, instance, disks[uuid], manager)


def _purge_claimed(
    context: types.Context,
    instance: types.Instance,
    disks: storage.BlockDevices,
    manager: types.ComputeManager | None,
) -> None:
    LOG.info('Purging from the trash', instance=instance)
    record = control.read(instance)
    try:
        if (record.previous_state in (vm_states.RESIZED, vm_states.ERROR) or
                entry.INTERRUPTED in instance.system_metadata):
            nova_delete.release_unfinished_moves(context, instance)
        # First, as Glance keeps a snapshot while a disk is a clone of it.
        disks_remain = bool(
            instance.host and not manager and
            not remains.remove(context, instance) and
            storage.own_disks(instance, disks))
        if manager:
            rbd.clear_unfinished_snapshots(manager, context, instance)
        left = nova_delete.destroy(context, instance, disks, manager)
    except nova_delete.Failed as error:
        current = servers.load(context, instance.uuid)
        if current is not None:
            # Nova may have left it in ERROR or DELETED, and nothing retries
            # those. terminated_at stays, to refuse a restore.
            _record_failure(
                context, current, error, vm_state=vm_states.SOFT_DELETED,
                task_state=None,
                terminated_at=current.terminated_at or clock.now())
    else:
        with runtime.sparing(instance.uuid):
            # Nova gives up in silence on an image that Ceph will not remove.
            disks_remain |= bool(
                manager and rbd.has_images(manager, instance.uuid))
        _record_end(
            context, instance, record, rules.what_remains(left, disks_remain))


def _record_end(
    context: types.Context,
    instance: types.Instance,
    record: entry.Entry,
    note: str | None,
) -> None:
    notifications.send(context, 'purged', instance,
                       dataclasses.replace(record, purge_error=note))
    if not note:
        return
    LOG.warning('%s', note, instance=instance)
    # The action log outlives the server, and its owner can read it.
    context = contexts.renewed(context).elevated(read_deleted='yes')
    try:
        action_log.record_failure(
            context, instance.uuid, context.request_id, 'lifecycle_purge',
            note, conf.CONF.host)
    except Exception:
        LOG.exception('Could not log what the purge left', instance=instance)


def _record_failure(
    context: types.Context,
    instance: types.Instance,
    error: Exception,
    **values: object,
) -> None:
    LOG.warning('The purge has to wait. %s', error, instance=instance)
    reason = str(error)[:rows.MAX_VALUE_LENGTH]
    is_news = reason != instance.system_metadata.get(entry.PURGE_ERROR)
    with contextlib.suppress(exceptions.ServerChanged):
        if is_news or values:
            servers.swap(
                context, instance, {entry.PURGE_ERROR: reason}, **values)
        if is_news:
            notifications.send(
                context, 'purge_failed', instance, control.read(instance))


def check_not_held(context: types.Context, instance: types.Instance) -> None:
    if (states.is_trashed_or_entering(instance) and
            control.read(instance).deadline.held):
        raise exceptions.Held(
            f'Server {instance.uuid} is held in the trash. An administrator '
            f'has to release the hold before it can be purged.')


def _pass_door(context: types.Context, instance: types.Instance) -> None:
    """The one door to a final delete, by request or at a deadline."""
    locks.check_lock(context, instance)
    hooks.guard(hooks.DESTROY, context, instance)


def delete_for_good(
    context: types.Context, instance: types.Instance, force: bool,
) -> None:
    """Have Nova delete a server that is not in the trash."""
    _pass_door(context, instance)
    nova_delete.delete_now(context, instance, force)
    notifications.about_final_delete(context, instance)
    hooks.after(hooks.DESTROY, context, instance)


def purge_now(context: types.Context, instance: types.Instance) -> None:
    """Answer a user's forceDelete of a server in or on its way to the trash.

    Nova would leave the latter in the task state ``deleting``, with no cast.
    """
    control.refuse_if_destroyed(instance)
    if not states.is_trashed_or_entering(instance):
        raise exceptions.NotInTrash(
            f'Server {instance.uuid} is not in the trash, so it was not '
            f'purged. It may have just been restored.')
    _pass_door(context, instance)
    control.call_off_upload(context, instance)
    if instance.task_state not in (
            task_states.DELETING, task_states.SOFT_DELETING):
        control.refuse_if_busy(instance, 'purged')
    servers.swap(
        context, instance,
        {entry.PURGE_ERROR: None, entry.ASKED_BY: context.user_id},
        vm_state=vm_states.SOFT_DELETED, **_claim_values())
    action_log.start(context, instance, 'delete')
    if hosts.can_reach(context, instance):
        nova_delete.cast_terminate(context, instance)
    else:
        finish(context, instance.uuid)
