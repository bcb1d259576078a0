# SPDX-License-Identifier: Apache-2.0
"""What evacuation changes in Nova's compute manager."""

import typing as ty

from nova.compute import vm_states

from nova_lifecycle.adapters import types
from nova_lifecycle.evacuation import on_host
from nova_lifecycle.evacuation import rules
from nova_lifecycle.runtime import workers as runtime


def _rebuild_instance(
    nova_method: runtime.NovaMethod,
    manager: types.ComputeManager,
    context: types.Context,
    instance: types.Instance,
    *args: ty.Any,
    **kwargs: ty.Any,
) -> None:
    if not kwargs.get('recreate'):
        nova_method(manager, context, instance, *args, **kwargs)
        return
    on_host.receive(manager, context, instance, nova_method, kwargs)


def _update_instance_after_spawn(
    nova_method: runtime.NovaMethod,
    manager: types.ComputeManager,
    instance: types.Instance,
    vm_state: str = vm_states.ACTIVE,
) -> None:
    launched_at = instance.launched_at
    state = on_host.state_after_spawn(manager, instance, vm_state)
    nova_method(manager, instance, state)
    if state in rules.KEPT:
        # It was only moved, and an offload's mark is tied to the last launch.
        instance.launched_at = launched_at


def _set_instance_obj_error_state(
    nova_method: runtime.NovaMethod,
    manager: types.ComputeManager,
    instance: types.Instance,
    clean_task_state: bool = False,
) -> None:
    if on_host.may_set_error(instance):
        nova_method(manager, instance, clean_task_state)


def _destroy_evacuated_instances(
    nova_method: runtime.NovaMethod,
    manager: types.ComputeManager,
    context: types.Context,
    node_cache: ty.Any,
) -> ty.Any:
    # A new host has no nodes yet, and no service record either.
    if node_cache:
        on_host.announce_start(context, manager.host)
    return nova_method(manager, context, node_cache)


METHOD_HOOKS: dict[str, runtime.NovaMethod] = {
    'rebuild_instance': _rebuild_instance,
    '_update_instance_after_spawn': _update_instance_after_spawn,
    '_set_instance_obj_error_state': _set_instance_obj_error_state,
    '_destroy_evacuated_instances': _destroy_evacuated_instances,
}
