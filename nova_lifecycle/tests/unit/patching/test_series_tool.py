# SPDX-License-Identifier: Apache-2.0
"""tools/series, on a copy of the project that has a small series."""

import pathlib
import shutil
import subprocess
import sys

from nova_lifecycle import patching
from nova_lifecycle.tests.unit.patching import base

PACKAGE = pathlib.Path(patching.__file__).parent
TOOL = PACKAGE.parents[1] / 'tools/series'


class SeriesToolTest(base.PatchingTestCase):

    def setUp(self):
        super().setUp()
        if not TOOL.exists():
            self.skipTest('needs a checkout')
        self.project = self.patches.parent
        self.repo = self.project / '.nova'
        self.files = self.patches / '2026.2'
        shutil.copytree(PACKAGE, self.project / 'nova_lifecycle/patching')
        (self.project / 'nova_lifecycle/__init__.py').touch()
        (self.project / 'tools').mkdir()
        shutil.copy(TOOL, self.project / 'tools')
        # The copy of a patched Nova has to come out stock.
        self.run_patch('apply')
        self.tool('import', '--nova', self.root)
        self.run_patch('revert')

    def tool(self, *args, expect=0):
        done = subprocess.run(
            [sys.executable, self.project / 'tools/series', *args],
            stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
        self.assertEqual(expect, done.returncode, done.stdout)
        return done.stdout

    def git(self, *args):
        return base.git(self.repo, '-c', 'sequence.editor=:', *args)

    def edit(self, commit, path, old, new):
        file = self.repo / path
        file.write_text(file.read_text().replace(old, new))
        self.git('commit', '--all', '--fixup', commit)
        self.git('rebase', '--interactive', '--autosquash', 'stock')

    def texts(self):
        return {path.name: path.read_text() for path in self.files.iterdir()}

    def test_a_round_trip_is_stable(self):
        before = self.texts()
        self.tool('export')
        self.assertEqual(before, self.texts())
        self.tool('export', '--refresh')
        refreshed = self.texts()
        self.assertEqual(before.keys(), refreshed.keys())
        self.tool('import')
        self.tool('export', '--refresh')
        self.assertEqual(refreshed, self.texts())
        self.run_patch('apply')
        self.assert_holds(base.CURRENT)

    def test_a_patch_that_only_moved_is_left_alone(self):
        before = self.texts()
        self.edit('HEAD~', 'nova/service.py', 'service_15 = 15', 'a\nb\nc')
        self.tool('export')
        self.assertEqual(before['hook.patch'], self.texts()['hook.patch'])
        self.run_patch('apply')
        self.assertIn('a\nb\nc', self.read('nova/service.py'))

    def test_adding_and_dropping(self):
        self.git('reset', '--hard', 'HEAD~')
        self.git('commit', '--allow-empty', '-m', 'Plan a Thing')
        self.git(
            'commit', '--allow-empty', '-m', 'Other', '-m', 'Patch-Name: x')
        self.tool('export')
        self.tool('import')
        self.assertEqual(
            'loader.patch\nplan-a-thing.patch\nx.patch\n',
            self.texts()['series'])
        self.assertNotIn('hook.patch', self.texts())

    def test_what_others_pushed_is_kept(self):
        self.ship({**base.CURRENT, 'theirs.patch': {}})
        hook = self.files / 'hook.patch'
        hook.write_text(hook.read_text().replace('The reason', 'Theirs'))
        self.git('commit', '--allow-empty', '-m', 'Mine')
        self.tool('export')
        self.assertIn('Theirs', hook.read_text())
        self.assertEqual(
            ['loader.patch', 'hook.patch', 'theirs.patch', 'mine.patch'],
            self.texts()['series'].split())
        self.edit('HEAD~', 'nova/api.py', '= 51', '= 52')
        self.assertIn('changed both', self.tool('export', expect=1))
        self.assertIn('Theirs', hook.read_text())

    def test_import_keeps_unexported_work(self):
        self.edit('HEAD', 'nova/api.py', '= 51', '= 52')
        self.assertIn('not exported', self.tool('import', expect=1))
        self.tool('import', '--force')
        self.assertIn('= 51', (self.repo / 'nova/api.py').read_text())

    def test_import_mends_context_that_drifted(self):
        hook = self.files / 'hook.patch'
        hook.write_text(hook.read_text().replace('api_12 = 12', 'gone'))
        self.run_patch('apply', expect=1)
        self.assertIn('hook.patch had to be merged', self.tool('import'))
        self.tool('export')
        self.run_patch('apply')

    def test_rebase_onto_the_next_release(self):
        before = self.texts()
        later = base.numbered('api', line12='later = 1')
        self.install_nova('35.0.0', {'nova/api.py': later})
        onto = ('rebase', '--nova', self.root, '--release')
        self.assertIn('cannot go', self.tool(*onto, '2026.2', expect=1))
        self.tool(*onto, '2027.1')
        self.tool('export')
        self.assertEqual(before, self.texts())
        self.run_patch('apply')
        self.assertIn('the 2027.1 series is applied', self.run_patch('status'))
        self.assertEqual(
            later.replace('= 15', '= 51'), self.read('nova/api.py'))

    def test_count_leaves_tests_out(self):
        self.assertIn(' 9 in all', self.tool('count'))
