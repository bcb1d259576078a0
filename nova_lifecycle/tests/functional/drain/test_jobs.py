# SPDX-License-Identifier: Apache-2.0
"""The routes of drains, where servers go, and the way back."""

from unittest import mock
import uuid

import oslo_messaging as messaging

from nova_lifecycle.api import microversion
from nova_lifecycle.evacuation.drain import on_host
from nova_lifecycle.tests.functional import base as cloud
from nova_lifecycle.tests.functional.drain import base

DRAINS = base.DRAINS


class ApiTest(base.DrainTestCase):

    def test_bad_requests_change_nothing(self):
        self.force_down('host2')
        for status, words, asked in (
            (400, 'host', {}),
            (400, 'host', {'host': 'a\0b'}),
            (400, 'allow_reboot', {'host': 'host1', 'allow_reboot': 'no'}),
            (400, 'live_timeout', {'host': 'host1', 'live_timeout': 0}),
            (400, 'live_timeout', {'host': 'host1', 'live_timeout': 10**12}),
            (400, 'force', {'host': 'host1', 'force': True}),
            (404, 'could not be found', {'host': "host1' OR '1"}),
            (409, 'is down', {'host': 'host2'}),
        ):
            self.assertIn(
                words, self.refused(status, 'POST', DRAINS, {'drain': asked}))
        for query in ('status=moved', 'marker=x', 'hots=host1'):
            self.refused(400, 'GET', f'{DRAINS}?{query}')
        path = f'{DRAINS}/{uuid.uuid4()}'
        calls = (
            ('GET', path, None), ('DELETE', path, None),
            ('POST', f'{path}/action', {'undo': None}))
        for call in calls:
            self.refused(404, *call)
        for body in ({}, {'redo': None}, {'undo': {'dry_run': True}}):
            self.refused(400, 'POST', f'{path}/action', body)
        create = 'POST', DRAINS, {'drain': {'host': 'host1'}}
        for call in (*calls, create, ('GET', DRAINS, None)):
            self.refused(403, *call, api=self.other_api)
        self.refused(404, *create, headers={microversion.HEADER: '1.4'})
        self.assertEqual({'drains': []}, self.call('GET', DRAINS))
        self.assertEqual('enabled', self.service()['status'])

    def test_a_job_is_listed_cancelled_and_pruned(self):
        self.flags(drain_moves_per_job=1, group='lifecycle')
        first, second = self.boot(), self.boot()
        gate = self.hold_live_migrations()
        job = self.run_until(self.start_job(), lambda job: gate.arrivals)
        path = f'{DRAINS}/{job["id"]}'
        self.assertIn(job['id'], self.refused(
            409, 'POST', DRAINS, {'drain': {'host': 'host1'}}))
        self.assertEqual({'evacuations': []},
                         self.call('GET', 'os-lifecycle/evacuations'))
        self.call('DELETE', path, status=202)
        self.refused(409, 'DELETE', path)
        gate.open()
        job = self.settle(job, 'cancelled')
        self.assertEqual(['moved', 'skipped'], self.statuses(job))
        self.assert_whole(second, 'ACTIVE', 'host1')
        self.assertEqual('disabled', self.service()['status'])
        self.assertEqual(
            [job], self.call('GET', f'{DRAINS}?host=host1')['drains'])
        self.assertIn('drain.server.moved', [
            event['action'] for event in self.call(
                'GET', f'os-lifecycle/events?server_id={first["id"]}',
            )['events']])
        for server, actions in (
                (first, ['live-migration', 'create']), (second, ['create'])):
            self.assertEqual(actions, [each['action'] for each in self.call(
                'GET', f'servers/{server["id"]}/os-instance-actions',
            )['instanceActions']])
        self.advance(31 * cloud.DAY)
        self.run_workers()
        self.refused(404, 'GET', path)

    def test_an_evacuation_marks_the_trash_from_1_5_on(self):
        self.boot_trashed()
        self.fail_host('host1')
        for version, marked in (('1.4', None), ('1.5', True)):
            (entry,) = self.call(
                'POST', 'os-lifecycle/evacuations',
                {'evacuation': {'host': 'host1', 'dry_run': True}},
                headers={microversion.HEADER: version},
            )['evacuation']['servers']
            self.assertIs(marked, entry.get('trashed'))

    def test_a_host_without_the_current_plugin_takes_no_part(self):
        server = self.boot_trashed()
        old = {'host1', 'host2'}

        def can_drain(endpoint, context):
            if endpoint._manager.host in old:
                raise messaging.NoSuchMethod('can_drain')
            return True

        with mock.patch.object(on_host.Endpoint, 'can_drain', can_drain):
            job = self.reason_holds(self.start_job(), server, 'current plugin')
            old.remove('host1')
            self.run_until(job, lambda job: job['status'] == 'done')
        self.assert_whole(server, 'SOFT_DELETED', 'host3')


