# SPDX-License-Identifier: Apache-2.0
"""nova-lifecycle patch, as an operator runs it."""

import os
import py_compile
import shutil
import subprocess
import sys

from nova_lifecycle.tests.unit.patching import base


class ApplyTest(base.PatchingTestCase):

    def test_apply_and_revert(self):
        self.assertIn('not applied', self.run_patch('status', expect=1))
        self.run_patch('apply')
        self.assert_holds(base.CURRENT)
        self.assertIn('applied  hook.patch', self.run_patch('status'))
        self.run_patch('revert')
        self.assertEqual(self.stock, self.snapshot())
        self.run_patch('status', expect=1)

    def test_repeats_change_nothing(self):
        for action in ('revert', 'apply', 'revert'):
            self.run_patch(action)
            before = self.snapshot()
            self.assertIn('already', self.run_patch(action))
            self.assertEqual(before, self.snapshot())

    def test_the_package_directory_may_be_named(self):
        self.run_patch('apply', nova=self.root / 'nova')
        self.assert_holds(base.CURRENT)

    def test_a_directory_without_nova(self):
        for wrong in (self.patches, self.tmp / 'absent'):
            self.assertIn(
                str(wrong), self.run_patch('apply', expect=1, nova=wrong))

    def test_the_default_is_found_without_importing_it(self):
        self.write('nova/__init__.py', 'raise SystemExit(9)\n')
        done = subprocess.run(
            [sys.executable, '-c',
             'from nova_lifecycle.cmd import main; main.main()',
             'patch', 'status'],
            env={**os.environ, 'PYTHONPATH': str(self.root)},
            capture_output=True, text=True, check=True)
        self.assertIn(f'Nova 34.0.0 in {self.root}', done.stdout)

    def test_a_conflict_in_the_last_patch_changes_nothing(self):
        self.write('nova/api.py', base.numbered('api', line14='vendor = 1'))
        self.assert_refused('apply', 'nova/api.py', 'hook.patch')
        self.assert_refused('status', 'conflict hook.patch', 'nova/api.py')

    def test_a_missing_file_is_a_conflict(self):
        (self.root / 'nova/api.py').unlink()
        self.assert_refused('apply', 'nova/api.py', 'missing')

    def test_anothers_file_is_not_overwritten_or_removed(self):
        self.write('nova/plugins/__init__.py', 'theirs = 1\n')
        self.assert_refused('apply', 'nova/plugins/__init__.py')
        self.assert_refused('revert', 'nova/plugins/__init__.py')

    def test_edits_elsewhere_in_a_file_are_kept(self):
        self.write('nova/api.py', 'before = 1\n' + self.read('nova/api.py'))
        self.run_patch('apply')
        self.write('nova/api.py', self.read('nova/api.py') + 'after = 1\n')
        self.run_patch('status')
        self.run_patch('revert')
        self.assertEqual(
            f'before = 1\n{base.numbered("api")}after = 1\n',
            self.read('nova/api.py'))

    def test_an_edit_to_patched_lines_is_a_conflict(self):
        self.run_patch('apply')
        self.write('nova/api.py', base.numbered('api', line15='mine = 1'))
        for action in ('revert', 'apply', 'status'):
            self.assert_refused(action, 'nova/api.py')

    def test_one_file_put_back_to_stock(self):
        self.run_patch('apply')
        self.write('nova/api.py', base.STOCK['nova/api.py'])
        self.assert_refused(
            'status', 'applied  loader.patch', 'missing  hook.patch')
        self.run_patch('apply')
        self.assert_holds(base.CURRENT)

    def test_nova_without_its_tests(self):
        shutil.rmtree(self.root / 'nova/tests')
        stripped = self.snapshot()
        self.run_patch('apply')
        self.run_patch('status')
        self.assertIn('hook = 1', self.read('nova/service.py'))
        self.assertFalse((self.root / 'nova/tests').exists())
        self.run_patch('revert')
        self.assertEqual(stripped, self.snapshot())

    def test_a_patch_with_no_diff(self):
        self.ship({'empty.patch': {}, **base.CURRENT})
        self.run_patch('apply')
        self.assert_holds(base.CURRENT)

    def test_a_package_that_lost_its_patches(self):
        for name in ('hook.patch', 'series'):
            (self.patches / '2026.2' / name).unlink()
            self.assert_refused('apply')
            self.assert_refused('status')

    def test_an_empty_series_is_never_called_applied(self):
        self.ship({})
        self.assert_refused('apply', 'lists no patch')
        self.assert_refused('status', 'lists no patch')

    def test_a_damaged_record(self):
        self.run_patch('apply')
        for junk in ('', '[{}]', '7', '{"a": 1}'):
            self.write('nova/.lifecycle-series.json', junk)
            self.assert_refused('revert', '.lifecycle-series.json', 'Remove')
        (self.root / 'nova/.lifecycle-series.json').unlink()
        self.run_patch('revert')
        self.assertEqual(self.stock, self.snapshot())


