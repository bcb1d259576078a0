# SPDX-License-Identifier: Apache-2.0
"""List a server's disk copies, and delete those whose time has come.

Only Glance can say whether a copy was made. One that it has is never deleted
before its deadline, unless its owner asks or its server is gone.
"""

from nova.compute import task_states

from nova_lifecycle.adapters import glance
from nova_lifecycle.adapters.nova import attachments
from nova_lifecycle.adapters.nova import hosts
from nova_lifecycle.adapters.nova import rebuild as nova_rebuild
from nova_lifecycle.adapters.nova import rpc
from nova_lifecycle.adapters.nova import servers
from nova_lifecycle.adapters import types
from nova_lifecycle import clock
from nova_lifecycle import conf
from nova_lifecycle import exceptions
from nova_lifecycle.rebuild import keep
from nova_lifecycle.rebuild import store
from nova_lifecycle.runtime import notifications
from nova_lifecycle import states
from nova_lifecycle.stop import service as stop


def withdraw(context: types.Context, copy: store.Copy) -> None:
    """Forget the copy of a rebuild that Nova has refused."""
    now = servers.load(context, copy.server_id)
    if copy.image_id and copy.image_id != copy.id:
        # A request that got in first may have made it a copy of its own.
        if now and glance.snapshot_id(now) == copy.image_id:
            _give_to_offload(context, copy)
    elif not now or now.system_metadata.get(keep.KEEPING) != copy.id:
        store.remove(context, copy)


def _give_to_offload(context: types.Context, copy: store.Copy) -> None:
    stop.record_snapshot(context, str(copy.image_id), copy.server_id)
    store.remove(context, copy)


def _images(context: types.Context, copy: store.Copy) -> dict[str, str]:
    return glance.statuses(context, copy.image_id, keep.image_name(copy.id))


def _is_old(copy: store.Copy) -> bool:
    """Whether the request that wrote it down has got as far as it will."""
    return copy.created_at <= clock.after(
        -conf.CONF.lifecycle.offload_cast_timeout)


def review(
    context: types.Context, instance: types.Instance,
) -> list[store.Copy]:
    """Bring the records up to date with Glance, and return them."""
    recorded, found = store.of_server(context, instance.uuid), []
    # After the records, or an old snapshot would seem to be its disk again.
    instance = (recorded and servers.load(context, instance.uuid)) or instance
    for copy in recorded:
        if copy.image_id and copy.image_id == glance.snapshot_id(instance):
            # It is the server's disk: not yet rebuilt, or brought back.
            if copy.status != store.MAKING or _is_old(copy):
                _give_to_offload(context, copy)
            continue
        if copy.status == store.MAKING and (
                instance.system_metadata.get(keep.KEEPING) != copy.id):
            for image_id, status in _images(context, copy).items():
                if status == 'active':
                    stop.forget_snapshot(context, image_id)
                    store.change(
                        context, copy, status=store.KEPT, image_id=image_id)
        found.append(copy)
    return found


def kept(context: types.Context, instance: types.Instance) -> list[store.Copy]:
    """Return those that can be brought back, newest first."""
    with glance.answering():
        return [copy for copy in review(context, instance)
                if copy.status == store.KEPT and copy.expires_at > clock.now()]


def undo_until(context: types.Context, instance: types.Instance) -> str | None:
    return next((clock.to_text(copy.expires_at)
                 for copy in kept(context, instance)), None)


def find(
    context: types.Context, instance: types.Instance, copy_id: str | None,
) -> store.Copy:
    """:param copy_id: None for the newest."""
    for copy in kept(context, instance):
        if copy_id is None or copy_id.lower() == copy.id:
            return copy
    if copy_id:
        raise exceptions.NotFound(
            f'Server {instance.uuid} has no disk copy {copy_id[:64]}. It may '
            f'have expired.')
    if instance.task_state:
        raise exceptions.Busy(
            f'Server {instance.uuid} is {instance.task_state}. Try again when '
            f'that has ended.')
    raise exceptions.NoUndo(
        f'Server {instance.uuid} has no rebuild to undo: ' + (
            'it has had none, or the copy of its disk has expired.'
            if conf.CONF.lifecycle.rebuild_retention else
            'this cloud keeps no disks ([lifecycle] rebuild_retention is 0).'))


def check_still_kept(context: types.Context, copy: store.Copy) -> None:
    """An undo sets its task, then looks here. A delete does the reverse."""
    if not store.change(context, copy, status=store.KEPT):
        raise exceptions.NoUndo(f'Disk copy {copy.id} has just been deleted.')


def delete(
    context: types.Context, copy: store.Copy, gone: bool = False,
) -> None:
    """Mark it, and delete it if that can be done now. Else the sweep does.

    :param gone: its server has been deleted for good.
    """
    was_kept = copy.status == store.KEPT
    if not store.change(context, copy, status=store.DELETING):
        return
    instance = None if gone else servers.load(context, copy.server_id)
    if instance and was_kept:
        notifications.about_server(
            context, 'rebuild.copy_deleted', instance, copy_id=copy.id)
    if instance and (instance.task_state in task_states.rebuild_states or (
            copy.image_id and copy.image_id == glance.snapshot_id(instance))):
        return
    if all(stop.delete_unneeded_snapshot(context, image_id)
           for image_id in _images(context, copy)):
        store.remove(context, copy)


def tidy(context: types.Context, instance: types.Instance) -> None:
    """Take the steps that are due for the copies of one server."""
    for copy in review(context, instance):
        if instance.system_metadata.get(keep.KEEPING) == copy.id:
            if instance.task_state is None or stop.is_overdue(instance):
                _call_off(context, instance, copy)
        elif copy.status == store.MAKING:
            if not instance.task_state:
                nova_rebuild.tell_scheduler(context, instance)
                if _is_old(copy):
                    delete(context, copy)
        elif copy.status == store.DELETING or copy.expires_at <= clock.now():
            delete(context, copy)


def _call_off(
    context: types.Context, instance: types.Instance, copy: store.Copy,
) -> None:
    """A host that is up decides, as it may still be at work on the copy."""
    match hosts.state_for(context, instance):
        case states.HostState.UP:
            rpc.compute(context, instance.host).cast(
                context, 'call_off_rebuild', server_id=instance.uuid,
                copy_id=copy.id, before=copy.before)
        case states.HostState.FENCED:
            _rebuild_of(context, instance, copy).call_off(keep.INTERRUPTED)


def _rebuild_of(
    context: types.Context, instance: types.Instance, copy: store.Copy,
) -> keep.Rebuild:
    return keep.Rebuild(context, instance, keep.Plan(copy.before, copy.id))


def end_earlier_rebuild(
    context: types.Context, instance: types.Instance, moving: bool = False,
) -> None:
    """Give a server back the settings of its disk, before it is used."""
    if instance.task_state and not moving:
        return
    for copy in store.of_server(context, instance.uuid):
        if copy.id != instance.system_metadata.get(keep.KEEPING):
            continue
        if not moving and attachments.awaits_host(instance):
            _call_off(context, instance, copy)
            raise exceptions.Busy(
                f'The last rebuild of server {instance.uuid} is being called '
                f'off. Try again in a moment.')
        _rebuild_of(context, instance, copy).call_off(
            'Its host is down.', end_task=False)
        instance.refresh()
