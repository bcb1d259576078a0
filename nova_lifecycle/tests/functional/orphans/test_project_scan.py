# SPDX-License-Identifier: Apache-2.0
"""A scan finds what deleted projects own, however the services page it."""

from nova_lifecycle.adapters.nova import contexts
from nova_lifecycle.api import microversion
from nova_lifecycle.tests.functional import base as cloud
from nova_lifecycle.tests.functional.orphans import base
from nova_lifecycle.tests.functional.orphans import keystone
from nova_lifecycle.tests.functional.orphans import neighbours
from nova_lifecycle.tests.functional.orphans import project_base

GONE, LIVING = project_base.GONE, project_base.LIVING
PAGED = [kind for kind in neighbours.KINDS
         if kind not in ('rule', 'network_quota')]


class ScanTest(project_base.ProjectTestCase):

    def report(self, scan):
        return self.call('GET', f'{base.SCANS}/{scan["id"]}',
                         headers=cloud.LATEST)['orphan_scan']['projects']

    def set_catalog(self, *services):
        self.near.in_catalog = services
        contexts.auth_plugin().invalidate()

    def test_any_one_thing_is_enough(self):
        self.configure(orphan_brake_percent=100)
        owners = {kind: f'owner-of-{kind}' for kind in (
            *PAGED, 'network_quota', 'server', 'server_group', 'compute_quota',
            'retention_rule')}
        for kind in (*PAGED, 'network_quota'):
            self.near.add(kind, owners[kind])
            self.near.add(kind, LIVING)
        trashed = self.boot(self.member(owners['server'], 'sam'))
        self.call('DELETE', f'servers/{trashed["id"]}')
        self.wait(trashed, 'SOFT_DELETED')
        self.call('POST', 'os-server-groups',
                  {'server_group': {'name': 'g', 'policy': 'affinity'}},
                  api=self.member(owners['server_group'], 'sam'))
        self.call('PUT', f'os-quota-sets/{owners["compute_quota"]}?user_id=s',
                  {'quota_set': {'cores': 3}})
        self.call('PUT', f'os-lifecycle/retentions/{owners["retention_rule"]}',
                  {'retention': {'seconds': 5}})
        for owner in owners.values():
            self.keystone.delete('project', owner)
        # Neutron's own, and an owner that Glance took as it was typed.
        self.near.add('network', '')
        self.near.add('image', '../users/x')

        self.scan(dry_run=True)
        self.assertEqual({}, self.listed())
        scan = self.scan()
        self.assertEqual(
            {owner: {kind: 1} for kind, owner in owners.items()},
            {id: each['counts'] for id, each in self.listed().items()})
        self.assertEqual(len(owners), self.report(scan)['orphans'])
        self.assertNotIn('projects', scan)
        first, = self.listed('limit=1')
        self.assertEqual(sorted(owners.values())[1:],
                         list(self.listed(f'marker={first}&status=found')))

    def test_pages_that_a_service_caps(self):
        made = {self.near.add(kind, GONE) for kind in PAGED for _ in range(4)}
        made |= {self.near.add('image', GONE, **fields) for fields in (
            {'os_hidden': True}, {'visibility': 'community'},
            {'connection': 'a', 'microversion': 'b', 'name': '\U0001f4be'})}
        made.add(self.near.add('stack', GONE, tags=['hidden']))
        self.keystone.delete('project', GONE)
        # Short pages, a last page that is full, and one that is not.
        for cap, length in ((1, 500), (2, 500), (1000, 2), (1000, 3)):
            self.near.cap = cap
            self.configure(orphan_page_length=length)
            self.assertEqual(
                {'resources': len(made), 'owners': 1, 'orphans': 1,
                 'unread': {}}, self.report(self.scan()))
            self.assertEqual(made, {
                each['id'] for each in self.listed()[GONE]['resources']})

    def test_the_marker_is_deleted_between_two_pages(self):
        self.configure(orphan_page_length=2)
        made = {kind: sorted(self.near.add(kind, GONE) for _ in range(5))
                for kind in ('volume', 'port', 'image', 'load_balancer')}

        def delete_marker(method, path):
            for kind, ids in made.items():
                if f'/{neighbours.KINDS[kind].path}' in path and (
                        self.near.calls.count((method, path)) == 2):
                    del self.near.items[kind][ids[1]]

        self.near.interfere = delete_marker
        self.assertEqual({}, self.report(self.delete_project())['unread'])
        self.assertEqual(
            dict.fromkeys(made, 5), self.listed()[GONE]['counts'])

    def test_calls_do_not_grow_with_projects(self):
        self.configure(orphan_brake_percent=100)
        counts = []
        for projects in (range(1), range(1, 20)):
            for number in projects:
                project_base.furnish(self.near, f'project{number}')
            self.near.calls.clear()
            self.scan()
            counts.append(len(self.near.calls))
        self.assertEqual((20, counts[0]), (len(self.listed()), counts[1]))

    def test_what_could_not_be_read_is_not_nothing(self):
        volume = self.near.add('volume', GONE)
        self.delete_project()
        self.near.down.add(neighbours.CINDER)
        self.assertEqual(['backup', 'snapshot', 'volume'],
                         list(self.report(self.scan())['unread']))
        self.assertEqual({volume: 'The block-storage service answered HTTP '
                          '503.'}, self.with_fate('unknown'))
        self.assertIn('HTTP 503', self.project_refusal('approve', 503))

        self.near.down.clear()
        self.set_catalog(neighbours.NEUTRON)
        self.scan()
        self.assertIn('no block-storage', self.project_refusal('approve', 503))

        self.set_catalog(*neighbours.SERVICES)
        del self.near.items['volume'][volume][
            neighbours.KINDS['volume'].owner]
        self.assertIn('policy', self.report(self.scan())['unread']['volume'])

        self.near.items['volume'].clear()
        self.scan()
        self.assertEqual({}, self.listed())

    def test_credentials_that_see_only_their_own_project(self):
        with_catalog = self.keystone._token
        self.keystone._token = lambda: {'token': {
            **with_catalog()['token'],
            'roles': [{'id': 'r', 'name': 'reader'}]}}
        self.assertIn('only to an administrator',
                      self.report(self.scan())['unread']['image'])

    def test_a_cloud_without_routers_or_heat(self):
        self.near.extensions = {'security-group'}
        self.set_catalog(neighbours.NEUTRON)
        network = self.near.add('network', GONE)
        self.assertEqual({}, self.report(self.delete_project())['unread'])
        self.assertEqual({network: None}, self.with_fate('delete'))

    def test_the_brake_and_keystones_own_word(self):
        for number in range(6):
            self.near.add('volume', f'project{number}')
        self.assertIn('6 of 6 projects', self.scan('failed')['error'])
        self.keystone.interfere = lambda path: (
            path.endswith('project3') and (404, '<h1>Not Found</h1>'))
        self.scan('failed', accept_vanished=6)
        self.assertEqual({}, self.listed())

        self.keystone.interfere = lambda path: None
        self.scan(accept_vanished=6)
        self.assertEqual((0, 6), (self.scan()['vanished'], len(self.listed())))
        self.keystone.add('project', 'project3')
        self.scan()
        self.assertNotIn('project3', self.listed())

    def test_policy_versions_and_bad_input(self):
        self.near.add('volume', GONE)
        self.delete_project()
        action = f'/{GONE}/action'
        for method, path, body in (
            ('GET', '', None), ('GET', f'/{GONE}', None),
            ('POST', action, {'approve': None}),
            ('POST', action, {'release': None}),
            ('POST', action,
             {'transfer': {'project_id': LIVING, 'user_id': 'other'}}),
        ):
            self.ours_at(method, path, body, 403, api=self.alice)
            self.refused(404, method, project_base.PROJECTS + path, body,
                         headers={microversion.HEADER: '1.5'})
        for body in (
            None, {}, ['approve'], {'purge': None}, {'approve': True},
            {'approve': None, 'release': None}, {'approve': {'force': True}},
            {'approve': {'grace_period': -1}}, {'approve': {'plan': 1}},
            {'approve': {'trash_retention': 10**12}}, {'transfer': None},
            {'transfer': {'project_id': LIVING}},
            {'transfer': {'project_id': '..', 'user_id': 'other'}},
            {'transfer': {'project_id': LIVING, 'user_id': '\ud800'}},
        ):
            self.ours_at('POST', action, body, 400)
        for path in ('?status=gone', '?limit=x', '?id=1', '/%00'):
            self.ours_at('GET', path, None, 400)
        self.ours_at('GET', f'/{LIVING}', None, 404)
        self.ours_at('POST', f'/{LIVING}/action', {'approve': None}, 404)
        self.assertIn('no approval', self.project_refusal('release'))
        self.keystone.interfere = lambda path: keystone.error(500, 'Away')
        self.project_refusal('approve', 503)
        self.assertEqual('found', self.listed()[GONE]['status'])
