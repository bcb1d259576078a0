# SPDX-License-Identifier: Apache-2.0
"""Measure what the plugin costs a server that it never touched.

    .venv/bin/python tools/benchmarks/stop.py [ROUNDS]

Each round makes each call with the plugin off and on, in one process, on
Nova's functional fixtures. Exits non-zero if a goal is missed.
"""

import collections
import contextlib
import gc
import importlib
import statistics
import sys
import time
import unittest

# Picks the concurrency mode, which has to come before Nova's other modules.
importlib.import_module('nova_lifecycle.tests.functional')

import sqlalchemy as sa  # noqa: E402

from nova_lifecycle import conf  # noqa: E402
from nova_lifecycle.late_requests import hooks  # noqa: E402
from nova_lifecycle.tests.functional import base  # noqa: E402

SERVERS = 20
#: Extra SQL statements, and the CPU ratio. A host reads the row and the action
#: log before it runs a request, which may be a late one. A conductor does
#: the same for a rebuild, and protection adds one statement.
GOALS = {'list': (0, 1.03), 'show': (0, 1.03),
         'stop': (2, 1.15), 'start': (2, 1.15), 'rebuild': (7, 1.15)}


class Benchmark(base.LifecycleTestCase):
    # A request then returns when the compute is done, and pays for that.
    CAST_AS_CALL = True
    HOSTS = ('host1',)
    TIMEOUT_SCALING_FACTOR = 20

    rounds = 100
    #: By call, then by whether the plugin is on: (CPU seconds, statements).
    costs = collections.defaultdict(lambda: {False: [], True: []})

    def count(self, connection, cursor, statement, *args):
        self.statements += statement.strip() != 'BEGIN'

    def measure(self, work, server):
        self.statements = 0
        started = time.process_time()
        work(server)
        return time.process_time() - started, self.statements

    def test_untouched_server(self):
        self.flags(stop_mode='offload', group='lifecycle')
        # The services took the guard at their start; the baseline has none.
        guard = hooks.Guard.__call__
        self.patch(hooks.Guard, '__call__', lambda *args: (
            guard(*args) if conf.CONF.enabled_plugins
            else contextlib.nullcontext()))
        first, second, *_others = [self.boot() for _ in range(SERVERS)]
        calls = {
            'list': lambda _: self.call('GET', 'servers/detail', api=self.api),
            'show': lambda server: self.call(
                'GET', f'servers/{server["id"]}', api=self.api),
            'stop': lambda server: self.act(server, 'os-stop'),
            'start': lambda server: self.act(server, 'os-start'),
            'rebuild': lambda server: self.act(
                server, 'rebuild', {'imageRef': base.IMAGE}),
        }
        for work in calls.values():
            work(first)
        sa.event.listen(sa.Engine, 'before_cursor_execute', self.count)
        self.addCleanup(
            sa.event.remove, sa.Engine, 'before_cursor_execute', self.count)
        # A collection costs more than a call, and falls where it likes.
        gc.freeze()
        for number in range(self.rounds):
            order = (False, True) if number % 2 else (True, False)
            for name, work in calls.items():
                for plugin, server in zip(order, (first, second), strict=True):
                    self.flags(enabled_plugins=['lifecycle'] if plugin else [])
                    gc.collect()
                    self.costs[name][plugin].append(self.measure(work, server))


def main():
    if sys.argv[1:]:
        Benchmark.rounds = int(sys.argv[1])
    met = unittest.TextTestRunner().run(
        Benchmark('test_untouched_server')).wasSuccessful()
    for name, sides in Benchmark.costs.items():
        (stock_cpu, stock_sql), (our_cpu, our_sql) = (
            zip(*sides[plugin], strict=True) for plugin in (False, True))
        ratios = [ours / stock
                  for ours, stock in zip(our_cpu, stock_cpu, strict=True)]
        # Going second is an advantage, so each order counts for half.
        ratio = statistics.geometric_mean(
            statistics.median(ratios[order::2]) for order in (0, 1))
        # The most common count: now and then a heartbeat adds a statement.
        stock_count, our_count = map(statistics.mode, (stock_sql, our_sql))
        extra_sql, cpu_goal = GOALS[name]
        good = our_count <= stock_count + extra_sql and ratio <= cpu_goal
        met = met and good
        print(f'{name}: SQL statements {our_count} / {stock_count}; CPU '
              f'{ratio:.3f} of {statistics.median(stock_cpu) * 1e3:.0f} ms '
              f'(goal {cpu_goal}): {"met" if good else "MISSED"}')
    return 0 if met else 1


if __name__ == '__main__':
    sys.exit(main())
