# SPDX-License-Identifier: Apache-2.0
"""db sync and check, each run in a process of its own."""

import contextlib
import os
import pathlib
import re
import shutil
import sqlite3
import subprocess
import sys

import fixtures
from nova.db.api import models as api_models
from nova.db.main import models
import sqlalchemy as sa
import testtools

from nova_lifecycle.patching import operations
from nova_lifecycle.patching import tree
from nova_lifecycle.tests import fence_agent

ENABLED = """
[DEFAULT]
enabled_plugins = lifecycle
reclaim_instance_interval = 3600
"""


class CommandsTest(testtools.TestCase):

    def setUp(self):
        super().setUp()
        self.tmp = pathlib.Path(self.useFixture(fixtures.TempDir()).path)
        self.env = dict(os.environ)
        self.enabled = self.conf('enabled', ENABLED)
        self.database = self.conf(
            'database',
            f'[api_database]\nconnection = sqlite:///{self.tmp}/api.db\n')

    def conf(self, name, text):
        (self.tmp / f'{name}.conf').write_text(text)
        return f'--config-file={self.tmp}/{name}.conf'

    def run_command(self, expect, *args):
        """Return the output on one line, without the table's borders."""
        done = subprocess.run(
            [pathlib.Path(sys.executable).with_name('nova-lifecycle'), *args],
            env=self.env, stdout=subprocess.PIPE, stderr=subprocess.STDOUT,
            text=True)
        self.assertEqual(expect, done.returncode, done.stdout)
        self.assertNotIn('Traceback', done.stdout)
        return re.sub(r'[\s|]+', ' ', done.stdout)

    def assert_says(self, output, *phrases):
        for phrase in phrases:
            self.assertIn(phrase, output)

    def test_sync_then_check(self):
        self.assert_says(
            self.run_command(2, 'check', self.enabled, self.database),
            'Tables Result: Failure', 'are missing', 'db sync')
        self.assertIn(
            'now at', self.run_command(0, self.database, 'db', 'sync'))
        self.assertIn('already', self.run_command(
            0, 'db', 'sync', '--config-dir', self.tmp))
        output = self.run_command(0, self.enabled, 'check', self.database)
        self.assertNotIn('Tables Result: Success Details: Not', output)

    def test_fence_devices_are_compared_with_the_cells(self):
        cell = f'sqlite:///{self.tmp}/cell.db'
        for url, model, row in (
            (cell, models.Service, {'host': 'b', 'binary': 'nova-compute'}),
            (f'sqlite:///{self.tmp}/api.db', api_models.CellMapping, {
                'uuid': '1' * 32, 'transport_url': 'fake:/',
                'database_connection': cell}),
        ):
            with sa.create_engine(url, poolclass=sa.NullPool).begin() as db:
                model.metadata.create_all(db)
                db.execute(sa.insert(model), row)
        devices = self.tmp / 'devices.yaml'
        devices.write_text(
            f'a:\n- agent: {fence_agent.install(self.tmp)}\n  plog: 1\n')
        fencing = self.conf(
            'fencing', f'[DEFAULT]\ntransport_url = fake:/\n'
            f'[lifecycle]\nfence_devices_file = {devices}\n')
        self.assert_says(
            self.run_command(2, 'check', self.enabled, self.database, fencing),
            'Fence devices, line 3 Result: Failure', 'is it plug?',
            'Nova has no compute host a', 'cannot be fenced: b')

    def test_tables_from_a_later_release(self):
        with contextlib.closing(sqlite3.connect(self.tmp / 'api.db')) as db:
            db.executescript(
                'create table lifecycle_alembic_version (version_num text);'
                "insert into lifecycle_alembic_version values ('future');")
        self.assertIn('at revision future', self.run_command(
            2, 'check', self.enabled, self.database))
        self.assertIn(
            'future', self.run_command(1, 'db', 'sync', self.database))

    def test_a_compute_host_has_no_database(self):
        self.assertIn(
            'Not checked', self.run_command(0, 'check', self.enabled))
        self.assertIn(
            '[api_database] connection is not set',
            self.run_command(1, 'db', 'sync', self.enabled))

    def copy_nova(self):
        nova = tree.find()
        shutil.copytree(
            nova.package, self.tmp / 'nova',
            ignore=shutil.ignore_patterns('tests', 'locale'))
        self.env['PYTHONPATH'] = str(self.tmp)
        return tree.Tree(self.tmp, nova.version)

    def start(self, *command):
        return subprocess.run(
            [pathlib.Path(sys.executable).with_name(command[0]), *command[1:]],
            env=self.env, capture_output=True, text=True, timeout=300)

    def test_an_upgrade_dropped_the_patches(self):
        nova = self.copy_nova()
        added = nova.read('nova/plugins.py')
        operations.revert(nova)
        # pip removes only the files that it installed.
        (nova.package / 'plugins.py').write_bytes(added)
        self.assert_says(
            self.run_command(2, 'check', self.enabled),
            'Patch series Result: Failure', 'no service that names it',
            'Options Result: Success')

        self.env.update(OS_NOVA_CONFIG_DIR=str(self.tmp),
                        OS_NOVA_CONFIG_FILES='api-paste.ini;enabled.conf')
        (self.tmp / 'api-paste.ini').touch()
        for service in (
            ('python', '-c', 'import nova.wsgi.osapi_compute'),
            *((f'nova-{name}', self.enabled)
              for name in ('conductor', 'scheduler', 'compute')),
        ):
            done = self.start(*service)
            self.assertEqual(1, done.returncode, done.stderr)
            self.assertIn('Run "nova-lifecycle patch apply"', done.stderr)
        for harmless in (
            ('nova-manage', self.enabled, 'version'),
            ('python', '-c', 'import sys, nova.config; '
             'nova.config.parse_args(sys.argv, init_rpc=False)',
             self.conf('off', '[DEFAULT]\nenabled_plugins = other')),
        ):
            done = self.start(*harmless)
            self.assertEqual(0, done.returncode, done.stderr)

    def test_a_part_of_the_series_is_missing(self):
        nova = self.copy_nova()
        manager = nova.package / 'compute/manager.py'
        operations.revert(nova)
        stock = manager.read_bytes()
        operations.apply(nova)
        manager.write_bytes(stock)
        done = self.start('nova-conductor', self.enabled, self.conf(
            'bus', '[DEFAULT]\ntransport_url = fake:/'))
        self.assertEqual(1, done.returncode, done.stderr)
        self.assertIn('incomplete or outdated', done.stdout + done.stderr)

    def test_the_plugin_is_not_enabled(self):
        # oslo.config has no comments after a value.
        conf = self.conf('typo', '[DEFAULT]\nenabled_plugins = lifecycle #on')
        self.assert_says(
            self.run_command(2, 'check', conf),
            'Add "lifecycle"', "['lifecycle #on']", 'The trash is off')

    def test_each_check_reports_its_own_failure(self):
        broken = self.conf('broken', """
[DEFAULT]
enabled_plugins = lifecycle,absent
[lifecycle]
trash_poll_interval = soon
[api_database]
connection = sqlite:////no/such/folder/api.db
max_retries = -1
""")
        self.assert_says(
            self.run_command(2, self.enabled, 'check', broken),
            '"absent" cannot be loaded', 'Tables Result: Failure',
            'Options Result: Failure', 'trash_poll_interval')

    def test_a_cell_conductor_with_workers(self):
        cell = self.conf('cell', '[database]\nconnection = sqlite://\n')
        self.assertIn('conductor_workers = false', self.run_command(
            2, 'check', self.enabled, cell))

    def test_warnings(self):
        doubtful = self.conf('doubtful', """
[lifecycle]
trash_pol_interval = 5
reclaim_instance_interval = 5
[placement]
auth_type = password
""")
        self.assert_says(
            self.run_command(1, 'check', self.enabled, doubtful),
            'is it trash_poll_interval?', 'belongs in [DEFAULT]',
            '[lifecycle_auth] has no auth_type')

    def test_values_too_large_to_work(self):
        huge = self.conf('huge', """
[DEFAULT]
reclaim_instance_interval = 999999999999
[lifecycle]
trash_restore_grace = 999999999999
trash_poll_interval = 999999999999
trash_warning_period = 9999999999
""")
        output = self.run_command(2, 'check', self.enabled, huge)
        self.assert_says(
            output, 'reclaim_instance_interval:', 'trash_restore_grace:',
            'trash_poll_interval:')
        self.assertNotIn('trash_warning_period', output)

    def test_credentials_in_another_section(self):
        # With this scheme the image check opens no connection.
        shared = self.conf('shared', """
[placement]
auth_section = shared
[lifecycle_auth]
auth_section = shared
[shared]
auth_type = v3password
auth_url = none://keystone
""")
        self.assert_says(
            self.run_command(1, 'check', self.enabled, shared),
            'Options Result: Success', 'none://keystone')
        astray = self.conf('astray', '[lifecycle_auth]\nauth_section = shard')
        self.assertIn('[shard] has no auth_type', self.run_command(
            1, 'check', self.enabled, shared, astray))

    def test_a_file_that_cannot_be_read(self):
        for option in (
            f'--config-file={self.tmp}/absent.conf',
            self.conf('junk', 'no section, no equals sign'),
        ):
            self.assertIn(
                option.partition('=')[2], self.run_command(2, 'check', option))
