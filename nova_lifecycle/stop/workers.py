# SPDX-License-Identifier: Apache-2.0
"""What offload runs inside Nova's services."""

from collections import abc
import functools
import typing as ty

from nova_lifecycle.adapters.nova import actions as action_log
from nova_lifecycle.adapters.nova import cells
from nova_lifecycle.adapters.nova import shelve
from nova_lifecycle.adapters import types
from nova_lifecycle import conf
from nova_lifecycle.runtime import workers as runtime
from nova_lifecycle.stop import idle
from nova_lifecycle.stop import offload_on_host
from nova_lifecycle.stop import queries
from nova_lifecycle.stop import recovery
from nova_lifecycle.stop import snapshots
from nova_lifecycle.stop import stalled
from nova_lifecycle.stop import start
from nova_lifecycle.stop import start_on_host
from nova_lifecycle.stop import state
from nova_lifecycle.stop import waiting


class _OffloadWorker(runtime.Worker):

    @property
    def interval(self) -> float:
        return conf.CONF.lifecycle.offload_poll_interval


class HostRecovery(_OffloadWorker):
    binary = runtime.COMPUTE

    def __init__(self, service: types.Service) -> None:
        super().__init__(service)
        self._recovery = recovery.Recovery(self.stopping, service.manager)

    def on_start(self, context: types.Context) -> None:
        self._recovery.run(context, starting_up=True)

    def run(self, context: types.Context) -> None:
        self._recovery.run(context)
        stalled.settle_all(self.service.manager, context, self.stopping)


class OffloadSweep(_OffloadWorker):
    binary = runtime.CONDUCTOR

    def __init__(self, service: types.Service) -> None:
        super().__init__(service)
        self._recovery = recovery.Recovery(self.stopping)

    def on_start(self, context: types.Context) -> None:
        # In parallel and with a deadline: a cell that is down must not keep
        # the conductor from starting.
        cells.gather(
            context, functools.partial(self._recovery.run, starting_up=True))

    def run(self, context: types.Context) -> None:
        cells.for_each(context, self._recovery.run)
        snapshots.sweep(context, self.stopping)

    def on_stop(self) -> None:
        waiting.drop_all()


class IdleOffload(_OffloadWorker):
    binary = runtime.CONDUCTOR

    def run(self, context: types.Context) -> None:
        idle.offload_batch(context, self.stopping)


class OffloadEndpoint(runtime.Endpoint):
    binary = runtime.CONDUCTOR

    def unfinished_offloads(
        self, context: types.Context, host: str,
    ) -> list[str]:
        return recovery.query_unfinished(context, host)

    def record_action_failure(
        self, context: types.Context, **failure: str,
    ) -> None:
        action_log.record_failure(context, **failure)


def _if_marked(hook: runtime.NovaMethod) -> runtime.NovaMethod:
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


@_if_marked
def _shelve_instance(
    nova: runtime.NovaMethod,
    manager: types.ComputeManager,
    context: types.Context,
    instance: types.Instance,
    mark: state.Mark,
    image_id: str,
    *args: ty.Any,
    **kwargs: ty.Any,
) -> None:
    if image_id == mark.snapshot:
        offload_on_host.run(manager, context, instance, mark, lambda: nova(
            shelve.with_credentials(context)))
    else:
        # A plain shelve, of a server whose last offload never ended.
        state.stage(instance, state.NO_KEYS)
        nova()


@_if_marked
def _shelve_offload_instance(
    nova: runtime.NovaMethod,
    manager: types.ComputeManager,
    context: types.Context,
    instance: types.Instance,
    mark: state.Mark,
    *args: ty.Any,
    **kwargs: ty.Any,
) -> None:
    offload_on_host.run(manager, context, instance, mark, nova)


@_if_marked
def _destroy_shelved(
    nova: runtime.NovaMethod,
    manager: types.ComputeManager,
    context: types.Context,
    instance: types.Instance,
    mark: state.Mark,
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


@_if_marked
def _delete_snapshot(*args: ty.Any, **kwargs: ty.Any) -> None:
    """Not yet: Nova asks before it has saved that the server is back."""


@_if_marked
def _init_instance(
    nova: runtime.NovaMethod,
    manager: types.ComputeManager,
    context: types.Context,
    instance: types.Instance,
    mark: state.Mark,
) -> None:
    # Nova would set these to ERROR, or plug in a guest that is half gone.
    if instance.vm_state not in queries.SHELVED_STATES or (
        instance.task_state not in (
            None, *queries.SHELVE_TASKS, *queries.UNSHELVE_TASKS)
    ):
        nova()


def _start_instance(
    nova_method: runtime.NovaMethod,
    manager: types.ComputeManager,
    context: types.Context,
    instance: types.Instance,
) -> None:
    stalled.start(manager, context, instance,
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


WORKERS: list[type[runtime.Worker]] = [HostRecovery, OffloadSweep, IdleOffload]


ENDPOINTS: list[type[runtime.Endpoint]] = [OffloadEndpoint]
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
SYSTEM_METADATA_KEYS = [*state.KEYS, state.RETAIN, state.LEFTOVER]
