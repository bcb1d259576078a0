# SPDX-License-Identifier: Apache-2.0
"""The plan, the approval, the purge and the release of a deleted project."""

import contextlib
from unittest import mock

from nova import objects

from nova_lifecycle.orphans.projects import cases
from nova_lifecycle.orphans.projects import rules
from nova_lifecycle.tests.functional import base as cloud
from nova_lifecycle.tests.functional.orphans import base
from nova_lifecycle.tests.functional.orphans import keystone
from nova_lifecycle.tests.functional.orphans import neighbours
from nova_lifecycle.tests.functional.orphans import project_base
from nova_lifecycle.tests.functional import test_metrics

GONE, LIVING = project_base.GONE, project_base.LIVING


class _Case(project_base.ProjectTestCase):

    def setUp(self):
        super().setUp()
        self.it = project_base.furnish(self.near, GONE)

    def left(self):
        return {id for (_kind, id), item in self.owned_by(GONE).items()
                if item.get('device_owner') != 'network:dhcp'}

    def group(self):
        return self.call('POST', 'os-server-groups', {'server_group': {
            'name': 'g', 'policy': 'soft-affinity'}},
            api=self.alice)['server_group']['id']


class PurgeTest(_Case):

    def test_all_goes_after_the_grace_period_and_the_trash(self):
        project_base.furnish(self.near, LIVING)
        theirs, ours = self.owned_by(LIVING), self.owned_by(GONE)
        group = self.group()
        server = self.boot(hints={'group': group})
        self.call('PUT', f'os-quota-sets/{GONE}', {'quota_set': {'cores': 3}})
        rule = f'os-lifecycle/retentions/{GONE}'
        self.call('PUT', rule, {'retention': {'seconds': cloud.DAY}})
        self.delete_project()
        plan = self.project()
        self.assertEqual(
            ['server', 'server_group', 'backup', 'snapshot', 'volume', 'image',
             'floating_ip', 'trunk', 'port', 'router', 'subnet', 'network',
             'security_group', 'compute_quota', 'volume_quota',
             'network_quota', 'retention_rule'],
            list(dict.fromkeys(each['kind'] for each in plan['resources'])))
        self.assertEqual({}, self.with_fate('keep'))
        self.decide('approve', 200, dry_run=True)
        self.assertEqual(plan, self.project())

        self.decide('approve')
        self.passes()
        self.wait(server, 'SHUTOFF')
        self.advance(base.GRACE - 60)
        self.passes(2)
        self.assert_state(server, 'approved', 'SHUTOFF', locked=True)
        self.end_grace()
        self.wait(server, 'SOFT_DELETED')
        self.passes(3)
        self.assertIn('through the trash', self.project()['note'])
        self.assertEqual(ours, self.owned_by(GONE))

        self.advance(cloud.DAY)
        self.await_purge()
        self.assertEqual(
            ({}, theirs, {LIVING: 3}, False, True, {'project_id': GONE}),
            (self.owned_by(GONE), self.owned_by(LIVING),
             self.near.volume_quotas, self.exists(server),
             self.call('GET', rule)['retention']['default'],
             objects.Quotas.get_all_by_project(self.ctxt, GONE)))
        self.refused(404, 'GET', f'os-server-groups/{group}')
        trail = self.trail()
        self.assertEqual(
            ['found', 'approved', 'purging',
             *['deleted'] * len(plan['resources']), 'purged'],
            [action for action, _event in trail])
        self.assertEqual('admin', trail[-1][1]['user_id'])
        self.assertIn('backup: 2', trail[-1][1]['detail']['deleted'])

        self.scan()
        self.assertEqual({}, self.listed('status=purged')[GONE]['counts'])
        self.advance(31 * cloud.DAY)
        self.scan()
        self.assertEqual({}, self.listed())

    def test_what_another_project_uses_stays(self):
        near, it = self.near, self.it
        their_group = near.add('security_group', LIVING)
        named = near.add('security_group', GONE)
        near.add('rule', LIVING, security_group_id=their_group,
                 remote_group_id=named)
        their_port = near.add(
            'port', LIVING, network_id=it.network,
            fixed_ips=[{'subnet_id': it.subnet}])
        near.related[it.image].append(LIVING)
        near.add('snapshot', LIVING, volume_id=it.volume)
        booted = near.add('image', GONE, id=cloud.IMAGE)
        their_server = self.boot(self.other_api)
        public = near.add('image', GONE, visibility='public')
        expected = {
            it.network: f'port {their_port}', it.subnet: LIVING,
            it.interface: 'It serves network', it.router: 'needed by port',
            named: their_group, it.image: f'shared with project {LIVING}',
            it.volume: 'needed by snapshot', booted: their_server['id'],
            near.add('floating_ip', GONE, port_id=their_port): their_port,
            public: 'public', near.add('volume', GONE, metadata={
                'glance_image_id': public}): f'serves image {public}',
            near.add('image', GONE, visibility='community'): 'community',
            near.add('image', GONE, protected=True): 'protected',
            near.add('network', GONE, **{'router:external': True}): 'external',
            near.add('volume', GONE, status='in-use', attachments=[
                {'server_id': 'unknown'}]): "not this project's",
        }
        near.add('network', GONE, shared=True)
        theirs, router = self.owned_by(LIVING), {
            **near.items['router'][it.router]}
        self.delete_project()
        planned = self.with_fate('keep')
        self.assertEqual(expected.keys(), planned.keys())
        for id, words in expected.items():
            self.assertIn(words, planned[id])
        self.purge()
        self.assertEqual(
            (set(planned), planned, theirs, router),
            (self.left(), self.with_fate('keep'), self.owned_by(LIVING),
             near.items['router'][it.router]))
        self.assertIn('must stay still', self.project_refusal('approve'))

        # A second approval takes what has come free.
        del near.items['port'][their_port]
        near.related.clear()
        self.purge()
        self.assertFalse(self.left() & {it.network, it.router, it.image})

    def test_stacks_and_load_balancers_hold_what_they_own(self):
        near, it, server = self.near, self.it, self.boot()
        stack = near.add('stack', GONE)
        near.related[stack] += [server['id'], it.snapshot, None]
        vip = near.add('network', GONE)
        balancer = near.add('load_balancer', GONE, vip_network_id=vip)
        self.delete_project()
        near.down.add(neighbours.HEAT)
        self.assertEqual({}, self.with_fate('delete'))
        self.project_refusal('approve', 503)
        near.down.clear()
        self.purge()
        self.assertEqual(
            {stack, balancer, vip, it.snapshot, it.volume, it.network_quota},
            self.left())
        self.assert_state(server, 'found', 'ACTIVE', locked=False)

    def test_a_protected_and_a_held_server_keep_what_they_need(self):
        near, it, group = self.near, self.it, self.group()
        protected = self.boot(hints={'group': group})
        self.settings(protected, api=self.alice, protected=True)
        image = near.add('image', GONE, id=cloud.IMAGE)
        near.items['port'][it.port]['device_id'] = protected['id']
        held = self.boot_from_volume(api=self.alice)
        root = near.add('volume', GONE, id=self.cinder.IMAGE_BACKED_VOL)
        self.delete_project()
        self.assertIn(root, self.with_fate('delete'))
        self.decide('approve', grace_period=0)
        self.work_until(lambda: self.show(held)['status'] == 'SOFT_DELETED')
        self.wait(held, 'SOFT_DELETED')
        self.call('PUT', f'os-lifecycle/trash/{held["id"]}',
                  {'server': {'held': True}})
        self.await_purge()
        self.assertEqual(
            {root, image, it.port, it.trunk, it.floating_ip, it.security_group,
             it.subnet, it.network, it.interface, it.router, it.network_quota},
            self.left())
        kept = self.with_fate('keep')
        self.assertEqual(
            ('It is protected.', 'It is held in the trash.', True),
            (kept[protected['id']], kept[held['id']], group in kept))
        self.assert_state(protected, 'found', 'ACTIVE', locked=False)

    def test_a_server_that_would_take_anothers_volume_stays(self):
        server = self.boot_from_volume(api=self.alice)
        self.near.add('volume', LIVING, id=self.cinder.IMAGE_BACKED_VOL)
        self.delete_project()
        self.assertIn('would destroy', self.with_fate('keep')[server['id']])

    def test_what_a_released_server_would_take_back_stays(self):
        self.configure(trash_attachments='release')
        server = self.boot_with_port(api=self.other_api)
        self.call('DELETE', f'servers/{server["id"]}')
        self.work_until(lambda: not self.exists(server))
        network = self.near.add(
            'network', GONE, id=self.neutron.network_1['id'])
        self.delete_project()
        self.assertIn(server['id'], self.with_fate('keep')[network])

    def test_the_approval_covers_its_list_and_no_more(self):
        near, it = self.near, self.it
        self.delete_project()
        seen = self.project()['plan']
        unscanned = near.add('volume', GONE)
        self.assertEqual(
            {unscanned: rules.NOT_SCANNED}, self.with_fate('keep'))
        self.scan()
        self.assertIn('no longer', self.project_refusal('approve', plan=seen))
        self.decide('approve', plan=self.project()['plan'])
        later = near.add('snapshot', GONE, volume_id=unscanned)
        near.related[it.image].append(LIVING)
        near.items['backup'][it.increment].update({
            neighbours.KINDS['backup'].owner: LIVING, 'parent': None})
        self.scan()
        self.advance(base.GRACE)
        self.await_purge()
        self.assertEqual({later, unscanned, it.image}, self.left())
        kept = self.with_fate('keep')
        self.assertEqual(rules.NOT_APPROVED, kept[later])
        self.assertIn(LIVING, kept[it.increment])

        self.scan()
        self.assertEqual('purged', self.project()['status'])
        near.add('volume', GONE)
        self.scan()
        self.assertEqual('found', self.project()['status'])

    def test_each_is_looked_at_again_just_before_its_delete(self):
        near, it = self.near, self.it

        def change(method, path):
            if path.endswith(f'/images/{it.hidden}'):
                near.items['image'][it.hidden]['visibility'] = 'public'
            elif path.endswith(f'/snapshots/{it.snapshot}'):
                near.items['snapshot'][it.snapshot][
                    neighbours.KINDS['snapshot'].owner] = LIVING

        self.delete_project()
        near.interfere = change
        self.purge()
        self.assertLessEqual({it.hidden, it.snapshot, it.volume}, near.ids())

    def test_a_project_that_comes_back_stops_the_purge(self):
        self.delete_project()
        self.near.interfere = lambda method, path: (
            method == 'DELETE' and self.keystone.add('project', GONE))
        before = len(self.near.ids())
        self.decide('approve', grace_period=0)
        self.passes(3)
        self.assertEqual(({}, 1), (self.listed(), len(self.near.calls) - sum(
            method == 'GET' for method, _path in self.near.calls)))
        self.assertLessEqual(before - 1, len(self.near.ids()))

    def test_it_waits_out_keystone_and_each_service(self):
        self.delete_project()
        self.decide('approve', grace_period=0)
        self.keystone.interfere = lambda path: (
            GONE in path and keystone.error(500, 'Away'))
        self.passes()
        self.assertIn('Keystone', self.project()['note'])
        self.keystone.interfere = lambda path: None
        for service in neighbours.SERVICES:
            self.near.down = {service}
            self.advance(cloud.DAY)
            self.passes()
            self.assertIn(service, self.project()['note'])
        self.assertEqual([], self.near.deleted)

        def fail(method, path):
            if method == 'DELETE':
                raise neighbours.Refusal(500, 'Oops')

        self.near.down, self.near.interfere = set(), fail
        with mock.patch.object(rules, 'QUICK_TRIES', 3):
            for _pass in range(5):
                self.advance(cloud.DAY)
                self.passes()
            self.assertEqual(
                1, test_metrics.scrape(self)['orphan_projects_stalled'])
        self.near.interfere = lambda method, path: None
        self.await_purge()
        self.assertEqual(set(), self.left())

    def test_what_a_service_refuses_for_good_stays_with_its_reason(self):
        self.near.items['snapshot'][self.it.snapshot]['status'] = 'unmanaging'
        self.delete_project()
        self.purge()
        self.assertEqual({self.it.snapshot, self.it.volume}, self.left())
        self.assertEqual(
            'The block-storage service refused: The snapshot is in use.',
            self.with_fate('keep')[self.it.snapshot])

    def test_it_outlives_a_conductor_that_dies_at_each_delete(self):
        class Death(BaseException):
            pass

        self.delete_project()
        self.decide('approve', grace_period=0)

        def die(*args, **kwargs):
            raise Death()

        while self.listed()[GONE]['status'] != 'purged':
            # Between the service's answer and the record of it, and with no
            # chance to give up its lease.
            count, change = len(self.near.deleted), cases.Case.change
            with (contextlib.suppress(Death),
                  mock.patch('nova_lifecycle.runtime.leases.Lease.release'),
                  mock.patch.object(cases.Case, 'change', lambda *args, **kw: (
                      die if len(self.near.deleted) > count  # noqa: B023
                      else change)(*args, **kw))):  # noqa: B023
                self.run_workers()
            self.near.settle()
            self.advance(cases.LEASE_SECONDS + 1)
        self.assertEqual(set(), self.left())
        self.assertEqual(len(set(self.near.deleted)), len(self.near.deleted))


