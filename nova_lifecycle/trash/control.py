# SPDX-License-Identifier: Apache-2.0
"""Read and change a trashed server's entry."""

import datetime

from nova.compute import task_states
from nova.compute import vm_states

from nova_lifecycle.adapters.nova import servers
from nova_lifecycle.adapters import types
from nova_lifecycle import clock
from nova_lifecycle import conf
from nova_lifecycle import exceptions
from nova_lifecycle import states
from nova_lifecycle.trash import entry


def read(instance: types.Instance) -> entry.Entry:
    return entry.Entry.read(instance, conf.CONF.reclaim_instance_interval)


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
    record = record.with_deadline(
        purge_at or record.deadline.purge_at or fresh,
        record.deadline.held if held is None else held)
    servers.swap(context, instance, record.keys,
                 deleted_at=record.deleted_at_column)
