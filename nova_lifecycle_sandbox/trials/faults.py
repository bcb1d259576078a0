# SPDX-License-Identifier: Apache-2.0
"""Kill the full cloud's services under load, then audit what is left."""

import collections
from collections import abc
import contextlib
import dataclasses
import functools
import itertools
from multiprocessing import pool
import random
import sys
import threading
import time

import psutil

from nova_lifecycle_sandbox import errors
from nova_lifecycle_sandbox.full import galera
from nova_lifecycle_sandbox import rest
from nova_lifecycle_sandbox import shapes
from nova_lifecycle_sandbox.trials import audit
from nova_lifecycle_sandbox.trials import harness
from nova_lifecycle_sandbox.trials import servers

MAX_SERVERS = 30
MAX_ROUNDS = 10
_OUTAGE = 5
_CALM = 10
# Long enough for the product's workers to notice and finish lost work.
_PATIENCE = 420
_LATEST = dict.fromkeys(servers.VERSION_HEADER, 'latest')

_ACTIONS: dict[str, abc.Callable[[servers.Server], None]] = {
    'delete': servers.Server.delete,
    'restore': lambda server: server.act('restore'),
    'hold or release': servers.Server.hold_or_release,
    'start': lambda server: server.act('os-start'),
    'stop': lambda server: server.stop('retain'),
    'offload': lambda server: server.stop('offload'),
}
_CHOICES = {
    'ACTIVE': ('delete', 'stop', 'offload'),
    'SHUTOFF': ('start', 'delete', 'offload'),
    'SHELVED_OFFLOADED': ('start', 'delete'),
    'SOFT_DELETED': ('restore', 'hold or release'),
}


class Load:
    """A steady mix of requests, none of which may destroy a server."""

    def __init__(
        self, cloud: servers.Cloud, fleet: list[servers.Server], seed: int,
    ) -> None:
        self.replies: collections.Counter[str] = collections.Counter()
        self.accepted: collections.Counter[str] = collections.Counter()
        self.run_twice: set[str] = set()
        #: The fault that is in hand.
        self.fault = ''
        self._cloud = cloud
        self._fleet = fleet
        self._random = random.Random(seed)
        self._over = threading.Event()

    @contextlib.contextmanager
    def running(self) -> abc.Iterator[None]:
        threads = [
            threading.Thread(target=self._repeat, args=args, daemon=True)
            for args in ((self._request, 0.4), (self._watch_guests, 1))]
        for thread in threads:
            thread.start()
        try:
            yield
            if not all(thread.is_alive() for thread in threads):
                raise errors.SandboxError('The load ended early.')
        finally:
            self._over.set()
        for thread in threads:
            thread.join()

    def _repeat(self, step: abc.Callable[[], None], pause: float) -> None:
        while not self._over.wait(pause):
            step()

    def _request(self) -> None:
        server, action = self._random.choice(self._fleet), 'show'
        try:
            now = server.show()
            if now[servers.TASK] or now['status'] not in _CHOICES:
                return
            action = self._random.choice(_CHOICES[now['status']])
            if (action, self.fault) == ('offload', 'drain'):
                # It would leave the drain nothing to migrate.
                return
            _ACTIONS[action](server)
        except rest.RequestFailed as exc:
            reply = str(exc.status or 'no answer')
            if (exc.status or 0) >= 500:
                reply += f' to {action} in the fault {self.fault}'
            self.replies[reply] += 1
        else:
            self.accepted[action] += 1

    def _on_two_hosts(self) -> set[str]:
        hosts = collections.defaultdict(set)
        for host in self._cloud.settings.hosts:
            for guest in emulated(self._cloud.sandbox.processes.find(host)):
                hosts[guest].add(host)
        return {guest for guest, places in hosts.items() if len(places) > 1}

    def _is_migrating(self, guest: str) -> bool:
        with contextlib.suppress(rest.RequestFailed):
            return bool(self._cloud.admin.get(
                'nova', f'/servers/{guest}/migrations')['migrations'])
        return False

    def _watch_guests(self) -> None:
        # A live migration has a second QEMU, paused. Look again after asking,
        # as one may have ended meanwhile.
        if doubled := {guest for guest in self._on_two_hosts()
                       if not self._is_migrating(guest)}:
            self.run_twice |= doubled & self._on_two_hosts()


def emulated(host: psutil.Process | None) -> list[str]:
    """The servers for which a host has a QEMU process."""
    guests = []
    with contextlib.suppress(psutil.NoSuchProcess):
        for process in host.children(recursive=True) if host else []:
            if '-uuid' in (argv := process.cmdline()):
                guests.append(argv[argv.index('-uuid') + 1])
    return guests


def _restart(cloud: servers.Cloud, service: str) -> None:
    cloud.sandbox.kill_service(service)
    time.sleep(_OUTAGE)
    cloud.sandbox.start_service(service)


def _busiest_host(cloud: servers.Cloud) -> str:
    return max(cloud.settings.hosts,
               key=lambda host: len(cloud.services.guests(host)))


