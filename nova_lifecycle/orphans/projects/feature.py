# SPDX-License-Identifier: Apache-2.0
"""Purge all that a deleted project left, or give it to another."""

from nova_lifecycle import conf
from nova_lifecycle.orphans.projects import api
from nova_lifecycle.orphans.projects import metrics
from nova_lifecycle.orphans.projects import workers
from nova_lifecycle.runtime import feature

FEATURE = feature.Feature(
    name='orphan_projects',
    is_on=conf.has_credentials,
    routes=api.ROUTES,
    gauges=metrics.GAUGES,
    workers=(workers.Projects,))
