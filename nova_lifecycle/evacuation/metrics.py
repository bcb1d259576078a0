# SPDX-License-Identifier: Apache-2.0
"""Hosts that are down, and how far their evacuation has come."""

from collections import abc

from nova_lifecycle.adapters.nova import hosts
from nova_lifecycle.adapters import types
from nova_lifecycle.evacuation import queries
from nova_lifecycle.evacuation import records
from nova_lifecycle.evacuation import store
from nova_lifecycle.runtime import metrics


def _read_hosts(cell: types.Context) -> abc.Iterator[metrics.Sample]:
    down = {host.name: host for host in hosts.in_cell(cell) if not host.up}
    counts = queries.live_servers(cell, down)
    yield 'hosts_down_with_servers', len(counts), {}
    for name, count in counts.items():
        yield 'down_host_servers', count, {
            'host': name, 'forced_down': str(down[name].forced_down).lower()}


def _read_jobs(context: types.Context) -> abc.Iterator[metrics.Sample]:
    jobs = [job.id for job in store.jobs_with_work(context)]
    statuses = [move.status for move in store.open_moves(context, jobs)]
    for status in records.OPEN:
        yield 'evacuation_servers', statuses.count(status), {'status': status}
    yield 'evacuation_brake_held_hosts', sum(
        bool(outage.held_because) for outage in store.outages(context)), {}


GAUGES = metrics.Gauges({
    'hosts_down_with_servers': 'Hosts that are down, with live servers.',
    'down_host_servers': 'Live servers on a host that is down.',
    'evacuation_servers': 'Servers that jobs have yet to move.',
    'evacuation_brake_held_hosts':
        'Forced-down hosts that the brake keeps from an automatic job.',
}, _read_hosts, _read_jobs)