def _kill_compute(cloud: servers.Cloud, report: harness.Report) -> None:
    host = _busiest_host(cloud)
    report.step(f'Killing nova-compute on {host}; its guests run on')
    cloud.services.kill_compute(host)
    cloud.services.wait_for_hosts(host)


def _kill_conductors(cloud: servers.Cloud, report: harness.Report) -> None:
    time.sleep(_OUTAGE)
    report.step('Killing each conductor in turn, in the middle of that')
    for conductor in ('conductor1', 'conductor2'):
        _restart(cloud, conductor)


def _await_job(
    cloud: servers.Cloud, report: harness.Report, path: str,
) -> set[str]:
    """Return the statuses that its servers end in."""
    def ended() -> servers.Json | None:
        (job,) = cloud.admin.call('nova', 'GET', path, None, _LATEST).values()
        return None if job['status'] in ('running', 'waiting') else dict(job)

    job = servers.wait_for(f'the job {path}', ended, _PATIENCE)
    report.step(f'The job is {job["status"]}: ' + ', '.join(
        item['status'] + (f' ({item["reason"]})' if item['reason'] else '')
        for item in job['servers']))
    return {item['status'] for item in job['servers']}


def _evacuations(cloud: servers.Cloud) -> set[str]:
    path = '/os-lifecycle/evacuations'
    return {f'{path}/{job["id"]}'
            for job in cloud.admin.get('nova', path)['evacuations']}


def _lose_host(
    cloud: servers.Cloud, report: harness.Report, partition: bool = False,
) -> None:
    host = _busiest_host(cloud)
    before = _evacuations(cloud)
    if partition:
        report.step(f'Cutting {host} off, and touching nothing')
        cloud.sandbox.partition_host(host)
    elif cloud.settings.fencing:
        report.step(f'Cutting the power of {host}, and touching nothing')
        cloud.sandbox.cut_power(host)
    else:
        report.step(f'Cutting the power of {host}, and evacuating it')
        cloud.sandbox.fail_host(host)
        cloud.evacuate(host)
    servers.wait_for(f'{host} to be marked', lambda: (
        cloud.admin.compute_services()[host]['forced_down']), _PATIENCE)
    report.check(f'{host} has power once it is marked',
                 cloud.services.supply(host).is_on(), False)
    _kill_conductors(cloud, report)
    # The load may have emptied the host, which then gets no job.
    servers.wait_for('an evacuation', lambda: (
        _evacuations(cloud) - before or not cloud.admin.get(
            'nova', f'/servers?all_tenants=true&host={host}')['servers']))
    for path in _evacuations(cloud) - before:
        _await_job(cloud, report, path)
    cloud.sandbox.recover_host(host)


def _drain_host(cloud: servers.Cloud, report: harness.Report) -> None:
    def start(path: str, body: servers.Json) -> str:
        job = cloud.admin.call('nova', 'POST', path, body, _LATEST)['drain']
        return f'/os-lifecycle/drains/{job["id"]}'

    host = _busiest_host(cloud)
    report.step(f'Draining {host}')
    path = start('/os-lifecycle/drains', {'drain': {'host': host}})
    _kill_conductors(cloud, report)
    report.check('it has moved a server',
                 'moved' in _await_job(cloud, report, path), True)
    report.step('Undoing that')
    _await_job(cloud, report, start(f'{path}/action', {'undo': None}))


def _outage(service: str) -> harness.Trial:
    def fault(cloud: servers.Cloud, report: harness.Report) -> None:
        report.step(f'Killing {service}, and starting it {_OUTAGE} s later')
        _restart(cloud, service)

    return fault


def _kill_database(cloud: servers.Cloud, report: harness.Report) -> None:
    # The first has the connections that were made before the others joined.
    node = galera.NODES[0] if cloud.settings.shape.galera else 'mariadb'
    _outage(node)(cloud, report)


FAULTS: dict[str, harness.Trial] = {
    'conductor': _outage('conductor1'),
    'compute': _kill_compute,
    'api': _outage('nova'),
    'host': _lose_host,
    'partition': functools.partial(_lose_host, partition=True),
    'drain': _drain_host,
    'rabbitmq': _outage('rabbitmq'),
    'mariadb': _kill_database,
    'ceph': _outage('ceph-osd'),
}


def _bring_up(server: servers.Server) -> None:
    """Do as an owner would who wants the server running."""
    for statuses, action in ((('SOFT_DELETED',), 'restore'),
                             (('SHUTOFF', 'SHELVED_OFFLOADED'), 'start')):
        if server.show()['status'] in statuses:
            _ACTIONS[action](server)
            servers.wait_for(
                f'the {action} of {server.name}',
                lambda: not server.show()[servers.TASK])


