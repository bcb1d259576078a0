# SPDX-License-Identifier: Apache-2.0
"""``nova-lifecycle sandbox``, on clouds of its own beside the shared one."""

from importlib import util
import os
import pathlib
import signal
import subprocess
import tempfile

import psutil
import testtools

from nova_lifecycle.tests.sandbox import base
from nova_lifecycle_sandbox import control
from nova_lifecycle_sandbox import horizon
from nova_lifecycle_sandbox import ports
from nova_lifecycle_sandbox.trials import servers

# Root becomes an ordinary user, with no capabilities, who still owns root's
# files: the checkout may be in a place that no other user can read.
_NOT_ROOT = ['unshare', '--user', '--map-user=1000', '--map-group=1000']


def _as_ordinary_user():
    if os.geteuid() or subprocess.run([*_NOT_ROOT, 'true']).returncode:
        return []
    return _NOT_ROOT


class CommandTest(base.SandboxTestCase):

    def setUp(self):
        super().setUp()
        self.directory = pathlib.Path(tempfile.mkdtemp(prefix='a büro '))
        base.stop_with_this_process(self.directory)
        self.own = control.Sandbox(self.directory)
        self.addCleanup(self.own.processes.kill_all)

    def argv(self, action, *args):
        return [*_as_ordinary_user(), base.SCRIPTS / 'nova-lifecycle',
                'sandbox', action, self.directory, *args]

    def command(self, *args, status=0):
        done = subprocess.run(self.argv(*args), capture_output=True, text=True)
        self.assertEqual(status, done.returncode, done.stderr)
        return done.stdout + done.stderr

    def assert_no_process(self):
        self.assertEqual([], [
            process.info for process in psutil.process_iter(['cwd', 'cmdline'])
            if process.info['cwd'] == str(self.directory)])

    def test_a_second_cloud_from_a_failed_start_to_a_restart(self):
        said = self.command(
            'up', '--hosts=1', '--set=DEFAULT.enabled_plugins=absent',
            status=1)
        self.assertRegex(said, r'(?s)The end of .*\.log:.*absent')
        self.assert_no_process()
        self.assertFalse(self.own.paths.clouds_yaml.exists())

        said = self.command(
            'up', '--hosts=1', '--set=DEFAULT.force_config_drive=true',
            '--set=quota.instances=7')
        self.assertIn('Ready', said)
        cloud = servers.Cloud(self.own)
        server = cloud.create('kept')
        boot = server.next_boot()
        # --set reached the host and the API.
        self.assertEqual(server.id, boot.meta_data['uuid'])
        limits = cloud.member.get('nova', '/limits')['limits']['absolute']
        self.assertEqual(7, limits['maxTotalInstances'])
        # The shared cloud runs on beside it, and apart.
        self.assertEqual(
            404, self.admin.compute.get(server.path).status_code)
        self.assertIn('already running', self.command('up', status=1))
        self.assertIn(
            'It has host1.', self.command('fail-host', 'host2', status=1))
        self.command('fail-host', 'host1')

        self.command('down')
        self.assert_no_process()
        for api in cloud.settings.apis:
            self.assertFalse(ports.is_listening(cloud.settings.port(api)))
        self.command('down')
        self.assertIn(
            'is down', self.command('recover-host', 'host1', status=1))

        self.command('up')
        self.assertNotIn('host1', self.own.processes.running())
        self.command('recover-host', 'host1')
        self.assertEqual([boot], server.boots())
        self.assertEqual({server.id: True}, cloud.services.guests('host1'))

    @testtools.skipUnless(
        util.find_spec('openstack_dashboard'), 'Horizon is not installed.')
    def test_horizon_is_for_one_start(self):
        said = self.command('up', '--hosts=1', '--horizon')

        port = self.own.paths.load().horizon_port
        self.assertEqual(
            f'{horizon.url(port)}\n', self.own.paths.horizon_url.read_text())
        self.assertIn(horizon.url(port), said)
        self.assertTrue(horizon.is_ready(port))

        self.command('down')
        self.assert_no_process()
        self.command('up')

        self.assertFalse(self.own.paths.horizon_url.exists())
        self.assertFalse(ports.is_listening(port))

    def test_interrupted_start_stops_what_it_started(self):
        with subprocess.Popen(
            self.argv('up'), stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
        ) as up:
            self.wait_until(lambda: len(self.own.processes.running()) > 1)
            up.send_signal(signal.SIGTERM)

        self.assertEqual(130, up.returncode)
        self.assert_no_process()


class ContentsTest(base.SandboxTestCase):

    def test_members_have_projects_of_their_own_and_no_more(self):
        self.assertNotEqual(
            self.demo.current_project_id, self.alt_demo.current_project_id)
        for member in (self.demo, self.alt_demo):
            self.assertEqual(
                403, member.compute.get('/os-services').status_code)
            self.assertTrue(member.network.find_network('private').is_shared)
            self.assertEqual('active', member.image.find_image('tiny').status)

    def test_openstack_command_works_from_clouds_yaml(self):
        hosts = self.openstack_json('hypervisor', 'list', cloud='admin')

        self.assertEqual(
            self.sandbox.paths.load().hosts,
            sorted(host['Hypervisor Hostname'] for host in hosts))

    def test_keystone_can_be_stopped_and_started(self):
        port = self.sandbox.paths.load().port('keystone')

        self.stop_service('keystone')
        self.assertFalse(ports.is_listening(port))

        self.sandbox.start_service('keystone')
        self.assertIsNotNone(self.admin.identity.find_user('demo'))
