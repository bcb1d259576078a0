# SPDX-License-Identifier: Apache-2.0
"""Safe clean-up, or return, of the servers that deleted owners left."""

from nova_lifecycle import conf
from nova_lifecycle.orphans import api
from nova_lifecycle.orphans import metrics
from nova_lifecycle.orphans import steps
from nova_lifecycle.orphans import workers
from nova_lifecycle.runtime import feature
from nova_lifecycle.transfer import service as transfer

FEATURE = feature.Feature(
    name='orphans',
    is_on=conf.has_credentials,
    routes=api.ROUTES,
    after={transfer.TRANSFERRED: steps.follow_transfer},
    gauges=metrics.GAUGES,
    workers=(workers.Scans, workers.Watch, workers.Steps))