def _check_disks(
    disks: dict[servers.Server, str], report: harness.Report,
) -> None:
    report.step('Starting every server, to hear from its guest')

    def disk_of(server: servers.Server) -> str:
        try:
            _bring_up(server)
            # The log may hold old lines, so have the guest speak afresh.
            server.reach('ACTIVE')
            old = server.boots()[-1:]
            server.act('reboot', {'type': 'HARD'})
            return server.next_boot(*old).disk
        except errors.SandboxError as exc:
            return str(exc)

    # Not concurrent.futures, whose threads would outlast an interrupt.
    with pool.ThreadPool(3) as threads:
        found = threads.imap(disk_of, disks)
        for (server, disk), seen in zip(disks.items(), found, strict=True):
            report.check(f'the disk of {server.name}', seen, disk)


def run(
    cloud: servers.Cloud, report: harness.Report, count: int,
    faults: abc.Sequence[str], seed: int, operations: int = 0,
    attachments: str | None = None,
) -> None:
    if not cloud.settings.full or cloud.settings.host_count < 2:
        raise errors.SandboxError(
            'A fault run needs a sandbox with --full and two hosts or more.')
    possible = {'ceph': cloud.settings.shape.ceph,
                'partition': cloud.settings.fencing}
    faults = [name for name in faults if possible.get(name, True)]
    if not faults:
        raise errors.SandboxError(
            'The fault ceph needs --ceph, and partition needs --fencing.')
    report.heading(f'Booting {count} servers, every third from a volume')
    fleet = [cloud.create(f'server{number}', on_volume=number % 3 == 0)
             for number in range(1, count + 1)]
    disks = {server: server.next_boot().disk for server in fleet}
    for server in fleet:
        report.step(f'{server.name} is {server.id}')
    cloud.set_attachments(fleet[0].show()['tenant_id'], attachments)

    report.heading(f'Faults under load, with seed {seed}')
    load = Load(cloud, fleet, seed)
    with load.running():
        for turn, name in enumerate(itertools.cycle(faults)):
            done = load.accepted.total()
            if turn >= len(faults) and done >= operations:
                break
            if turn >= MAX_ROUNDS * len(FAULTS):
                report.fail(f'Only {done} requests were accepted.')
                break
            load.fault = name
            time.sleep(_CALM)
            FAULTS[name](cloud, report)
            for host in cloud.settings.hosts:
                if not cloud.services.supply(host).is_on():
                    report.fail(f'{host} was healthy, and is off.')
                    cloud.sandbox.recover_host(host)
        time.sleep(_CALM)
    report.step(f'Accepted {load.accepted.total()}: {dict(load.accepted)}')
    report.step(f'Refused or failed: {dict(load.replies)}')

    report.heading('Audit')
    report.check('any request was accepted', bool(load.accepted), True)
    report.check('servers seen on two hosts', sorted(load.run_twice), [])
    report.check('stuck, wrong or leaked', audit.settled(cloud, _PATIENCE), [])
    report.check('servers lost', [
        server.name for server in disks
        if server.show()['status'] == 'DELETED'], [])
    _check_disks(disks, report)
    report.step('Purging every server')
    for server in disks:
        servers.refusal(functools.partial(server.act, 'forceDelete'))
    for server in disks:
        server.reach('DELETED')
    report.check('left behind', audit.settled(cloud), [])


def main() -> int:
    parser = harness.parser('tools/fault-run', __doc__)
    parser.add_argument(
        '--servers', type=int, default=6, metavar='N',
        help=f'1 to {MAX_SERVERS} (default: 6)')
    parser.add_argument(
        '--rounds', type=int, default=1, metavar='N',
        help=f'times through the faults, 1 to {MAX_ROUNDS} (default: 1)')
    parser.add_argument(
        '--operations', type=int, default=0, metavar='N',
        help='go on through the faults until N requests have been accepted')
    parser.add_argument(
        '--seed', type=int, default=1, help='for the mix of requests')
    parser.add_argument(
        '--attachments', choices=('keep', 'release'),
        help="what a delete does with them (default: the cloud's choice)")
    parser.add_argument(
        '--only', action='append', choices=FAULTS, metavar='FAULT',
        help=f'inject just this; one of {", ".join(FAULTS)}')
    parser.add_argument(
        '--fencing', action='store_true',
        help='leave it to the conductors to find and fence a lost host')
    parser.add_argument(
        '--set', action='append', default=[], dest='options',
        metavar='SECTION.OPTION=VALUE', help='as for "sandbox up"')
    args = parser.parse_args()
    if not (1 <= args.servers <= MAX_SERVERS and
            1 <= args.rounds <= MAX_ROUNDS):
        parser.error(f'--servers takes 1 to {MAX_SERVERS}, and --rounds 1 to '
                     f'{MAX_ROUNDS}')
    trial = functools.partial(
        run, count=args.servers, seed=args.seed, operations=args.operations,
        faults=list(args.only or FAULTS) * args.rounds,
        attachments=args.attachments)
    shape = dataclasses.replace(shapes.from_options(args), full=True)
    return harness.run(trial, args.sandbox, shape, 3 * args.cells,
                       args.options, args.fencing)


if __name__ == '__main__':
    sys.exit(main())
