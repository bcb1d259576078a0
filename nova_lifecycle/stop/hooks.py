# SPDX-License-Identifier: Apache-2.0
"""What stop does with Nova's own requests and methods."""

from collections import abc
import functools

from nova.compute import task_states
from nova.compute import vm_states

from nova_lifecycle.adapters.nova import actions as action_log
from nova_lifecycle.adapters.nova import contexts
from nova_lifecycle.adapters.nova import locks
from nova_lifecycle.adapters.nova import shelve
from nova_lifecycle.adapters import types
from nova_lifecycle.api import inputs
from nova_lifecycle.api import microversion
from nova_lifecycle import exceptions
from nova_lifecycle.runtime import hooks
from nova_lifecycle import states
from nova_lifecycle.stop import offload
from nova_lifecycle.stop import offload_on_host
from nova_lifecycle.stop import rules
from nova_lifecycle.stop import snapshots
from nova_lifecycle.stop import start
from nova_lifecycle.stop import start_on_host
from nova_lifecycle.stop import state
from nova_lifecycle.stop import stranding

MODE = 'lifecycle:mode'
ACCEPT_LOSS = 'lifecycle:accept_loss'

_STOP_OPTIONS = {
    MODE: {'type': 'string', 'enum': list(rules.MODES)},
    ACCEPT_LOSS: {'type': 'boolean'},
}


def _stop(action: str, name: str, request: hooks.Request) -> bool:
    """:param name: the action's name in the request's body."""
    options = {} if request.options is None else request.options
    mode, accept_loss = None, False
    if request.version is not None:
        inputs.validate({name: options}, inputs.envelope(name, _STOP_OPTIONS))
        mode = options.get(MODE, rules.AUTO)
        accept_loss = options.get(ACCEPT_LOSS, False)
    elif isinstance(options, dict) and options.keys() & _STOP_OPTIONS.keys():
        raise exceptions.BadRequest(
            f'{MODE} and {ACCEPT_LOSS} need the header '
            f'"{microversion.HEADER}: 1.0".')
    context, instance = request.context, request.instance
    if (action == 'stop' and state.is_offloaded(instance) and
            not instance.task_state):
        locks.check_lock(context, instance)
        action_log.start(context, instance, 'stop')
        return True
    return offload.stop(context, instance, action, mode, accept_loss)


def _reboot(request: hooks.Request) -> bool:
    """A hard reboot starts a server that is stopped."""
    return (request.options['type'].upper() == 'HARD' and
            state.is_offloaded(request.instance) and
            start.start(request.context, request.instance))


def _start(request: hooks.Request) -> bool:
    context, instance = request.context, request.instance
    stranded = stranding.make_offloaded(context, instance)
    started = start.start(context, instance)
    if stranded and not started:
        shelve.unshelve(context, instance)
    return stranded or started


def _unshelve(request: hooks.Request) -> bool:
    stranding.before_unshelve(request.context, request.instance)
    return False


def _delete_snapshots(
    context: types.Context, instance: types.Instance,
) -> None:
    """Delete them as the user. Nova cannot, as they are protected."""
    if instance.system_metadata.keys() & {state.SNAPSHOT, state.LEFTOVER}:
        snapshots.for_server(context, instance.uuid, deleting=True)


def _if_offload(
    hook: abc.Callable[[state.Offload, hooks.Call], object],
    otherwise: hooks.MethodHook = hooks.Call.__call__,
) -> hooks.MethodHook:
    """Leave a server that no stop has offloaded to Nova, or to another."""
    def choose(call: hooks.Call) -> None:
        if found := state.read(call.context, call.instance, call.manager):
            hook(found, call)
        else:
            otherwise(call)

    return choose


def _shelve(found: state.Offload, call: hooks.Call) -> None:
    if call.arg(3, 'image_id') == found.snapshot:
        offload_on_host.run(
            found, lambda: call(contexts.with_credentials(call.context)))
    else:
        # A plain shelve, of a server whose last offload never ended.
        state.stage(call.instance, state.NO_KEYS)
        call()


