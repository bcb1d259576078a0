# SPDX-License-Identifier: Apache-2.0
"""Scans: what they find, and what they must never take for a deletion."""

import itertools
import threading
from unittest import mock

from nova import objects
from nova.tests import fixtures as nova_fixtures
import oslo_messaging as messaging
from oslo_messaging._drivers import impl_fake

from nova_lifecycle.adapters import keystone as keystone_adapter
from nova_lifecycle import conf
from nova_lifecycle.orphans import owners
from nova_lifecycle.orphans import scan as scanner
from nova_lifecycle.orphans import scan_queue
from nova_lifecycle.orphans import scan_store
from nova_lifecycle.orphans import steps
from nova_lifecycle.orphans import store
from nova_lifecycle.orphans import workers
from nova_lifecycle.tests.functional import base as cloud
from nova_lifecycle.tests.functional.orphans import base
from nova_lifecycle.tests.functional.orphans import keystone


class FindingTest(base.OrphanTestCase):

    def test_what_a_finding_says(self):
        server = self.boot(api=self.api, networks=[
            {'uuid': self.neutron.network_1['id']}])
        on_volume = self.boot_from_volume(api=self.api)
        self.boot()
        self.keystone.add('user', self.api.auth_user)
        self.assertEqual(0, self.scan()['orphans'])

        self.keystone.delete('user', self.api.auth_user)
        scan = self.scan()
        self.assertEqual(
            (3, 4, 4, 2, 2, [self.api.auth_user]),
            tuple(scan[name] for name in (
                'servers', 'owners', 'owners_checked', 'orphans',
                'new_orphans', 'vanished_users')))
        finding = self.finding(server)
        (port,) = self.ports(server)
        self.assertEqual(
            ('user_deleted', 'found', True),
            (finding['reason'], finding['status'], finding['reachable']))
        self.assertEqual({
            'host': 'host1', 'vcpus': 1, 'ram_mb': 512, 'disk_gb': 1,
            'volumes': [], 'ports': [port['id']], 'floating_addresses': [],
            'addresses': [port['fixed_ips'][0]['ip_address']],
        }, finding['holds'])
        holds = self.finding(on_volume)['holds']
        self.assertEqual(
            (0, [self.cinder.IMAGE_BACKED_VOL]),
            (holds['disk_gb'], holds['volumes']))

        self.advance(cloud.DAY)
        self.assertEqual(0, self.scan()['new_orphans'])
        self.assertEqual(finding, self.finding(server))
        self.assertEqual(['found', 'found'], self.steps_announced())

    def test_who_counts_as_able_to_reach_it(self):
        self.keystone.add('domain', 'closed', enabled=False)
        self.keystone.add_member(base.PROJECT, 'disabled', enabled=False)
        self.keystone.add_member(base.PROJECT, 'shut-out', domain_id='closed')
        server = self.orphan()
        self.assertFalse(self.finding(server)['reachable'])
        self.keystone.add('domain', 'closed')
        self.scan()
        self.assertTrue(self.finding(server)['reachable'])

    def test_disabled_owners_and_servers_in_the_trash_are_no_orphans(self):
        server = self.boot()
        self.keystone.add('user', base.ALICE, enabled=False)
        self.keystone.add('project', base.PROJECT, enabled=False)
        self.assertEqual(0, self.scan()['orphans'])

        self.call('DELETE', f'servers/{server["id"]}')
        self.wait(server, 'SOFT_DELETED')
        self.orphan(server=server)
        self.assertEqual({}, self.findings())
        self.admin_does(server, 'restore', 'ACTIVE')
        self.assertEqual(1, self.scan()['orphans'])

    def test_a_dry_run_records_nothing(self):
        self.boot()
        self.keystone.delete('project', base.PROJECT)
        scan = self.scan(dry_run=True)
        self.assertEqual(
            (1, [base.PROJECT]), (scan['orphans'], scan['vanished_projects']))
        self.assertEqual({}, self.findings())


