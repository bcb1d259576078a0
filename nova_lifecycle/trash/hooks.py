# SPDX-License-Identifier: Apache-2.0
"""What the trash does with Nova's own requests and methods."""

from collections import abc
import functools
import typing as ty

from nova.compute import task_states
from nova.compute import vm_states
from nova import exception

from nova_lifecycle.adapters.nova import contexts
from nova_lifecycle.adapters.nova import rbd
from nova_lifecycle.adapters.nova import servers
from nova_lifecycle.adapters import types
from nova_lifecycle.api import faults
from nova_lifecycle.api import inputs
from nova_lifecycle.api import microversion
from nova_lifecycle import exceptions
from nova_lifecycle.policies import trash as policies
from nova_lifecycle.runtime import hooks
from nova_lifecycle import states
from nova_lifecycle.trash import after_restore
from nova_lifecycle.trash import control
from nova_lifecycle.trash import delete
from nova_lifecycle.trash import entry
from nova_lifecycle.trash import on_host
from nova_lifecycle.trash import purge
from nova_lifecycle.trash import restore
from nova_lifecycle.trash import rules

ONLY_TRASHED = 'lifecycle:only_trashed'
STOPPED = 'lifecycle:stopped'
NAME = 'lifecycle:name'


def _hide(context: types.Context, instance: types.Instance) -> None:
    if states.is_trashed(instance) and not context.can(
        policies.SHOW_SERVER, {'project_id': instance.project_id}, fatal=False,
    ):
        # Nova's own words, which some clients match.
        raise exceptions.NotFound(
            f'Instance {instance.uuid} could not be found.')


def _has_released(instance: types.Instance) -> bool:
    return states.is_trashed(instance) and control.read(instance).has_released


def _get(call: hooks.Call) -> types.Instance:
    """Every route of Nova's that names a server finds it here."""
    instance, action = call(), contexts.action_of(call.context)
    # The action log of a deleted server can be read, in stock Nova too.
    if _has_released(instance) and call.context.read_deleted == 'no' and not (
        action in ('restore', 'forceDelete') or
        # Or nothing could lift a lock that bars those two.
        (action == 'unlock' and instance.locked)
    ):
        raise exception.InstanceNotFound(instance_id=instance.uuid)
    with faults.translated():
        after_restore.check_action(instance, action)
    return instance


def _get_all(call: hooks.Call) -> abc.Sequence[types.Instance]:
    """Some filters list deleted servers. These are to look like the rest."""
    instances = call()
    for instance in filter(_has_released, instances):
        servers.mirror(instance, {
            'vm_state': vm_states.DELETED, 'task_state': None})
    return instances


def _detach_port(call: hooks.Call) -> None:
    if states.is_trashed(call.instance):
        with faults.translated():
            control.detach_port(
                call.context, call.instance, call.arg(3, 'port_id'))
    else:
        call()


def _refuse_reset(context: types.Context, instance: types.Instance) -> None:
    if states.is_trashed_or_entering(instance):
        raise exceptions.InTrash(
            f'Server {instance.uuid} is in the trash, so its state cannot be '
            f'reset. Bring it back with the restore action, or purge it with '
            f'the forceDelete action.')


def _evacuate(call: hooks.Call) -> ty.Any:
    """Nova evacuates whatever the task, and would drop that of a DELETE."""
    if call.instance.task_state == task_states.SOFT_DELETING:
        raise exceptions.InTrash(
            f'Server {call.instance.uuid} is on its way to the trash. To move '
            f'it, use "openstack host evacuation create".')
    return call()


def _needs_host(context: types.Context, instance: types.Instance) -> None:
    after_restore.check_connected(context, instance)
    # Nova would send the work to the server's host.
    if states.is_trashed(instance) and not instance.host:
        raise exceptions.InTrash(
            f'Server {instance.uuid} is in the trash and has no host. '
            f'Restore it before you attach or detach a volume.')


def _deciding_twice(
    action: abc.Callable[[types.Context, types.Instance], None],
    request: hooks.Request,
) -> bool:
    """Decide again if the server changed, as when a task has just ended."""
    try:
        action(request.context, request.instance)
    except exceptions.ServerChanged:
        request.instance.refresh()
        action(request.context, request.instance)
    return True


