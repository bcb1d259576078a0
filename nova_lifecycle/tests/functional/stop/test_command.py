# SPDX-License-Identifier: Apache-2.0
"""snapshots release, in a process that no service or fixture has set up."""

import contextlib
import pathlib
import sqlite3
import subprocess
import sys

import fixtures
import testtools


class CommandTest(testtools.TestCase):

    def test_it_reaches_the_cells_from_nova_conf_alone(self):
        tmp = pathlib.Path(self.useFixture(fixtures.TempDir()).path)
        (tmp / 'nova.conf').write_text(
            f'[DEFAULT]\ntransport_url = fake:/\n'
            f'[api_database]\nconnection = sqlite:///{tmp}/api.db\n'
            f'[database]\nconnection = sqlite:///{tmp}/cell.db\n')

        def run(program, *args):
            done = subprocess.run(
                [pathlib.Path(sys.executable).with_name(program),
                 f'--config-file={tmp}/nova.conf', *args],
                capture_output=True, text=True)
            self.assertEqual(0, done.returncode, done.stdout + done.stderr)
            return done.stdout

        run('nova-manage', 'api_db', 'sync')
        run('nova-manage', 'db', 'sync', '--local_cell')
        run('nova-manage', 'cell_v2', 'create_cell')
        run('nova-lifecycle', 'db', 'sync')
        with contextlib.closing(sqlite3.connect(tmp / 'api.db')) as db:
            db.executescript(
                "insert into lifecycle_snapshots values ('image', 'gone');")
        self.assertIn(
            'Image image of server gone: would be deleted.',
            run('nova-lifecycle', 'snapshots', 'release', '--dry-run'))
