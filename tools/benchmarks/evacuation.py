# SPDX-License-Identifier: Apache-2.0
"""Measure a host job beside ``nova host-evacuate`` and Masakari.

    .venv/bin/python tools/benchmarks/evacuation.py [PART ...]

Each run boots its servers on one host, kills that host and empties it. Exits
non-zero if a goal is missed.
"""

import argparse
import collections
from collections import abc
import dataclasses
import datetime
import functools
import os
import pathlib
import re
import statistics
import subprocess
import sys
import sysconfig
import tempfile
import time
import typing as ty

import masakari_rival

from nova_lifecycle_sandbox import control

SOURCE = 'host1'
HOST = 'OS-EXT-SRV-ATTR:host'
TASK = 'OS-EXT-STS:task_state'
#: The last version at which Nova boots an evacuated server.
KEEPS_POWER_STATE = '2.94'
CREATED_AT_ONCE = 50
#: Has Nova log each request and statement, for the part that counts them.
LOG_CALLS = ['DEFAULT.default_log_levels=keystoneauth=DEBUG',
             'database.connection_debug=50',
             'api_database.connection_debug=50']
CALL = re.compile(
    r'(GET|PUT|POST|DELETE) call to ([\w-]+) for http://[^/]+([^?\s]*)|'
    r'sqlalchemy\.engine.*?\] (SELECT|INSERT|UPDATE|DELETE) ')


@dataclasses.dataclass
class Result:
    servers: int
    recovered: int
    #: Seconds from the first request.
    top: float
    last: float
    #: Seconds of processor time in each of the sandbox's services.
    cpu_of: collections.Counter[str]
    #: Requests and statements, if they are logged.
    calls: collections.Counter[str]

    @property
    def cpu(self) -> float:
        return self.cpu_of.total()


class Bench:

    def __init__(
        self, sandbox: control.Sandbox, args: argparse.Namespace,
    ) -> None:
        self.sandbox = sandbox
        self.args = args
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
            if flavor:
                # The nearest that Masakari has to a priority.
                body['server']['metadata'] = {'HA_Enabled': 'True'}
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

    def cpu(self) -> collections.Counter[str]:
        used: collections.Counter[str] = collections.Counter()
        for name in self.sandbox.processes.running():
            if process := self.sandbox.processes.find(name):
                used[re.sub(r'host\d+', 'computes', name)] += sum(
                    process.cpu_times()[:2])
        return used

    def calls(self) -> collections.Counter[str]:
        found: collections.Counter[str] = collections.Counter()
        for log in self.sandbox.paths.log.glob('*.log'):
            who = 'computes' if log.stem.startswith('host') else log.stem
            for method, service, path, verb in CALL.findall(
                    log.read_text(errors='replace')):
                path = re.sub(r'[0-9a-f-]{32,}|host\d+', '*', path)
                found[f'{who}: SQL {verb}' if verb else
                      f'{who}: {service} {method} {path}'] += 1
        return found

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

    def by_masakari(
        self, rival: masakari_rival.Masakari, server_ids: abc.Collection[str],
    ) -> float:
        started = time.time()
        self.wait(rival.report_death(SOURCE), pause=5)
        # It has disabled the host.
        self.api.call(
            'nova', 'PUT',
            f'/os-services/{self.api.compute_services()[SOURCE]["id"]}',
            {'status': 'enabled'})
        return started

    def run_masakari(
        self, title: str, count: int, options: abc.Mapping[str, object],
    ) -> Result:
        with masakari_rival.running(
                self.sandbox, self.args.masakari, options) as rival:
            rival.watch(SOURCE)
            return self.run(
                title, functools.partial(self.by_masakari, rival), count)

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
        calls, cpu = self.calls(), self.cpu()
        started = evacuate(wanted)
        cpu, calls = self.cpu() - cpu, self.calls() - calls
        arrivals = {
            each['id']: self.arrived_at(each) - started
            for each in self.servers(f'name={run}', '/detail')
            if each[HOST] != SOURCE and each['status'] == wanted[each['id']]}
        (top,) = self.servers(f'name={run}-top')
        result = Result(
            count, len(arrivals), arrivals.get(top['id'], float('inf')),
            max(arrivals.values(), default=float('inf')), cpu, calls)
        print(f'{title:<26}{result.recovered:>6} of {count:<5}'
              f'{result.top:>8.1f}{result.last:>8.1f}'
              f'{result.cpu / count:>15.3f}', flush=True)
        return result


Goal = tuple[str, float, float]


def median(title: str, ratios: list[float], limit: float) -> Goal:
    return (f'{title}, from {min(ratios):.3f} to {max(ratios):.3f}; median',
            statistics.median(ratios), limit)


def side_by_side(columns: abc.Mapping[str, abc.Mapping[str, float]]) -> None:
    print(f'\n{"":<60}', *(f'{title:>9}' for title in columns))
    for name in sorted(set().union(*columns.values())):
        values = [column.get(name, 0) for column in columns.values()]
        if max(values) >= 0.005:
            print(f'{name:<60}', *(f'{value:>9.2f}' for value in values))


