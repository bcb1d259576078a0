# SPDX-License-Identifier: Apache-2.0
"""Evacuation of a dead host, to hosts that the scheduler picks."""

from nova_lifecycle.evacuation import api
from nova_lifecycle.evacuation import hooks
from nova_lifecycle.evacuation import metrics
from nova_lifecycle.evacuation import on_host
from nova_lifecycle.evacuation import records
from nova_lifecycle.evacuation import recovery
from nova_lifecycle.evacuation import workers
from nova_lifecycle.runtime import feature
from nova_lifecycle.runtime import workers as runtime

FEATURE = feature.Feature(
    name='evacuation',
    routes=api.ROUTES,
    settings={'recovery': recovery.SETTING},
    method_hooks=hooks.METHODS,
    endpoints={runtime.CONDUCTOR: workers.ConductorEndpoint,
               runtime.COMPUTE: on_host.Endpoint},
    gauges=metrics.GAUGES,
    workers=(workers.Outages, workers.Jobs, workers.Leftovers),
    metadata_keys=(records.TO_RECONNECT, recovery.KEY))
