# SPDX-License-Identifier: Apache-2.0
"""The sandbox ends its own processes, and no others."""

import signal
import subprocess
from unittest import mock

import fixtures
import psutil
import testtools

from nova_lifecycle_sandbox import errors
from nova_lifecycle_sandbox import layout
from nova_lifecycle_sandbox import ports
from nova_lifecycle_sandbox import processes

ENV = {'PATH': '/usr/bin:/bin'}


class ProcessesTest(testtools.TestCase):

    def setUp(self):
        super().setUp()
        self.paths = layout.Layout(self.useFixture(fixtures.TempDir()).path)
        self.paths.run.mkdir()
        self.paths.log.mkdir()
        self.processes = processes.Processes(self.paths)
        self.addCleanup(self.processes.kill_all)

    def test_a_later_command_kills_children_too(self):
        self.processes.spawn('shell', ['sh', '-c', 'sleep 600 & wait'], ENV)
        shell = self.processes.find('shell')
        self.processes.wait_until('shell', shell.children)
        (child,) = shell.children()

        processes.Processes(self.paths).kill_all()

        self.assertEqual([], self.processes.running())
        self.assertTrue(
            not child.is_running() or child.status() == psutil.STATUS_ZOMBIE)

    def test_a_child_is_not_lost_to_an_interrupt_at_its_start(self):
        earlier = signal.signal(signal.SIGTERM, signal.default_int_handler)
        self.addCleanup(signal.signal, signal.SIGTERM, earlier)
        popen, started = subprocess.Popen, []

        def interrupted(*args, **kwargs):
            started.append(popen(*args, **kwargs))
            self.addCleanup(started[0].kill)
            signal.raise_signal(signal.SIGTERM)
            return started[0]

        with mock.patch.object(subprocess, 'Popen', interrupted):
            self.assertRaises(
                KeyboardInterrupt,
                self.processes.spawn, 'new', ['sleep', '600'], ENV)
        self.processes.kill_all()

        self.assertEqual(-signal.SIGKILL, started[0].poll())

    def test_a_reused_process_id_is_left_alone(self):
        self.processes.spawn('other', ['sleep', '600'], ENV)
        record = self.paths.run / 'other.pid'
        pid, started, boot = record.read_text().split()
        (self.paths.run / 'stale.pid').write_text(
            f'{pid} {int(started) - 1} {boot}')

        processes.Processes(self.paths).kill('stale')

        self.assertEqual(['other'], self.processes.running())

    def test_a_death_ends_any_wait_and_shows_the_log(self):
        self.processes.spawn('slow', ['sleep', '600'], ENV)
        self.processes.spawn('bad', ['sh', '-c', 'echo why; exit 3'], ENV)

        error = self.assertRaises(
            errors.SandboxError, self.processes.wait_until, 'slow', bool)

        self.assertRegex(str(error), r'^bad exited with status 3.*\n +why$')

    def test_a_reserved_block_of_ports_is_not_given_out_again(self):
        with ports.reserved() as first:
            self.assertRaises(
                errors.SandboxError, ports.reserved(first).__enter__)
