# SPDX-License-Identifier: Apache-2.0
"""Measure the trash beside stock Nova's soft delete, in one run.

    .venv/bin/python tools/benchmarks/trash.py

Both sides run on Nova's functional fixtures; the stock side has the plugin
off. Exits non-zero if a goal is missed.
"""

import contextlib
import dataclasses
import importlib
import sys
import threading
import time
import unittest
from unittest import mock
import uuid

# Picks the concurrency mode, which has to come before Nova's other modules.
importlib.import_module('nova_lifecycle.tests.functional')

from nova.conductor import rpcapi as conductor_rpcapi  # noqa: E402
from nova import context as nova_context  # noqa: E402
from nova.db.api import api as api_db  # noqa: E402
from nova.db.api import models as api_models  # noqa: E402
from nova.db.main import api as db  # noqa: E402
from nova.db.main import models  # noqa: E402
from nova.objects import base as objects_base  # noqa: E402
from oslo_messaging._drivers import impl_fake  # noqa: E402
from oslo_serialization import jsonutils  # noqa: E402
import sqlalchemy as sa  # noqa: E402

from nova_lifecycle.tests.functional import base  # noqa: E402
from nova_lifecycle.tests.functional.trash import (  # noqa: E402
    base as trash_base)
from nova_lifecycle.trash import workers  # noqa: E402

SERVER_TABLES = (
    models.InstanceExtra, models.InstanceInfoCache,
    models.InstanceSystemMetadata, models.BlockDeviceMapping)


@dataclasses.dataclass
class Cost:
    cpu: float = 0
    rpc_bytes: int = 0
    statements: int = 0


class ThroughConductor:
    """Takes the database from one thread, as nova-compute has none."""

    def __init__(self):
        self.thread = threading.current_thread()
        self.api = conductor_rpcapi.ConductorAPI()

    def __get__(self, instance, owner):
        return self.api if threading.current_thread() is self.thread else None


def copy_rows(session, table, column, template, uuids):
    rows = session.execute(
        sa.select(table).where(table.c[column] == template)).mappings().all()
    copies = [{**row, column: new} for new in uuids for row in rows]
    for row in copies:
        del row['id']
        if column != 'uuid' and 'uuid' in row:
            row['uuid'] = str(uuid.uuid4())
    session.execute(sa.insert(table), copies)


class Benchmark(trash_base.TrashTestCase):
    NUMBER_OF_CELLS = 2
    HOSTS = {'host1': 'cell1', 'host2': 'cell2'}
    TIMEOUT_SCALING_FACTOR = 20

    results = []

    def _setup_services(self):
        # Heartbeats would be counted as part of whatever is being measured.
        self.flags(report_interval=0)
        super()._setup_services()

    def cell(self, host):
        context = nova_context.get_admin_context()
        nova_context.set_target_cell(
            context, self.host_mappings[host].cell_mapping)
        return context

    def fill(self, host, count):
        """Trash one real server, and copy its rows."""
        template = self.trash(self.boot(host=host))['id']
        uuids = [str(uuid.uuid4()) for _ in range(count - 1)]
        cell = self.cell(host)
        with db.get_context_manager(cell).writer.using(cell) as session:
            copy_rows(
                session, models.Instance.__table__, 'uuid', template, uuids)
            for model in SERVER_TABLES:
                copy_rows(session, model.__table__, 'instance_uuid',
                          template, uuids)
        with api_db.context_manager.writer.using(self.ctxt) as session:
            copy_rows(session, api_models.InstanceMapping.__table__,
                      'instance_uuid', template, uuids)

    @contextlib.contextmanager
    def stock(self):
        self.flags(enabled_plugins=[])
        yield
        self.flags(enabled_plugins=['lifecycle'])

    def measure(self, work, repeat=1):
        """Return the cheapest of some runs."""
        return min((self._measure(work) for _ in range(repeat)),
                   key=lambda cost: cost.cpu)

    def _measure(self, work):
        cost, messages = Cost(), []
        send = impl_fake.FakeDriver._send

        def record(driver, target, context, message, *args, **kwargs):
            reply = send(driver, target, context, message, *args, **kwargs)
            messages.extend((context, message, reply))
            return reply

        def count(connection, cursor, statement, *args):
            cost.statements += statement.strip() != 'BEGIN'

        sa.event.listen(sa.Engine, 'before_cursor_execute', count)
        with mock.patch.object(impl_fake.FakeDriver, '_send', record):
            started = time.process_time()
            work()
            cost.cpu = time.process_time() - started
        sa.event.remove(sa.Engine, 'before_cursor_execute', count)
        cost.rpc_bytes = len(jsonutils.dumps(messages, default=repr))
        return cost

    def stock_pass(self):
        with self.stock():
            self.computes['host1'].manager._reclaim_queued_deletes(
                self.cell('host1'))

    def our_pass(self):
        (worker,) = [
            each for each in self.lifecycle.plugin.running_workers()
            if isinstance(each, workers.Reclaim) and
            each.service.host == 'host1']
        worker.run_once(raise_on_error=True)

    def report(self, what, baseline, ours, goal):
        self.results.append((what, baseline, ours, goal))

    def test_1_idle_pass(self):
        self.fill('host1', 1000)
        with mock.patch.object(
            objects_base.NovaObject, 'indirection_api', ThroughConductor(),
        ):
            stock = self.measure(self.stock_pass, repeat=3)
            ours = self.measure(self.our_pass, repeat=3)
        self.assertEqual(1000, len(self.listed()))
        what = 'Pass over 1,000, none due, against stock'
        self.report(f'{what}: CPU ms', stock.cpu * 1e3, ours.cpu * 1e3, 1 / 50)
        self.report(
            f'{what}: RPC bytes', stock.rpc_bytes, ours.rpc_bytes, 1 / 50)

    def test_2_purge(self):
        costs = []
        for side, one_pass in (
            (self.stock, self.stock_pass),
            (contextlib.nullcontext, self.our_pass),
        ):
            with side():
                self.fill('host1', 100)
            self.advance(base.DAY + 2)
            costs.append(self.measure(one_pass))
            self.assertEqual([], self.listed())
        self.report('Purge 100, against stock: SQL statements',
                    costs[0].statements, costs[1].statements, 1)

    def test_3_page(self):
        queries = {'one project': '', 'all projects': 'all_projects=true'}
        costs = {name: [] for name in queries}
        for added in (500, 4500):
            for host in self.HOSTS:
                self.fill(host, added)
            for name, query in queries.items():
                costs[name].append(self.measure(
                    lambda query=query: self.assertEqual(100, len(self.listed(
                        f'limit=100&{query}', self.admin_api))),
                    repeat=9))
        for name, (small, large) in costs.items():
            what = f'Page of 100 in {name}, 10,000 against 1,000'
            self.report(f'{what}: SQL statements',
                        small.statements, large.statements, 1)
            self.report(
                f'{what}: CPU ms', small.cpu * 1e3, large.cpu * 1e3, 1.15)


def main():
    outcome = unittest.TextTestRunner().run(
        unittest.defaultTestLoader.loadTestsFromTestCase(Benchmark))
    met = outcome.wasSuccessful()
    for what, baseline, ours, goal in Benchmark.results:
        ratio = ours / baseline
        met = met and ratio <= goal
        print(f'{what}: {ours:,.0f} / {baseline:,.0f} = {ratio:.4f} '
              f'(goal {goal:g}: {"met" if ratio <= goal else "MISSED"})')
    return 0 if met else 1


if __name__ == '__main__':
    sys.exit(main())
