# SPDX-License-Identifier: Apache-2.0
"""Measure a host job beside ``nova host-evacuate``, in one sandbox.

    .venv/bin/python tools/benchmarks/evacuation.py [plain] [mixed] [scale]

Each run boots its servers on one host, kills that host and empties it. Exits
non-zero if a goal is missed.
"""

import argparse
from collections import abc
import dataclasses
import datetime
import os
import pathlib
import statistics
import subprocess
import sys
import sysconfig
import tempfile
import time
import typing as ty

from nova_lifecycle_sandbox import control

SOURCE = 'host1'
HOST = 'OS-EXT-SRV-ATTR:host'
TASK = 'OS-EXT-STS:task_state'
#: The last version at which Nova boots an evacuated server.
KEEPS_POWER_STATE = '2.94'
CREATED_AT_ONCE = 50
#: One wall-clock ratio can be off by a fifth.
PAIRS = 3


@dataclasses.dataclass
class Result:
    servers: int
    recovered: int
    #: Seconds from the first request.
    top: float
    last: float
    #: Seconds of processor time in all the sandbox's services.
    cpu: float


class Bench:

    def __init__(self, sandbox: control.Sandbox) -> None:
        self.sandbox = sandbox
        self.api = sandbox.client()
        self.image = self.api.get('glance', '/v2/images')['images'][0]['id']
        self.network = self.api.get(
            'neutron', '/v2.0/networks')['networks'][0]['id']
        self.plain, self.top = self.flavor(), self.flavor(priority='100')

    def flavor(self, priority: str | None = None) -> str:
        flavor = self.api.create('nova', '/flavors', flavor={
            'name': f'bench-{time.time_ns()}', 'vcpus': 1, 'ram': 8,
            'disk': 1})['id']
        if priority:
            self.api.create(
                'nova', f'/flavors/{flavor}/os-extra_specs',
                extra_specs={'lifecycle:priority': priority})
        return flavor

    def wait(self, is_done: abc.Callable[[], object], pause: int = 2) -> None:
        deadline = time.monotonic() + 7200
        while not is_done():
            if time.monotonic() > deadline:
                sys.exit('The sandbox has made no end of it in two hours.')
            time.sleep(pause)

    def servers(self, query: str, view: str = '') -> list[dict[str, ty.Any]]:
        return self.api.get('nova', f'/servers{view}?{query}')['servers']

    def boot(
        self, run: str, count: int, ports: bool, flavor: str | None = None,
        group: str | None = None,
    ) -> None:
        for start in range(0, count, CREATED_AT_ONCE):
            body: dict[str, ty.Any] = {'server': {
                'name': run, 'imageRef': self.image, 'host': SOURCE,
                'flavorRef': flavor or self.plain,
                'min_count': min(CREATED_AT_ONCE, count - start),
                'networks': [{'uuid': self.network}] if ports else 'none'}}
            if group:
                body['os:scheduler_hints'] = {'group': group}
            self.api.call('nova', 'POST', '/servers', body)
            self.wait(lambda: not self.servers(f'name={run}&status=BUILD'))

    def group(self, policy: str) -> str:
        return self.api.create('nova', '/os-server-groups', server_group={
            'name': policy, 'policy': policy, **(
                {'rules': {'max_server_per_host': 2}}
                if policy == 'anti-affinity' else {})})['id']

    def populate(
        self, run: str, count: int, mixed: bool, ports: bool,
    ) -> dict[str, str]:
        """Return the status that each server is to end in."""
        policies = (
            {'affinity': 5, 'anti-affinity': 2, 'soft-anti-affinity': 3}
            if mixed else {})
        self.boot(run, count - 1 - sum(policies.values()), ports)
        wanted = {each['id']: 'ACTIVE' for each in self.servers(f'name={run}')}
        actions = ['os-stop'] * (count // 5) + ['pause'] * 2 if mixed else []
        for server_id, action in zip(list(wanted), actions, strict=False):
            self.api.call(
                'nova', 'POST', f'/servers/{server_id}/action', {action: None})
            wanted[server_id] = 'SHUTOFF'
        for policy, size in policies.items():
            self.boot(run, size, ports, group=self.group(policy))
        # The newest, so that only its priority can put it first.
        self.boot(f'{run}-top', 1, ports, flavor=self.top)
        self.wait(lambda: not any(
            each[TASK] for each in self.servers(f'name={run}', '/detail')))
        return {each['id']: wanted.get(each['id'], 'ACTIVE')
                for each in self.servers(f'name={run}')}

    def cpu(self) -> float:
        found = map(self.sandbox.processes.find,
                    self.sandbox.processes.running())
        return sum(sum(each.cpu_times()[:2]) for each in found if each)

    def by_job(self, server_ids: abc.Collection[str]) -> float:
        started = time.time()
        self.api.create(
            'nova', '/os-lifecycle/evacuations', evacuation={'host': SOURCE})
        self.wait(lambda: not self.api.get(
            'nova', '/os-lifecycle/evacuations?status=running')['evacuations'],
            pause=5)
        return started

    def by_loop(self, server_ids: abc.Collection[str]) -> float:
        settings = self.sandbox.paths.load()
        subprocess.run(
            [pathlib.Path(sysconfig.get_path('scripts'), 'nova'),
             '--os-compute-api-version', KEEPS_POWER_STATE,
             'host-evacuate', '--strict', SOURCE],
            check=True, capture_output=True, env={
                'PATH': os.defpath, 'OS_AUTH_URL': settings.url('keystone'),
                'OS_USERNAME': 'admin', 'OS_PASSWORD': settings.password,
                'OS_PROJECT_NAME': 'admin', 'OS_USER_DOMAIN_ID': 'default',
                'OS_PROJECT_DOMAIN_ID': 'default'})
        self.wait(lambda: not any(
            self.migrations(f'status={status}')
            for status in ('accepted', 'pre-migrating')), pause=5)
        # The client's own start-up does not count against the loop.
        first = min(each['created_at'] for each in self.migrations()
                    if each['instance_uuid'] in server_ids)
        return datetime.datetime.fromisoformat(first).replace(
            tzinfo=datetime.UTC).timestamp()

    def migrations(self, query: str = '') -> list[dict[str, ty.Any]]:
        return self.api.get(
            'nova', f'/os-migrations?migration_type=evacuation&{query}',
        )['migrations']

    def arrived_at(self, server: dict[str, ty.Any]) -> float:
        """Return when the driver wrote the guest on its new host."""
        return (self.sandbox.paths.host_state(server[HOST]) / 'guests' /
                server['id']).stat().st_mtime

    def run(
        self, title: str, evacuate: abc.Callable[[abc.Collection[str]], float],
        count: int, mixed: bool = False, ports: bool = True,
    ) -> Result:
        run = f'run{time.time_ns()}'
        self.sandbox.recover_host(SOURCE)
        for left in self.servers(f'host={SOURCE}'):
            self.api.call('nova', 'POST', f'/servers/{left["id"]}/action',
                          {'forceDelete': None})
        wanted = self.populate(run, count, mixed, ports)
        self.sandbox.fail_host(SOURCE)
        cpu = self.cpu()
        started = evacuate(wanted)
        cpu = self.cpu() - cpu
        arrivals = {
            each['id']: self.arrived_at(each) - started
            for each in self.servers(f'name={run}', '/detail')
            if each[HOST] != SOURCE and each['status'] == wanted[each['id']]}
        (top,) = self.servers(f'name={run}-top')
        result = Result(
            count, len(arrivals), arrivals.get(top['id'], float('inf')),
            max(arrivals.values(), default=float('inf')), cpu)
        print(f'{title:<26}{result.recovered:>6} of {count:<5}'
              f'{result.top:>8.1f}{result.last:>8.1f}{cpu / count:>15.3f}',
              flush=True)
        return result


Goal = tuple[str, float, float]


def median(title: str, ratios: list[float], limit: float) -> Goal:
    return (f'{title}, from {min(ratios):.2f} to {max(ratios):.2f}; median',
            statistics.median(ratios), limit)


def plain(bench: Bench, count: int) -> list[Goal]:
    pairs = [
        (bench.run('plain, nova host-evacuate', bench.by_loop, count),
         bench.run('plain, job', bench.by_job, count)) for _ in range(PAIRS)]
    return [
        ('plain: servers left behind',
         max(count - job.recovered for _loop, job in pairs), 0),
        median("plain: last server, to the loop's",
               [job.last / loop.last for loop, job in pairs], 1.1),
        median("plain: top priority, to the loop's last",
               [job.top / loop.last for loop, job in pairs], 0.1)]


def mixed(bench: Bench, count: int) -> list[Goal]:
    bench.run('mixed, nova host-evacuate', bench.by_loop, count, mixed=True)
    job = bench.run('mixed, job', bench.by_job, count, mixed=True)
    return [('mixed: servers left behind', count - job.recovered, 0)]


def scale(bench: Bench, count: int) -> list[Goal]:
    few, many = (
        bench.run('no ports, job', bench.by_job, each, ports=False)
        for each in (count, 10 * count))
    return [
        ('scale: servers left behind', many.servers - many.recovered, 0),
        (f'scale: CPU for each server, {many.servers} to {few.servers}',
         many.cpu / few.cpu / 10, 1)]


PARTS = {part.__name__: part for part in (plain, mixed, scale)}


def measure(directory: str, args: argparse.Namespace) -> list[Goal]:
    sandbox = control.Sandbox(directory)
    sandbox.up(hosts=4, options=[
        f'sandbox.spawn_delay={args.spawn_delay}',
        'DEFAULT.cpu_allocation_ratio=1000',
        'DEFAULT.disk_allocation_ratio=1000',
        'quota.instances=-1', 'quota.cores=-1', 'quota.server_groups=-1'])
    try:
        bench = Bench(sandbox)
        print(f'{"":<26}{"recovered":>12}{"top, s":>11}{"last, s":>8}'
              f'{"CPU s/server":>15}')
        # Neither side pays for the services' first imports and connections.
        bench.run('warm-up', bench.by_job, 4)
        return [goal for name in args.parts or PARTS
                for goal in PARTS[name](bench, args.servers)]
    finally:
        sandbox.down()


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument('parts', nargs='*', metavar='|'.join(PARTS))
    parser.add_argument('--servers', type=int, default=50)
    parser.add_argument('--spawn-delay', type=float, default=2)
    parser.add_argument('--keep', metavar='DIR', help='keep the sandbox here')
    args = parser.parse_args()
    if set(args.parts) - PARTS.keys() or args.servers < 20:
        parser.error(f'the parts are {", ".join(PARTS)}, with 20 servers or '
                     f'more')
    control.stop_cleanly_on_signals()
    with tempfile.TemporaryDirectory(prefix='nova-lifecycle-') as directory:
        goals = measure(args.keep or directory, args)
    print()
    for title, value, limit in goals:
        print(f'{title}: {value:.2f} (goal: {limit} or less)'
              f'{"" if value <= limit else " MISSED"}')
    return int(any(value > limit for _title, value, limit in goals))


if __name__ == '__main__':
    sys.exit(main())