class FalseOrphanTest(base.OrphanTestCase):

    def test_only_keystones_own_404_means_deleted(self):
        self.boot()
        for reply, cause in (
            (keystone.error(403, 'No'), 'HTTP 403'),
            (keystone.error(401, 'No'), 'HTTP 401'),
            (keystone.error(500, 'Could not find user: alice.'), 'HTTP 500'),
            ((502, '<h1>Bad Gateway</h1>'), 'HTTP 502'),
            ((404, '<h1>Not Found</h1>'), "not Keystone's own"),
            ((404, {'message': 'no Route matched'}), "not Keystone's own"),
            ((404, []), "not Keystone's own"),
            (keystone.error(404, 'No /v3/users/alice'), "not Keystone's own"),
            ((200, '<h1>Log in</h1>'), "not in Keystone's form"),
            ((200, {'user': None}), "not in Keystone's form"),
        ):
            self.keystone.interfere = {'/v3/users/alice': reply}.get
            self.assertIn(cause, self.scan('failed')['error'])
            self.assertEqual({}, self.findings())
        event = self.events('lifecycle.orphan_scan.failed')[-1]
        self.assertEqual('ERROR', event['priority'])

    def test_a_keystone_that_hangs_or_is_gone(self):
        self.boot()
        self.configure(orphan_request_timeout=1)
        answer = threading.Event()
        self.addCleanup(answer.set)
        self.keystone.interfere = lambda path: answer.wait() and None
        self.assertIn('timed out after 1 s', self.scan('failed')['error'])
        self.configure(orphan_request_timeout=20)
        self.keystone.stop()
        self.assertIn('could not be reached', self.scan('failed')['error'])

    def test_credentials_that_are_wrong_or_missing(self):
        self.boot()
        self.keystone.interfere = {
            '/v3/auth/tokens': keystone.error(401, 'No')}.get
        self.assertIn('did not log in', self.scan('failed')['error'])
        self.flags(auth_type=None, group='lifecycle_auth')
        self.assertIn(
            '[lifecycle_auth]', self.refused(409, 'POST', base.SCANS, {}))

    def test_a_keystone_that_knows_nobody_is_not_believed(self):
        self.boot()
        for kind, entity_id in (
            ('user', base.ALICE), ('project', base.PROJECT), ('user', 'admin'),
            ('project', self.admin_api.project_id),
        ):
            self.keystone.delete(kind, entity_id)
        self.assertIn('cannot be taken', self.scan('failed')['error'])

        # A periodic scan has no caller to look up, so it must be able to list.
        self.configure(orphan_scan_interval=60)
        self.keystone.interfere = {
            '/v3/projects': keystone.error(403, 'No')}.get
        self.advance(60)
        self.run_workers()
        latest = self.call('GET', base.SCANS)['orphan_scans'][0]
        self.assertEqual(
            ('periodic', 'failed'), (latest['origin'], latest['status']))
        self.assertEqual({}, self.findings())

    def test_a_failed_scan_clears_nothing(self):
        server = self.quarantined()
        self.keystone.interfere = lambda path: (200, '<h1>Log in</h1>')
        self.scan('failed')
        self.assert_state(server, 'quarantined', 'SHUTOFF', locked=True)


class ManyOwnersTest(base.OrphanTestCase):

    def add_users(self, count, project_id=base.PROJECT):
        """Give each of so many users the row of a server."""
        users = [f'user{number}' for number in range(count)]
        for user_id in users:
            self.keystone.add('user', user_id)
            instance = objects.Instance(
                self.ctxt, project_id=project_id, user_id=user_id,
                vm_state='active')
            instance.create()
        return users

    def delete_users(self, users):
        for user_id in users:
            self.keystone.delete('user', user_id)

    def test_the_brake(self):
        users = self.add_users(12)
        self.delete_users(users[:5])
        self.assertEqual(5, self.scan()['new_orphans'])

        self.delete_users(users[5:11])
        error = self.scan('failed')['error']
        self.assertIn('6 of 7 users', error)
        self.assertIn('--accept-vanished 6', error)
        self.delete_users(users[11:])
        self.scan('failed', accept_vanished=6)
        self.assertEqual(5, len(self.findings()))

        self.assertEqual(7, self.scan(accept_vanished=7)['new_orphans'])
        self.assertEqual(12, self.scan()['orphans'])

    def test_findings_of_a_deleted_project_do_not_blunt_the_brake(self):
        self.add_users(8, 'deleted')
        users = self.add_users(8)
        self.assertEqual(8, self.scan()['orphans'])
        self.delete_users(users)
        self.assertIn('8 of 8 users', self.scan('failed')['error'])

    def test_no_owner_is_asked_for_twice_and_no_server_loaded(self):
        users = self.add_users(12)
        self.delete_users(users[:2])
        with mock.patch.object(objects.Instance, '_from_db_object') as load:
            self.assertEqual(2, self.scan()['orphans'])
        load.assert_not_called()
        self.assertCountEqual(set(self.keystone.calls), self.keystone.calls)

    @mock.patch.object(owners, 'PAGE_COST', 4)
    @mock.patch.object(keystone, 'PAGE_LENGTH', 5)
    def test_lists_save_calls_but_prove_no_absence(self):
        users = self.add_users(20)
        self.delete_users(users[:1])
        self.assertEqual(1, self.scan()['orphans'])
        self.assertLess(len(self.keystone.calls), 15)
        for reply in ((200, {'users': []}), keystone.error(401, 'No domain')):
            self.keystone.interfere = {'/v3/users': reply}.get
            self.assertEqual(1, self.scan()['orphans'])

    @mock.patch.object(steps, 'BATCH', 2)
    def test_pages_and_filters(self):
        self.delete_users(self.add_users(5))
        self.scan()
        seen, query = [], 'limit=2'
        while page := list(self.findings(query)):
            seen += page
            query = f'limit=2&marker={page[-1]}'
        self.assertEqual(sorted(self.findings()), seen)
        self.assertEqual(5, len(seen))
        self.assertIn(
            'orphans_links', self.call('GET', f'{base.ORPHANS}?limit=4'))
        for query, count in (
            ('user_id=user1', 1), (f'project_id={base.PROJECT}', 5),
            ('status=approved', 0), ('reason=user_deleted', 5),
            ("name=' OR 1=1 --", 0),
        ):
            self.assertEqual(count, len(self.findings(query)), query)