class PlacementTest(base.DrainTestCase):

    def test_groups_are_kept_on_the_way_out_and_back(self):
        self.flags(drain_moves_per_job=2, group='lifecycle')
        near, apart = map(self.server_group, ('affinity', 'anti-affinity'))
        together = [(self.boot(hints=near), 'ACTIVE'),
                    (self.boot_stopped(hints=near), 'SHUTOFF'),
                    (self.boot(hints=near), 'ACTIVE'),
                    (self.boot_trashed(hints=near), 'SOFT_DELETED')]
        alone = self.boot(hints=apart)
        self.boot('host2', hints=apart)

        job = self.empty()
        self.assertEqual(
            1, len({self.assert_whole(*each) for each in together}))
        self.assert_whole(alone, 'ACTIVE', 'host3')

        back = self.settle(self.undo(job))
        self.assertEqual(job['id'], back['undoes'])
        self.assertEqual('enabled', self.service()['status'])
        for server, status in (*together, (alone, 'ACTIVE')):
            self.assert_whole(server, status, 'host1')
            self.assertEqual(['host1'], self.boots(server))
        self.refused(
            409, 'POST', f'{DRAINS}/{back["id"]}/action', {'undo': None})

    def test_an_affinity_group_stays_with_a_member_that_cannot_move(self):
        hints = self.server_group('affinity')
        free, stuck = self.boot(hints=hints), self.boot(hints=hints)
        self.bring_to(stuck, 'suspend', 'SUSPENDED')
        for job in (self.dry_run(), self.empty(status='incomplete')):
            self.assertIn(stuck['id'], self.entry(job, free)['reason'])
        self.assert_whole(free, 'ACTIVE', 'host1')

    def test_drains_share_the_room_and_wait_for_more(self):
        lesser = self.boot(flavorRef=self.make_flavor(self.WHOLE_HOST))
        greater = self.boot('host2', flavorRef=self.make_flavor(
            self.WHOLE_HOST, priority=5))
        self.assertIn('host2', self.dry_run()['warning'])
        jobs = [self.start_job('host1'), self.start_job('host2')]
        self.settle(jobs[1])
        self.assert_whole(greater, 'ACTIVE', 'host3')
        self.assertIn('No host has room', self.entry(
            self.settle(jobs[0], 'waiting'), lesser)['reason'])
        self.assert_whole(lesser, 'ACTIVE', 'host1')
        self.destroy(greater)
        self.run_until(jobs[0], lambda job: job['status'] == 'done')
        self.assert_whole(lesser, 'ACTIVE', 'host3')

    def test_a_dead_hosts_servers_get_room_first(self):
        self.flags(evacuation_moves_per_job=1, group='lifecycle')
        server = self.boot()
        for _each in range(2):
            self.boot('host2')
        self.fail_host('host2')
        gate = self.hold_spawns()
        self.call('POST', 'os-lifecycle/evacuations',
                  {'evacuation': {'host': 'host2'}})
        job = self.reason_holds(self.start_job(), server, 'room first')
        gate.open()
        self.assertIsNone(self.settle(job)['servers'][0]['reason'])

    def test_a_drain_stops_if_its_host_is_enabled(self):
        job = self.start_job()
        self.set_enabled('host1', True)
        server = self.boot()
        self.assertIn(
            'enabled again', self.settle(job, 'incomplete')['reason'])
        self.assert_whole(server, 'ACTIVE', 'host1')

    def test_an_undo_covers_the_drains_before_and_skips_what_cannot_return(
            self):
        small, gone = self.boot(), self.boot()
        large = self.boot(flavorRef=self.make_flavor(self.WHOLE_HOST))
        asleep = self.bring_to(self.boot(), 'suspend', 'SUSPENDED')
        self.empty(status='incomplete')
        job = self.empty(allow_reboot=True)
        self.destroy(gone)
        back = self.undo(job)
        self.fill('host1')
        back = self.settle(back, 'incomplete')
        self.assertEqual(3, len(back['servers']))
        self.assertIn('no room', self.entry(back, large)['reason'])
        self.assert_whole(small, 'ACTIVE', 'host1')
        self.assert_whole(asleep, 'SHUTOFF', 'host1')

    def test_an_undo_cancels_the_drain_and_waits_for_its_moves(self):
        server = self.boot()
        gate = self.hold_live_migrations()
        job = self.run_until(self.start_job(), lambda job: gate.arrivals)
        back = self.undo(job)
        self.run_workers()
        self.assertEqual(['pending'], self.statuses(self.job(back)))
        self.assertEqual('cancelled', self.job(job)['status'])
        gate.open()
        self.run_until(back, lambda job: job['status'] == 'done')
        self.assertEqual([server['id']] * 2, gate.arrivals)
        self.assert_whole(server, 'ACTIVE', 'host1')
