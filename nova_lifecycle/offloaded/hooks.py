# SPDX-License-Identifier: Apache-2.0
"""Nova's calls that need no host, done without one."""

from collections import abc
import contextlib
import functools
import time
import typing as ty

from nova.compute import task_states

from nova_lifecycle.adapters.nova import hostless
from nova_lifecycle.adapters.nova import servers
from nova_lifecycle.adapters import types
from nova_lifecycle import exceptions
from nova_lifecycle.offloaded import images
from nova_lifecycle.runtime import hooks
from nova_lifecycle.runtime import notifications
from nova_lifecycle.stop import service as stop

#: Seconds that a change of ports waits for another. Tools send them together.
PORT_WAIT = 20


def _if_offloaded(hook: hooks.MethodHook) -> hooks.MethodHook:
    return hooks.answering(
        lambda call: hook(call) if stop.await_host(call.instance) else call())


def _as_stopped(call: hooks.Call) -> ty.Any:
    with hostless.as_stopped(call.instance):
        return call()


def _on_a_copy(call: hooks.Call) -> ty.Any:
    """For a call that announces the server, and saves nothing of it."""
    return call(hostless.stopped_copy(call.context, call.instance))


def _find_for_tags(call: hooks.Call) -> types.Instance:
    try:
        return call()
    except Exception as error:
        if getattr(error, 'code', None) == 409 and stop.is_offloaded(
            instance := servers.compute_api().get(
                call.context, call.arg(2, 'server_id')),
        ):
            return instance
        raise


def _make_image(call: hooks.Call) -> ty.Any:
    cast = functools.partial(images.ask, call.instance)
    return call(
        hostless.api_with(call.manager, compute_rpcapi=hostless.doing(
            snapshot_instance=cast, backup_instance=cast)),
        hostless.stopped_copy(call.context, call.instance))


def _resize(call: hooks.Call) -> None:
    context, instance = call.context, call.instance
    if not call.arg(3, 'flavor_id'):
        # A migration, and it has no host to leave.
        call()
        return
    flavor = hostless.checked_resize(call.manager, context, instance, call)
    hostless.set_flavor(context, instance, flavor)
    stop.write(context, instance, task_state=None)
    notifications.about_server(
        context, 'server.resized', instance, flavor_id=flavor.flavorid)


@contextlib.contextmanager
def _changing_ports(
    context: types.Context, uuid: str,
) -> abc.Iterator[types.Instance]:
    """Keep a start out meanwhile, as it would leave a new port unbound."""
    deadline = time.monotonic() + PORT_WAIT
    task = task_states.SHELVING_OFFLOADING
    while True:
        instance = servers.load(context, uuid)
        if not (instance and stop.is_offloaded(instance) and
                instance.task_state in (None, task) and
                time.monotonic() < deadline):
            raise exceptions.ServerChanged(uuid)
        if not (instance.task_state or instance.host):
            with contextlib.suppress(exceptions.ServerChanged):
                servers.swap(context, instance, task_state=task)
                break
        time.sleep(0.25)
    try:
        # Read again, for the ports as the last change left them.
        yield servers.load(context, uuid)
    finally:
        with contextlib.suppress(exceptions.ServerChanged):
            stop.write(context, instance, task_state=None)


def _through_ports(
    work: abc.Callable[..., ty.Any], method: str, call: hooks.Call,
) -> ty.Any:
    def in_place_of_host(
        context: types.Context, instance: types.Instance, **args: ty.Any,
    ) -> ty.Any:
        with _changing_ports(context, instance.uuid) as current:
            return work(context, current, **args)

    stand_in = hostless.stopped_copy(call.context, call.instance)
    if stand_in.task_state == task_states.SHELVING_OFFLOADING:
        stand_in.task_state = None
    return call(stand_in, hostless.api_with(
        call.manager,
        compute_rpcapi=hostless.doing(**{method: in_place_of_host})))


METHODS: dict[str, hooks.MethodHook] = {
    'API.update_instance_metadata': _if_offloaded(_as_stopped),
    'API.delete_instance_metadata': _if_offloaded(_on_a_copy),
    'API.snapshot_volume_backed': _if_offloaded(_on_a_copy),
    'API.snapshot': _if_offloaded(_make_image),
    'API.backup': _if_offloaded(_make_image),
    'API.resize': _if_offloaded(_resize),
    'API.attach_interface': _if_offloaded(functools.partial(
        _through_ports, hostless.attach_port, 'attach_interface')),
    'API.detach_interface': _if_offloaded(functools.partial(
        _through_ports, hostless.detach_port, 'detach_interface')),
    'ServerTagsController._check_instance_in_valid_state': _find_for_tags,
}
