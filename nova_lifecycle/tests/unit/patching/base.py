# SPDX-License-Identifier: Apache-2.0
"""A small stand-in for an installed Nova, and series to apply to it."""

import contextlib
import difflib
import io
import pathlib
import subprocess

import fixtures
import testtools

from nova_lifecycle.cmd import main
from nova_lifecycle.patching import series


def numbered(name, **replaced):
    """Return 30 distinct lines; ``line7='text'`` replaces one."""
    return ''.join(
        replaced.get(f'line{n}', f'{name}_{n} = {n}') + '\n'
        for n in range(1, 31))


STOCK = {
    'nova/__init__.py': '',
    'nova/api.py': numbered('api'),
    'nova/service.py': numbered('service'),
    'nova/utils.py': numbered('utils'),
    'nova/tests/__init__.py': '',
    'nova/tests/unit/__init__.py': '',
    'nova/tests/unit/test_api.py': numbered('test'),
}
# A series, as the files that each patch leaves. The second patch changes a
# line that the first one added.
CURRENT = {
    'loader.patch': {
        'nova/plugins/__init__.py': 'LOADED = []\n',
        'nova/service.py': numbered('service', line5='load = 1'),
        'nova/tests/unit/test_plugins.py': 'assert True\n',
    },
    'hook.patch': {
        'nova/api.py': numbered('api', line15='api_15 = 51'),
        'nova/service.py': numbered(
            'service', line5='load = 2', line25='hook = 1'),
        'nova/tests/unit/test_api.py': numbered('test', line9='hooked = 1'),
    },
}
OLDER = {
    'old.patch': {
        'nova/old_plugins.py': 'OLD = True\n',
        'nova/service.py': numbered('service', line5='load = 1'),
        'nova/utils.py': numbered('utils', line20='old = 1'),
    },
}


def file_diff(path, old, new):
    mode = 'new file mode 100644\n' if old is None else ''
    return f'diff --git a/{path} b/{path}\n{mode}' + ''.join(
        difflib.unified_diff(
            (old or '').splitlines(True), new.splitlines(True),
            '/dev/null' if old is None else f'a/{path}', f'b/{path}'))


def git(directory, *args):
    return subprocess.run(
        ['git', '-c', 'user.name=Test', '-c', 'user.email=test@example.org',
         *args],
        cwd=directory, check=True, capture_output=True, text=True).stdout


class PatchingTestCase(testtools.TestCase):

    def setUp(self):
        super().setUp()
        self.tmp = pathlib.Path(self.useFixture(fixtures.TempDir()).path)
        self.root = self.tmp / 'site-packages'
        self.patches = self.tmp / 'project/patches'
        self.patch(series, 'ROOT', self.patches)
        self.install_nova('34.0.0')
        self.ship(CURRENT)
        self.stock = self.snapshot()

    def write(self, path, text):
        (self.root / path).parent.mkdir(parents=True, exist_ok=True)
        (self.root / path).write_text(text)

    def read(self, path):
        return (self.root / path).read_text()

    def install_nova(self, version, files=STOCK):
        """Install as pip does: files that it doesn't know of stay."""
        for metadata in self.root.glob('nova-*.dist-info/METADATA'):
            metadata.unlink()
            metadata.parent.rmdir()
        self.write(
            f'nova-{version}.dist-info/METADATA',
            f'Metadata-Version: 2.4\nName: nova\nVersion: {version}\n')
        for path, text in files.items():
            self.write(path, text)

    def ship(self, patches, release='2026.2', version='34.0.0', files=STOCK):
        directory = self.patches / release
        directory.mkdir(parents=True, exist_ok=True)
        (directory / 'nova-version').write_text(f'{version}\n')
        (directory / 'series').write_text(
            ''.join(f'{name}\n' for name in patches))
        files = dict(files)
        for name, changed in patches.items():
            (directory / name).write_text(
                f'From {"0" * 40} Mon Sep 17 00:00:00 2001\n'
                f'From: Test <test@example.org>\n'
                f'Date: Thu, 1 Oct 2026 12:00:00 +0000\n'
                f'Subject: [PATCH] Add {name}\n\nThe reason.\n---\n' + ''.join(
                    file_diff(path, files.get(path), text)
                    for path, text in changed.items()))
            files.update(changed)

    def snapshot(self):
        """Return every path under the root, with its bytes and mode."""
        return {
            str(path.relative_to(self.root)):
                (path.is_file() and path.read_bytes(), path.stat().st_mode)
            for path in self.root.rglob('*') if '.git' not in path.parts}

    def try_patch(self, action, nova=None):
        """Run the command, and return its exit status and output."""
        output = io.StringIO()
        with (
            contextlib.redirect_stdout(output),
            contextlib.redirect_stderr(output),
        ):
            code = main.main(
                ['patch', action, '--nova', str(nova or self.root)])
        return code, output.getvalue()

    def run_patch(self, action, expect=0, nova=None):
        code, output = self.try_patch(action, nova)
        self.assertEqual(expect, code, output)
        return output

    def assert_refused(self, action, *words):
        before = self.snapshot()
        output = self.run_patch(action, expect=1)
        for word in words:
            self.assertIn(word, output)
        self.assertEqual(before, self.snapshot())

    def assert_holds(self, patches, files=STOCK):
        """Check that Nova has these patches, and no other file but ours."""
        expected = dict(files)
        for changed in patches.values():
            expected.update(changed)
        self.assertEqual(expected, {
            str(path.relative_to(self.root)): path.read_text()
            for path in (self.root / 'nova').rglob('*')
            if path.is_file() and path.name != '.lifecycle-series.json'})