def beside_loop(
    bench: Bench, pairs: list[tuple[Result, Result]], count: int,
) -> list[Goal]:
    alone = statistics.median(
        bench.run('one server, by Nova', bench.by_loop, 1).top / loop.last
        for loop, _job in pairs)
    side_by_side({
        title: {f'CPU s/server: {name}': statistics.median(
            each.cpu_of[name] for each in results) / count
            for name in results[0].cpu_of}
        for title, results in zip(
            ('loop', 'job'), zip(*pairs, strict=True), strict=True)})
    floor = statistics.median(
        job.cpu / len(os.sched_getaffinity(0)) / loop.last
        for loop, job in pairs)
    print(f"The job's CPU time for each core, to the loop's last: {floor:.2f}")
    print(f"One server by Nova's own call, to the loop's last: {alone:.3f}")
    return [
        ('plain: servers left behind',
         max(count - job.recovered for _loop, job in pairs), 0),
        median("plain: last server, to the loop's",
               [job.last / loop.last for loop, job in pairs], 0.7),
        median("plain: top priority, to the loop's last",
               [job.top / loop.last for loop, job in pairs], 0.05)]


def pair(bench: Bench, count: int) -> tuple[Result, Result]:
    return (bench.run('plain, nova host-evacuate', bench.by_loop, count),
            bench.run('plain, job', bench.by_job, count))


def plain(bench: Bench, count: int) -> list[Goal]:
    return beside_loop(
        bench, [pair(bench, count) for _ in range(bench.args.rounds)], count)


def masakari(bench: Bench, count: int) -> list[Goal]:
    """Do ``plain`` too, so that its jobs serve twice."""
    rounds = [
        (*pair(bench, count), bench.run_masakari(
            'Masakari, no wait', count, masakari_rival.NO_WAIT))
        for _ in range(bench.args.rounds)]
    goals = beside_loop(bench, [each[:2] for each in rounds], count)
    _loops, jobs, quick = zip(*rounds, strict=True)
    slow = [bench.run_masakari('Masakari, defaults', count, {}) for _ in jobs]
    if any(each.recovered < count for each in (*quick, *slow)):
        sys.exit('Masakari left servers behind, so its times mean nothing.')
    return [
        *goals,
        median("masakari: top priority, to Masakari's with its defaults",
               [ours.top / its.top
                for ours, its in zip(jobs, slow, strict=True)], 1 / 20),
        median("masakari: last server, to Masakari's with no wait",
               [ours.last / its.last
                for ours, its in zip(jobs, quick, strict=True)], 1)]


def calls(bench: Bench, count: int) -> list[Goal]:
    side_by_side({
        title: {name: made / count for name, made in result.calls.items()}
        for title, result in zip(
            ('loop', 'job'), pair(bench, count), strict=True)})
    return []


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


PARTS = {
    part.__name__: part for part in (plain, masakari, mixed, scale, calls)}


def start(sandbox: control.Sandbox, args: argparse.Namespace) -> None:
    sandbox.up(hosts=4, options=[
        f'sandbox.spawn_delay={args.spawn_delay}',
        'DEFAULT.cpu_allocation_ratio=1000',
        'DEFAULT.disk_allocation_ratio=1000',
        'quota.instances=-1', 'quota.cores=-1', 'quota.server_groups=-1',
        *LOG_CALLS * ('calls' in args.parts)])


def measure(directory: str, args: argparse.Namespace) -> list[Goal]:
    sandbox = control.Sandbox(directory)
    start(sandbox, args)
    try:
        bench = Bench(sandbox, args)
        print(f'{"":<26}{"recovered":>12}{"top, s":>11}{"last, s":>8}'
              f'{"CPU s/server":>15}')
        # Neither side pays for the services' first imports and connections.
        bench.run('warm-up', bench.by_job, 4)
        return [goal for name in args.parts
                for goal in PARTS[name](bench, args.servers)]
    finally:
        sandbox.down()


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument('parts', nargs='*', metavar='|'.join(PARTS))
    parser.add_argument('--servers', type=int, default=50)
    parser.add_argument('--spawn-delay', type=float, default=2)
    parser.add_argument('--keep', metavar='DIR', help='keep the sandbox here')
    parser.add_argument(
        '--rounds', type=int, default=3,
        help='one wall-clock ratio can be off by a fifth')
    parser.add_argument(
        '--masakari', metavar='DIR', default='.tox/masakari',
        type=lambda name: pathlib.Path(name).resolve(),
        help="Masakari's environment, which is made if it is missing")
    args = parser.parse_args()
    args.parts = args.parts or ['masakari', 'mixed', 'scale']
    if set(args.parts) - PARTS.keys() or args.rounds < 1 or (
            args.servers < (20 if 'mixed' in args.parts else 2)):
        parser.error(f'the parts are {", ".join(PARTS)}; mixed needs 20 '
                     f'servers, and the others 2')
    if 'calls' in args.parts and len(args.parts) > 1:
        parser.error('run calls alone, as its logging slows the cloud')
    if 'masakari' in args.parts:
        masakari_rival.install(args.masakari)
    control.stop_cleanly_on_signals()
    with tempfile.TemporaryDirectory(prefix='nova-lifecycle-') as directory:
        goals = measure(args.keep or directory, args)
    print()
    for title, value, limit in goals:
        print(f'{title}: {value:.3f} (goal: {limit} or less)'
              f'{"" if value <= limit else " MISSED"}')
    return int(any(value > limit for _title, value, limit in goals))


if __name__ == '__main__':
    sys.exit(main())
