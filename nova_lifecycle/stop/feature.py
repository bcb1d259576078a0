# SPDX-License-Identifier: Apache-2.0
"""A stop that can free the host, and the start that brings it back."""

from nova_lifecycle.runtime import feature
from nova_lifecycle.stop import api
from nova_lifecycle.stop import hooks
from nova_lifecycle.stop import metrics
from nova_lifecycle.stop import offload
from nova_lifecycle.stop import state
from nova_lifecycle.stop import workers

FEATURE = feature.Feature(
    name='stop_mode',
    routes=api.ROUTES,
    settings={'stop_outlook': feature.Setting(offload.outlook, since=(1, 7))},
    guards=hooks.GUARDS,
    handlers=hooks.HANDLERS,
    after=hooks.AFTER,
    action_options=hooks.OPTIONS,
    method_hooks=hooks.METHODS,
    gauges=metrics.GAUGES,
    workers=(workers.HostRecovery, workers.OffloadSweep, workers.IdleOffload),
    metadata_keys=(*state.KEYS, state.RETAIN, state.LEFTOVER, state.LEFT_ON,
                   state.DELETING))
