# SPDX-License-Identifier: Apache-2.0
"""Take a server out of the trash."""

from collections import abc
import contextlib
import typing as ty

from nova.compute import task_states
from nova.compute import vm_states
from oslo_log import log as logging

from nova_lifecycle.adapters.nova import actions as action_log
from nova_lifecycle.adapters.nova import attachments
from nova_lifecycle.adapters.nova import delete as nova_delete
from nova_lifecycle.adapters.nova import groups
from nova_lifecycle.adapters.nova import hosts
from nova_lifecycle.adapters.nova import locks
from nova_lifecycle.adapters.nova import quota
from nova_lifecycle.adapters.nova import resizes
from nova_lifecycle.adapters.nova import rows
from nova_lifecycle.adapters.nova import servers
from nova_lifecycle.adapters import types
from nova_lifecycle import conf
from nova_lifecycle import exceptions
from nova_lifecycle.runtime import hooks
from nova_lifecycle.runtime import workers as runtime
from nova_lifecycle.trash import control
from nova_lifecycle.trash import entry
from nova_lifecycle.trash import gaps
from nova_lifecycle.trash import notifications
from nova_lifecycle.trash import release
from nova_lifecycle.trash import rules
from nova_lifecycle.trash import store
from nova_lifecycle.trash import take_back
from nova_lifecycle.trash import take_back_ports

LOG = logging.getLogger(__name__)


def restore(
    context: types.Context, instance: types.Instance, stopped: bool = False,
    name: str | None = None,
) -> None:
    """Answer a user's restore."""
    if instance.task_state in entry.UPLOADING:
        locks.check_lock(context, instance)
        control.call_off_upload(context, instance)
    record = control.idle_entry(instance, 'restored')
    locks.check_lock(context, instance)
    manifest = release.manifest_of(context, instance)
    if manifest:
        outlook(context, instance, manifest.contents)
    renamed = {} if name is None else {'display_name': name}
    # Reserve, then look: of two restores at once, one sees the other.
    servers.swap(
        context, instance,
        {entry.ASKED_BY: context.user_id,
         entry.RESTORES_TO: vm_states.STOPPED if stopped else None},
        task_state=entry.RESERVED)
    try:
        _check(context, instance, record, joins_later=bool(manifest))
        if manifest:
            # From here on a worker would finish it.
            servers.swap(
                context, instance, {entry.RELEASE: entry.RETURNING}, **renamed)
        else:
            _leave(context, instance, [], **renamed)
    except Exception:
        if instance.task_state == entry.RESERVED:
            with contextlib.suppress(exceptions.ServerChanged):
                servers.swap(context, instance, {entry.ASKED_BY: None},
                             task_state=None)
                nova_delete.record_failed_restore(context, instance)
        raise
    if manifest:
        with runtime.sparing(instance.uuid):
            take_back_and_leave(context, instance)


def _check(
    context: types.Context, instance: types.Instance, record: entry.Entry,
    joins_later: bool,
) -> None:
    group = None if joins_later else groups.group_of(context, instance)
    quota.check_restore(context, instance, group, entry.RESERVED)
    if record.hostname:
        servers.check_hostname(context, instance, record.hostname)
    if group and not take_back.fits_group(context, instance, group):
        raise exceptions.GroupPolicy(
            f'Restoring server {instance.uuid} would break the '
            f'{group.policy} policy of server group {group.uuid}. Delete '
            f'or shelve the members that conflict with it, or have an '
            f'administrator move them, then restore it.')


def _take_back(attempt: take_back.Attempt, contents: store.Contents) -> None:
    take_back_ports.ports(attempt, contents)
    take_back.volumes(attempt, contents['volumes'])
    if contents['group']:
        take_back.group(attempt, contents['group'])


def outlook(
    context: types.Context, instance: types.Instance,
    contents: store.Contents | None,
) -> list[take_back.Outcome]:
    """Say what would come back of a manifest, or of what the server keeps."""
    attempt = take_back.Attempt(context, instance, dry_run=True)
    try:
        _take_back(
            attempt, contents or release.contents_now(context, instance))
    except exceptions.LifecycleError:
        raise
    except Exception as error:
        LOG.warning('Could not look for its attachments: %r', error,
                    instance=instance)
        raise exceptions.Unavailable(
            f'The network or the volume service is not answering, so server '
            f'{instance.uuid} cannot have its attachments back. It stays in '
            f'the trash: try again later.') from error
    return attempt.outcomes


