# SPDX-License-Identifier: Apache-2.0
"""The operations and invariants of fencing.

A host in ``faults.dead`` is one whose nova-compute is heard by nobody. It may
be off, cut off with its guests running, or well but for that service.
"""

import pathlib
import subprocess

import fixtures
from nova import context as nova_context
from nova.db.main import api as db
from nova.db.main import models
import sqlalchemy as sa
import yaml

from nova_lifecycle.adapters.nova import heartbeats
from nova_lifecycle.fencing import store
from nova_lifecycle.tests import fence_agent
from nova_lifecycle.tests.functional.fencing import base
from nova_lifecycle.tests.simulation import invariants
from nova_lifecycle.tests.simulation import model
from nova_lifecycle.tests.simulation import operations
from nova_lifecycle.tests.simulation import runbook

#: Past fence_suspect_after, and a conductor's claim.
SILENCE = 45


class Machines:
    """The hosts' power, addresses and BMCs. No socket or process is used."""

    def __init__(self, cloud):
        self.cloud = cloud
        #: Dead hosts that have power: with no network, and with one.
        self.partitioned, self.service_only = set(), set()
        self.dead_bmcs = set()
        #: Hosts that an operator has asked to have fenced.
        self.requested = set()
        self.last_beats = {}

    def is_on(self, host):
        return host not in (
            self.cloud.faults.dead - self.partitioned - self.service_only)

    def is_reachable(self, host):
        return host not in self.cloud.faults.dead - self.service_only

    def answers(self, address, timeout):
        return self.is_reachable(self.cloud.HOSTS[address.port - 1])

    def switch_off(self, host):
        if self.is_on(host):
            self.forget(host)
            self.cloud.cut_power(host)

    def forget(self, host):
        self.partitioned.discard(host)
        self.service_only.discard(host)

    def run_agent(self, argv, text='', environment=None):
        given = dict(line.split('=', 1) for line in text.splitlines())
        host, status, said = given.get('plug'), 0, ''
        if given['action'] == 'metadata':
            said = fence_agent.METADATA
        elif host in self.dead_bmcs:
            status = 1
        elif given['action'] == 'off':
            self.check_may_cut(host)
            self.cloud.counts['power cut by a fence'] += 1
            self.switch_off(host)
        elif not self.is_on(host):
            status, said = 2, 'Status: OFF'
        return subprocess.CompletedProcess(argv, status, said, '')

    def check_may_cut(self, host):
        if host not in self.requested:
            model.require(not self.is_reachable(host),
                          f'{host} is fenced, though it is alive')
            silent = {
                other for other, at in self.last_beats.items()
                if (self.cloud.faults.now - at).total_seconds() > base.SILENCE}
            # A drained host may be off by plan, so it is no sign of an outage.
            emptied = self.cloud.drained - {
                server.row.host for server in self.cloud.living}
            model.require(silent - self.cloud.fenced - emptied <= {host},
                          f'{host} is fenced, though {silent} are silent')

    def beat(self):
        self.last_beats |= dict.fromkeys(
            set(self.cloud.HOSTS) - self.cloud.faults.dead,
            self.cloud.faults.now)
        table = models.Service.__table__
        context = nova_context.get_admin_context()
        with db.get_context_manager(context).writer.using(context) as session:
            session.execute(sa.update(table).where(
                table.c.host.not_in(self.cloud.faults.dead),
            ).values(last_seen_up=self.cloud.faults.now,
                     report_count=table.c.report_count + 1))


def _around(cloud, owner, name):
    """Put a function around a method. It gets the method first."""
    def install(wrapper):
        method = getattr(owner, name)
        cloud.useFixture(fixtures.MockPatchObject(
            owner, name,
            lambda *args, **kwargs: wrapper(method, *args, **kwargs)))
    return install


