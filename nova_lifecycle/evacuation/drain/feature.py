# SPDX-License-Identifier: Apache-2.0
"""Drain a live host."""

from nova_lifecycle.evacuation.drain import api
from nova_lifecycle.evacuation.drain import hooks
from nova_lifecycle.evacuation.drain import on_host
from nova_lifecycle.evacuation.drain import records
from nova_lifecycle.evacuation.drain import workers
from nova_lifecycle.runtime import feature
from nova_lifecycle.runtime import workers as runtime

FEATURE = feature.Feature(
    name='drain',
    routes=api.ROUTES,
    guards=hooks.GUARDS,
    method_hooks=hooks.METHODS,
    endpoints={runtime.COMPUTE: on_host.Endpoint},
    gauges=workers.GAUGES,
    workers=(workers.Drains, workers.OldDrains),
    metadata_keys=(records.KEY,))
