# SPDX-License-Identifier: Apache-2.0
"""A cloud of three hosts, of which host1 is the one to die."""

import contextlib
import threading
import time
from unittest import mock

from nova import exception
import oslo_messaging as messaging
import sqlalchemy as sa

from nova_lifecycle.tests.functional import base
from nova_lifecycle.tests.functional import driver

JOBS = 'os-lifecycle/evacuations'
HOST = base.HOST
ENDED = ('done', 'incomplete', 'cancelled')


@contextlib.contextmanager
def counting_sql():
    statements = []

    def count(connection, cursor, statement, *args):
        statements.append(statement)

    sa.event.listen(sa.Engine, 'before_cursor_execute', count)
    try:
        yield statements
    finally:
        sa.event.remove(sa.Engine, 'before_cursor_execute', count)


def released_plugin():
    """Have the computes answer as those of the first release do."""
    dispatch = messaging.RPCDispatcher.dispatch

    def without_new_methods(dispatcher, incoming):
        if incoming.message['method'] == 'look_for_disks':
            raise messaging.NoSuchMethod('look_for_disks')
        return dispatch(dispatcher, incoming)
    return mock.patch.object(
        messaging.RPCDispatcher, 'dispatch', without_new_methods)


class Gate:
    """Holds up each thread that passes it, until the test opens it."""

    def __init__(self):
        self.arrivals = []
        self._open = threading.Event()

    def __call__(self, who=None):
        self.arrivals.append(who)
        self._open.wait(base.PATIENCE)

    @property
    def is_open(self):
        return self._open.is_set()

    def open(self):
        self._open.set()


class Driver(driver.DiskDriver):
    """Calls the test's ``before_spawn(host, server_id)``."""

    def spawn(self, context, instance, *args, **kwargs):
        self.storage.before_spawn(self._host, instance.uuid)
        super().spawn(context, instance, *args, **kwargs)


