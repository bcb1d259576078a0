# SPDX-License-Identifier: Apache-2.0
"""Kill or fail the patch command at every step that touches the disk."""

import contextlib
import errno
import fcntl
import itertools
import os
import shutil
import signal
import subprocess
import sys
from unittest import mock

from nova_lifecycle.tests.unit.patching import base

STEPS = ('fsync', 'mkdir', 'replace', 'rmdir', 'unlink')


@contextlib.contextmanager
def fault_at(step, fault, calls=STEPS):
    """Call ``fault`` in place of the given one of the next disk steps."""
    counter = itertools.count()

    def wrap(real):
        def call(*args, **kwargs):
            if next(counter) == step:
                fault()
            return real(*args, **kwargs)
        return call

    with mock.patch.multiple(
        os, **{name: wrap(getattr(os, name)) for name in calls},
    ):
        yield


class FaultTest(base.PatchingTestCase):

    def setUp(self):
        super().setUp()
        # Real ones are slow, and a killed process loses no written data.
        self.patch(os, 'fsync', lambda descriptor: None)

    def killed(self, action, step):
        """Run the command in a child; say whether it died at that step."""
        child = os.fork()
        if not child:
            try:
                with fault_at(step, lambda: os.kill(
                    os.getpid(), signal.SIGKILL,
                )):
                    self.run_patch(action)
                os._exit(0)
            finally:
                os._exit(1)
        code = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
        self.assertIn(code, (0, -signal.SIGKILL))
        return code != 0

    def copy(self, source, target):
        shutil.rmtree(target, ignore_errors=True)
        shutil.copytree(source, target)

    def check_every_kill(self, action):
        """After any kill, status is true, and either way out works."""
        start, wreck = self.tmp / 'start', self.tmp / 'wreck'
        self.copy(self.root, start)
        for step in itertools.count():
            self.copy(start, self.root)
            if not self.killed(action, step):
                break
            self.copy(self.root, wreck)
            whole = all(
                (self.root / path).exists() and self.read(path) == text
                for path, text in {
                    **base.STOCK, **base.CURRENT['loader.patch'],
                    **base.CURRENT['hook.patch']}.items()
            ) and not (self.root / 'nova/old_plugins.py').exists()
            self.run_patch('status', expect=0 if whole else 1)
            self.run_patch('apply')
            self.assert_holds(base.CURRENT)
            self.copy(wreck, self.root)
            self.run_patch('revert')
            self.assertEqual(self.stock, self.snapshot(), f'step {step}')
        self.assertGreater(step, 10)

    def apply_older(self):
        self.ship(base.OLDER)
        self.run_patch('apply')
        self.ship(base.CURRENT)

    def test_killed_apply(self):
        self.check_every_kill('apply')

    def test_killed_revert(self):
        self.run_patch('apply')
        self.check_every_kill('revert')

    def test_killed_upgrade(self):
        self.apply_older()
        self.check_every_kill('apply')

    def check_every_error(self, action):
        """After any failed write, the command has done all or nothing."""
        def fault():
            raise OSError(errno.ENOSPC, 'No space left on device')

        before = self.snapshot()
        for step in itertools.count():
            with fault_at(step, fault, ('fsync', 'mkdir', 'replace')):
                code, output = self.try_patch(action)
            if code == 0:
                break
            self.assertIn('No space left', output)
            self.assertEqual(before, self.snapshot(), f'step {step}')
        self.assertGreater(step, 8)

    def test_failed_apply(self):
        self.check_every_error('apply')
        self.assert_holds(base.CURRENT)

    def test_failed_upgrade(self):
        self.apply_older()
        self.check_every_error('apply')
        self.assert_holds(base.CURRENT)

    def test_failed_revert(self):
        self.run_patch('apply')
        self.check_every_error('revert')
        self.assert_holds({})

    def test_a_read_only_directory(self):
        if os.geteuid() == 0:  # Root may write anywhere.
            for path in (self.tmp, *self.tmp.rglob('*')):
                os.chown(path, 4242, 4242)
            self.run_patch('status', expect=1)  # Finish the lazy imports.
            os.seteuid(4242)
            self.addCleanup(os.seteuid, 0)
        for name in ('nova/tests/unit', 'nova'):
            (self.root / name).chmod(0o555)
            self.addCleanup((self.root / name).chmod, 0o755)
            self.assert_refused('apply', 'Permission denied', 'write access')
        self.assert_refused('status', 'not applied')

    def test_concurrent_runs_take_turns(self):
        script = (
            'import fcntl, pathlib, sys\n'
            'from nova_lifecycle.cmd import main\n'
            'from nova_lifecycle.patching import series\n'
            'series.ROOT = pathlib.Path(sys.argv[1])\n'
            'flock = fcntl.flock\n'
            'fcntl.flock = lambda *a: (print(flush=True), flock(*a))\n'
            'sys.exit(main.main(["patch", "apply", "--nova", sys.argv[2]]))')
        lock = os.open(self.root / 'nova', os.O_RDONLY)
        try:
            fcntl.flock(lock, fcntl.LOCK_EX)
            runs = [
                subprocess.Popen(
                    [sys.executable, '-c', script, self.patches, self.root],
                    stdout=subprocess.PIPE, text=True)
                for _ in range(3)]
            for run in runs:
                run.stdout.readline()
            self.assertEqual(self.stock, self.snapshot())
        finally:
            os.close(lock)
        outputs = [run.communicate()[0] for run in runs]
        self.assertEqual([0, 0, 0], [run.returncode for run in runs])
        self.assertEqual(2, sum('already' in text for text in outputs))
        self.assert_holds(base.CURRENT)
