# SPDX-License-Identifier: Apache-2.0
"""The routes of jobs, and the answers of Nova's own call."""

from unittest import mock
import uuid

from nova_lifecycle.adapters.nova import hosts
from nova_lifecycle.adapters.nova import rpc
from nova_lifecycle.tests.functional import base as cloud
from nova_lifecycle.tests.functional.evacuation import base

JOBS = base.JOBS


class JobsApiTest(base.EvacuationTestCase):

    def test_bad_requests_change_nothing(self):
        self.force_down('host1')
        stranger = str(uuid.uuid4())
        for status, words, asked in (
            (400, 'host', {}),
            (400, 'host', {'host': ''}),
            (400, 'host', {'host': None}),
            (400, 'host', {'host': 'h' * 256}),
            (400, 'host', {'host': 'a\0b'}),
            (400, 'dry_run', {'host': 'host1', 'dry_run': 'yes'}),
            (400, 'force', {'host': 'host1', 'force': True}),
            (400, 'accept_disk_loss',
             {'host': 'host1', 'accept_disk_loss': 'false'}),
            (400, 'uuid', {'host': 'host1', 'accept_disk_loss': ['web']}),
            (400, 'too long',
             {'host': 'host1', 'accept_disk_loss': [stranger] * 2001}),
            (400, stranger, {'host': 'host1', 'accept_disk_loss': [stranger]}),
            (404, 'could not be found', {'host': "host1' OR '1"}),
            (409, 'is up', {'host': 'host2'}),
            (409, 'is up', {'host': 'host2', 'dry_run': True}),
        ):
            self.assertIn(words, self.refused(
                status, 'POST', JOBS, {'evacuation': asked}))
        for body in (None, {}, [], {'evacuation': None}):
            self.refused(400, 'POST', JOBS, body)
        for query in ('status=moved', 'marker=x', 'limit=-1', 'hots=host1'):
            self.refused(400, 'GET', f'{JOBS}?{query}')
        for method in ('GET', 'DELETE'):
            for job_id in (stranger, 'x'):
                self.refused(404, method, f'{JOBS}/{job_id}')
        self.assertEqual({'evacuations': []}, self.call('GET', JOBS))

    def test_members_are_refused(self):
        self.force_down('host1')
        path = f'{JOBS}/{self.start_job()["id"]}'
        for method, url, body in (
            ('POST', JOBS, {'evacuation': {'host': 'host1', 'dry_run': True}}),
            ('GET', JOBS, None), ('GET', path, None), ('DELETE', path, None),
        ):
            self.refused(403, method, url, body, api=self.other_api)

    def test_jobs_are_listed_paged_and_pruned(self):
        self.force_down('host1')
        self.force_down('host2')
        ids = [self.empty(host)['id'] for host in ('host1', 'host2', 'host1')]

        def listed(query=''):
            return [job['id'] for job in
                    self.call('GET', f'{JOBS}?{query}')['evacuations']]
        self.assertEqual(ids[::-1], listed('status=done'))
        self.assertEqual([ids[1]], listed('host=host2'))
        (link,) = self.call('GET', f'{JOBS}?limit=2')['evacuations_links']
        self.assertEqual([ids[0]], listed(link['href'].split('?')[1]))

        self.advance(29 * cloud.DAY)
        recent = self.empty()['id']
        self.assertEqual(4, len(listed()))
        self.advance(2 * cloud.DAY)
        self.run_workers()
        self.assertEqual([recent], listed())

    def test_one_job_a_host_and_cancel(self):
        self.flags(evacuation_moves_per_job=1, group='lifecycle')
        moving, queued = self.boot_stopped(), self.boot_stopped()
        self.fail_host('host1')
        gate = self.hold_spawns()
        job = self.run_until(self.start_job(), lambda job: gate.arrivals)
        self.assertIn(job['id'], self.refused(
            409, 'POST', JOBS, {'evacuation': {'host': 'host1'}}))

        path = f'{JOBS}/{job["id"]}'
        job = self.call('DELETE', path, status=202)['evacuation']
        self.assertEqual(['moving', 'skipped'], self.statuses(job))
        self.assertIn('cancelled', self.refused(409, 'DELETE', path))
        gate.open()
        job = self.settle(job, 'cancelled')
        self.assertEqual(['moved', 'skipped'], self.statuses(job))
        self.assert_moved(moving, 'SHUTOFF')
        self.assert_untouched(queued, 'SHUTOFF')

        self.assertEqual(['moved'], self.statuses(self.empty()))

    def test_notifications_tell_the_story(self):
        server = self.boot()
        self.fail_host('host1')
        self.fail_spawns(lambda host, earlier: not earlier)
        job = self.empty()
        events = self.events('lifecycle.evacuation.')
        self.assertEqual(
            ['created', 'server.moving', 'server.pending', 'server.moving',
             'server.moved', 'done'],
            [event['event_type'].split('.', 2)[2] for event in events])
        moved, done = (event['payload'] for event in events[-2:])
        self.assertEqual('1.0', moved['nova_object.version'])
        self.assertEqual(
            {'evacuation_uuid': job['id'], 'uuid': server['id'], 'name': 'web',
             'project_id': server['tenant_id'], 'host': 'host1',
             'destination': self.show(server)[base.HOST], 'status': 'moved',
             'reason': None, 'loses': [], 'failed_attempts': 1},
            moved['nova_object.data'])
        self.assertEqual(
            {'moved': 1}, done['nova_object.data']['server_counts'])


class SingleEvacuateTest(base.EvacuationTestCase):

    def test_refusals_keep_their_codes(self):
        server, trashed, paused = self.boot(), self.boot_trashed(), self.boot()
        self.act(paused, 'pause')
        self.wait(paused, 'PAUSED')
        self.evacuate(server, 400)
        self.fail_host('host1')
        self.evacuate(server, 400, host='')
        self.evacuate(server, 400, host='host1')
        self.evacuate(server, 404, host='nowhere')
        self.evacuate({'id': str(uuid.uuid4())}, 404)
        self.evacuate(paused, 409)
        self.evacuate(trashed, 409)
        self.assert_untouched(server)

    def test_works_while_the_conductors_await_the_plugin(self):
        server = self.boot()
        self.fail_host('host1')
        with mock.patch.object(
            rpc, 'has_database', return_value=False,
        ), mock.patch.object(rpc, 'NAMESPACE', 'not-served'):
            self.evacuate(server)
            self.until(lambda: self.migrations(server) == ['done'])
            hosts.record_start(self.ctxt, 'host1')
        self.wait(server, 'ACTIVE')

    def test_latest_version_leaves_the_server_stopped_without_a_boot(self):
        server = self.boot()
        self.fail_host('host1')
        self.evacuate(server, version='latest')
        self.until(lambda: self.migrations(server) == ['done'])
        self.wait(server, 'SHUTOFF')
        self.assertEqual(['host1'], self.boots(server))