class FilesTest(base.PatchingTestCase):

    def test_a_hard_link_into_a_cache_is_left_alone(self):
        cached = self.tmp / 'cached.py'
        os.link(self.root / 'nova/api.py', cached)
        self.run_patch('apply')
        self.assertEqual(base.STOCK['nova/api.py'], cached.read_text())

    def test_modes_are_kept_whatever_the_umask(self):
        (self.root / 'nova').chmod(0o755)
        (self.root / 'nova/api.py').chmod(0o750)
        self.addCleanup(os.umask, os.umask(0o077))
        self.run_patch('apply')
        self.assertEqual([0o750, 0o755, 0o644], [
            (self.root / 'nova' / path).stat().st_mode & 0o777
            for path in ('api.py', 'plugins', 'plugins/__init__.py')])

    def test_root_keeps_the_owner(self):
        if os.geteuid():
            self.skipTest('needs root')
        for path in (self.root / 'nova', self.root / 'nova/api.py'):
            os.chown(path, 4242, 4243)
        self.run_patch('apply')
        for path in ('api.py', 'plugins', 'plugins/__init__.py'):
            status = (self.root / 'nova' / path).stat()
            self.assertEqual((4242, 4243), (status.st_uid, status.st_gid))

    def evaluate(self, expression):
        return subprocess.run(
            [sys.executable, '-c', f'import nova.api; print({expression})'],
            cwd=self.root, capture_output=True, text=True).stdout.strip()

    def compile(self, path):
        py_compile.compile(
            self.root / path,
            invalidation_mode=py_compile.PycInvalidationMode.UNCHECKED_HASH)

    def test_stale_bytecode_is_not_run(self):
        self.compile('nova/api.py')
        self.run_patch('apply')
        self.assertEqual('51', self.evaluate('nova.api.api_15'))
        self.compile('nova/api.py')
        self.compile('nova/plugins/__init__.py')
        self.run_patch('revert')
        self.assertEqual('15', self.evaluate('nova.api.api_15'))
        # Left behind, it would import as a namespace package.
        self.assertFalse((self.root / 'nova/plugins').exists())


class VersionTest(base.PatchingTestCase):

    def test_an_unsupported_version(self):
        for version in ('32.1.0', '35.0.0', '340.0.0'):
            self.install_nova(version)
            for action in ('apply', 'revert', 'status'):
                self.assert_refused(action, version, '34.0.0')

    def test_a_stable_update_is_supported(self):
        self.install_nova('34.0.2.dev7')
        self.run_patch('apply')

    def test_two_versions_of_metadata(self):
        self.write('nova-33.0.0.dist-info/METADATA', 'Version: 33.0.0\n')
        self.assert_refused('apply', '33.0.0 and 34.0.0')

    def test_no_metadata(self):
        shutil.rmtree(self.root / 'nova-34.0.0.dist-info')
        self.assert_refused('apply', 'Cannot tell the version')
        self.write('nova/objects/service.py', 'SERVICE_VERSION = 74\n')
        self.run_patch('apply')


class UpgradeTest(base.PatchingTestCase):

    def test_a_newer_package_replaces_the_older_series(self):
        self.ship(base.OLDER)
        self.run_patch('apply')
        self.ship(base.CURRENT)
        self.assert_refused('status', 'outdated')
        self.run_patch('apply')
        self.assert_holds(base.CURRENT)
        self.run_patch('revert')
        self.assertEqual(self.stock, self.snapshot())

    def test_a_newer_package_reverts_the_older_series(self):
        self.ship(base.OLDER)
        self.run_patch('apply')
        self.ship(base.CURRENT)
        self.run_patch('revert')
        self.assertEqual(self.stock, self.snapshot())

    def test_a_reinstall_of_nova_drops_the_patches(self):
        self.run_patch('apply')
        self.install_nova('34.0.1')
        self.assert_refused('status', 'missing  hook.patch')
        self.run_patch('apply')
        self.assert_holds(base.CURRENT)

    def test_an_upgrade_of_nova_picks_the_next_series(self):
        before = {**base.STOCK, 'nova/utils.py': base.numbered('former')}
        older = {'old.patch': {
            **base.OLDER['old.patch'],
            'nova/utils.py': base.numbered('former', line20='old = 1')}}
        self.ship(older, '2026.1', '33.0.0', before)
        self.install_nova('33.0.0', before)
        self.run_patch('apply')
        self.assert_holds(older, before)
        self.install_nova('34.0.0')
        self.run_patch('status', expect=1)
        self.run_patch('apply')
        self.assert_holds(base.CURRENT)

    def test_revert_clears_what_an_unsupported_upgrade_left(self):
        self.run_patch('apply')
        later = {**base.STOCK, 'nova/api.py': base.numbered('later')}
        self.install_nova('35.0.0', later)
        self.run_patch('revert')
        self.assert_holds({}, later)


class CheckoutTest(base.PatchingTestCase):

    def setUp(self):
        super().setUp()
        shutil.rmtree(self.root / 'nova-34.0.0.dist-info')
        self.write('nova.egg-info/PKG-INFO', 'Version: 32.0.0\n')
        self.git('init')
        self.git('add', '.')
        self.git('commit', '-m', 'Nova')
        self.git('tag', '34.0.0')

    def git(self, *args):
        return base.git(self.root, *args)

    def test_revert_leaves_the_checkout_clean(self):
        self.run_patch('apply')
        self.assert_holds(base.CURRENT)
        self.run_patch('revert')
        self.assertEqual('', self.git('status', '--porcelain', '--ignored'))

    def test_apply_after_a_hard_reset(self):
        self.run_patch('apply')
        self.git('reset', '--hard')
        self.run_patch('status', expect=1)
        self.run_patch('apply')
        self.assert_holds(base.CURRENT)

    def test_patches_that_git_applied(self):
        self.git('am', str(self.patches / '2026.2/loader.patch'))
        self.assert_refused(
            'status', 'applied  loader.patch', 'missing  hook.patch')
        self.git('am', str(self.patches / '2026.2/hook.patch'))
        self.run_patch('status')
        self.run_patch('revert')
        self.assert_holds({})
