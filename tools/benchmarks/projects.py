# SPDX-License-Identifier: Apache-2.0
"""Measure a scan of 5,000 projects with 100,000 resources.

    .venv/bin/python tools/benchmarks/projects.py
        [--projects N] [--resources N]

Keystone and Nova's databases are the sandbox's. The other services are the
stand-ins of the functional tests, in this process. Each measurement runs in a
fresh one. Exits non-zero if a goal is missed.
"""

import argparse
from concurrent import futures
import contextlib
import itertools
import multiprocessing
import sys
import tempfile

import orphans

from nova_lifecycle_sandbox import control
from nova_lifecycle_sandbox import provision

#: Of every hundred resources. The rest are servers.
SHARES = {
    'port': 25, 'volume': 15, 'snapshot': 10, 'backup': 5, 'image': 8,
    'security_group': 8, 'floating_ip': 5, 'network': 4, 'subnet': 4,
    'router': 3, 'trunk': 1, 'stack': 1, 'load_balancer': 1}
#: Makes a reply about as long as that of a real volume or image.
PADDING = {f'field{number}': 'x' * 24 for number in range(30)}
BASELINE_PAGES = 5


def scan(context, projects):
    from nova_lifecycle.orphans import scan_queue
    from nova_lifecycle.orphans import scan_store

    asked = scan_queue.request(context, scan_store.Origin.PERIODIC)
    scan_queue.run_queue(context)
    ended = scan_store.get(context, asked.uuid)
    report = ended.report['projects']
    if ended.status != 'done' or report['unread']:
        raise RuntimeError(f'The scan failed: {ended}')
    return report['resources'], report['orphans']


def baseline(context, projects):
    """Do as a script would: list with the SDK's own objects."""
    from nova_lifecycle.adapters import sdk

    with sdk.Services().changing('network') as neutron:
        owners = [port.project_id for _page in range(BASELINE_PAGES)
                  for port in neutron.ports(limit=1000, paginated=False)]
    return len(owners), 0


def fill(sandbox, near, projects, resources):
    near.items.clear()
    # Each project's are spread through the lists, as in a real cloud.
    owners = (f'a{n * 7919 % projects:031x}' for n in itertools.count())
    for kind, share in SHARES.items():
        for _number in range(resources * share // 100):
            near.add(kind, next(owners), **PADDING)
    for table in ('lifecycle_orphans', 'lifecycle_orphan_projects',
                  'lifecycle_orphan_resources'):
        orphans.execute(
            sandbox, 'nova_api', f'DELETE FROM {table}', first=0, end=1)
    orphans.execute(
        sandbox, 'nova_cell1', 'DELETE FROM instances', first=0, end=1)
    orphans.add_servers(sandbox, 0, resources - len(near.ids()), projects)


def measure(sandbox, near, name, work, projects):
    near.calls.clear()
    with futures.ProcessPoolExecutor(
        1, multiprocessing.get_context('spawn'),
    ) as pool:
        cost = pool.submit(
            orphans.measure_here, str(sandbox.paths.conf('nova')), work,
            projects).result()
    calls = len(near.calls)
    print(f'{name:9}{projects:9}{cost.servers:10}{cost.orphans:8}'
          f'{cost.seconds:8.1f}{cost.cpu:7.1f}{cost.peak_mb:9.0f}{calls:7}'
          f'{cost.keystone_calls - calls:10}', flush=True)
    return cost, calls


def run(sandbox, near, projects, resources):
    orphans.add_owners(sandbox, projects)
    print('          projects resources deleted  wall s  CPU s  peak MB  '
          'calls  Keystone')
    fill(sandbox, near, projects // 10, resources)
    _cost, calls_for_few = measure(sandbox, near, 'scan', scan, projects // 10)
    fill(sandbox, near, projects, resources)
    ours, calls = measure(sandbox, near, 'scan', scan, projects)
    plain, _calls = measure(sandbox, near, 'baseline', baseline, projects)

    ratio = (plain.cpu / plain.servers) / (ours.cpu / ours.servers)
    print(f'\nFor each resource, the baseline takes {ratio:.1f} times the '
          f'CPU.')
    goals = {
        'every resource seen': ours.servers == resources,
        'every deleted project found':
            ours.orphans == len(range(1, projects, orphans.DELETED_SHARE)),
        'at most 60 s': ours.seconds <= 60,
        'at most 300 MB': ours.peak_mb <= 300,
        'no more calls for ten times the projects': calls == calls_for_few,
    }
    for goal, met in goals.items():
        print(f'{"met" if met else "MISSED":7}{goal}')
    return all(goals.values())


def main():
    # Imported late, as a measurement's process imports this module too.
    from nova_lifecycle.tests.functional.orphans import neighbours

    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument('--projects', type=int, default=5_000)
    parser.add_argument('--resources', type=int, default=100_000)
    args = parser.parse_args()
    control.stop_cleanly_on_signals()
    with contextlib.ExitStack() as stack:
        sandbox = orphans.KeystoneSandbox(stack.enter_context(
            tempfile.TemporaryDirectory(prefix='nova-lifecycle-')))
        sandbox.up(hosts=1)
        stack.callback(sandbox.down)
        near = neighbours.Neighbours()
        near.start()
        stack.callback(near.stop)
        admin = sandbox.client()
        for each in admin.get('keystone', '/services')['services']:
            if each['type'] in neighbours.SERVICES:
                admin.call('keystone', 'DELETE', f'/services/{each["id"]}')
        for service in neighbours.SERVICES:
            stack.enter_context(provision.in_catalog(
                admin, service, f'{near.url}/{service}'))
        return 0 if run(sandbox, near, args.projects, args.resources) else 1


if __name__ == '__main__':
    sys.exit(main())
