# SPDX-License-Identifier: Apache-2.0
"""What the trash holds, and the purges that are late."""

from collections import abc

from oslo_utils import units

from nova_lifecycle.adapters.nova import rows
from nova_lifecycle.adapters import types
from nova_lifecycle import clock
from nova_lifecycle import conf
from nova_lifecycle.runtime import metrics
from nova_lifecycle.trash import queries
from nova_lifecycle.trash import rules


def _read(cell: types.Context) -> abc.Iterator[metrics.Sample]:
    usages = queries.usage(cell, rows.Filters())
    for name, amount, unit in (
        ('servers', 'servers', 1), ('vcpus', 'vcpus', 1),
        ('memory_bytes', 'ram_mb', units.Mi),
        ('disk_bytes', 'disk_gb', units.Gi),
    ):
        yield (f'trash_{name}',
               sum(each.amounts[amount] for each in usages) * unit, {})
    held, failing = queries.held_and_failing(cell)
    yield 'trash_held_servers', held, {}
    yield 'trash_failing_purges', failing, {}
    # A purge may take until the pass after its deadline.
    then = clock.after(-2 * conf.CONF.lifecycle.trash_poll_interval)
    yield 'trash_overdue_purges', sum(
        rules.next_step(row, then, conf.CONF.reclaim_instance_interval, 0) in (
            rules.Step.PURGE, rules.Step.UNLOCK, rules.Step.FINISH_PURGE) and
        (row.seen.terminated_at or then) <= then
        for row in queries.needing_attention(cell, then, None)), {}


GAUGES = metrics.Gauges({
    'trash_servers': 'Servers in the trash.',
    'trash_vcpus': 'Virtual CPUs that the trash holds on hosts.',
    'trash_memory_bytes': 'Memory that the trash holds on hosts.',
    'trash_disk_bytes': 'Root and ephemeral disk that the trash holds.',
    'trash_held_servers': 'Servers that an administrator holds in the trash.',
    'trash_failing_purges': 'Servers whose last try at a purge failed.',
    'trash_overdue_purges': 'Servers that should be purged by now.',
}, in_cell=_read)
