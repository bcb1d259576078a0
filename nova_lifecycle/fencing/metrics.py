# SPDX-License-Identifier: Apache-2.0
"""How many hosts are in each state, and why a suspect one is not fenced."""

from collections import abc

from nova_lifecycle.adapters import types
from nova_lifecycle.fencing import records
from nova_lifecycle.fencing import report
from nova_lifecycle.runtime import metrics


def _read(cell: types.Context) -> abc.Iterator[metrics.Sample]:
    lines = report.of_cell(cell)
    for state in records.STATES:
        yield 'hosts', sum(
            line.health.state == state for line in lines), {'state': state}
    for line in lines:
        if line.health.state in (records.SUSPECT, records.FENCING):
            yield 'host_suspect', 1, {
                'host': line.host.name, 'cause': str(line.health.cause)}


GAUGES = metrics.Gauges({
    'hosts': 'Compute hosts in each state.',
    'host_suspect':
        '1 for a host that is suspect or being fenced, with the cause.',
}, in_cell=_read)
