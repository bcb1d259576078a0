# SPDX-License-Identifier: Apache-2.0
"""Measure a pass over schedules: with none due, and with 200 due at once.

    .venv/bin/python tools/benchmarks/schedules.py

It runs on Nova's functional fixtures. Exits non-zero if a goal is missed.
"""

import datetime
import importlib
import sys
import time
import unittest
import uuid

# Picks the concurrency mode, which has to come before Nova's other modules.
importlib.import_module('nova_lifecycle.tests.functional')

import sqlalchemy as sa  # noqa: E402

from nova_lifecycle import clock  # noqa: E402
from nova_lifecycle import conf  # noqa: E402
from nova_lifecycle.db import base as db  # noqa: E402
from nova_lifecycle.schedules import fire  # noqa: E402
from nova_lifecycle.schedules import store  # noqa: E402
from nova_lifecycle.tests.functional import base  # noqa: E402
from nova_lifecycle.tests.functional import driver  # noqa: E402
from nova_lifecycle.tests.functional import test_schedules  # noqa: E402

SMALL, LARGE, DUE = 100, 10000, 200
REPEAT = 200


class Roomy(driver.DiskDriver):
    vcpus = 1000
    memory_mb = 10**6


class Benchmark(test_schedules.orphans.OrphanTestCase):
    DRIVER = Roomy
    # The servers are built one by one, with nothing to wait for.
    CAST_AS_CALL = True
    TIMEOUT_SCALING_FACTOR = 0

    met = []

    def _setup_services(self):
        # Heartbeats would be counted as part of whatever is being measured.
        self.flags(report_interval=0)
        super()._setup_services()
        (self.clock,) = [
            worker for worker in self.lifecycle.plugin.running_workers()
            if isinstance(worker, fire.Clock)]

    def idle_pass(self, count):
        """Return its SQL statements, SQLite's steps, and the least CPU."""
        with db.get_engine().begin() as connection:
            connection.execute(sa.delete(store.SCHEDULES))
            connection.execute(sa.insert(store.SCHEDULES), [
                vars(store.Schedule(
                    str(uuid.uuid4()), '0 19 * * *', None, 'UTC', 'user',
                    'project', [], clock.now(), clock.after(base.HOUR + each)))
                for each in range(count)])
        self.clock.run_once(raise_on_error=True)
        cost, watched = [0, 0], set()

        def step():
            cost[1] += 1

        def watch(connection, cursor, statement, *args):
            cost[0] += statement.strip() != 'BEGIN'
            cursor.connection.set_progress_handler(step, 1)
            watched.add(cursor.connection)

        sa.event.listen(sa.Engine, 'before_cursor_execute', watch)
        self.clock.run(self.ctxt)
        sa.event.remove(sa.Engine, 'before_cursor_execute', watch)
        for sqlite in watched:
            sqlite.set_progress_handler(None, 1)
        times = []
        for _ in range(REPEAT):
            began = time.process_time()
            self.clock.run(self.ctxt)
            times.append(time.process_time() - began)
        return *cost, min(times)

    def test_nothing_due(self):
        small, large = self.idle_pass(SMALL), self.idle_pass(LARGE)
        self.met.append(small[:2] == large[:2] and large[2] < 1.25 * small[2])
        print(f'Nothing due, {LARGE} against {SMALL}: SQL statements '
              f'{large[0]} / {small[0]}; steps {large[1]} / {small[1]}; CPU '
              f'{large[2] / small[2]:.2f}', file=sys.__stdout__)

    def test_many_due(self):
        ids = [self.call('POST', 'servers', {'server': {
            'name': 'web', 'imageRef': base.IMAGE, 'flavorRef': self.flavor,
            'networks': 'none'}}, api=self.alice)['server']['id']
            for _ in range(DUE)]
        at = clock.now() + datetime.timedelta(hours=1)
        for id in ids:
            self.settings({'id': id}, api=self.alice,
                          schedule={'stop': f'{at.minute} {at.hour} * * *'})
        self.advance(base.HOUR)
        began = time.monotonic()
        self.clock.run_once(raise_on_error=True)
        seconds = (time.monotonic() - began +
                   conf.CONF.lifecycle.schedule_poll_interval)
        stopped = len(self.call(
            'GET', 'servers?status=SHUTOFF', api=self.alice)['servers'])
        self.met.append(stopped == DUE and seconds < 60)
        print(f'{DUE} due: {stopped} stopped, {seconds:.0f} s after their '
              f'time at the latest (goal: 60)', file=sys.__stdout__)


def main():
    ran = unittest.TextTestRunner().run(
        unittest.defaultTestLoader.loadTestsFromTestCase(Benchmark))
    return 0 if ran.wasSuccessful() and all(Benchmark.met) else 1


if __name__ == '__main__':
    sys.exit(main())
