# SPDX-License-Identifier: Apache-2.0
"""Measure a page of events in a trail of 100,000 against one of 1,000.

    .venv/bin/python tools/benchmarks/events.py

It runs on Nova's functional fixtures. Exits non-zero if a goal is missed.
"""

import dataclasses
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
from nova_lifecycle.db import base as db  # noqa: E402
from nova_lifecycle.runtime import audit  # noqa: E402
from nova_lifecycle.tests.functional import base  # noqa: E402
from nova_lifecycle.tests.functional import test_events  # noqa: E402

SMALL, LARGE = 1000, 100000
PAGE = 100
REPEAT = 25
BEGAN = datetime.datetime(2020, 1, 1)
#: For each of a cost's fields, the greatest ratio of large to small.
GOALS = {'statements': 1, 'steps': 1.05, 'cpu_ms': 1.25}


@dataclasses.dataclass
class Cost:
    statements: int = 0
    #: Of SQLite's virtual machine, which no other load can change.
    steps: int = 0
    cpu_ms: float = 0


class Benchmark(test_events.EventsMixin, base.LifecycleTestCase):
    HOSTS = ()
    TIMEOUT_SCALING_FACTOR = 20

    results = []

    def _setup_services(self):
        # Heartbeats would be counted as part of whatever is being measured.
        self.flags(report_interval=0)
        super()._setup_services()

    def fill(self, numbers):
        """What the filters look for is old, so that a scan would show."""
        def event(number):
            sought = number < SMALL and number % 4 == 0
            return {
                'id': str(uuid.UUID(int=number)),
                'at': BEGAN + datetime.timedelta(seconds=number // 3),
                'action': 'trash.updated' if sought else 'trash.trashed',
                'user_id': 'sought' if sought else f'user{number % 50}',
                'server_id': 'sought' if sought else f'server{number // 5}',
                'project_id': (base.OTHER_PROJECT if number % 2 else
                               self.api.project_id),
                'detail': {'name': 'web', 'host': 'host1', 'held': False}}

        with db.get_engine().begin() as connection:
            connection.execute(
                sa.insert(audit.EVENTS), list(map(event, numbers)))

    def measure(self, api, params):
        cost = Cost()

        def work():
            started = time.process_time()
            self.assertEqual(PAGE, len(self.trail(api, limit=PAGE, **params)))
            return (time.process_time() - started) * 1e3

        def step():
            cost.steps += 1

        def count(connection, cursor, statement, *args):
            cost.statements += statement.strip() != 'BEGIN'
            cursor.connection.set_progress_handler(step, 1)

        def stop_counting(sqlite, record):
            sqlite.set_progress_handler(None, 1)

        cost.cpu_ms = min(work() for _ in range(REPEAT))
        engine = db.get_engine()
        sa.event.listen(engine, 'before_cursor_execute', count)
        sa.event.listen(engine, 'checkin', stop_counting)
        work()
        sa.event.remove(engine, 'checkin', stop_counting)
        sa.event.remove(engine, 'before_cursor_execute', count)
        return cost

    def test_page(self):
        admin, member = self.admin_api, self.api
        old = {'marker': str(uuid.UUID(int=SMALL // 2))}
        pages = {
            'The newest': (admin, {}),
            'After an old marker': (admin, old),
            'Before an old time': (admin, {
                'before': clock.to_text(BEGAN + datetime.timedelta(0, 200))}),
            'One user': (admin, {'user_id': 'sought'}),
            "A member's newest": (member, {}),
            "A member's, after an old marker": (member, old),
            "A member's, of one server": (member, {'server_id': 'sought'}),
            "A member's, of one action": (member, {'action': 'trash.updated'}),
        }
        costs = []
        for numbers in (range(SMALL), range(SMALL, LARGE)):
            self.fill(numbers)
            costs.append(
                {name: self.measure(*page) for name, page in pages.items()})
        self.results += [(name, costs[0][name], costs[1][name])
                         for name in pages]


def main():
    outcome = unittest.TextTestRunner().run(
        unittest.defaultTestLoader.loadTestsFromTestCase(Benchmark))
    met = outcome.wasSuccessful()
    for name, *costs in Benchmark.results:
        for field, goal in GOALS.items():
            small, large = (getattr(cost, field) for cost in costs)
            ratio = large / small
            verdict = f'goal {goal:g}: {"met" if ratio <= goal else "MISSED"}'
            met = met and ratio <= goal
            print(f'{name}, {field}: {large:,.0f} / {small:,.0f} = '
                  f'{ratio:.2f} ({verdict})')
    return 0 if met else 1


if __name__ == '__main__':
    sys.exit(main())