class EvacuationTestCase(base.LifecycleTestCase):
    HOSTS = ('host1', 'host2', 'host3')
    DRIVER = Driver

    #: Megabytes of which a host has room for one, and for two.
    WHOLE_HOST = 10000
    HALF_HOST = 7000

    def setUp(self):
        super().setUp()
        self.storage.before_spawn = lambda host, server_id: None

    def _setup_services(self):
        self.flags(initial_ram_allocation_ratio=1.0)
        super()._setup_services()

    # Servers

    def make_flavor(self, memory_mb=512, priority=None, ephemeral=0, **specs):
        if priority is not None:
            specs['lifecycle:priority'] = str(priority)
        return self._create_flavor(
            vcpu=1, memory_mb=memory_mb, disk=1, ephemeral=ephemeral,
            extra_spec=specs)

    def boot(self, host='host1', **fields):
        return super().boot(host, **fields)

    def boot_stopped(self, **fields):
        server = self.boot(**fields)
        self.act(server, 'os-stop')
        return self.wait(server, 'SHUTOFF')

    def boot_trashed(self, **fields):
        server = self.boot(**fields)
        self.call('DELETE', f'servers/{server["id"]}')
        return self.wait(server, 'SOFT_DELETED')

    def fill(self, *hosts):
        """Leave no room on these hosts for another ``WHOLE_HOST`` server."""
        flavor = self.make_flavor(self.WHOLE_HOST)
        return [self.boot(host, flavorRef=flavor) for host in hosts]

    def destroy(self, server):
        self.act(server, 'forceDelete')
        self.wait_gone(server)
        self.until(lambda: not self.allocations(server))

    def set_enabled(self, host, enabled):
        (service,) = self.call(
            'GET', f'os-services?binary=nova-compute&host={host}')['services']
        self.call('PUT', f'os-services/{service["id"]}',
                  {'status': 'enabled' if enabled else 'disabled'})

    def fail_host(self, host):
        """A fenced host loses power, and so do its guests."""
        super().fail_host(host)
        for guest in self.driver(host).instances.values():
            guest.state = driver.power_state.SHUTDOWN

    # Faults

    def gate(self):
        gate = Gate()
        self.addCleanup(gate.open)
        return gate

    def hold_spawns(self, *hosts):
        """Block spawns on these hosts, or on all, and return the gate."""
        gate = self.gate()
        self.storage.before_spawn = lambda host, server_id: (
            gate((host, server_id)) if host in (hosts or [host]) else None)
        return gate

    def fail_spawns(self, when=lambda host, earlier: True):
        """Fail the spawns that ``when`` picks; return the host of each try."""
        tries = []

        def before_spawn(host, server_id):
            tries.append(host)
            if when(host, len(tries) - 1):
                raise exception.NovaException('The hypervisor is broken')
        self.storage.before_spawn = before_spawn
        return tries

    @contextlib.contextmanager
    def recording(self, owner, name):
        """Yield the keyword arguments of each call to a method."""
        method, calls = getattr(owner, name), []

        def record(*args, **kwargs):
            calls.append(kwargs)
            return method(*args, **kwargs)
        with mock.patch.object(owner, name, record):
            yield calls

    # Jobs

    def evacuate(self, server, status=200, version='2.94', **body):
        """Nova's own call. Up to 2.94 it keeps the power state."""
        with self.microversion_of_admin(version):
            return self.act(server, 'evacuate', body, status, self.admin_api)

    @contextlib.contextmanager
    def microversion_of_admin(self, version):
        self.admin_api.microversion = version
        try:
            yield
        finally:
            self.admin_api.microversion = self.microversion

    def start_job(self, host='host1', **options):
        return self.call(
            'POST', JOBS, {'evacuation': {'host': host, **options}}, 202,
        )['evacuation']

    def dry_run(self, host='host1', **options):
        return self.call(
            'POST', JOBS,
            {'evacuation': {'host': host, 'dry_run': True, **options}}, 200,
        )['evacuation']

    def job(self, job):
        return self.call('GET', f'{JOBS}/{job["id"]}')['evacuation']

    def run_until(self, job, condition):
        def reached():
            self.run_workers()
            shown = self.job(job)
            # A pass is dear, and the hosts need the processor.
            return shown if condition(shown) else time.sleep(0.1)
        return self.until(reached, f'job {job["id"]} to get on')

    def settle(self, job, status='done'):
        """Run the workers until nothing moves, and check the job's status."""
        job = self.run_until(job, lambda job: job['status'] != 'running' and (
            'moving' not in self.statuses(job)))
        self.assertEqual(status, job['status'], job)
        return job

    def empty(self, host='host1', status='done', **options):
        return self.settle(self.start_job(host, **options), status)

    @staticmethod
    def statuses(job):
        return [server['status'] for server in job['servers']]

    @staticmethod
    def entry(job, server):
        (found,) = [
            each for each in job['servers'] if each['id'] == server['id']]
        return found

    def migrations(self, server):
        """Return the statuses of a server's evacuations, oldest first."""
        found = self.call(
            'GET', f'os-migrations?instance_uuid={server["id"]}&'
            f'migration_type=evacuation')['migrations']
        return [each['status']
                for each in sorted(found, key=lambda each: each['id'])]

    def held_on(self, server):
        """Return the hosts on which Placement holds room for a server."""
        held = self.allocations(server)
        return [host for host in self.computes
                if self._get_provider_uuid_by_host(host) in held]

    def boots(self, server):
        return self.storage.boots[server['id']]

    def assert_moved(self, server, status='ACTIVE', source='host1'):
        """Check that there is one whole copy, and return its host."""
        shown = self.wait(server, status)
        host = shown[HOST]
        self.assertNotEqual(source, host)
        self.assertEqual(
            [host] if status == 'ACTIVE' else [], self.running_on(server))
        self.assertEqual([host], self.held_on(server))
        if shown['image']:
            self.assert_disk_whole(server)
        return host

    def assert_untouched(self, server, status='ACTIVE'):
        shown = self.show(server)
        self.assertEqual(
            (status, None, server[HOST]),
            (shown['status'], shown[base.TASK_STATE], shown[HOST]))
        self.assertEqual([server[HOST]], self.held_on(server))
