# SPDX-License-Identifier: Apache-2.0
"""What a conductor does about the resizes that a lost request leaves."""

import functools

from nova.compute import task_states

from nova_lifecycle.adapters.nova import contexts
from nova_lifecycle.adapters.nova import hosts
from nova_lifecycle.adapters.nova import resizes
from nova_lifecycle.adapters.nova import servers
from nova_lifecycle.adapters import types
from nova_lifecycle import clock
from nova_lifecycle import conf
from nova_lifecycle.runtime import workers as runtime
from nova_lifecycle import states


class AbandonedResizes(runtime.Worker):
    interval_option = 'offload_poll_interval'
    exclusive = 'abandoned-resizes'

    def run(self, context: types.Context) -> None:
        runtime.for_each_cell(context, self._sweep)

    def _sweep(self, cell: types.Context) -> None:
        since = clock.after(-conf.CONF.lifecycle.offload_cast_timeout)

        def repeat_revert(uuid: str) -> None:
            instance = servers.load(cell, uuid)
            found = instance and resizes.half_reverted(cell, instance)
            if instance and found and (
                clock.normalize(found.updated_at) <= since and hosts.state_of(
                    cell, found.source_compute) is states.HostState.UP
            ):
                resizes.finish_revert(
                    contexts.with_service_token(cell, None), instance, found)

        # After an os-resetState, Nova holds room on both hosts for good.
        runtime.for_each(resizes.abandoned(cell, since),
                         functools.partial(resizes.close_if_idle, cell))
        runtime.for_each(
            servers.with_task(cell, [task_states.RESIZE_REVERTING]),
            repeat_revert)
