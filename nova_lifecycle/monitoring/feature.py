# SPDX-License-Identifier: Apache-2.0
"""Metrics of the other features, which a conductor reads for the API."""

from collections import abc

from nova_lifecycle.monitoring import api
from nova_lifecycle.monitoring import workers
from nova_lifecycle.runtime import feature


def watching(features: abc.Sequence[feature.Feature]) -> feature.Feature:
    class Metrics(workers.Collector):
        watched = features

    return feature.Feature(routes=api.ROUTES, workers=(Metrics,))
