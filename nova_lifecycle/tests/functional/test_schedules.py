# SPDX-License-Identifier: Apache-2.0
"""Schedules stop and start servers, once for each time."""

import datetime

from nova.compute import api as compute_api

from nova_lifecycle import clock
from nova_lifecycle.schedules import fire
from nova_lifecycle.tests.functional import base
from nova_lifecycle.tests.functional.orphans import base as orphans
from nova_lifecycle.tests.functional.orphans import keystone
from nova_lifecycle.tests.functional.stop import base as stop

NIGHTS = {'stop': '0 19 * * *', 'start': '0 7 * * *', 'timezone': 'Asia/Tokyo'}


class ScheduleTest(stop.PowerMixin, orphans.OrphanTestCase):

    killed_at = stop.PowerTestCase.killed_at

    def setUp(self):
        super().setUp()
        self.api = self.alice
        self.server = self.boot()
        self.at('12:00', days=1)
        self.settings(self.server, schedule=NIGHTS)

    def at(self, time, days=0):
        """Go on to the next such time in Tokyo, and take a pass."""
        now = clock.now()
        ahead = datetime.datetime.combine(now, datetime.time.fromisoformat(
            time)) - datetime.timedelta(hours=9) - now
        self.advance(ahead.total_seconds() % base.DAY + days * base.DAY)
        self.tick()

    def tick(self):
        for worker in self.lifecycle.plugin.running_workers():
            if isinstance(worker, fire.Clock):
                worker.run_once(raise_on_error=True)

    def actions(self):
        return [each['action'] for each in reversed(self.call(
            'GET', f'servers/{self.server["id"]}/os-instance-actions',
        )['instanceActions'])][1:]

    def status(self):
        return self.settings(
            self.server, api=self.admin_api)['schedule_status']

    def skip(self, status=202, **options):
        self.ours('POST', self.server, '/action',
                  {'skip_schedule': options or None}, status)

    def test_each_time_fires_once_with_two_conductors(self):
        self.start_service('conductor', host='second')
        self.at('18:59')
        self.assertEqual([], self.actions())
        self.at('19:00')
        self.wait(self.server, 'SHUTOFF')
        self.start(self.server)
        self.at('19:05')
        self.assertEqual(['stop', 'start'], self.actions())
        self.assertEqual(
            [('start', 'T22:00:00Z'), ('stop', 'T10:00:00Z')] * 2,
            [(each['action'], each['at'][10:])
             for each in self.status()['next']])
        self.assertEqual(
            [('schedule.fired', 'alice'), ('schedule.set', 'alice')],
            [(each['action'], each['user_id']) for each in self.call(
                'GET', 'os-lifecycle/events', headers=base.LATEST)['events']])

    def test_crash_after_the_stop_does_not_repeat_it(self):
        with self.killed_at(compute_api.API, 'stop', after=True):
            self.assertRaises(stop.Killed, self.at, '19:00')
        self.wait(self.server, 'SHUTOFF')
        self.start(self.server)
        self.at('19:05')
        self.assertEqual(['stop', 'start'], self.actions())

    def test_crash_before_the_stop_does_not_lose_it(self):
        with self.killed_at(compute_api.API, 'stop'):
            self.assertRaises(stop.Killed, self.at, '19:00')
        self.at('19:05')
        self.wait(self.server, 'SHUTOFF')

    def test_missed_time_runs_late_unless_the_next_has_passed(self):
        self.at('08:00', days=3)
        self.assertEqual([], self.actions())
        self.at('06:00')
        self.wait(self.server, 'SHUTOFF')

    def test_offloads_and_keeps_trying_to_start(self):
        self.configure(stop_mode='offload')
        self.at('19:00')
        self.wait_offloaded(self.server)
        stop.PowerTestCase.disable(self, 'host1')
        for time in ('07:00', '07:01'):
            self.at(time)
            self.wait_offloaded(self.server)
        self.assertEqual('start', self.status()['pending'])
        self.assertIn('No valid host', self.status()['message'])
        stop.PowerTestCase.disable(self, 'host1', status='enabled')
        self.at('07:02')
        self.wait(self.server, 'ACTIVE')
        self.assert_disk_whole(self.server)
        self.at('07:03')
        self.assertEqual(
            (None, None), (self.status()['pending'], self.status()['message']))

    def test_lock_and_trash_hold_it_off_and_a_purge_ends_it(self):
        self.act(self.server, 'lock')
        self.settings(self.server, 409, schedule=None)
        self.at('19:00')
        self.assertIn('locked', self.status()['message'])
        self.act(self.server, 'unlock')
        self.at('19:10')
        self.call('DELETE', f'servers/{self.server["id"]}')
        self.wait(self.server, 'SOFT_DELETED')
        self.at('07:00')
        self.assertIn('trash', self.status()['message'])
        self.assertEqual(['lock', 'unlock', 'delete'], self.actions())
        self.act(self.server, 'forceDelete')
        self.wait_gone(self.server)
        self.at('19:00')
        self.assertIsNone(fire.store.get(self.ctxt, self.server['id']))

    def test_has_only_the_rights_that_its_user_still_has(self):
        self.policy.set_rules(
            {'os_compute_api:servers:stop': 'role:member'}, overwrite=False)
        self.keystone.role_names = ['reader']
        self.at('19:00')
        self.assertIn('may not', self.status()['message'])
        self.keystone.role_names = ['member']
        self.keystone.add('user', orphans.ALICE, enabled=False)
        self.at('19:00', days=1)
        self.keystone.add('user', orphans.ALICE)
        self.keystone.interfere = lambda path: keystone.error(503, 'away')
        self.at('19:00', days=1)
        self.assertEqual([], self.actions())

        self.keystone.interfere = lambda path: None
        self.configure(stop_mode='offload')
        self.policy.set_rules(
            {'os_compute_api:os-shelve:unshelve': 'role:admin'},
            overwrite=False)
        self.at('19:10')
        self.wait(self.server, 'SHUTOFF')
        self.policy.set_rules(
            {'os_compute_api:servers:stop': 'role:admin'}, overwrite=False)
        self.settings(self.server, 403, schedule=NIGHTS)

    def test_skip(self):
        self.skip()
        self.assertEqual('start', self.status()['next'][0]['action'])
        self.at('19:00')
        self.skip(until=clock.to_text(clock.after(2 * base.DAY)))
        self.at('19:00', days=1)
        self.assertEqual([], self.actions())
        for until in ('soon', '2001-01-01T00:00:00Z', '9999-12-31T00:00:00Z'):
            self.skip(400, until=until)
        self.at('19:00', days=2)
        self.wait(self.server, 'SHUTOFF')

    def test_change_keeps_the_rest_and_a_bad_value_changes_nothing(self):
        self.assertIn("'0 25 * * *'", self.settings(
            self.server, 400, protected=True,
            schedule={'stop': '0 25 * * *'})['message'])
        self.settings(self.server, 404, self.other_api, schedule=None)
        shown = self.settings(self.server, schedule={'start': None})
        self.assertEqual((False, {**NIGHTS, 'start': None}),
                         (shown['protected'], shown['schedule']))
        shown = self.settings(self.server, schedule=None)
        self.assertIsNone(shown['schedule'])
        self.skip(409)
        self.at('19:00')
        self.assertEqual([], self.actions())
