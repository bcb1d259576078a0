# SPDX-License-Identifier: Apache-2.0
"""Time ``GET /os-lifecycle/survival`` for 1,000 hosts and 20,000 servers.

    .venv/bin/python tools/benchmarks/survival.py

A sandbox's rows are multiplied, and its real computes answer for all the
hosts. Exits non-zero if a goal is missed.
"""

import argparse
import collections
from collections import abc
import contextlib
import itertools
import json
import random
import sqlite3
import sys
import tempfile
import time
import typing as ty
import uuid

import psutil

from nova_lifecycle_sandbox import control
from nova_lifecycle_sandbox import disk
from nova_lifecycle_sandbox import layout
from nova_lifecycle_sandbox import rest

MAX_SECONDS = 10
MAX_MEGABYTES = 300
REAL_HOSTS = 4
ZONES = 3
IMAGES = 10
PROJECTS = 200
#: Virtual CPUs and gigabytes of memory.
FLAVORS = [(cpus, cpus * times) for cpus in (1, 2, 4, 8)
           for times in (1, 2, 4)]
VERSION = {'OpenStack-Nova-Lifecycle-API-Version': 'latest'}
OPTIONS = [
    'DEFAULT.service_down_time=86400', 'lifecycle.survival_interval=0',
    'lifecycle.trash_poll_interval=3600',
    'scheduler.max_placement_results=2000']

Row = dict[str, ty.Any]


class Tables:
    """Copies rows of one database, with changes."""

    def __init__(self, connection: sqlite3.Connection) -> None:
        connection.row_factory = sqlite3.Row
        self.run = connection.execute

    def rows(self, table: str, **where: object) -> list[Row]:
        condition = ' and '.join(f'{name} = :{name}' for name in where) or '1'
        return list(map(dict, self.run(
            f'select * from {table} where {condition}', where)))

    def add(self, table: str, row: Row, **changes: object) -> int | None:
        row = {**row, **changes}
        row.pop('id', None)
        return self.run(
            f'insert into {table} (`{"`, `".join(row)}`) values '
            f'({", ".join("?" * len(row))})', list(row.values())).lastrowid


