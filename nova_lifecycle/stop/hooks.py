# SPDX-License-Identifier: Apache-2.0
"""What stop does with Nova's own requests and methods."""

from collections import abc
import functools
import typing as ty

from nova_lifecycle.adapters.nova import contexts
from nova_lifecycle.adapters.nova import delete as nova_delete
from nova_lifecycle.adapters.nova import locks
from nova_lifecycle.adapters import types
from nova_lifecycle.api import inputs
from nova_lifecycle.api import microversion
from nova_lifecycle.api import routing
from nova_lifecycle.api import server_options
from nova_lifecycle import exceptions
from nova_lifecycle.runtime import workers as runtime
from nova_lifecycle import states
from nova_lifecycle.stop import offload
from nova_lifecycle.stop import offload_on_host
from nova_lifecycle.stop import rules
from nova_lifecycle.stop import snapshots
from nova_lifecycle.stop import start
from nova_lifecycle.stop import start_on_host
from nova_lifecycle.stop import state
from nova_lifecycle.stop import stranding

MODE = server_options.MODE
ACCEPT_LOSS = server_options.ACCEPT_LOSS


def _reset_state(request: routing.ServerRequest) -> bool:
    stranding.check_reset(request.instance)
    return False


def _needs_host(request: routing.ServerRequest) -> bool:
    stranding.check_has_host(request.instance)
    return False


def _start(request: routing.ServerRequest) -> bool:
    return stranding.bring_back(request.context, request.instance)


def _unshelve(request: routing.ServerRequest) -> bool:
    stranding.before_unshelve(request.context, request.instance)
    return False


SERVER_HOOKS: dict[str, routing.ServerHook] = {
    'reset_state': _reset_state,
    'reboot': _needs_host,
    'stop': _needs_host,
    'suspend': _needs_host,
    'start': _start,
    'resume': _start,
    'unshelve': _unshelve,
}


def _stop(action: str, name: str, request: routing.ServerRequest) -> bool:
    """:param name: the action's name in the request's body."""
    options = (request.body or {}).get(name)
    mode, accept_loss = None, False
    if request.version is not None:
        options = {} if options is None else options
        inputs.validate({name: options}, inputs.envelope(
            name, server_options.SCHEMAS[name]))
        mode = options.get(MODE, rules.AUTO)
        accept_loss = options.get(ACCEPT_LOSS, False)
    elif isinstance(options, dict) and any(
            key.startswith('lifecycle:') for key in options):
        raise exceptions.BadRequest(
            f'{MODE} and {ACCEPT_LOSS} need the header '
            f'"{microversion.HEADER}: 1.0".')
    return offload.stop(
        request.context, request.instance, action, mode, accept_loss)


def _start2(request: routing.ServerRequest) -> bool:
    return start.start(request.context, request.instance)


def _delete_for_good(request: routing.ServerRequest) -> bool:
    """Delete the snapshot too, as the user: Nova cannot, being protected."""
    if request.instance.system_metadata.keys().isdisjoint(
            (state.SNAPSHOT, state.LEFTOVER)):
        return False
    nova_delete.delete_now(request.context, request.instance)
    snapshots.for_server(request.context, request.instance.uuid, deleting=True)
    return True


SERVER_HOOKS2: dict[str, routing.ServerHook] = {
    'stop': functools.partial(_stop, 'stop', 'os-stop'),
    'suspend': functools.partial(_stop, 'suspend', 'suspend'),
    'start': _start2,
    'resume': _start2,
    'delete': _delete_for_good,
    'force_delete': _delete_for_good,
}


def _if_offloading(hook: runtime.NovaMethod) -> runtime.NovaMethod:
    """Leave a server that no stop has offloaded to Nova alone.

    The hook gets Nova's method with all but the context bound, the manager,
    the context, the server, its mark, and the method's other arguments.
    """
    @functools.wraps(hook)
    def wrapper(
        nova_method: runtime.NovaMethod,
        manager: ty.Any,
        context: types.Context,
        instance: types.Instance,
        *args: ty.Any,
        **kwargs: ty.Any,
    ) -> None:
        def nova(context: types.Context = context) -> None:
            nova_method(manager, context, instance, *args, **kwargs)

        if (mark := state.read(instance)) is None:
            nova()
        else:
            hook(nova, manager, context, instance, mark, *args, **kwargs)

    return wrapper