class CellsTest(base.OrphanTestCase):

    NUMBER_OF_CELLS = 2
    HOSTS = {'host1': 'cell1', 'host2': 'cell2'}

    def test_a_cell_that_is_down_is_named_and_keeps_its_findings(self):
        self.alice.roles.append('admin')
        servers = [self.boot(host=host) for host in self.HOSTS]
        self.keystone.delete('user', base.ALICE)
        self.assertEqual(2, self.scan()['orphans'])

        cell2 = self.cell_mappings['cell2']
        with nova_fixtures.DownCellFixture([cell2]):
            self.assertEqual([cell2.uuid], self.scan()['unavailable_cells'])
            self.refusal(servers[1], 'quarantine', status=503)
        self.assertEqual(2, len(self.findings()))
        self.order(servers[1], 'quarantine')
        self.wait(servers[1], 'SHUTOFF')


class QueueTest(base.OrphanTestCase):

    def scans(self):
        return self.call('GET', base.SCANS)['orphan_scans']

    def test_periodic_scans_are_opt_in(self):
        self.run_workers()
        self.assertEqual([], self.scans())
        self.configure(orphan_scan_interval=600)
        self.start_service('conductor', host='second')
        for seconds, count in ((0, 1), (590, 1), (10, 2)):
            self.advance(seconds)
            self.run_workers()
            self.assertEqual(
                ['done'] * count, [scan['status'] for scan in self.scans()])
        newest, oldest = self.scans()
        self.assertEqual([oldest], self.call(
            'GET', f'{base.SCANS}?marker={newest["id"]}')['orphan_scans'])

    def test_requests_share_a_scan_only_until_it_begins(self):
        self.boot()
        first = self.request_scan()
        self.assertEqual(first['id'], self.request_scan()['id'])
        later = []
        self.keystone.interfere = lambda path: later.append(
            self.request_scan()['id'])
        self.run_workers()
        self.assertEqual(1, len(set(later)))
        self.assertNotIn(first['id'], later)

    def test_the_queue_and_the_history_are_bounded(self):
        for count in range(scan_queue.MAX_QUEUED):
            self.request_scan(accept_vanished=count)
        self.assertIn('waiting already', self.refused(
            409, 'POST', base.SCANS, {'orphan_scan': {'dry_run': True}}))
        self.run_workers()
        with mock.patch.object(scan_store, 'HISTORY', 3):
            self.scan()
        self.assertEqual(3, len(self.scans()))

    def test_a_dead_conductors_scan_is_taken_over(self):
        server = self.boot()
        self.keystone.delete('user', base.ALICE)
        scan = self.request_scan()
        with mock.patch.object(steps, 'drifted', side_effect=SystemExit):
            self.assertRaises(SystemExit, self.run_workers)
        self.run_workers()
        self.assertEqual('running', self.show_scan(scan)['status'])
        self.advance(scanner.LEASE_SECONDS + 1)
        self.run_workers()
        self.assertEqual('done', self.show_scan(scan)['status'])
        self.assertEqual([server['id']], list(self.findings()))
        self.assertEqual(['found'], self.steps_announced())

    def test_a_scan_that_kills_every_conductor_ends(self):
        self.boot()
        scan = self.request_scan()
        with mock.patch.object(store, 'owners', side_effect=SystemExit):
            for _ in range(scanner.MAX_CLAIMS):
                self.assertRaises(SystemExit, self.run_workers)
                self.advance(scanner.LEASE_SECONDS + 1)
            self.run_workers()
        self.assertEqual('failed', self.show_scan(scan)['status'])

    def test_a_conductor_that_was_overtaken_records_nothing(self):
        self.boot()
        self.keystone.delete('user', base.ALICE)
        scan = self.request_scan()
        show, calls = keystone_adapter.Client.show, itertools.count()

        def stall(client, kind, entity_id):
            answer = show(client, kind, entity_id)
            if entity_id == base.ALICE and not next(calls):
                self.keystone.add('user', base.ALICE)
                self.advance(scanner.LEASE_SECONDS + 1)
                scan_queue.run_queue(self.ctxt)
            return answer

        with mock.patch.object(keystone_adapter.Client, 'show', stall):
            self.run_workers()
        self.assertEqual('done', self.show_scan(scan)['status'])
        self.assertEqual({}, self.findings())


