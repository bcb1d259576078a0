# SPDX-License-Identifier: Apache-2.0
"""Keep off a held server the calls that Nova allows whatever its task."""

import typing as ty

from nova_lifecycle.adapters.nova import servers
from nova_lifecycle.adapters import types
from nova_lifecycle import exceptions
from nova_lifecycle.runtime import hooks
from nova_lifecycle import states


def _refuse(context: types.Context, instance: types.Instance) -> None:
    if 'task_state' in instance and states.is_in_transfer(instance):
        raise exceptions.Busy(
            f'Server {instance.uuid} is being transferred. Try again when '
            f'that has ended.')


def _unless_held(call: hooks.Call) -> ty.Any:
    _refuse(call.context, call.instance)
    return call()


def _init_instance(call: hooks.Call) -> None:
    """A host that starts would take the task for that of a failed build."""
    if states.is_in_transfer(call.instance):
        servers.mirror(call.instance, {'task_state': None})
    call()


GUARDS: dict[str, hooks.Guard] = dict.fromkeys(
    (hooks.TRASH, hooks.DESTROY, 'delete', 'reset_state'), _refuse)
METHODS: dict[str, hooks.MethodHook] = {
    'API.evacuate': hooks.answering(_unless_held),
    'ComputeManager._init_instance': _init_instance,
}