class ReleaseTest(_Case):

    def approve(self, **options):
        self.running, self.stopped = self.boot(), self.boot()
        self.act(self.stopped, 'os-stop', api=self.alice)
        self.wait(self.stopped, 'SHUTOFF')
        self.before = self.owned_by(GONE)
        self.delete_project()
        self.decide('approve', **options)
        self.passes()
        self.wait(self.running, 'SHUTOFF')

    def into_the_trash(self):
        self.advance(base.GRACE)
        self.work_until(lambda: all(
            self.show(each)['status'] == 'SOFT_DELETED'
            for each in (self.running, self.stopped)))

    def assert_as_before(self, finding='found'):
        self.work_until(lambda: not self.listed().get(GONE, {}).get('pending'))
        self.assert_state(self.running, finding, 'ACTIVE', locked=False)
        self.assert_state(self.stopped, finding, 'SHUTOFF', locked=False)
        self.advance(30 * cloud.DAY)
        self.passes(2)
        self.assert_disk_whole(self.running)
        self.assertEqual(self.before, self.owned_by(GONE))

    def test_in_the_grace_period(self):
        self.approve()
        self.assertIn('already approved', self.project_refusal('approve'))
        self.decide('release', 200, dry_run=True)
        self.assertEqual('approved', self.project()['status'])
        self.keystone.interfere = lambda path: keystone.error(500, 'Away')
        self.decide('release')
        self.keystone.interfere = lambda path: None
        self.assert_as_before()

    def test_from_the_trash_but_not_what_its_owner_put_there(self):
        unwanted = self.boot()
        self.call('DELETE', f'servers/{unwanted["id"]}')
        self.approve()
        self.into_the_trash()
        self.decide('release')
        self.assertEqual('SOFT_DELETED', self.show(unwanted)['status'])
        self.assert_as_before()

    def test_a_project_that_is_re_created(self):
        self.approve()
        self.into_the_trash()
        self.keystone.add('project', GONE)
        self.decide('approve', 409, dry_run=True)
        self.assertEqual('SOFT_DELETED', self.show(self.running)['status'])
        self.scan()
        self.assert_as_before(finding=None)
        self.assertEqual({}, self.listed())

    def test_one_server_is_taken_back_and_the_wait_is_shortened(self):
        self.approve()
        first_end = self.project()['purge_at']
        self.order(self.running, 'release')
        self.project_refusal('approve', grace_period=2 * base.GRACE)
        self.decide('approve', **project_base.AT_ONCE)
        self.await_purge()
        self.assertFalse(self.exists(self.stopped))
        self.assert_state(self.running, 'found', 'ACTIVE', locked=False)
        self.assertIn('released', self.with_fate('keep')[self.running['id']])
        self.assertLess(self.project()['purged_at'], first_end)

    def test_it_stops_a_purge_that_has_begun(self):
        self.delete_project()
        self.decide('approve', grace_period=0)
        self.passes()
        self.assertIn('had begun', self.decide('release')['warnings'][0])
        deleted = list(self.near.deleted)
        self.passes(2)
        self.assertEqual(deleted, self.near.deleted)
        self.assertIn(self.it.volume, self.left())
