# SPDX-License-Identifier: Apache-2.0
"""Offloads and starts that are taking too long."""

from collections import abc

from nova_lifecycle.adapters import types
from nova_lifecycle import clock
from nova_lifecycle import conf
from nova_lifecycle.runtime import metrics
from nova_lifecycle.stop import queries


def _read(cell: types.Context) -> abc.Iterator[metrics.Sample]:
    since = clock.after(-conf.CONF.lifecycle.offload_cast_timeout)
    yield 'stuck_offloads', queries.count_stuck(cell, since), {}


GAUGES = metrics.Gauges({
    'stuck_offloads':
        'Offloads and starts that have failed to free a host, or shown no '
        'progress for offload_cast_timeout.',
}, in_cell=_read)
