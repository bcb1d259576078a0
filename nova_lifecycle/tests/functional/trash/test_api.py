# SPDX-License-Identifier: Apache-2.0
"""The trash's own routes: listing, holds, retention and usage."""

from nova.tests import fixtures as nova_fixtures
from oslo_utils.fixture import uuidsentinel as uuids
import webob.exc

from nova_lifecycle import clock
from nova_lifecycle.tests.functional import base
from nova_lifecycle.tests.functional.trash import base as trash_base

TRASH = trash_base.TRASH
RETENTIONS = 'os-lifecycle/retentions'
USAGE = 'os-lifecycle/trash-usage'


class EntriesTest(trash_base.TrashTestCase):

    def test_an_entry_says_who_and_when(self):
        server = self.boot(host='host1', name="a'; --%")
        self.advance(0)
        self.trash(server)
        expected = {
            'id': server['id'], 'name': "a'; --%",
            'project_id': self.api.project_id, 'user_id': 'admin',
            'deleted_by': 'fake', 'deleted_at': clock.to_text(clock.now()),
            'purge_at': clock.to_text(clock.after(base.DAY)),
            'held': False, 'locked': False, 'status': 'trashed',
            'restorable': True, 'previous_status': 'ACTIVE',
            'restores_to': 'ACTIVE', 'purge_error': None,
            'vcpus': 1, 'ram_mb': 512, 'disk_gb': 1}
        self.assertEqual(expected, self.entry(server, self.api))
        self.assertEqual({**expected, 'host': 'host1'}, self.entry(server))
        self.assertEqual([server['id']], self.listed("name=a'%3B+--%25"))
        self.assertEqual([], self.listed('name=a%25'))
        payload = self.events('lifecycle.trash.trashed')[0]['payload']
        self.assertEqual('TrashPayload', payload['nova_object.name'])
        self.assertEqual('1.0', payload['nova_object.version'])
        self.assertEqual(
            expected['purge_at'], payload['nova_object.data']['purge_at'])

    def test_projects_see_only_their_own(self):
        mine = self.trash(self.boot())
        theirs = self.trash(self.boot(api=self.other_api), self.other_api)
        self.assertEqual([mine['id']], self.listed())
        self.assertEqual([theirs['id']], self.listed(api=self.other_api))
        self.assertEqual([mine['id']], self.listed(api=self.admin_api))
        self.assertEqual(
            [theirs['id'], mine['id']],
            self.listed('all_projects=true', self.admin_api))
        self.assertEqual(
            [theirs['id']],
            self.listed(f'project_id={base.OTHER_PROJECT}', self.admin_api))
        entry_url = f'{TRASH}/{theirs["id"]}'
        own_rule = f'{RETENTIONS}/{self.api.project_id}'
        for status, method, path, body in (
            (404, 'GET', entry_url, None),
            (404, 'PUT', entry_url, {'server': {'held': True}}),
            (400, 'GET', f'{TRASH}?marker={theirs["id"]}', None),
            (403, 'GET', f'{TRASH}?all_projects=true', None),
            (403, 'GET', f'{TRASH}?project_id={base.OTHER_PROJECT}', None),
            (403, 'GET', f'{TRASH}?host=host1', None),
            (403, 'PUT', f'{TRASH}/{mine["id"]}', {'server': {'held': True}}),
            (403, 'GET', USAGE, None),
            (403, 'GET', RETENTIONS, None),
            (403, 'GET', own_rule, None),
            (403, 'PUT', own_rule, {'retention': {'seconds': 1}}),
            (403, 'DELETE', own_rule, None),
        ):
            self.refused(status, method, path, body, api=self.api)
        for action in ('restore', 'forceDelete'):
            self.assertIn(self.request(
                'POST', f'servers/{theirs["id"]}/action', {action: None},
                self.api).status_code, (403, 404))
        self.assert_trashed(theirs)

    def test_bad_input_is_refused_and_changes_nothing(self):
        live, server = self.boot(), self.trash(self.boot())
        before = self.entry(server)
        for query in (
            'limit=-1', 'limit=ten', f'limit={"9" * 5000}', 'marker=x',
            f'marker={uuids.unknown}', 'all_projects=maybe', 'colour=red',
            'name=', 'name=%00', 'name=%ff', f'name={"x" * 256}',
        ):
            self.refused(400, 'GET', f'{TRASH}?{query}')
        for server_id in ('x', uuids.unknown, live['id']):
            self.refused(404, 'GET', f'{TRASH}/{server_id}')
        for body in (
            None, [], {}, {'server': None}, {'server': {}},
            {'server': {'held': 'yes'}}, {'server': {'colour': 'red'}},
            *({'server': {'purge_at': moment}} for moment in (
                None, 5, '', 'tomorrow', '2001-01-01T00:00:00Z',
                '9999-12-31T23:59:59-23:00', '0001-01-01T00:00:00+23:00')),
        ):
            self.refused(400, 'PUT', f'{TRASH}/{server["id"]}', body)
        for values in (
            {}, {'seconds': -1}, {'seconds': '5'}, {'seconds': True},
            {'seconds': 1.5}, {'seconds': 10**12}, {'max_servers': -1},
        ):
            self.refused(400, 'PUT', f'{RETENTIONS}/p', {'retention': values})
        self.refused(400, 'GET', f'{RETENTIONS}/{"p" * 256}')
        self.refused(404, 'DELETE', f'{RETENTIONS}/p')
        self.assertEqual(before, self.entry(server))

    def test_a_hold_outlasts_the_deadline_and_force_delete(self):
        server = self.trash(self.boot())
        self.assertTrue(self.put(server, held=True)['server']['held'])
        self.expire()
        self.assertIn('hold', self.refused(
            409, 'POST', f'servers/{server["id"]}/action',
            {'forceDelete': None}))
        self.assert_trashed(server)
        self.put(server, held=False)
        self.run_workers()
        self.assert_purged(server)

    def test_a_purge_time_moves_the_deadline_both_ways(self):
        sooner, later = (self.trash(self.boot()) for _ in range(2))
        self.advance(0)
        self.put(sooner, purge_at=clock.to_text(clock.after(60)))
        moment = clock.after(3 * base.DAY)
        in_another_zone = (
            clock.after(3 * base.DAY + base.HOUR).isoformat() + '+01:00')
        self.assertEqual(
            clock.to_text(moment),
            self.put(later, purge_at=in_another_zone)['server']['purge_at'])
        self.advance(60)
        self.run_workers()
        self.assert_purged(sooner)
        self.expire()
        self.assert_trashed(later)

    def test_each_deadline_is_warned_of_once(self):
        server = self.trash(self.boot())
        for hours, warnings in ((22, 0), (1.5, 1), (0.25, 1)):
            self.advance(hours * base.HOUR)
            self.run_workers()
            self.assertEqual(
                warnings, len(self.events('lifecycle.trash.purge_pending')))
        self.put(server, purge_at=clock.to_text(clock.after(base.HOUR)))
        self.run_workers()
        self.assertEqual(2, len(self.events('lifecycle.trash.purge_pending')))


