# SPDX-License-Identifier: Apache-2.0
"""The hosts whose loss the cloud would not survive, as of the last check."""

import collections
from collections import abc
import datetime

from nova_lifecycle.adapters import types
from nova_lifecycle import clock
from nova_lifecycle import conf
from nova_lifecycle.evacuation.survival import margin
from nova_lifecycle.evacuation.survival import reasons
from nova_lifecycle.runtime import metrics

_READING = 'survival'


def refresh(context: types.Context) -> None:
    """Make a check, if one is due."""
    interval = conf.CONF.lifecycle.survival_interval
    if not interval or any(
        (clock.now() - each.taken_at).total_seconds() < interval
        for each in metrics.load(context, _READING)
    ):
        return
    metrics.save(context, _READING, [
        [each['cell'], each['host'], each['verdict'], len(each['at_risk'])]
        for each in margin.of_hosts(context)])


def _read(context: types.Context) -> abc.Iterator[metrics.Sample]:
    if not conf.CONF.lifecycle.survival_interval:
        return
    for reading in metrics.load(context, _READING):
        yield 'survival_timestamp_seconds', reading.taken_at.replace(
            tzinfo=datetime.UTC).timestamp(), {}
        verdicts = collections.defaultdict(list)
        for cell, host, verdict, at_risk in reading.value:
            verdicts[cell].append(verdict)
            if at_risk:
                yield 'host_servers_at_risk', at_risk, {
                    'cell': cell, 'host': host}
        for cell, found in verdicts.items():
            for verdict in (reasons.AT_RISK, reasons.UNKNOWN):
                yield 'hosts_not_survivable', found.count(verdict), {
                    'cell': cell, 'verdict': verdict}


GAUGES = metrics.Gauges({
    'hosts_not_survivable':
        'Hosts whose servers are not all sure to come back if the host dies.',
    'host_servers_at_risk':
        'Servers that are not sure to come back if their host dies.',
    'survival_timestamp_seconds': 'When the last survival check was made.',
}, in_cloud=_read)
