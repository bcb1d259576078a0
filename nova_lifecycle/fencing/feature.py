# SPDX-License-Identifier: Apache-2.0
"""Notices a host that has died, powers it off, and marks it forced down."""

from nova_lifecycle.fencing import api
from nova_lifecycle.fencing import metrics
from nova_lifecycle.fencing import probes
from nova_lifecycle.fencing import request
from nova_lifecycle.fencing import workers
from nova_lifecycle.runtime import feature
from nova_lifecycle.runtime import workers as runtime

FEATURE = feature.Feature(
    name='fencing',
    routes=api.ROUTES,
    endpoints={runtime.CONDUCTOR: request.ConductorEndpoint,
               runtime.COMPUTE: probes.ComputeEndpoint},
    workers=(workers.Watch, workers.Fences),
    gauges=metrics.GAUGES)
