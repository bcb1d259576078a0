# SPDX-License-Identifier: Apache-2.0
"""Whether the cloud would survive the loss of each host."""

from nova_lifecycle.adapters.nova import in_scheduler
from nova_lifecycle.evacuation.survival import api
from nova_lifecycle.evacuation.survival import metrics
from nova_lifecycle.evacuation.survival import workers
from nova_lifecycle.runtime import feature
from nova_lifecycle.runtime import workers as runtime

FEATURE = feature.Feature(
    name='survival',
    routes=api.ROUTES,
    endpoints={in_scheduler.BINARY: workers.SchedulerEndpoint,
               runtime.COMPUTE: workers.ComputeEndpoint},
    workers=(workers.Survival,),
    gauges=metrics.GAUGES)
