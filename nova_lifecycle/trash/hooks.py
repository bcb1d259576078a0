# SPDX-License-Identifier: Apache-2.0
"""What the trash does with Nova's own requests and methods."""

from collections import abc
import functools
import typing as ty

from nova_lifecycle.adapters.nova import delete as nova_delete
from nova_lifecycle.adapters.nova import servers
from nova_lifecycle.adapters import types
from nova_lifecycle.api import routing
from nova_lifecycle import exceptions
from nova_lifecycle.policies import trash as policies
from nova_lifecycle.runtime import workers as runtime
from nova_lifecycle import states
from nova_lifecycle.trash import delete
from nova_lifecycle.trash import on_host
from nova_lifecycle.trash import purge
from nova_lifecycle.trash import reconcile
from nova_lifecycle.trash import restore

ONLY_TRASHED = 'lifecycle:only_trashed'

T = ty.TypeVar('T')


def show(request: routing.ServerRequest) -> bool:
    instance = request.instance
    if states.is_trashed(instance) and not request.context.can(
        policies.SHOW_SERVER, {'project_id': instance.project_id}, fatal=False,
    ):
        # Nova's own words, which some clients match.
        raise exceptions.NotFound(
            f'Instance {instance.uuid} could not be found.')
    return False


def _deciding_twice(
    action: abc.Callable[[types.Context, types.Instance], T],
    request: routing.ServerRequest,
) -> T:
    """Decide again if the server changed, as when a task has just ended."""
    try:
        return action(request.context, request.instance)
    except exceptions.ServerChanged:
        request.instance.refresh()
        return action(request.context, request.instance)


def _delete(request: routing.ServerRequest) -> bool:
    return _deciding_twice(delete.delete, request)


def final_delete(request: routing.ServerRequest) -> bool:
    # Left to itself, Nova would soft-delete for a project that keeps nothing.
    nova_delete.delete_now(request.context, request.instance)
    return True


def _restore(request: routing.ServerRequest) -> bool:
    restore.restore(request.context, request.instance)
    return True


def force_delete(request: routing.ServerRequest) -> bool:
    options = (request.body or {}).get('forceDelete')
    only_trashed = isinstance(options, dict) and options.get(ONLY_TRASHED)
    if not (only_trashed or states.is_trashed_or_entering(request.instance)):
        return False
    _deciding_twice(purge.force_delete, request)
    return True


def reset_state(request: routing.ServerRequest) -> bool:
    if states.is_trashed_or_entering(request.instance):
        raise exceptions.Conflict(
            f'Server {request.instance.uuid} is in the trash, so its state '
            f'cannot be reset. Bring it back with the restore action, or '
            f'purge it with the forceDelete action.')
    return False


def lock(request: routing.ServerRequest) -> bool:
    """Nova takes any lock from within the server's project for its owner's."""
    context, instance = request.context, request.instance
    if not (context.is_admin and states.is_trashed_or_entering(instance)):
        return False
    options = (request.body or {})['lock']
    servers.compute_api().lock(
        context, instance,
        options.get('locked_reason') if isinstance(options, dict) else None)
    servers.swap(context, instance, locked_by='admin')
    return True


def change_volumes(request: routing.ServerRequest) -> bool:
    # Nova would send the work to the server's host.
    if states.is_trashed(request.instance) and not request.instance.host:
        raise exceptions.Conflict(
            f'Server {request.instance.uuid} is in the trash and has no host. '
            f'Restore it before you attach or detach a volume.')
    return False


SERVER_HOOKS: dict[str, routing.ServerHook] = {
    'show': show,
    'delete': _delete,
    'restore': _restore,
    'force_delete': force_delete,
    'reset_state': reset_state,
    'lock': lock,
    'attach_volume': change_volumes,
    'detach_volume': change_volumes,
}


LAST_HOOKS: dict[str, routing.ServerHook] = {'delete': final_delete}


def _soft_delete_instance(
    nova_method: runtime.NovaMethod,
    manager: types.ComputeManager,
    context: types.Context,
    instance: types.Instance,
) -> None:
    on_host.soft_delete_on_host(
        manager, context, instance.uuid,
        functools.partial(nova_method, manager))


def _restore_instance(
    nova_method: runtime.NovaMethod,
    manager: types.ComputeManager,
    context: types.Context,
    instance: types.Instance,
) -> None:
    on_host.restore_on_host(
        manager, context, instance.uuid,
        functools.partial(nova_method, manager))


def _terminate_instance(
    nova_method: runtime.NovaMethod,
    manager: types.ComputeManager,
    context: types.Context,
    instance: types.Instance,
    bdms: ty.Any,
) -> None:
    if states.is_trashed(instance):
        purge.finish(context, instance.uuid, manager)
    else:
        nova_method(manager, context, instance, bdms)


def _instance_update(
    nova_method: runtime.NovaMethod,
    manager: types.ComputeManager,
    context: types.Context,
    instance: types.Instance,
    **values: ty.Any,
) -> None:
    if not reconcile.belongs_to_trash(context, instance.uuid):
        nova_method(manager, context, instance, **values)


def _set_instance_obj_error_state(
    nova_method: runtime.NovaMethod,
    manager: types.ComputeManager,
    instance: types.Instance,
    clean_task_state: bool = False,
) -> None:
    if not reconcile.belongs_to_trash(instance.obj_context, instance.uuid):
        nova_method(manager, instance, clean_task_state)


def _reclaim_queued_deletes(
    nova_method: runtime.NovaMethod,
    manager: types.ComputeManager,
    context: types.Context,
) -> None:
    """Leave it to Reclaim: Nova's task ignores locks, and races restores."""


METHOD_HOOKS: dict[str, runtime.NovaMethod] = {
    'soft_delete_instance': _soft_delete_instance,
    'restore_instance': _restore_instance,
    'terminate_instance': _terminate_instance,
    '_instance_update': _instance_update,
    '_set_instance_obj_error_state': _set_instance_obj_error_state,
    '_reclaim_queued_deletes': _reclaim_queued_deletes,
}
