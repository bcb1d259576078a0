# SPDX-License-Identifier: Apache-2.0
"""Bad input to ``nova-lifecycle sandbox`` starts and changes nothing."""

import contextlib
import io
import pathlib
import socket
from unittest import mock

import fixtures
import testtools

from nova_lifecycle.cmd import main
from nova_lifecycle_sandbox import config
from nova_lifecycle_sandbox import embedded
from nova_lifecycle_sandbox import layout
from nova_lifecycle_sandbox import ports


class RefusalTest(testtools.TestCase):

    def setUp(self):
        super().setUp()
        self.parent = pathlib.Path(self.useFixture(fixtures.TempDir()).path)
        self.directory = self.parent / 'cloud'
        self.useFixture(fixtures.MockPatch('signal.signal'))
        self.useFixture(fixtures.MockPatch(
            'subprocess.Popen', side_effect=AssertionError('A process ran')))
        # So that these tests need no more than the extra [test].
        self.useFixture(fixtures.MockPatchObject(
            embedded.EmbeddedCloud, 'modules', ()))

    def assert_refused(self, words, action, *args):
        before = sorted(self.parent.rglob('*'))
        with contextlib.redirect_stderr(io.StringIO()) as said:
            status = main.main(['sandbox', action, str(self.directory), *args])
        self.assertEqual(1, status)
        self.assertIn(words, said.getvalue())
        self.assertEqual(before, sorted(self.parent.rglob('*')))

    def stopped_cloud(self, first_port=20000):
        self.directory.mkdir()
        layout.Layout(self.directory).save(
            layout.Settings(False, 3, first_port, 'secret', provisioned=True))

    def test_host_count(self):
        for count in ('0', '-1', '21'):
            self.assert_refused('from 1 to 20', 'up', f'--hosts={count}')

    def test_shape(self):
        self.assert_refused('from 1 to 4', 'up', '--cells=0')
        self.assert_refused('from 2 to 20', 'up', '--cells=2', '--hosts=1')
        self.assert_refused('--ceph needs --full', 'up', '--ceph')
        self.assert_refused('--galera needs --full', 'up', '--galera')
        self.stopped_cloud()
        self.assert_refused('made without --cells 2', 'up', '--cells=2')

    def test_set(self):
        for text in ('debug=true', 'DEFAULT.debug', '.a=1', 'a.=1', '',
                     'a.b=1\n[c]', 'a].b=1'):
            self.assert_refused('SECTION.OPTION=VALUE', 'up', f'--set={text}')

    def test_directory_with_other_files(self):
        (self.directory / 'etc').mkdir(parents=True)
        self.assert_refused('is not empty', 'up')
        self.assert_refused('no sandbox in', 'down')

    def test_directory_with_a_foreign_settings_file(self):
        (self.directory / 'state').mkdir(parents=True)
        (self.directory / 'sandbox.json').write_text('{"some": "thing"}')
        self.assert_refused("is not a sandbox's", 'up')

    def test_file_for_a_directory(self):
        self.directory.touch()
        self.assert_refused('is a file', 'up')

    def test_path_that_the_services_would_misread(self):
        self.directory = self.parent / 'a$b'
        self.assert_refused('holds $', 'up')

    def test_no_sandbox(self):
        self.assert_refused('no sandbox in', 'down')
        self.assert_refused('no sandbox in', 'fail-host', 'host1')
        self.assert_refused('no sandbox in', 'recover-host', 'host1')

    def test_unknown_host(self):
        self.stopped_cloud()
        for host in ('host4', 'keystone', '../host1'):
            self.assert_refused('has host1, host2, host3', 'fail-host', host)

    def test_restart_with_fewer_hosts(self):
        self.stopped_cloud()
        self.assert_refused('has 3 hosts', 'up', '--hosts=2')

    def test_restart_when_a_port_is_taken(self):
        with ports.reserved() as first:
            self.stopped_cloud(first)
            taken = socket.create_server((layout.LOOPBACK, first + 1))
        with taken:
            self.assert_refused('is in use', 'up')

    def test_unpatched_nova(self):
        with mock.patch('nova_lifecycle.patching.operations.status') as status:
            status.return_value.applied = False
            self.assert_refused('nova-lifecycle patch apply', 'up')

    def test_missing_module(self):
        with mock.patch.object(embedded.EmbeddedCloud, 'modules', ['absent']):
            self.assert_refused('nova-lifecycle[sandbox]', 'up')

    def test_fencing_without_agents(self):
        with mock.patch.object(embedded, 'SYSTEM_PATH', str(self.parent)):
            self.assert_refused('install fence-agents', 'up', '--fencing')

    def test_fault_of_a_bmc_that_is_not_there(self):
        self.stopped_cloud()
        with mock.patch('nova_lifecycle_sandbox.processes.Processes.running'):
            self.assert_refused(
                'with --fencing', 'fail-host', 'host1', '--with-bmc')

    def test_fault_that_needs_a_host_with_power(self):
        self.stopped_cloud()
        mark = layout.Layout(self.directory).failed_mark('host1')
        mark.parent.mkdir(parents=True)
        mark.touch()
        with mock.patch('nova_lifecycle_sandbox.processes.Processes.running'):
            for fault in ('--partition', '--service-only'):
                self.assert_refused('is off', 'fail-host', 'host1', fault)

    def test_full_without_root(self):
        with mock.patch('os.geteuid', return_value=1000):
            self.assert_refused('needs root', 'up', '--full')

    def test_full_without_packages(self):
        with (mock.patch('os.geteuid', return_value=0),
              mock.patch('shutil.which', return_value=None)):
            self.assert_refused('install-sandbox-packages', 'up', '--full')


class OverridesTest(testtools.TestCase):

    def test_last_value_wins_whatever_the_case_of_the_section(self):
        self.assertEqual(
            {'DEFAULT': {'debug': 'b=c.d'}, 'a.b': {'c': ''}},
            config.parse_overrides(
                ['DEFAULT.debug=a', 'default.debug=b=c.d', 'A.b.c=']))