class RetentionTest(trash_base.TrashTestCase):

    def test_a_rule_applies_to_later_deletes_of_its_project(self):
        url = f'{RETENTIONS}/{self.api.project_id}'
        default = {'project_id': self.api.project_id, 'seconds': base.DAY,
                   'max_servers': None, 'default': True}
        self.assertEqual({'retention': default}, self.call('GET', url))
        before = self.trash(self.boot())
        self.set_retention(seconds=7 * base.DAY)
        rule = self.set_retention(max_servers=5)
        self.assertEqual(
            {**default, 'seconds': 7 * base.DAY, 'max_servers': 5,
             'default': False}, rule)
        self.assertEqual({'retentions': [rule]}, self.call('GET', RETENTIONS))
        after = self.trash(self.boot())
        theirs = self.trash(self.boot(api=self.other_api), self.other_api)
        self.call('DELETE', url, status=204)
        self.assertEqual({'retention': default}, self.call('GET', url))
        self.expire()
        self.assert_purged(before)
        self.assert_purged(theirs)
        self.assert_trashed(after)

    def test_zero_deletes_at_once(self):
        self.set_retention(seconds=0)
        server = self.boot()
        self.delete(server)
        self.wait_gone(server)

    def test_a_rule_that_would_keep_nothing_is_refused(self):
        body = {'retention': {'seconds': 60}}
        with self.failing(
            'nova.api.openstack.identity.verify_project_id',
            webob.exc.HTTPBadRequest(explanation='Not a valid project.'),
        ):
            self.refused(400, 'PUT', f'{RETENTIONS}/demo', body)
        self.flags(reclaim_instance_interval=0)
        self.assertIn('reclaim_instance_interval', self.refused(
            409, 'PUT', f'{RETENTIONS}/{self.api.project_id}', body))

    def test_the_cap(self):
        self.flags(trash_max_servers=1, group='lifecycle')
        self.trash(self.boot())
        server = self.boot()
        self.assertIn('forceDelete', self.refused(
            409, 'DELETE', f'servers/{server["id"]}', api=self.api))
        self.assertEqual('ACTIVE', self.show(server)['status'])
        self.trash(self.boot(api=self.other_api), self.other_api)
        self.set_retention(max_servers=2)
        self.trash(server)


