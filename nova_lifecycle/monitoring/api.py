# SPDX-License-Identifier: Apache-2.0
"""``GET /os-lifecycle/metrics``: the latest reading, as Prometheus text."""

from collections import abc

import prometheus_client
from prometheus_client import core
import webob

from nova_lifecycle.adapters import types
from nova_lifecycle.api import routing
from nova_lifecycle.monitoring import workers
from nova_lifecycle.policies import base as policies
from nova_lifecycle.runtime import metrics

_PREFIX = 'nova_lifecycle_'


class _Reading:

    def __init__(self, context: types.Context) -> None:
        found = metrics.load(context, workers.READING)
        self._taken_at = found[0].taken_at if found else None
        self._families = found[0].value if found else {}

    def collect(self) -> abc.Iterator[core.Metric]:
        yield core.GaugeMetricFamily(
            f'{_PREFIX}reading_timestamp_seconds',
            'When a conductor took this reading; 0 if none has.',
            workers.timestamp(self._taken_at))
        for name, family in self._families.items():
            gauge = core.GaugeMetricFamily(_PREFIX + name, family['help'])
            for labels, value in family['samples']:
                gauge.add_sample(gauge.name, labels, value)
            yield gauge


def show(req: webob.Request, context: types.Context) -> webob.Response:
    context.can(policies.METRICS)
    return webob.Response(
        prometheus_client.generate_latest(_Reading(context)),
        content_type='text/plain; version=0.0.4', charset='utf-8')


ROUTES = [routing.Route('GET', '/metrics', show, since=(1, 2))]
