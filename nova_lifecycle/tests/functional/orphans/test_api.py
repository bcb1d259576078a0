# SPDX-License-Identifier: Apache-2.0
"""Policy, bad input, and the report of what else was left."""

from unittest import mock

from nova_lifecycle.adapters import leftovers
from nova_lifecycle.tests.functional.orphans import base

LEFTOVERS = 'os-lifecycle/orphan-leftovers'
UNKNOWN = '00000000-0000-4000-8000-000000000000'


class RequestTest(base.OrphanTestCase):

    def test_all_is_for_admins_even_in_the_same_project(self):
        server = self.orphan()
        bob = self.member(base.PROJECT, base.BOB)
        action = f'{base.ORPHANS}/{server["id"]}/action'
        for method, path, body in (
            ('POST', base.SCANS, {}),
            ('GET', base.SCANS, None),
            ('GET', f'{base.SCANS}/{self.scan()["id"]}', None),
            ('GET', base.ORPHANS, None),
            ('GET', f'{base.ORPHANS}/{server["id"]}', None),
            ('GET', f'{LEFTOVERS}?user_id={base.ALICE}', None),
            ('POST', action, {'quarantine': None}),
            ('POST', action, {'release': None}),
            ('POST', action, {'approve': None}),
            ('POST', action, {'reassign': {'user_id': base.BOB}}),
        ):
            self.refused(403, method, path, body, api=bob)

    def test_a_scan_needs_no_body(self):
        for body in (None, {}, {'orphan_scan': None}, {'orphan_scan': {}}):
            self.call('POST', base.SCANS, body, 202)

    def test_bad_input(self):
        server = self.orphan()
        action = f'{base.ORPHANS}/{server["id"]}/action'
        for body in (
            None, {}, [], ['quarantine'], 'quarantine', {'destroy': None},
            {'quarantine': None, 'approve': None}, {'quarantine': True},
            {'quarantine': {'dry_run': 'yes'}}, {'quarantine': {'force': 1}},
            {'reassign': None}, {'reassign': {}}, {'reassign': {'user_id': 7}},
            {'reassign': {'user_id': 'x' * 256}},
            {'reassign': {'user_id': '\ud800'}},
        ):
            self.refused(400, 'POST', action, body)
        self.refused(400, 'POST', f'{action}?dry_run=1', {'quarantine': None})
        for body in (
            [], {'scan': {}}, {'orphan_scan': {'accept_vanished': -1}},
            {'orphan_scan': {'accept_vanished': 10**30}},
            {'orphan_scan': {'dry_run': 1}},
        ):
            self.refused(400, 'POST', base.SCANS, body)
        for path in (
            f'{base.ORPHANS}?status=cleared', f'{base.ORPHANS}?reason=x',
            f'{base.ORPHANS}?limit=-1', f'{base.ORPHANS}?project=x',
            f'{base.ORPHANS}/%00', f'{base.SCANS}?marker=x', LEFTOVERS,
            f'{LEFTOVERS}?user_id=a&project_id=b', f'{LEFTOVERS}?user_id=..',
            f'{base.ORPHANS}/{server["id"]}?leftovers=maybe',
        ):
            self.refused(400, 'GET', path)
        self.assert_state(server, 'found', 'ACTIVE', locked=False)

    def test_a_server_that_is_no_orphan_cannot_be_touched(self):
        server = self.boot()
        self.scan()
        for server_id in (server['id'], UNKNOWN, 'web'):
            self.refused(404, 'GET', f'{base.ORPHANS}/{server_id}')
            self.refused(404, 'GET', f'{base.SCANS}/{server_id}')
            self.assertIn('not a known orphan', self.refusal(
                {'id': server_id}, 'quarantine', status=404))


class LeftoversTest(base.OrphanTestCase):

    def left_by(self, server):
        return self.call(
            'GET', f'{base.ORPHANS}/{server["id"]}')['orphan']['leftovers']

    def test_a_users_key_pairs(self):
        self.call('POST', 'os-keypairs', {'keypair': {
            'name': 'laptop', 'public_key': base.PUBLIC_KEY}}, api=self.alice)
        path = f'{LEFTOVERS}?user_id={base.ALICE}'
        self.assertIn('exists', self.refused(409, 'GET', path))
        found = self.left_by(self.orphan())
        self.assertEqual(['key_pairs'], list(found))
        self.assertEqual(
            ['laptop'], [key['name'] for key in found['key_pairs']['items']])
        self.assertEqual(found, self.call('GET', path)['leftovers'])

    @mock.patch.object(leftovers, 'LIMIT', 2)
    def test_a_projects_resources(self):
        def cinder(path, query):
            self.assertEqual(
                ('/volumes/detail', base.PROJECT, 'true'),
                (path, query['project_id'], query['all_tenants']))
            return 200, {'volumes': [{'id': 'v', 'size': 5, 'secret': 'x'}]}

        def neutron(path, query):
            return {
                '/v2.0/ports': (200, {'ports': [{'id': 'p'}] * 3}),
                '/v2.0/networks': (200, '<h1>Log in</h1>'),
            }.get(path, (404, {}))

        self.keystone.services = {'block-storage': cinder, 'network': neutron}
        found = self.left_by(self.orphan('project'))
        self.assertEqual(
            {'status': 'checked', 'truncated': False, 'items': [
                {'id': 'v', 'size': 5, 'name': None, 'status': None}]},
            found.pop('volumes'))
        ports = found.pop('ports')
        self.assertEqual((2, True), (len(ports['items']), ports['truncated']))
        self.assertEqual({
            'floating_ips': 'The network service answered HTTP 404.',
            'networks': "The network service's reply is not a list.",
            'images': 'The cloud has no image service.',
        }, {kind: each['reason'] for kind, each in found.items()})