def _destroy_shelved(found: state.Offload, call: hooks.Call) -> None:
    offload_on_host.commit(found)
    call()


def _after_spawn(found: state.Offload, call: hooks.Call) -> None:
    """Nova counts a server's hours from its launch, and this is none."""
    instance = call.instance
    vm_state, launched_at = instance.vm_state, instance.launched_at
    is_start = instance.task_state == task_states.SPAWNING
    call()
    if is_start:
        instance.launched_at = launched_at
        if instance.system_metadata.get(state.LEFT_ON) == call.manager.host:
            state.stage(instance, {state.LEFT_ON: None})
    if is_start or vm_state not in (vm_states.SHELVED, vm_states.SOFT_DELETED):
        # In the save that ends it, as the launch no longer tells them apart.
        state.stage(
            instance, found.keys_once_back if is_start else state.NO_KEYS)


def _init_instance(found: state.Offload, call: hooks.Call) -> None:
    # Nova would set these to ERROR, or plug in a guest that is half gone.
    if call.instance.vm_state not in states.SHELVED_STATES or (
        call.instance.task_state not in (
            None, *states.SHELVE_TASKS, *states.UNSHELVE_TASKS)
    ):
        call()


def _power_on(call: hooks.Call) -> None:
    # Nova takes no lock for a start.
    with locks.offload_lock(call.instance.uuid):
        if not stranding.finish_offload(
                call.manager, call.context, call.instance):
            call()


def _exclusive(call: hooks.Call) -> None:
    """Nova takes no lock, and the task would seem to have stalled."""
    with locks.offload_lock(call.instance.uuid):
        call()


def _release_volumes(found: state.Offload, call: hooks.Call) -> None:
    if not call.instance.task_state:
        # A detach, not a delete. From a stopped server that keeps the volume.
        for disk in call.arg(1, 'bdms'):
            disk.delete_on_termination = False
    call()


GUARDS: dict[str, hooks.Guard] = {
    'reset_state': stranding.check_reset,
    **dict.fromkeys(('reboot', 'stop', 'suspend'), stranding.check_has_host),
}
HANDLERS: dict[str, hooks.Handler] = {
    'stop': functools.partial(_stop, 'stop', 'os-stop'),
    'suspend': functools.partial(_stop, 'suspend', 'suspend'),
    'start': _start,
    'resume': _start,
    'reboot': _reboot,
    'unshelve': _unshelve,
}
AFTER: dict[str, hooks.Guard] = {hooks.DESTROY: _delete_snapshots}
OPTIONS = {'os-stop': _STOP_OPTIONS, 'suspend': _STOP_OPTIONS,
           'os-start': {}, 'resume': {}}
METHODS: dict[str, hooks.MethodHook] = {
    'API._local_cleanup_bdm_volumes': _if_offload(_release_volumes),
    'ComputeTaskManager.unshelve_instance': _if_offload(
        start.schedule, start.schedule_plain),
    'ComputeManager.start_instance': _power_on,
    'ComputeManager.suspend_instance': _exclusive,
    'ComputeManager.resume_instance': _exclusive,
    'ComputeManager.shelve_instance': _if_offload(_shelve),
    'ComputeManager.shelve_offload_instance': _if_offload(offload_on_host.run),
    'ComputeManager._shelve_offload_instance': _if_offload(_destroy_shelved),
    'ComputeManager.unshelve_instance': _if_offload(
        start_on_host.unshelve, start_on_host.unshelve_plain),
    # Not yet: Nova asks before it has saved that the server is back.
    'ComputeManager._delete_snapshot_of_shelved_instance': _if_offload(
        lambda found, call: None),
    'ComputeManager._update_instance_after_spawn': _if_offload(_after_spawn),
    'ComputeManager._init_instance': _if_offload(_init_instance),
}