def take_back_and_leave(
    context: types.Context, instance: types.Instance, patient: bool = True,
) -> None:
    """Finish the restore of a server that has released its attachments."""
    with release.alone(context, instance) as lease:
        attempt = take_back.Attempt(
            context, instance, patient=patient,
            keep_alive=lambda: lease.renew(context))
        if manifest := release.manifest_of(context, instance):
            _take_back(attempt, manifest.contents)
        _leave(context, instance, attempt.missing)
        store.drop_manifests(context, [instance.uuid])


def _leave(
    context: types.Context, instance: types.Instance,
    missing: abc.Sequence[take_back.Outcome], **values: ty.Any,
) -> None:
    """End the reservation: in the database, or by asking the host."""
    record, stored = control.read(instance), instance.system_metadata
    host_up = hosts.can_reach(context, instance)
    may_run = not missing and entry.RESTORES_TO not in stored
    keys: dict[str, str | None] = {entry.RELEASE: None}
    if record.release:
        if stored.get(entry.LACKS_ROOT) not in [each.id for each in missing]:
            keys[entry.LACKS_ROOT] = None
        if instance.host and (
                not host_up or attachments.awaits_host(instance)):
            keys[entry.TO_CONNECT] = 'True'
    state = rules.state_after_restore(
        record.previous_state, host_up and may_run, bool(instance.host))
    if state == vm_states.RESIZED and not resizes.reopen(context, instance):
        state = vm_states.STOPPED
    by_host = state == vm_states.ACTIVE or (
        host_up and entry.TO_CONNECT in keys)
    # First, so that quota never misses a server that is coming back.
    nova_delete.write_mapping(context, instance.uuid, deleted=False)
    if missing:
        notifications.about_missing(context, instance, list(map(str, missing)))
    if by_host:
        _begin(context, instance, {**keys, entry.RESTORES_TO: state}, values)
    else:
        restore_in_database(context, instance, state, keys, **values)
    action_log.start(context, instance, 'restore')
    if missing:
        action_log.record_failure(
            context, instance.uuid, context.request_id, 'lifecycle_take_back',
            ' '.join(['Restored in part.', *map(str, missing)]),
            conf.CONF.host)
    if by_host:
        servers.cast(context, instance, 'restore_instance')
    elif may_run and not instance.host and (
            record.previous_state == vm_states.ACTIVE):
        hooks.after(hooks.RESTORED_OFFLOADED, context, instance)


def _begin(
    context: types.Context, instance: types.Instance, keys: rows.Keys,
    values: dict[str, ty.Any],
) -> None:
    # The grace is given now, since a compute without the plugin gives none.
    record = control.with_grace(control.read(instance))
    hostname = {'hostname': record.hostname} if record.hostname else {}
    control.write(
        context, instance,
        {**record.keys, **gaps.ending_now(instance, record.deleted_at),
         entry.INTERRUPTED: None, **keys},
        task_state=task_states.RESTORING, deleted_at=record.deleted_at_column,
        **hostname, **values)


def restore_in_database(
    context: types.Context, instance: types.Instance, vm_state: str,
    keys: rows.Keys | None = None, **values: ty.Any,
) -> None:
    """Restore to a state that needs nothing more of the host."""
    record = control.read(instance)
    if record.hostname:
        values['hostname'] = record.hostname
    control.write(
        context, instance,
        {**entry.NO_KEYS, **gaps.ending_now(instance, record.deleted_at),
         **(keys or {})},
        vm_state=vm_state, task_state=None, deleted_at=None,
        power_state=rules.power_after_restore(instance.power_state), **values)
    notifications.send(context, 'restored', instance, record)


def leave_off(context: types.Context, instance: types.Instance) -> None:
    """End a restore that its host was asked for, without a boot."""
    state = instance.system_metadata.get(entry.RESTORES_TO, vm_states.ACTIVE)
    restore_in_database(
        context, instance, rules.state_after_restore(state, host_up=False))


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
        context, instance, {**record.keys, entry.ASKED_BY: None},
        vm_state=vm_states.SOFT_DELETED, task_state=None,
        deleted_at=record.deleted_at_column)
    nova_delete.record_failed_restore(context, instance)