@_if_offloading
def _shelve_instance(
    nova: runtime.NovaMethod,
    manager: types.ComputeManager,
    context: types.Context,
    instance: types.Instance,
    mark: state.Offload,
    image_id: str,
    *args: ty.Any,
    **kwargs: ty.Any,
) -> None:
    if image_id == mark.snapshot:
        offload_on_host.run(manager, context, instance, mark, lambda: nova(
            contexts.with_credentials(context)))
    else:
        # A plain shelve, of a server whose last offload never ended.
        state.stage(instance, state.NO_KEYS)
        nova()


@_if_offloading
def _shelve_offload_instance(
    nova: runtime.NovaMethod,
    manager: types.ComputeManager,
    context: types.Context,
    instance: types.Instance,
    mark: state.Offload,
    *args: ty.Any,
    **kwargs: ty.Any,
) -> None:
    offload_on_host.run(manager, context, instance, mark, nova)


@_if_offloading
def _destroy_shelved(
    nova: runtime.NovaMethod,
    manager: types.ComputeManager,
    context: types.Context,
    instance: types.Instance,
    mark: state.Offload,
    *args: ty.Any,
    **kwargs: ty.Any,
) -> None:
    offload_on_host.commit(manager, context, instance, mark)
    nova()


def _unshelve_instance(
    nova_method: runtime.NovaMethod,
    manager: ty.Any,
    context: types.Context,
    instance: types.Instance,
    *args: ty.Any,
    **kwargs: ty.Any,
) -> None:
    nova = functools.partial(
        nova_method, manager, context, instance, *args, **kwargs)
    mark = state.read(instance)
    # The conductor's method and the compute's have one name.
    if not hasattr(manager, 'driver'):
        spec = args[0] if args else kwargs['request_spec']
        if mark:
            start.schedule(context, instance, mark, spec, nova)
        else:
            start.schedule_plain(context, instance, spec, nova)
    elif mark:
        start_on_host.unshelve(manager, context, instance, mark, nova)
    else:
        nova()


@_if_offloading
def _delete_snapshot(*args: ty.Any, **kwargs: ty.Any) -> None:
    """Not yet: Nova asks before it has saved that the server is back."""


@_if_offloading
def _init_instance(
    nova: runtime.NovaMethod,
    manager: types.ComputeManager,
    context: types.Context,
    instance: types.Instance,
    mark: state.Offload,
) -> None:
    # Nova would set these to ERROR, or plug in a guest that is half gone.
    if instance.vm_state not in states.SHELVED_STATES or (
        instance.task_state not in (
            None, *states.SHELVE_TASKS, *states.UNSHELVE_TASKS)
    ):
        nova()


def _start_instance(
    nova_method: runtime.NovaMethod,
    manager: types.ComputeManager,
    context: types.Context,
    instance: types.Instance,
) -> None:
    _power_on(manager, context, instance,
              functools.partial(nova_method, manager, context, instance))


def _release_volumes(
    nova_method: runtime.NovaMethod,
    api: ty.Any,
    bdms: abc.Iterable[ty.Any],
    instance: types.Instance,
    context: types.Context,
) -> None:
    if not instance.task_state and state.read(instance):
        # A detach, not a delete. From a stopped server that keeps the volume.
        for bdm in bdms:
            bdm.delete_on_termination = False
    nova_method(api, bdms, instance, context)


METHOD_HOOKS: dict[str, runtime.NovaMethod] = {
    'start_instance': _start_instance,
    'shelve_instance': _shelve_instance,
    'shelve_offload_instance': _shelve_offload_instance,
    '_shelve_offload_instance': _destroy_shelved,
    'unshelve_instance': _unshelve_instance,
    '_delete_snapshot_of_shelved_instance': _delete_snapshot,
    '_init_instance': _init_instance,
    '_local_cleanup_bdm_volumes': _release_volumes,
}


def _power_on(
    manager: types.ComputeManager,
    context: types.Context,
    instance: types.Instance,
    nova_method: abc.Callable[[], object],
) -> None:
    """Wrap a cast to start a server, for which Nova takes no lock."""
    with locks.offload_lock(instance.uuid):
        if not stranding.finish_offload(manager, context, instance):
            nova_method()