class CellsTest(trash_base.TrashTestCase):
    NUMBER_OF_CELLS = 2
    HOSTS = {'host1': 'cell1', 'host2': 'cell2'}

    def _fill(self, *hosts):
        return [self.trash(self.boot(host=host)) for host in hosts]

    def test_pages_run_across_cells_and_outlive_their_marker(self):
        a1, b1, a2, b2 = self._fill('host1', 'host2', 'host1', 'host2')
        first = self.call('GET', f'{TRASH}?limit=3')
        self.assertEqual(
            [a2['id'], a1['id'], b2['id']],
            [each['id'] for each in first['servers']])
        self.act(b2, 'forceDelete')
        self.wait_gone(b2)
        (link,) = first['servers_links']
        last = self.call('GET', link['href'].partition('/v2.1/')[2])
        self.assertEqual([b1['id']], [each['id'] for each in last['servers']])
        self.assertNotIn('servers_links', last)
        self.assertEqual(
            [a1['id'], b1['id']], self.listed(f'marker={a2["id"]}'))
        self.expire()
        self.assertEqual([], self.listed())

    def test_usage_by_project_and_host(self):
        self._fill('host1', 'host1')
        self.trash(self.boot_from_volume(host='host2'))
        self.trash(self.bring_to(self.boot(), 'shelve', 'SHELVED_OFFLOADED'))
        self.assertEqual([
            (None, 1, 0, 0, 0), ('host1', 2, 2, 1024, 2),
            ('host2', 1, 1, 512, 0),
        ], [
            tuple(each[key] for key in (
                'host', 'servers', 'vcpus', 'ram_mb', 'disk_gb'))
            for each in self.call('GET', USAGE)['usages']])

    def test_a_cell_that_is_down_is_reported_and_holds_up_no_other(self):
        lost, reachable = self._fill('host1', 'host2')
        self.fail_host('host1')
        self.fail_host('host2')
        cell = self.cell_mappings['cell1']
        with nova_fixtures.DownCellFixture([cell]):
            page = self.call('GET', TRASH)
            usage = self.call('GET', USAGE)
            self.refused(503, 'GET', f'{TRASH}/{lost["id"]}')
            self.advance(base.DAY + 2)
            self.lifecycle.run_workers()
        self.assertEqual([cell.uuid], page['unavailable_cells'])
        self.assertEqual([cell.uuid], usage['unavailable_cells'])
        self.assertEqual(
            [reachable['id']], [each['id'] for each in page['servers']])
        self.assert_purged(reachable)
        self.assert_trashed(lost)
