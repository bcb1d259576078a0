# SPDX-License-Identifier: Apache-2.0
"""Time a host's recovery from a power cut, and cost the watch over 1,000.

    .venv/bin/python tools/benchmarks/fencing.py [recovery] [watch]

``recovery`` runs in a sandbox with default timers, and ``watch`` on Nova's
functional fixtures. Exits non-zero if a goal is missed.
"""

import argparse
import importlib
import sys
import tempfile
import time
import unittest

import evacuation

from nova_lifecycle_sandbox import control

SOURCE = evacuation.SOURCE
GOAL = 45
FEW, MANY, CELLS = 10, 1000, 2
REPEAT = 20


class Bench(evacuation.Bench):

    def health(self) -> dict[str, str]:
        return self.api.call(
            'nova', 'GET', f'/os-lifecycle/hosts?host={SOURCE}',
            headers={'OpenStack-Nova-Lifecycle-API-Version': '1.5'},
        )['hosts'][0]

    def cut(self, count: int) -> float:
        """Return the seconds from the cut until the top server runs."""
        run = f'run{time.time_ns()}'
        self.sandbox.recover_host(SOURCE)
        self.populate(run, count, mixed=False, ports=True)
        # Just after a heartbeat, which is the slowest death to notice.
        last = self.health()['last_heartbeat']
        self.wait(lambda: self.health()['last_heartbeat'] != last, pause=0.2)
        started = time.time()
        self.sandbox.cut_power(SOURCE)
        self.wait(lambda: self.health()['state'] == 'down', pause=0.5)
        marked = time.time() - started
        self.wait(lambda: not self.servers(f'host={SOURCE}'), pause=5)
        self.wait(lambda: not self.servers(f'name={run}&status=REBUILD'))
        (top,) = self.servers(f'name={run}-top&status=ACTIVE', '/detail')
        seconds = self.arrived_at(top) - started
        print(f'{count} servers: marked after {marked:.1f} s; the top one '
              f'runs after {seconds:.1f} s (goal: {GOAL})', flush=True)
        return seconds


def recovery(args: argparse.Namespace) -> bool:
    with tempfile.TemporaryDirectory(prefix='nova-lifecycle-') as directory:
        sandbox = control.Sandbox(args.keep or directory)
        sandbox.up(hosts=4, fencing=True, options=[
            'sandbox.spawn_delay=2', 'DEFAULT.cpu_allocation_ratio=1000',
            'DEFAULT.disk_allocation_ratio=1000'])
        try:
            bench = Bench(sandbox, args)
            return max(
                bench.cut(args.servers) for _ in range(args.runs)) <= GOAL
        finally:
            sandbox.down()


def watch(args: argparse.Namespace) -> bool:
    # This picks the concurrency mode, so it comes before Nova's other modules.
    tests = importlib.import_module(
        'nova_lifecycle.tests.functional.fencing.test_watch')

    class Watch(tests.CellsTest):
        TIMEOUT_SCALING_FACTOR = 0

        def measure(self) -> None:
            for count in (FEW, MANY):
                self.grow_to(count)
                in_cells, others, messages = self.cost_of_a_pass()
                times = []
                for _ in range(REPEAT):
                    began = time.process_time()
                    self.one_pass()
                    times.append(time.process_time() - began)
                costs.append((in_cells, messages, min(times)))
                print(f'{count} hosts in {CELLS} cells: {in_cells} queries in '
                      f'the cells, {others} in the API database, {messages} '
                      f'messages, {1000 * min(times):.0f} ms of CPU',
                      file=sys.__stdout__)

    costs: list[tuple[int, int, float]] = []
    if not unittest.TextTestRunner().run(Watch('measure')).wasSuccessful():
        return False
    print(f'CPU of a pass, {MANY} to {FEW}: {costs[1][2] / costs[0][2]:.1f}')
    return all(cost[:2] == (CELLS, 0) for cost in costs)


PARTS = {part.__name__: part for part in (recovery, watch)}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument('parts', nargs='*', metavar='|'.join(PARTS))
    parser.add_argument('--servers', type=int, default=50)
    parser.add_argument('--runs', type=int, default=3)
    parser.add_argument('--keep', metavar='DIR', help='keep the sandbox here')
    args = parser.parse_args()
    if set(args.parts) - PARTS.keys() or min(args.servers - 1, args.runs) < 1:
        parser.error(f'the parts are {", ".join(PARTS)}, with 2 servers or '
                     f'more, and a run or more')
    control.stop_cleanly_on_signals()
    met = [part(args) for name, part in PARTS.items()
           if name in (args.parts or PARTS)]
    print('Every goal is met.' if all(met) else 'A goal is MISSED.')
    return int(not all(met))


if __name__ == '__main__':
    sys.exit(main())