class Cloud:
    """Grows a sandbox from its host1, and one server on that."""

    def __init__(
        self, paths: layout.Layout, stack: contextlib.ExitStack,
    ) -> None:
        self.paths = paths
        self.rng = random.Random(1)
        self.api, self.cell, self.placement = (
            Tables(stack.enter_context(stack.enter_context(contextlib.closing(
                sqlite3.connect(paths.state / f'{name}.db')))))
            for name in ('nova_api', 'nova_cell1', 'placement'))
        self.zones = self.api.rows('aggregates')
        self.model = self.cell.rows('instances')[0]['uuid']
        self.classes = {row['name']: row['id']
                        for row in self.placement.rows('resource_classes')}
        self.models = {
            table: self.cell.rows(table, instance_uuid=self.model)
            for table in ('block_device_mapping', 'instance_info_caches',
                          'instance_system_metadata')}
        (self.instance,) = self.cell.rows('instances', uuid=self.model)
        (self.spec,) = self.api.rows('request_specs', instance_uuid=self.model)
        (self.consumer,) = self.placement.rows('consumers', uuid=self.model)
        self.host_count = 0
        self.groups: dict[int, int | None] = {}

    def grow(self, hosts: int, servers: int) -> None:
        self.host_count = hosts
        for zone in self.zones:
            zone['in_placement'] = self.placement.add(
                'placement_aggregates', {'uuid': zone['uuid']})
        names = [f'big{at:04}' for at in range(hosts)]
        providers = [self._add_host(name, at) for at, name in enumerate(names)]
        for at in range(servers):
            self._add_server(at, names[at % hosts], providers[at % hosts],
                             f'zone{at % hosts % ZONES}')
        (self.paths.state / 'instances/compute_nodes').write_text(json.dumps({
            host: time.time()
            for host in (*names, *self.paths.load().hosts)}))

    def _add_host(self, name: str, at: int) -> int | None:
        node_id, zone = str(uuid.uuid4()), self.zones[at % ZONES]
        (service,) = self.cell.rows('services', host='host1')
        (node,) = self.cell.rows('compute_nodes', host='host1')
        self.cell.add(
            'compute_nodes', node, host=name, hypervisor_hostname=name,
            uuid=node_id, service_id=self.cell.add(
                'services', service, host=name, uuid=str(uuid.uuid4())))
        self.api.add('host_mappings', self.api.rows(
            'host_mappings', host='host1')[0], host=name)
        self.api.add(
            'aggregate_hosts', {'host': name, 'aggregate_id': zone['id']})
        (model,) = self.placement.rows('resource_providers', name='host1')
        provider = self.placement.add(
            'resource_providers', model, uuid=node_id, name=name)
        self.placement.run(
            'update resource_providers set root_provider_id = id where id = ?',
            [provider])
        for table in ('inventories', 'resource_provider_traits'):
            for row in self.placement.rows(
                    table, resource_provider_id=model['id']):
                self.placement.add(table, row, resource_provider_id=provider)
        self.placement.add('resource_provider_aggregates', {
            'resource_provider_id': provider,
            'aggregate_id': zone['in_placement']})
        return provider

    def _add_server(
        self, at: int, host: str, provider: int | None, zone: str,
    ) -> None:
        server, rng = str(uuid.uuid4()), self.rng
        cpus, gigabytes = rng.choice(FLAVORS)
        project = f'{rng.randrange(PROJECTS):032}'
        self.cell.add(
            'instances', self.instance, uuid=server, host=host, node=host,
            project_id=project, vcpus=cpus, memory_mb=gigabytes * 1024)
        for table, rows in self.models.items():
            for row in rows:
                self.cell.add(table, row, instance_uuid=server, **(
                    {'uuid': str(uuid.uuid4())} if 'uuid' in row else {}))
        spec = json.loads(self.spec['spec'].replace(self.model, server))
        data = spec['nova_object.data']
        data.update(project_id=project, availability_zone=(
            zone if at % 2 else None))
        data['flavor']['nova_object.data'].update(
            name=f'{cpus}-{gigabytes}', flavorid=f'{cpus}-{gigabytes}',
            vcpus=cpus, memory_mb=gigabytes * 1024)
        data['image']['nova_object.data']['properties'][
            'nova_object.data']['hw_video_ram'] = rng.randrange(IMAGES)
        self.api.add('request_specs', self.spec, instance_uuid=server,
                     spec=json.dumps(spec))
        self.placement.add('consumers', self.consumer, uuid=server)
        for name, used in (('VCPU', cpus), ('MEMORY_MB', gigabytes * 1024),
                           ('DISK_GB', self.instance['root_gb'])):
            self.placement.add('allocations', {
                'resource_provider_id': provider, 'consumer_id': server,
                'resource_class_id': self.classes[name], 'used': used})
        files = disk.GuestFiles(self.paths.state / 'instances' / server)
        files.create_disk(b'')
        # Each host's first two are together, and its next two are each apart
        # from those of four other hosts.
        turn, place = divmod(at, self.host_count)
        if turn < 2:
            self._join(-1 - place, server, 'affinity')
        elif turn < 4:
            self._join(at // 5, server, 'anti-affinity')

    def _join(self, number: int, server: str, policy: str) -> None:
        if number not in self.groups:
            self.groups[number] = self.api.add(
                'instance_groups', {'uuid': str(uuid.uuid4())})
            self.api.add('instance_group_policy', {
                'policy': policy, 'group_id': self.groups[number]})
        self.api.add('instance_group_member', {
            'instance_uuid': server, 'group_id': self.groups[number]})


def leave_free(sandbox: control.Sandbox, gigabytes: abc.Iterable[int]) -> None:
    """Size each host's memory to what it has in use, and so much more."""
    with contextlib.closing(sqlite3.connect(
            sandbox.paths.state / 'placement.db', 120)) as db, db:
        db.executemany(
            'update inventories set reserved = 0, allocation_ratio = 1, '
            'total = ? where id = ?', [
                (used + more * 1024, inventory)
                for (inventory, used), more in zip(db.execute(
                    'select i.id, coalesce(sum(used), 0) from inventories i '
                    'left join allocations using '
                    '(resource_provider_id, resource_class_id) '
                    'join resource_classes c on c.id = resource_class_id '
                    "where name = 'MEMORY_MB' group by i.id",
                ).fetchall(), gigabytes, strict=False)])


def kilobytes(process: psutil.Process, field: str) -> int:
    with open(f'/proc/{process.pid}/status') as lines:
        return next(int(line.split()[1]) for line in lines
                    if line.startswith(field))


def ask(sandbox: control.Sandbox, title: str, resting: int) -> bool:
    found = {name: process for name in sandbox.processes.running()
             if (process := sandbox.processes.find(name))}
    before = {name: sum(each.cpu_times()[:2]) for name, each in found.items()}
    started = time.monotonic()
    hosts = sandbox.client().call(
        'nova', 'GET', '/os-lifecycle/survival', headers=VERSION)['hosts']
    seconds = time.monotonic() - started
    cpu: collections.Counter[str] = collections.Counter()
    for name, each in found.items():
        cpu['computes' if name.startswith('host') else name] += (
            sum(each.cpu_times()[:2]) - before[name])
    megabytes = (kilobytes(found['nova'], 'VmHWM') - resting) / 1024
    verdicts = collections.Counter(each['verdict'] for each in hosts)
    met = (seconds <= MAX_SECONDS and megabytes <= MAX_MEGABYTES and
           not verdicts['unknown'])
    print(f'{title:<7}{seconds:>5.1f} s{megabytes:>5.0f} MB  CPU s:',
          ', '.join(f'{name} {used:.1f}' for name, used in cpu.most_common(3)),
          dict(verdicts), '' if met else 'MISSED', flush=True)
    return met


def seed(api: rest.Client) -> None:
    server = api.create('nova', '/servers', server={
        'name': 'model', 'host': 'host1',
        'imageRef': api.get('glance', '/v2/images')['images'][0]['id'],
        'flavorRef': api.get('nova', '/flavors')['flavors'][0]['id'],
        'networks': [{'uuid': api.get(
            'neutron', '/v2.0/networks')['networks'][0]['id']}]})['id']
    while api.get('nova', f'/servers/{server}')['server']['status'] == 'BUILD':
        time.sleep(1)
    for at in range(ZONES):
        api.create('nova', '/os-aggregates', aggregate={
            'name': f'zone{at}', 'availability_zone': f'zone{at}'})


def measure(sandbox: control.Sandbox, args: argparse.Namespace) -> bool:
    if not sandbox.paths.settings_file.exists():
        sandbox.up(hosts=REAL_HOSTS, options=OPTIONS)
        seed(sandbox.client())
        sandbox.down()
        with contextlib.ExitStack() as stack:
            Cloud(sandbox.paths, stack).grow(args.hosts, args.servers)
    sandbox.up(options=OPTIONS)
    for at in range(args.hosts):
        (sandbox.paths.run / f'rpc/nova.compute/to-big{at:04}').symlink_to(
            f'to-host{at % REAL_HOSTS + 1}')
    nova = sandbox.processes.find('nova')
    # At its start the scheduler reads every server.
    while nova.cpu_percent(interval=2) > 20:
        pass
    resting = kilobytes(nova, 'VmRSS')
    print(f'Goal: {MAX_SECONDS} s, and {MAX_MEGABYTES} MB above the '
          f'{resting / 1024:.0f} MB of Nova at rest.')
    rng, met = random.Random(1), []
    for title, sizes in (('roomy', [32, 64, 128]), ('full', [1]),
                         ('tight', [2] * 60 + [16, 48, 64])):
        leave_free(sandbox, map(rng.choice, itertools.repeat(sizes)))
        met.append(ask(sandbox, title, resting))
    return all(met)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument('--hosts', type=int, default=1000)
    parser.add_argument('--servers', type=int, default=20000)
    parser.add_argument('--keep', metavar='DIR', help='keep the sandbox here')
    args = parser.parse_args()
    control.stop_cleanly_on_signals()
    with tempfile.TemporaryDirectory(prefix='nova-lifecycle-') as directory:
        sandbox = control.Sandbox(args.keep or directory)
        try:
            return int(not measure(sandbox, args))
        finally:
            sandbox.down()


if __name__ == '__main__':
    sys.exit(main())