class KeystoneEventTest(base.OrphanTestCase):

    def before_services(self):
        self.configure(orphan_keystone_transport_url='fake:/')

    def listener(self):
        (scans,) = (each for each in self.lifecycle.plugin.running_workers()
                    if isinstance(each, workers.Scans))
        return scans._listener

    def notify(self, event, entity_id, topic='notifications'):
        """Send an event as Keystone does, and wait until it is handled."""
        self.assertTrue(self.listener().listening.wait(cloud.PATIENCE))
        handled = threading.Event()
        handle = scan_queue.on_keystone_event
        transport = messaging.get_notification_transport(conf.CONF, 'fake:/')
        with mock.patch.object(
            scan_queue, 'on_keystone_event',
            lambda *args: (handle(*args), handled.set()),
        ):
            transport._send_notification(
                messaging.Target(exchange='keystone', topic=f'{topic}.info'),
                {}, {'event_type': f'identity.{event}', 'priority': 'INFO',
                     'publisher_id': 'identity.test',
                     'payload': {'resource_info': entity_id}}, version=2.0)
            self.assertTrue(handled.wait(cloud.PATIENCE))
        self.run_workers()
        return len(self.call('GET', base.SCANS)['orphan_scans'])

    def test_an_event_starts_a_scan_and_proves_nothing(self):
        server = self.boot()
        self.assertEqual(0, self.notify('user.deleted', 'had-no-servers'))
        self.assertEqual(0, self.notify('user.created', base.BOB))
        self.assertEqual(1, self.notify('project.deleted', base.PROJECT))
        self.assertEqual({}, self.findings())

        self.keystone.delete('user', base.ALICE)
        self.assertEqual(2, self.notify('domain.deleted', 'ldap'))
        self.assertEqual('found', self.finding(server)['status'])

        self.keystone.add('user', base.ALICE)
        self.assertEqual(
            3, self.notify('user.created', base.ALICE, 'nova_lifecycle'))
        self.assertEqual({}, self.findings())

    def test_a_conductor_starts_and_stops_while_the_bus_is_away(self):
        bus_is_back = threading.Event()
        self.addCleanup(bus_is_back.set)
        listen = impl_fake.FakeDriver.listen_for_notifications
        queues = {}

        def connect(driver, targets, pool, *args):
            # As the rabbit driver, which tries for ever.
            bus_is_back.wait(cloud.PATIENCE / 4)
            queues.update({target.topic: pool for target, _level in targets})
            return listen(driver, targets, pool, *args)

        self.conductor.stop()
        self.stub_out(
            'oslo_messaging._drivers.impl_fake.FakeDriver.'
            'listen_for_notifications', connect)
        first = self.start_service('conductor', host='first')
        self.assertEqual({}, queues)
        abandoned = self.listener()
        first.stop()
        self.start_service('conductor', host='second')
        self.scan()
        self.assertEqual({}, queues)

        bus_is_back.set()
        self.assertEqual(2, self.notify('domain.deleted', 'ldap'))
        self.until(lambda: not abandoned._thread.is_alive())
        # Without a pool, we empty the queue that Keystone itself declares.
        self.assertEqual(
            {'nova_lifecycle': None, 'notifications': 'nova-lifecycle'},
            queues)
