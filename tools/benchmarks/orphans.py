# SPDX-License-Identifier: Apache-2.0
"""Measure an orphan scan of a large cloud, against the real Keystone.

    .venv/bin/python tools/benchmarks/orphans.py [--servers N] [--owners N]

Starts the sandbox's Keystone, writes owners and servers straight into its and
Nova's databases, and runs each measurement in a fresh process. Exits non-zero
if a goal is missed.
"""

import argparse
from concurrent import futures
import contextlib
import dataclasses
import multiprocessing
import os
import re
import sqlite3
import sys
import tempfile
import time
from unittest import mock
import warnings

from nova_lifecycle_sandbox import control
from nova_lifecycle_sandbox import embedded
from nova_lifecycle_sandbox import provision

USERS_PER_PROJECT = 4
#: One user in so many is deleted, and one project in so many.
DELETED_SHARE = 100
#: The baseline is run on the servers of one project in so many.
BASELINE_SHARE = 20

NUMBERS = ('WITH RECURSIVE numbers(n) AS (SELECT :first UNION ALL '
           'SELECT n + 1 FROM numbers WHERE n + 1 < :end) ')


@dataclasses.dataclass
class Cost:
    seconds: float = 0
    cpu: float = 0
    idle_mb: float = 0
    peak_mb: float = 0
    keystone_calls: int = 0
    instances: int = 0
    servers: int = 0
    orphans: int = 0


class KeystoneCloud(embedded.EmbeddedCloud):
    """Keystone, and Nova's databases: all that a scan touches."""

    def run_job(self, name, *argv):
        if name in ('keystone', 'nova'):
            super().run_job(name, *argv)

    def start(self, plugin, progress):
        self.start_backends(progress)
        self.sync_databases(plugin)
        self.processes.finish('keystone-setup')
        self.start_service('keystone')
        provision.identity(self.admin, self.settings)
        self.processes.finish('nova-setup')


class KeystoneSandbox(control.Sandbox):

    def cloud(self, settings=None):
        return KeystoneCloud(
            self.paths, settings or self.paths.load(), self.processes)


def execute(sandbox, database, statement, **values):
    path = sandbox.paths.state / f'{database}.db'
    with contextlib.closing(sqlite3.connect(path, timeout=120)) as db, db:
        db.execute('PRAGMA cache_size = -500000')
        db.execute(NUMBERS + statement, values)


def add_owners(sandbox, projects):
    """Leave some out: those are the deleted ones."""
    users = {'first': 0, 'end': projects * USERS_PER_PROJECT}
    alive = f'FROM numbers WHERE n % {DELETED_SHARE} != 1'
    execute(sandbox, 'keystone', f"""
        INSERT INTO project (id, name, extra, enabled, domain_id, parent_id,
                             is_domain)
        SELECT printf('a%031x', n), 'project' || n, '{{}}', 1, 'default',
               'default', 0 {alive}""", first=0, end=projects)
    execute(sandbox, 'keystone', f"""
        INSERT INTO user (id, extra, enabled, domain_id)
        SELECT printf('b%031x', n), '{{}}', 1, 'default' {alive}""", **users)
    execute(sandbox, 'keystone', f"""
        INSERT INTO local_user (user_id, domain_id, name)
        SELECT printf('b%031x', n), 'default', 'user' || n {alive}""", **users)
    execute(sandbox, 'keystone', f"""
        INSERT INTO assignment (type, actor_id, target_id, role_id, inherited)
        SELECT 'UserProject', printf('b%031x', n),
               printf('a%031x', n / {USERS_PER_PROJECT}),
               (SELECT id FROM role WHERE name = 'member'), 0 {alive}""",
            **users)


def add_servers(sandbox, first, end, projects):
    # Each owner's servers are spread through the table, as in a real cloud.
    user = f'(n * 7919 % {projects * USERS_PER_PROJECT})'
    execute(sandbox, 'nova_cell1', f"""
        INSERT INTO instances (uuid, user_id, project_id, display_name, host,
                               vm_state, vcpus, memory_mb, root_gb, deleted)
        SELECT printf('%08x-0000-4000-8000-000000000000', n),
               printf('b%031x', {user}),
               printf('a%031x', {user} / {USERS_PER_PROJECT}), 'server' || n,
               'elsewhere', 'active', 1, 512, 1, 0 FROM numbers""",
            first=first, end=end)


def scan(context, projects):
    from nova_lifecycle.orphans import scan_queue
    from nova_lifecycle.orphans import scan_store

    asked = scan_queue.request(context, scan_store.Origin.PERIODIC)
    scan_queue.run_queue(context)
    ended = scan_store.get(context, asked.uuid)
    if ended.status != 'done' or ended.report['unavailable_cells']:
        raise RuntimeError(f'The scan failed: {ended}')
    return ended.report['servers'], ended.report['new_orphans']


