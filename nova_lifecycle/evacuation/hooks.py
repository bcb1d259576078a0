# SPDX-License-Identifier: Apache-2.0
"""What evacuation changes in Nova's compute manager."""

import typing as ty

from nova_lifecycle.adapters.nova import hosts
from nova_lifecycle.evacuation import notices
from nova_lifecycle.evacuation import on_host
from nova_lifecycle.runtime import hooks
from nova_lifecycle.runtime import workers as runtime
from nova_lifecycle import states


def _before_clean_up(call: hooks.Call) -> ty.Any:
    """Stop the job of a host that starts while it is still forced down."""
    context, host = call.context, call.manager.host
    # A new host has no nodes yet, and no service record either.
    if call.arg(2, 'node_cache') and (
            hosts.state_of(context, host) is states.HostState.FENCED):
        with runtime.sparing(host):
            notices.host_returned(context, host)
        hosts.record_start(context, host)
    return call()


METHODS: dict[str, hooks.MethodHook] = {
    'ComputeManager.rebuild_instance': on_host.receive,
    'ComputeManager._update_instance_after_spawn': on_host.after_spawn,
    'ComputeManager._set_instance_obj_error_state': on_host.set_error,
    'ComputeManager._instance_update': on_host.unless_arrived,
    'ComputeManager._init_instance': on_host.init_instance,
    'ComputeManager._destroy_evacuated_instances': _before_clean_up,
}