def _restore(request: hooks.Request) -> bool:
    options = request.options if isinstance(request.options, dict) else {}
    if options.keys() & {STOPPED, NAME} and (
            (request.version or microversion.MIN_VERSION) < (1, 3)):
        raise exceptions.BadRequest(
            f'{STOPPED} and {NAME} need the header '
            f'"{microversion.HEADER}: 1.3", or later.')
    name = options.get(NAME)
    if name is not None:
        servers.check_policy(request.context, request.instance, 'update')
        name = inputs.text(NAME, name.strip())
    restore.restore(
        request.context, request.instance, options.get(STOPPED, False), name)
    return True


def _force_delete(request: hooks.Request) -> bool:
    if states.is_trashed_or_entering(request.instance) or (
        isinstance(request.options, dict) and request.options.get(ONLY_TRASHED)
    ):
        return _deciding_twice(purge.purge_now, request)
    # Without a host there is nothing to force, and "delete" is the event that
    # Nova's notifications know.
    purge.delete_for_good(
        request.context, request.instance,
        force=request.instance.vm_state not in states.SHELVED_STATES)
    return True


def _lock(request: hooks.Request) -> bool:
    """Nova takes any lock from within the server's project for its owner's."""
    context, instance = request.context, request.instance
    if not (context.is_admin and states.is_trashed_or_entering(instance)):
        return False
    options = request.options if isinstance(request.options, dict) else {}
    servers.compute_api().lock(context, instance, options.get('locked_reason'))
    servers.swap(context, instance, locked_by='admin')
    return True


def _terminate(call: hooks.Call) -> None:
    if states.is_trashed(call.instance):
        purge.finish(call.context, call.instance.uuid, call.manager)
    else:
        rbd.clear_unfinished_snapshots(
            call.manager, call.context, call.instance)
        call()


def _port_events(call: hooks.Call) -> None:
    """Nova would write an old list of ports over the one that a restore makes.

    A release and a restore cause these events, and keep the list themselves.
    """
    ignored = set()
    for sent in filter(
            states.is_trashed_or_entering, call.arg(2, 'instances')):
        now = servers.load(call.context, sent.uuid)
        if now is None or entry.RELEASE in now.system_metadata:
            ignored.add(sent.uuid)
        else:
            sent.info_cache = now.info_cache
    call.changing(3, 'events', [
        event for event in call.arg(3, 'events')
        if event.instance_uuid not in ignored or
        event.name not in ('network-changed', 'network-vif-deleted')])()


def _unless_trashed(call: hooks.Call) -> None:
    """Keep a task that fails from writing its state over the trash's."""
    instance = call.instance
    current = servers.load(instance.obj_context, instance.uuid, ())
    if not (current and states.is_trashed_or_entering(current) and
            current.task_state in (None, *rules.OWN_TASKS)):
        call()


GUARDS: dict[str, hooks.Guard] = {
    'show': _hide,
    'reset_state': _refuse_reset,
    'attach_volume': _needs_host,
    'detach_volume': _needs_host,
    'start': after_restore.require_root,
    'unshelve': after_restore.require_root,
    hooks.TRASH: delete.check_room,
    hooks.DESTROY: purge.check_not_held,
}
HANDLERS: dict[str, hooks.Handler] = {
    'delete': functools.partial(_deciding_twice, delete.delete),
    'restore': _restore,
    'force_delete': _force_delete,
    'lock': _lock,
}
OPTIONS = {
    'forceDelete': {ONLY_TRASHED: {'type': 'boolean'}},
    'restore': {STOPPED: {'type': 'boolean'}, NAME: inputs.SERVER_NAME},
}
METHODS: dict[str, hooks.MethodHook] = {
    'API.get': _get,
    'API.get_all': _get_all,
    'API.detach_interface': _detach_port,
    'API.evacuate': hooks.answering(_evacuate),
    'ComputeManager.start_instance': after_restore.start_on_host,
    'ComputeManager.soft_delete_instance': on_host.soft_delete,
    'ComputeManager.restore_instance': on_host.boot,
    'ComputeManager.terminate_instance': _terminate,
    'ComputeManager.external_instance_event': _port_events,
    'ComputeManager._instance_update': _unless_trashed,
    'ComputeManager._set_instance_obj_error_state': _unless_trashed,
    # Nova's own task ignores locks, and races restores.
    'ComputeManager._reclaim_queued_deletes': lambda call: None,
}
