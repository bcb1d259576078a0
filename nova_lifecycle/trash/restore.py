# SPDX-License-Identifier: Apache-2.0
"""Take a server out of the trash."""

import contextlib
import typing as ty

from nova.compute import task_states
from nova.compute import vm_states

from nova_lifecycle.adapters.nova import actions as action_log
from nova_lifecycle.adapters.nova import delete as nova_delete
from nova_lifecycle.adapters.nova import groups
from nova_lifecycle.adapters.nova import hosts
from nova_lifecycle.adapters.nova import locks
from nova_lifecycle.adapters.nova import quota
from nova_lifecycle.adapters.nova import resizes
from nova_lifecycle.adapters.nova import servers
from nova_lifecycle.adapters import types
from nova_lifecycle import exceptions
from nova_lifecycle.runtime import hooks
from nova_lifecycle.trash import control
from nova_lifecycle.trash import entry
from nova_lifecycle.trash import gaps
from nova_lifecycle.trash import notifications
from nova_lifecycle.trash import rules


def restore(context: types.Context, instance: types.Instance) -> None:
    """Answer a user's restore."""
    if instance.task_state in entry.UPLOADING:
        locks.check_lock(context, instance)
        control.call_off_upload(context, instance)
    record = control.idle_entry(instance, 'restored')
    locks.check_lock(context, instance)
    # Reserve, then look: of two restores at once, one sees the other.
    servers.swap(context, instance, task_state=entry.RESERVED)
    try:
        _check(context, instance, record)
        state = rules.state_after_restore(
            record.previous_state, hosts.can_reach(context, instance),
            bool(instance.host))
        if state == vm_states.RESIZED and not resizes.reopen(
                context, instance):
            state = vm_states.STOPPED
        # First, so that quota never misses a server that is coming back.
        nova_delete.write_mapping(context, instance.uuid, deleted=False)
        if state == vm_states.ACTIVE:
            _begin(context, instance, record)
        else:
            restore_in_database(context, instance, state)
    except Exception:
        if instance.task_state == entry.RESERVED:
            with contextlib.suppress(exceptions.ServerChanged):
                servers.swap(context, instance, task_state=None)
                nova_delete.record_failed_restore(context, instance)
        raise
    action_log.start(context, instance, 'restore')
    if state == vm_states.ACTIVE:
        servers.cast(context, instance, 'restore_instance')
    elif record.previous_state == vm_states.ACTIVE and not instance.host:
        hooks.after(hooks.RESTORED_OFFLOADED, context, instance)


def _check(
    context: types.Context, instance: types.Instance, record: entry.Entry,
) -> None:
    group = groups.group_of(context, instance)
    quota.check_restore(context, instance, group, entry.RESERVED)
    if record.hostname:
        servers.check_hostname(context, instance, record.hostname)
    if group and instance.host and not rules.keeps_group_policy(
        group.policy, group.max_per_host, instance.host,
        groups.hosts_of_other_members(context, instance, group),
    ):
        raise exceptions.GroupPolicy(
            f'Restoring server {instance.uuid} would break the '
            f'{group.policy} policy of server group {group.uuid}. Delete '
            f'or shelve the members that conflict with it, or have an '
            f'administrator move them, then restore it.')


def _begin(
    context: types.Context, instance: types.Instance, record: entry.Entry,
) -> None:
    # The grace is given now, since a compute without the plugin gives none.
    record = control.with_grace(record)
    hostname = {'hostname': record.hostname} if record.hostname else {}
    servers.swap(
        context, instance,
        {**record.keys, **gaps.ending_now(instance, record.deleted_at),
         entry.INTERRUPTED: None},
        task_state=task_states.RESTORING, deleted_at=record.deleted_at_column,
        **hostname)


def restore_in_database(
    context: types.Context, instance: types.Instance, vm_state: str,
) -> None:
    """Restore to a state that needs nothing of the host."""
    record = control.read(instance)
    values: dict[str, ty.Any] = {
        'power_state': rules.power_after_restore(instance.power_state)}
    if record.hostname:
        values['hostname'] = record.hostname
    servers.swap(
        context, instance,
        {**entry.NO_KEYS, **gaps.ending_now(instance, record.deleted_at)},
        vm_state=vm_state, task_state=None, deleted_at=None, **values)
    notifications.send(context, 'restored', instance, record)


def finish(context: types.Context, instance: types.Instance) -> None:
    """Forget the trash, once the host has booted the server."""
    record = control.read(instance)
    notifications.send(context, 'restored', instance, record)
    try:
        servers.swap(context, instance, entry.NO_KEYS, deleted_at=None)
    except exceptions.ServerChanged:
        # It is in use already. The leftovers mean nothing outside the trash.
        pass


def give_up(context: types.Context, instance: types.Instance) -> None:
    """Leave a server that would not boot in the trash, with time to retry."""
    record = control.with_grace(control.read(instance))
    servers.swap(
        context, instance, record.keys, vm_state=vm_states.SOFT_DELETED,
        task_state=None, deleted_at=record.deleted_at_column)
    nova_delete.record_failed_restore(context, instance)
