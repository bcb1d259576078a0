# SPDX-License-Identifier: Apache-2.0
"""End the images and resizes of offloaded servers that nobody works on."""

import functools

from nova.compute import task_states
from nova.compute import vm_states

from nova_lifecycle.adapters.nova import actions as action_log
from nova_lifecycle.adapters.nova import hostless
from nova_lifecycle.adapters.nova import servers
from nova_lifecycle.adapters import types
from nova_lifecycle.offloaded import images
from nova_lifecycle.runtime import workers as runtime
from nova_lifecycle.stop import service as stop

_TASKS = (*images.WAITING, images.COPYING, task_states.RESIZE_PREP)


class Recovery(runtime.Worker):
    interval_option = 'offload_poll_interval'
    exclusive = 'offloaded-tasks'

    def run(self, context: types.Context) -> None:
        runtime.for_each_cell(context, lambda cell: runtime.for_each(
            servers.with_task(
                cell, _TASKS, vm_state=vm_states.SHELVED_OFFLOADED),
            functools.partial(_end, cell)))


def _end(context: types.Context, uuid: str) -> None:
    instance = servers.load(context, uuid)
    if not (instance and stop.is_offloaded(instance) and
            instance.task_state in _TASKS and stop.is_overdue(instance)):
        return
    if instance.task_state == task_states.RESIZE_PREP:
        # Whichever flavor it has, the scheduler has to ask for the same.
        hostless.set_flavor(context, instance, instance.flavor)
        action, advice = 'resize', 'If it has its old flavor, try again.'
    else:
        action, advice = 'image', 'Delete the unfinished image, and try again.'
    action_log.fail_latest(
        context, uuid, action,
        f'A service restarted, or a message was lost. {advice}')
    stop.write(context, instance, task_state=None)
