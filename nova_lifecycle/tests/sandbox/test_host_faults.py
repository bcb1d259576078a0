# SPDX-License-Identifier: Apache-2.0
"""The sandbox's BMCs, faults and moves, on a cloud that fences by hand only.

To use a sandbox that is up with ``--fencing`` and OPTIONS, name its directory
in NOVA_LIFECYCLE_SANDBOX.
"""

import os
import socket
import subprocess
import tempfile

import testtools
import yaml

from nova_lifecycle.tests.sandbox import base
from nova_lifecycle_sandbox.bmc import devices
from nova_lifecycle_sandbox import control
from nova_lifecycle_sandbox import embedded
from nova_lifecycle_sandbox import errors
from nova_lifecycle_sandbox.full import cloud as full_cloud
from nova_lifecycle_sandbox import layout
from nova_lifecycle_sandbox import shapes
from nova_lifecycle_sandbox.trials import servers

OPTIONS = ('lifecycle.fence_automatic=false', 'DEFAULT.report_interval=2')
REDFISH, IPMI = 'fence_redfish', 'fence_ipmilan'
# What an agent's "status" exits with.
ON, UNKNOWN, OFF = 0, 1, 2


class HostTestCase(testtools.TestCase):

    full = False

    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        if directory := os.environ.get('NOVA_LIFECYCLE_SANDBOX'):
            cls.sandbox = control.Sandbox(directory)
            settings = cls.sandbox.paths.load()
            if not settings.fencing or settings.full != cls.full:
                raise cls.skipException(f'{directory} is of another kind.')
            return
        try:
            devices.check_machine(embedded.SYSTEM_PATH)
            if cls.full:
                full_cloud.FullCloud.check_machine(
                    layout.Layout(tempfile.gettempdir()), shapes.Shape(True))
        except errors.SandboxError as exc:
            raise cls.skipException(str(exc)) from None
        cls.sandbox = control.Sandbox(
            tempfile.mkdtemp(prefix='nova-lifecycle-'))
        base.stop_with_this_process(cls.sandbox.paths.root)
        cls.sandbox.up(2, full=cls.full, options=OPTIONS, fencing=True)
        cls.addClassCleanup(cls.sandbox.down)

    def setUp(self):
        super().setUp()
        self.cloud = servers.Cloud(self.sandbox)

    def boot(self, **fields):
        server = self.cloud.create('guest', host='host1', **fields)
        self.addCleanup(servers.purge, server)
        return server, server.next_boot()

    def fail_host(self, *options):
        self.addCleanup(self.sandbox.recover_host, 'host1')
        subprocess.run(
            [base.SCRIPTS / 'nova-lifecycle', 'sandbox', 'fail-host',
             self.sandbox.paths.root, 'host1', *options],
            check=True, stdout=subprocess.DEVNULL)

    def agent(self, name, action, **changes):
        listed = yaml.safe_load(self.sandbox.paths.fence_devices.read_text())
        (device,) = [each for each in listed['host1'] if each['agent'] == name]
        options = {**device, **changes, 'action': action}
        del options['agent']
        return subprocess.run(
            [name], env={'PATH': embedded.SYSTEM_PATH}, text=True,
            input=''.join(f'{key}={options[key]}\n' for key in options),
            capture_output=True).returncode

    def assert_power(self, expected):
        self.assertEqual([expected] * 2, [
            self.agent(name, 'status') for name in (REDFISH, IPMI)])

    def answers(self):
        settings = self.cloud.settings
        try:
            socket.create_connection(
                (settings.address('host1'), settings.host_port), 2).close()
        except TimeoutError:
            return False
        return True

    def wait_for_silence(self):
        servers.wait_for('silence', lambda: not self.answers(), 30)

    def assert_no_heartbeat(self):
        """While host2 beats thrice, host1 does not."""
        services = self.cloud.services
        services.wait_for_hosts('host2')
        last = services.heartbeats()['host1']
        for _ in range(3):
            services.wait_for_hosts('host2')
        self.assertEqual(last, services.heartbeats()['host1'])
        self.assertFalse(
            self.cloud.admin.compute_services()['host1']['forced_down'])

    def move(self, server, action, **body):
        source = server.show()[servers.HOST]
        server.act(action, {'host': None, **body})
        if action == 'migrate':
            server.reach('VERIFY_RESIZE')
            server.act('confirmResize')
        moved = server.reach('ACTIVE')[servers.HOST]
        self.assertNotEqual(source, moved)
        self.assertTrue(self.cloud.services.guests(moved)[server.id])
        servers.wait_for('the source to let go', lambda: (
            server.id not in self.cloud.services.guests(source)))

    def check_moves(self, **fields):
        server, first = self.boot(**fields)

        self.move(server, 'os-migrateLive', block_migration='auto')
        self.move(server, 'migrate')

        # One boot in all, and that is the cold migration's.
        second = server.next_boot(first)
        self.assertEqual((2, first.disk), (second.number, second.disk))

    def check_fault_that_spares_the_guests(self, option, answers):
        server, boot = self.boot()

        self.fail_host(option)

        self.assert_no_heartbeat()
        self.assert_power(ON)
        self.assertEqual(answers, self.answers())
        self.assertTrue(self.cloud.services.guests('host1')[server.id])
        self.sandbox.recover_host('host1')
        self.assertTrue(self.answers())
        self.assertEqual([boot], server.boots())


