# SPDX-License-Identifier: Apache-2.0
"""What drains run inside nova-conductor."""

from collections import abc

from nova_lifecycle.adapters import types
from nova_lifecycle import clock
from nova_lifecycle import conf
from nova_lifecycle.evacuation.drain import runner
from nova_lifecycle.evacuation.drain import store as tables
from nova_lifecycle.evacuation import records
from nova_lifecycle.evacuation import store
from nova_lifecycle.evacuation import workers
from nova_lifecycle.runtime import metrics
from nova_lifecycle.runtime import workers as runtime


class Drains(workers.JobLoop):
    runner_type = runner.Runner


class OldDrains(runtime.Worker):
    exclusive = 'old-drains'

    @classmethod
    def period(cls) -> int:
        return 600

    def run(self, context: types.Context) -> None:
        if seconds := conf.CONF.lifecycle.evacuation_job_retention:
            store.prune(context, clock.after(-seconds), tables.DRAINS)


def _count(context: types.Context) -> abc.Iterator[metrics.Sample]:
    ids = [job.id for job in store.jobs_with_work(context, tables.DRAINS)]
    statuses = [
        move.status for move in store.open_moves(context, ids, tables.DRAINS)]
    for status in records.OPEN:
        yield 'drain_servers', statuses.count(status), {'status': status}


GAUGES = metrics.Gauges(
    {'drain_servers': 'Servers that drains have yet to move.'},
    in_cloud=_count)
