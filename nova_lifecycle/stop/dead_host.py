# SPDX-License-Identifier: Apache-2.0
"""Take a server off a host that died while freeing or spawning it.

Its disk is in its snapshot or its volume. What the host had of it is removed
when that host is back.
"""

from collections import abc

from nova.compute import task_states
from nova.compute import vm_states

from nova_lifecycle.adapters.nova import contexts
from nova_lifecycle.adapters.nova import guests
from nova_lifecycle.adapters.nova import locks
from nova_lifecycle.adapters.nova import servers
from nova_lifecycle.adapters.nova import shelve
from nova_lifecycle.adapters import types
from nova_lifecycle.runtime import workers as runtime
from nova_lifecycle import states
from nova_lifecycle.stop import start
from nova_lifecycle.stop import state


def leave(offload: state.Offload) -> None:
    instance = offload.instance
    if offload.destination:
        offload.failed('start', f'{start.NOT_STARTED} Its new host is down.')
    offload.write(
        {state.LEFT_ON: offload.destination or instance.host,
         state.DESTINATION: None, state.STALLED: None},
        vm_state=vm_states.SHELVED_OFFLOADED,
        task_state=task_states.SHELVING_OFFLOADING,
        **shelve.columns_before_spawn(instance), **shelve.NO_HOST)
    let_go(offload.context, instance)
    offload.write(task_state=None)
    if not offload.destination:
        offload.announce('offloaded')


def let_go(context: types.Context, instance: types.Instance) -> None:
    """Free the ports, volumes and room that it may still have there."""
    if state.LEFT_ON in instance.system_metadata:
        shelve.leave_dead_host(contexts.with_credentials(context), instance)


def remove_remains(
    manager: types.ComputeManager, context: types.Context,
    uuids: abc.Sequence[str],
) -> list[str]:
    """Return those that have to wait for another pass."""
    left = list(uuids)

    def remove(uuid: str) -> None:
        with locks.offload_lock(uuid, blocking=False):
            instance = servers.load(context, uuid)
            # If it is purged, Nova removes the guest with its disks.
            if instance and (instance.task_state or (
                    states.is_trashed(instance) and not instance.host)):
                return
            if instance:
                _remove(manager, context, instance)
            left.remove(uuid)

    runtime.for_each(uuids, remove)
    return left


def _remove(
    manager: types.ComputeManager, context: types.Context,
    instance: types.Instance,
) -> None:
    if instance.host is None:
        # Keeps out a start, whose new disk may be on the same storage.
        servers.swap(
            context, instance, task_state=task_states.SHELVING_OFFLOADING)
        guests.remove_remains(manager, context, instance, with_disks=True)
        state.write(context, instance, {state.LEFT_ON: None}, task_state=None)
        return
    # During a resize, the copy here may be the one that a revert needs.
    if instance.host != manager.host and (
            instance.vm_state != vm_states.RESIZED):
        guests.remove_remains(manager, context, instance)
    state.write(context, instance, {state.LEFT_ON: None})
