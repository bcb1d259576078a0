# SPDX-License-Identifier: Apache-2.0
"""A plain stop or start that an outage cuts short is not pending for ever."""

from unittest import mock

from nova.compute import manager
from nova.compute import rpcapi
from nova import exception
from nova.tests import fixtures as nova_fixtures

from nova_lifecycle.tests.functional.stop import base

OVERDUE = 301


class StalledTest(base.PowerTestCase):

    def stopped(self):
        server = self.boot()
        self.act(server, 'os-stop')
        self.wait(server, 'SHUTOFF')
        return server

    def state(self, server):
        shown = self.show(server)
        return shown['status'], shown[base.TASK_STATE]

    def time_out(self):
        self.advance(OVERDUE)
        self.run_workers()

    def test_lost_start_is_undone_and_does_not_run_late(self):
        server = self.stopped()
        with self.lost_cast('start_instance') as cast:
            self.act(server, 'os-start')
        self.run_workers()
        self.assertEqual(('SHUTOFF', 'powering-on'), self.state(server))
        self.time_out()
        self.assertEqual(('SHUTOFF', None), self.state(server))
        self.assertIn('Not started', self.reason(server))

        self.useFixture(nova_fixtures.CastAsCallFixture(self))
        self.assertRaises(
            exception.InstanceInvalidState,
            rpcapi.ComputeAPI().start_instance, *cast.call_args.args)
        self.assertEqual([], self.running_on(server))
        self.assert_starts_whole(server)

    def test_slow_cast_still_starts_a_server_that_waits(self):
        server = self.stopped()
        with self.lost_cast('start_instance') as cast:
            self.act(server, 'os-start')
        self.advance(OVERDUE)
        rpcapi.ComputeAPI().start_instance(*cast.call_args.args)
        self.wait(server, 'ACTIVE')

    def test_lost_stop_is_undone_though_it_was_never_logged(self):
        server = self.boot()
        with (self.lost_cast('stop_instance'),
              mock.patch('nova.compute.api.API._record_action_start')):
            self.act(server, 'os-stop')
        self.time_out()
        self.assertEqual(('ACTIVE', None), self.state(server))
        self.assertIn('Not stopped', self.reason(server))

    def test_work_that_was_done_but_not_saved_is_recorded(self):
        server = self.boot()
        for action, step, status in (
            ('os-stop', '_power_off_instance', 'SHUTOFF'),
            ('os-start', '_power_on', 'ACTIVE'),
        ):
            with self.killed_at(manager.ComputeManager, step, after=True):
                self.act(server, action)
            self.advance(OVERDUE)
            self.until(
                lambda: self.run_workers() or not self.state(server)[1])
            self.assertEqual((status, None), self.state(server))
        self.assertEqual(2, len(self.storage.boots[server['id']]))

    def test_work_under_way_is_left_alone(self):
        server = self.boot()
        for action, step, task, status in (
            ('os-stop', 'power_off', 'powering-off', 'SHUTOFF'),
            ('os-start', 'power_on', 'powering-on', 'ACTIVE'),
        ):
            with self.held_at(self.DRIVER, step) as wait_until_held:
                self.act(server, action)
                wait_until_held()
                self.time_out()
                self.assertEqual(task, self.state(server)[1])
            self.wait(server, status)

    def test_suspend_and_resume_that_are_cut_short(self):
        server = self.boot()
        for action, task, before, after in (
            ('suspend', 'suspending', 'ACTIVE', 'SUSPENDED'),
            ('resume', 'resuming', 'SUSPENDED', 'ACTIVE'),
        ):
            with self.lost_cast(f'{action}_instance'):
                self.act(server, action)
            self.time_out()
            self.assertEqual((before, None), self.state(server))
            self.assertIn(f'Not {action.rstrip("e")}ed', self.reason(server))

            with self.killed_at(self.DRIVER, action, after=True):
                self.act(server, action)
            self.assertEqual((before, task), self.state(server))
            self.advance(OVERDUE)
            self.until(lambda after=after: (
                self.run_workers(), self.state(server))[1] == (after, None))

    def test_slow_suspend_is_left_to_end(self):
        server = self.boot()
        with self.held_at(self.DRIVER, 'suspend') as reached:
            self.act(server, 'suspend')
            reached()
            self.time_out()
            self.assertEqual(('ACTIVE', 'suspending'), self.state(server))
        self.wait(server, 'SUSPENDED')