def set_up(cloud):
    machines = cloud.machines = Machines(cloud)
    folder = pathlib.Path(cloud.useFixture(fixtures.TempDir()).path)
    agent, file = fence_agent.install(folder), folder / 'devices.yaml'
    file.write_text(yaml.safe_dump({host: {
        'addresses': [f'127.0.0.1:{port}'],
        'devices': [{'agent': str(agent), 'plug': host}],
    } for port, host in enumerate(cloud.HOSTS, 1)}))
    cloud.configure(fence_devices_file=str(file), fence_automatic=True)
    cloud.stub_out('nova_lifecycle.fencing.probes._answers', machines.answers)
    cloud.stub_out('nova_lifecycle.fencing.programs.run', machines.run_agent)

    @_around(cloud, cloud, 'advance')
    def advance(method, seconds):
        method(seconds)
        machines.beat()

    @_around(cloud, cloud, 'bring_back')
    def bring_back(method, host):
        machines.forget(host)
        method(host)
        machines.beat()

    @_around(cloud, cloud, 'force_down')
    def by_an_operator(method, host, down=True):
        if down:
            machines.switch_off(host)
        method(host, down)

    @_around(cloud, heartbeats, 'force_down')
    def by_a_conductor(method, context, host):
        model.require(not machines.is_on(host.name),
                      f'{host.name} is marked, though it has power')
        if marked := method(context, host):
            cloud.note(host.name, 'is fenced')
            cloud.counts['fences'] += 1
            cloud.fenced.add(host.name)
        return marked

    # A conductor can be killed at each of these.
    cloud.faults._before(store.Claim, None, None, ['renew'])


def _lose_service(cloud, hosts):
    if cloud.may_lose_a_host():
        host = cloud.random.choice(
            sorted(set(cloud.HOSTS) - cloud.faults.dead))
        cloud.note(host, 'falls silent, and its guests run on')
        hosts.add(host)
        cloud.faults.dead.add(host)
        cloud.computes[host].stop()


@operations.operation(1.5)
def partition_host(cloud):
    _lose_service(cloud, cloud.machines.partitioned)


@operations.operation(0.5)
def kill_nova_compute(cloud):
    _lose_service(cloud, cloud.machines.service_only)


@operations.operation(0.5)
def kill_or_mend_bmc(cloud):
    machines = cloud.machines
    machines.dead_bmcs = (
        set() if machines.dead_bmcs else {cloud.random.choice(cloud.HOSTS)})
    cloud.note('dead BMCs:', *machines.dead_bmcs)


@operations.operation(6)
def leave_it_to_fencing(cloud):
    if cloud.faults.dead - cloud.fenced:
        cloud.advance(SILENCE)
        operations.workers(cloud)


@operations.operation(1)
def request_fence(cloud):
    hosts = sorted(
        set(cloud.HOSTS) if not cloud.faults.dead else cloud.faults.dead)
    host = cloud.random.choice(hosts)
    cloud.machines.requested.add(host)
    cloud.ask('POST', f'{base.HOSTS}/{host}/action', {'fence': None},
              admin=True, headers=operations.LATEST)
    operations.workers(cloud)


def _health(cloud):
    return cloud.call('GET', base.HOSTS, headers=operations.LATEST)['hosts']


@invariants.ALWAYS.append
def a_marked_host_is_off(cloud):
    machines = cloud.machines
    running = [host for host in cloud.fenced if machines.is_on(host)]
    model.require(not running, f'{running} are marked, and have power')
    if machines.requested:
        machines.requested = {
            host for host, case in store.cases(cloud.ctxt).items()
            if case.is_requested}


def _see_requests_out(cloud):
    cloud.machines.dead_bmcs = set()
    if cloud.machines.requested:
        cloud.advance(SILENCE)
        cloud.perform(operations.ALL['workers'])
        for host in sorted(cloud.faults.dead):
            cloud.bring_back(host)


runbook.FIRST.insert(0, _see_requests_out)


@invariants.AT_REST.append
def every_host_is_up(cloud):
    others = [host for host in _health(cloud) if host['state'] != 'up']
    model.require(not others, f'These hosts are not up: {others}')