def baseline(context, projects):
    """Do as a script on Nova's objects would: load all, look up each owner."""
    from nova import objects

    from nova_lifecycle.adapters import keystone
    from nova_lifecycle.adapters.nova import cells

    (cell,) = cells.list_cells(context)
    servers = objects.InstanceList.get_by_filters(
        cells.target(context, cell),
        {'deleted': False, 'project_id': [
            f'a{n:031x}' for n in range(projects // BASELINE_SHARE)]},
        expected_attrs=[])
    client = keystone.Client()
    deleted = {
        owner for kind in (keystone.Kind.USER, keystone.Kind.PROJECT)
        for owner in {server[f'{kind}_id'] for server in servers}
        if client.show(kind, owner) is None}
    return len(servers), sum(
        bool({server.user_id, server.project_id} & deleted)
        for server in servers)


def peak_mb():
    # getrusage would include the peak of the parent, which outlives exec.
    with open('/proc/self/status') as status:
        return int(re.search(r'VmHWM:\s*(\d+)', status.read())[1]) / 1024


def measure_here(config_file, work, projects):
    # Imported late, so that the memory is that of one process's one job.
    os.environ.update(OS_NOVA_DISABLE_EVENTLET_PATCHING='true', no_proxy='*')
    warnings.simplefilter('ignore')
    from keystoneauth1 import session
    from nova import config
    from nova import objects
    objects.register_all()
    from nova_lifecycle.adapters.nova import contexts
    from nova_lifecycle.orphans import scan_queue  # noqa: F401

    config.parse_args(['benchmark', '--config-file', config_file])
    cost = Cost(idle_mb=peak_mb())

    def counted(owner, name, field):
        original = getattr(owner, name)

        def count(*args, **kwargs):
            setattr(cost, field, getattr(cost, field) + 1)
            return original(*args, **kwargs)
        return mock.patch.object(owner, name, count)

    with (counted(session.Session, 'request', 'keystone_calls'),
          counted(objects.Instance, '__init__', 'instances')):
        started, cpu = time.monotonic(), time.process_time()
        cost.servers, cost.orphans = work(contexts.admin(), projects)
        cost.seconds = time.monotonic() - started
        cost.cpu = time.process_time() - cpu
    cost.peak_mb = peak_mb()
    return cost


def measure(sandbox, name, work, projects):
    execute(sandbox, 'nova_api', 'DELETE FROM lifecycle_orphans',
            first=0, end=1)
    with futures.ProcessPoolExecutor(
        1, multiprocessing.get_context('spawn'),
    ) as pool:
        cost = pool.submit(
            measure_here, str(sandbox.paths.conf('nova')), work, projects,
        ).result()
    print(f'{name:9}{cost.servers:9}{cost.orphans:9}{cost.seconds:8.1f}'
          f'{cost.cpu:7.1f}{cost.idle_mb:9.0f}{cost.peak_mb:9.0f}'
          f'{cost.keystone_calls:7}{cost.instances:11}', flush=True)
    return cost


def run(sandbox, servers, owners):
    projects = owners // (USERS_PER_PROJECT + 1)
    add_owners(sandbox, projects)
    add_servers(sandbox, 0, servers, projects)
    print('           servers  orphans  wall s  CPU s  idle MB  peak MB  '
          'calls  Instances')
    plain = measure(sandbox, 'baseline', baseline, projects)
    ours = measure(sandbox, 'scan', scan, projects)
    add_servers(sandbox, servers, 10 * servers, projects)
    tenfold = measure(sandbox, 'scan', scan, projects)

    ratio = (plain.seconds / plain.servers) / (ours.seconds / ours.servers)
    print(f'\nFor each server, the baseline takes {ratio:.0f} times as long.')
    goals = {
        'under 30 s': ours.seconds < 30,
        'under 200 MB': ours.peak_mb < 200,
        'no Instance loaded': ours.instances == tenfold.instances == 0,
        'at most one call an owner':
            max(ours.keystone_calls, tenfold.keystone_calls) <= owners,
        f'ten times the servers in {tenfold.seconds / ours.seconds:.1f} times '
        f'the time': tenfold.seconds <= 10 * ours.seconds,
    }
    for goal, met in goals.items():
        print(f'{"met" if met else "MISSED":7}{goal}')
    return all(goals.values())


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument('--servers', type=int, default=100_000)
    parser.add_argument('--owners', type=int, default=5_000)
    args = parser.parse_args()
    control.stop_cleanly_on_signals()
    with tempfile.TemporaryDirectory(prefix='nova-lifecycle-') as directory:
        sandbox = KeystoneSandbox(directory)
        sandbox.up(hosts=1)
        try:
            return 0 if run(sandbox, args.servers, args.owners) else 1
        finally:
            sandbox.down()


if __name__ == '__main__':
    sys.exit(main())
