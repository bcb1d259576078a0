# SPDX-License-Identifier: Apache-2.0
"""Read and change a trashed server's entry."""

import datetime
import typing as ty

from nova.compute import task_states
from nova.compute import vm_states

from nova_lifecycle.adapters.nova import attachments
from nova_lifecycle.adapters.nova import delete as nova_delete
from nova_lifecycle.adapters.nova import hosts
from nova_lifecycle.adapters.nova import locks
from nova_lifecycle.adapters.nova import rows
from nova_lifecycle.adapters.nova import servers
from nova_lifecycle.adapters import types
from nova_lifecycle import clock
from nova_lifecycle import conf
from nova_lifecycle import exceptions
from nova_lifecycle import states
from nova_lifecycle.trash import entry
from nova_lifecycle.trash import notifications
from nova_lifecycle.trash import retention


def read(instance: types.Instance) -> entry.Entry:
    return entry.Entry.read(instance, conf.CONF.reclaim_instance_interval)


def write(
    context: types.Context, instance: types.Instance,
    keys: rows.Keys | None = None, **values: ty.Any,
) -> None:
    """Do ``servers.swap``, but let a lock or an unlock come in between."""
    try:
        servers.swap(context, instance, keys, **values)
    except exceptions.ServerChanged:
        current = servers.load(context, instance.uuid, ())
        if current is None or current.locked == instance.locked:
            raise
        servers.mirror(instance, {'locked': current.locked})
        servers.swap(context, instance, keys, **values)


def with_grace(record: entry.Entry) -> entry.Entry:
    return record.kept_until(
        clock.after(conf.CONF.lifecycle.trash_restore_grace))


def refuse_if_destroyed(instance: types.Instance) -> None:
    # The row outlives the disks by a moment; longer if the host dies then.
    if instance.vm_state == vm_states.DELETED:
        raise exceptions.NotFound(
            f'Server {instance.uuid} is already deleted for good.')


def refuse_if_busy(instance: types.Instance, outcome: str) -> None:
    if instance.task_state is not None:
        doing = {
            task_states.SOFT_DELETING: 'being powered off for the trash',
            task_states.RESTORING: 'being restored',
            entry.RESERVED: 'being restored',
            task_states.SHELVING_OFFLOADING: 'giving up its host',
            states.TRANSFER_TASK: 'being transferred',
        }.get(instance.task_state, 'being moved to another host')
        raise exceptions.Busy(
            f'Server {instance.uuid} cannot be {outcome} while it is {doing}. '
            f'Check its state again in a moment.')


def call_off_upload(context: types.Context, instance: types.Instance) -> None:
    """Nobody has to wait for an offload that has destroyed nothing yet."""
    if states.is_trashed(instance) and instance.task_state in entry.UPLOADING:
        servers.swap(context, instance, task_state=None)


def idle_entry(instance: types.Instance, outcome: str) -> entry.Entry:
    """Return the entry of a server that nothing is at work on, or refuse."""
    if instance.task_state == task_states.SOFT_DELETING:
        refuse_if_busy(instance, outcome)
    if not states.is_trashed(instance):
        raise exceptions.NotInTrash(
            f'Server {instance.uuid} cannot be {outcome}: it is not in the '
            f'trash, and its vm_state is {instance.vm_state}.')
    record = read(instance)
    if record.purge_begun:
        raise exceptions.PurgeBegun(
            f'Server {instance.uuid} cannot be {outcome}: its purge has '
            f'begun, and cannot be undone.')
    refuse_if_busy(instance, outcome)
    return record


def update(
    context: types.Context,
    instance: types.Instance,
    held: bool | None = None,
    purge_at: datetime.datetime | None = None,
) -> None:
    """Hold or release a server, or move its deadline."""
    if purge_at and not (
            clock.now() <= purge_at <= clock.after(entry.MAX_RETENTION)):
        raise exceptions.BadRequest(
            f'purge_at must be between now ({clock.to_text(clock.now())}) and '
            f'ten years from now. To purge the server now, use the '
            f'forceDelete action; to keep it without end, set held.')
    call_off_upload(context, instance)
    record = idle_entry(instance, 'changed')
    # With no deadline at all, Nova's own task would purge it at once.
    fresh = clock.after(max(
        min(conf.CONF.reclaim_instance_interval, entry.MAX_INTERVAL),
        conf.CONF.lifecycle.trash_restore_grace))
    was = record.deadline
    record = record.with_deadline(
        purge_at or record.deadline.purge_at or fresh,
        record.deadline.held if held is None else held)
    servers.swap(context, instance, record.keys,
                 deleted_at=record.deleted_at_column)
    notifications.about_update(context, instance, was, record.deadline)


def check_own_deadline(
    context: types.Context, instance: types.Instance,
    purge_at: datetime.datetime,
) -> None:
    """Refuse a deadline that only an administrator may set."""
    record = read(instance)
    locks.check_lock(context, instance)
    if record.deadline.held:
        raise exceptions.Held(
            f'Server {instance.uuid} is held in the trash, so only an '
            f'administrator can change its deadline.')
    seconds = retention.for_project(context, instance.project_id).seconds
    latest = max(
        (record.deleted_at or clock.now()) + datetime.timedelta(0, seconds),
        record.deadline.purge_at or clock.now())
    if purge_at > latest:
        raise exceptions.Forbidden(
            f"The project's retention allows no purge_at after "
            f'{clock.to_text(latest)}. Restore the server, or ask an '
            f'administrator to hold it.')
    if purge_at < (record.deadline.purge_at or latest) and (
            not nova_delete.may_force(context, instance)):
        raise exceptions.Forbidden(
            'Policy does not let you purge this server, so you cannot bring '
            'its deadline nearer either. Ask an administrator.')


def detach_port(
    context: types.Context, instance: types.Instance, port_id: str,
) -> None:
    """Free a port of a server that keeps its attachments."""
    call_off_upload(context, instance)
    idle_entry(instance, 'changed')
    if port_id not in [vif['id'] for vif in instance.get_network_info()]:
        raise exceptions.NotFound(
            f'Port {port_id} is not attached to server {instance.uuid}.')
    host_state = hosts.state_for(context, instance)
    if host_state is states.HostState.SILENT:
        raise exceptions.Busy(
            f'The host of server {instance.uuid} is not answering, and may '
            f'still use the port. Try again once it is back or forced down.')
    attachments.detach_port(
        context, instance, port_id, host_state is states.HostState.UP)
    notifications.about_port(context, instance, port_id)