class EitherKind:

    def test_each_agent_switches_the_host(self):
        server, _ = self.boot()
        self.addCleanup(self.sandbox.recover_host, 'host1')
        for name in (REDFISH, IPMI):
            self.assertEqual(UNKNOWN, self.agent(name, 'off', password='no'))
            self.assert_power(ON)

            self.assertEqual(0, self.agent(name, 'off'))

            self.assertNotIn('host1', self.sandbox.processes.running())
            self.assert_power(OFF)
            self.wait_for_silence()

            self.assertEqual(0, self.agent(name, 'on'))

            self.cloud.services.wait_for_hosts('host1')
            self.assertTrue(self.answers())
            self.assertFalse(self.cloud.services.guests('host1')[server.id])
        self.sandbox.fail_bmc('host1')
        self.assertIn('host1', self.sandbox.processes.running())

    def test_power_cut_that_takes_the_bmc_too(self):
        self.fail_host('--unfenced', '--with-bmc')

        self.assert_no_heartbeat()
        self.wait_for_silence()
        self.assert_power(UNKNOWN)
        self.sandbox.recover_host('host1')
        self.assert_power(ON)

    def test_service_only(self):
        self.check_fault_that_spares_the_guests('--service-only', True)

    def test_partition(self):
        self.check_fault_that_spares_the_guests('--partition', False)

    def test_moves_on_shared_storage(self):
        self.check_moves(config_drive=True)


class FakeHostTest(EitherKind, HostTestCase):

    def flavor(self, specs):
        admin = self.cloud.admin
        flavor_id = admin.create('nova', '/flavors', flavor={
            'name': self.getUniqueString(), 'vcpus': 1, 'ram': 128,
            'disk': 1})['id']
        self.addCleanup(admin.call, 'nova', 'DELETE', f'/flavors/{flavor_id}')
        admin.create(
            'nova', f'/flavors/{flavor_id}/os-extra_specs', extra_specs=specs)
        return flavor_id

    def test_moves_with_a_local_disk(self):
        self.check_moves(flavorRef=self.flavor({'sandbox:local_disk': 'true'}))

        self.assertEqual([], list(
            (self.sandbox.paths.host_state('host2') / 'instances').iterdir()))

    def test_slow_migration_can_be_aborted_or_forced(self):
        server, boot = self.boot(
            flavorRef=self.flavor({'sandbox:live_migration_time': '86400'}))
        admin, path = self.cloud.admin, f'{server.path}/migrations'
        for method, tail, body, host in (
            ('DELETE', '', None, 'host1'),
            ('POST', '/action', {'force_complete': None}, 'host2'),
        ):
            server.act(
                'os-migrateLive', {'host': None, 'block_migration': 'auto'})
            (migration,) = servers.wait_for('the copy', lambda: [
                each for each in admin.get('nova', path)['migrations']
                if each['status'] == 'running'])

            admin.call('nova', method, f'{path}/{migration["id"]}{tail}', body)

            self.assertEqual(host, server.reach('ACTIVE')[servers.HOST])
            self.assertEqual([boot], server.boots())


class RealHostTest(EitherKind, HostTestCase):

    full = True

    def test_moves_on_a_volume(self):
        self.check_moves(on_volume=True)

    def peer_reaches_host1(self):
        settings = self.cloud.settings
        host2 = self.sandbox.processes.find('host2').children()[0]
        return not subprocess.run([
            'nsenter', '--net', f'--target={host2.pid}', 'timeout', '2',
            'bash', '-c',
            f': </dev/tcp/{settings.address("host1")}/{settings.host_port}',
        ], stderr=subprocess.DEVNULL).returncode

    def test_partition_cuts_off_peers(self):
        self.assertTrue(self.peer_reaches_host1())

        self.fail_host('--partition')

        self.assertFalse(self.peer_reaches_host1())
        self.sandbox.recover_host('host1')
        servers.wait_for('the link', self.peer_reaches_host1, 30)

    def test_volume_has_snapshots_and_backups(self):
        member = self.cloud.member

        def create(kind, **fields):
            made = member.create('cinder', f'/{kind}s', **{kind: fields})
            path = f'/{kind}s/{made["id"]}'
            self.addCleanup(servers.wait_for, f'the {kind} to go', lambda: (
                servers.refusal(lambda: member.get('cinder', path))))
            self.addCleanup(member.call, 'cinder', 'DELETE', path)
            servers.wait_for(f'the {kind}', lambda: (
                member.get('cinder', path)[kind]['status'] != 'creating'))
            self.assertEqual(
                'available', member.get('cinder', path)[kind]['status'])
            return made['id']

        volume_id = create('volume', size=1)
        create('backup', volume_id=volume_id)
        create('snapshot', volume_id=volume_id)
