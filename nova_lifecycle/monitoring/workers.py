# SPDX-License-Identifier: Apache-2.0
"""Take a reading of the whole cloud, so that a scrape costs one row."""

from collections import abc
import datetime
import typing as ty

from nova_lifecycle.adapters.nova import cells
from nova_lifecycle.adapters.nova import hosts
from nova_lifecycle.adapters import types
from nova_lifecycle.runtime import feature
from nova_lifecycle.runtime import metrics
from nova_lifecycle.runtime import workers as runtime

READING = 'metrics'

_HELP = {
    'cell_up':
        '1 if the cell answered. If not, its other series are left out.',
    'worker_last_pass_timestamp_seconds':
        'When a worker last finished a pass; 0 if it never has.',
    'worker_interval_seconds': "The time between a worker's passes.",
}


def timestamp(moment: datetime.datetime | None) -> float:
    return moment.replace(tzinfo=datetime.UTC).timestamp() if moment else 0


class Collector(runtime.Worker):
    interval_option = 'trash_poll_interval'
    exclusive = 'metrics'
    watched: abc.Sequence[feature.Feature] = ()

    def run(self, context: types.Context) -> None:
        gauges = [each.gauges for each in self.watched if each.gauges]
        samples = [
            *(sample for each in gauges for sample in each.in_cloud(context)),
            *self._workers(context)]

        def read_cell(cell: types.Context) -> list[metrics.Sample]:
            return [*self._hosts_workers(cell), *(
                sample for each in gauges for sample in each.in_cell(cell))]

        known = cells.list_cells(context)
        found, _unavailable = cells.gather(context, read_cell, known)
        for cell in known:
            own = {'cell': cell.name or cell.uuid}
            samples.append(('cell_up', int(cell.uuid in found), own))
            samples += [(name, value, own | labels)
                        for name, value, labels in found.get(cell.uuid, ())]
        families: dict[str, ty.Any] = {
            name: {'help': text, 'samples': []}
            for texts in (*(each.help for each in gauges), _HELP)
            for name, text in texts.items()}
        for name, value, labels in samples:
            families[name]['samples'].append((labels, value))
        if runtime.may_go_on():
            metrics.save(context, READING, families)

    def _periods(self, binary: str) -> dict[str, int]:
        return {worker.name(): worker.period()
                for each in self.watched for worker in each.workers
                if worker.binary == binary and worker.period()}

    def _workers(self, context: types.Context) -> abc.Iterator[metrics.Sample]:
        periods = self._periods(runtime.CONDUCTOR)
        passes = {each.name: each.taken_at
                  for each in metrics.load(context, *periods)}
        for name in periods:
            yield ('worker_last_pass_timestamp_seconds',
                   timestamp(passes.get(name)), {'worker': name})
        for name, period in (periods | self._periods(runtime.COMPUTE)).items():
            yield 'worker_interval_seconds', period, {'worker': name}

    def _hosts_workers(
        self, cell: types.Context,
    ) -> abc.Iterator[metrics.Sample]:
        passes, names = hosts.last_passes(cell), self._periods(runtime.COMPUTE)
        for host in hosts.in_cell(cell):
            for name in names if host.up else ():
                yield ('worker_last_pass_timestamp_seconds',
                       timestamp(passes.get((host.name, name))),
                       {'worker': name, 'host': host.name})
