# SPDX-License-Identifier: Apache-2.0
"""Put a server in the trash."""

import time
import typing as ty

from nova.compute import task_states
from nova.compute import vm_states

from nova_lifecycle.adapters.nova import actions as action_log
from nova_lifecycle.adapters.nova import cells
from nova_lifecycle.adapters.nova import delete as nova_delete
from nova_lifecycle.adapters.nova import hosts
from nova_lifecycle.adapters.nova import locks
from nova_lifecycle.adapters.nova import resizes
from nova_lifecycle.adapters.nova import servers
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
from nova_lifecycle.trash import purge
from nova_lifecycle.trash import queries
from nova_lifecycle.trash import release
from nova_lifecycle.trash import retention
from nova_lifecycle.trash import rules

#: Seconds that a DELETE waits for someone else's confirmation of a resize.
CONFIRM_WAIT = 5


def delete(context: types.Context, instance: types.Instance) -> None:
    """Answer a user's DELETE."""
    if release.is_under_way(instance):
        # It still shows, so a stock delete would be taken again. This user's
        # token may also reach a service that the workers cannot.
        action_log.start(context, instance, 'delete')
        _release(context, instance)
        return
    _refuse_if_trashed(instance)
    seconds = retention.for_project(context, instance.project_id).seconds
    if (not seconds or not instance.launched_at or
            instance.vm_state == vm_states.DELETED or
            instance.task_state == task_states.DELETING):
        # Left to itself, Nova would soft-delete where nothing is to be kept.
        purge.delete_for_good(context, instance, force=False)
    else:
        move_to_trash(context, instance, seconds)


def _refuse_if_trashed(instance: types.Instance) -> None:
    if instance.task_state == task_states.RESTORING:
        raise exceptions.Busy(
            f'Server {instance.uuid} is being restored. Delete it once that '
            f'has finished.')
    if states.is_trashed_or_entering(instance):
        raise exceptions.NotFound(
            f'Server {instance.uuid} is already deleted. To purge it from the '
            f'trash now, use the forceDelete action.')


def check_room(context: types.Context, instance: types.Instance) -> None:
    kept_for = retention.for_project(context, instance.project_id)
    if kept_for.max_servers is None:
        return
    counts, _down = cells.gather(
        context, lambda cell: queries.count(cell, kept_for.project_id))
    if sum(counts.values()) >= kept_for.max_servers:
        raise exceptions.TrashFull(
            f"The project's trash is full: it may hold {kept_for.max_servers} "
            f'servers. Purge one ("openstack server trash purge"), delete '
            f'this one for good with the forceDelete action, or ask an '
            f'administrator to raise the limit.')


def _awaits_confirmation(instance: types.Instance) -> bool:
    return instance.vm_state == vm_states.RESIZED and not instance.task_state


def _confirm_resize(context: types.Context, instance: types.Instance) -> None:
    """Have the resize confirmed, unless its source is down or hangs."""
    if resizes.confirm(context, instance):
        instance.refresh()
        return
    since = resizes.confirming_since(context, instance)
    if since is None or clock.now() - since >= rules.PATIENCE:
        instance.refresh()
        return
    for _ in range(CONFIRM_WAIT * 4):
        time.sleep(0.25)
        instance.refresh()
        if not _awaits_confirmation(instance):
            return
    raise exceptions.Busy(
        f'The resize of server {instance.uuid} is being confirmed. Delete it '
        f'again in a moment, or in two minutes if its old host hangs.')


def _can_interrupt(
    context: types.Context, instance: types.Instance, host_up: bool,
) -> bool:
    if rules.can_interrupt(instance.task_state, host_up):
        return True
    changed_at = clock.normalize(instance.updated_at or instance.created_at)
    return instance.task_state != task_states.DELETING and rules.is_abandoned(
        clock.now() - changed_at,
        action_log.task_was_begun(context, instance.uuid))


def move_to_trash(
    context: types.Context, instance: types.Instance, retention_seconds: int,
) -> None:
    """The one door into the trash, for a launched server. It may refuse."""
    locks.check_lock(context, instance)
    hooks.guard(hooks.TRASH, context, instance)
    host_up = hosts.can_reach(context, instance)
    if host_up and _awaits_confirmation(instance):
        _confirm_resize(context, instance)
    _refuse_if_trashed(instance)
    control.refuse_if_destroyed(instance)
    if not _can_interrupt(context, instance, host_up):
        raise exceptions.Busy(
            f'Server {instance.uuid} cannot go to the trash while its task '
            f'state is {instance.task_state}. Wait for that to end, or '
            f'delete it for good with the forceDelete action. A task that is '
            f'stuck stops blocking after an hour, or twelve if it had begun.')

    frees_hostname = bool(conf.CONF.osapi_compute_unique_server_name_scope)
    record = entry.Entry(
        entry.Deadline(clock.after(retention_seconds), held=False, ours=True),
        deleted_at=clock.now(),
        deleted_by=context.user_id,
        previous_state=rules.state_to_remember(
            instance.vm_state, instance.task_state),
        hostname=instance.hostname if frees_hostname else None,
        purge_begun=False,
        purge_error=None)
    releases = retention.for_project(
        context, instance.project_id).attachments == retention.RELEASE
    by_host = host_up and (releases or rules.needs_power_off(
        instance.vm_state, instance.task_state, instance.power_state))
    values: dict[str, ty.Any] = (
        {'task_state': task_states.SOFT_DELETING} if by_host or releases else
        {'vm_state': vm_states.SOFT_DELETED, 'task_state': None})
    if frees_hostname:
        values['hostname'] = instance.uuid
    unconfirmed = _awaits_confirmation(instance)
    interrupted = vm_states.RESIZED if unconfirmed else instance.task_state
    servers.swap_unprotected(
        context, instance,
        {**entry.NO_KEYS, **record.keys, entry.INTERRUPTED: interrupted,
         entry.IGNORES_LOCK: 'True',
         entry.RELEASE: entry.WANTED if releases else None},
        deleted_at=record.deleted_at_column, terminated_at=None, progress=0,
        **values)
    if unconfirmed:
        resizes.set_aside(context, instance)

    nova_delete.record_soft_delete(context, instance, by_host)
    notifications.send(context, 'trashed', instance, record)
    if releases:
        _release(context, instance)
    elif by_host:
        servers.cast(context, instance, 'soft_delete_instance')


def _release(context: types.Context, instance: types.Instance) -> None:
    host_state = hosts.state_for(context, instance)
    # The delete stands, and a worker finishes what fails here.
    with runtime.sparing(instance.uuid):
        release.advance(context, instance, host_state)
    if host_state is states.HostState.UP and release.is_under_way(instance):
        servers.cast(context, instance, 'soft_delete_instance')


def finish_in_database(
    context: types.Context, instance: types.Instance,
) -> None:
    servers.swap(
        context, instance, vm_state=vm_states.SOFT_DELETED, task_state=None)
