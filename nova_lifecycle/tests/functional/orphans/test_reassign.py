# SPDX-License-Identifier: Apache-2.0
"""Handing a server to another user."""

from unittest import mock

from keystoneauth1 import exceptions as ks_exceptions
from nova import objects

from nova_lifecycle.adapters.nova import owners as ownership
from nova_lifecycle.orphans import reconcile
from nova_lifecycle.tests.functional.orphans import base

TO_BOB = {'user_id': base.BOB}
PLACEMENT = 'nova.scheduler.client.report.SchedulerReportClient'


class ReassignTest(base.OrphanTestCase):

    def setUp(self):
        super().setUp()
        self.bob = self.member(base.PROJECT, base.BOB)

    def assert_user(self, user_id, server):
        self.assertEqual({user_id}, self.recorded_users(server))

    def test_every_record_agrees_and_the_quarantine_ends(self):
        self.call('POST', 'os-keypairs', {'keypair': {
            'name': 'laptop', 'public_key': base.PUBLIC_KEY}}, api=self.alice)
        server = self.approved(server=self.boot(key_name='laptop'))
        allocations = self.allocations(server)

        (warning,) = self.order(server, 'reassign', TO_BOB)['warnings']
        self.assertIn('SSH key "laptop"', warning)
        self.assert_user(base.BOB, server)
        self.assertEqual(
            [each['resources'] for each in allocations.values()],
            [each['resources'] for each in self.allocations(server).values()])
        self.end_grace()
        self.scan()
        self.assert_state(server, None, 'ACTIVE', locked=False)
        (event,) = self.events('lifecycle.orphan.reassigned')
        data = event['payload']['nova_object.data']
        self.assertEqual(
            (base.ALICE, base.BOB, 'admin'),
            (data['user_id'], data['new_user_id'], data['acted_by']))

    def test_an_offloaded_server_comes_back_as_the_new_users(self):
        server = self.boot()
        self.admin_does(server, 'shelve', 'SHELVED_OFFLOADED')
        self.orphan(server=server)
        self.order(server, 'reassign', TO_BOB)
        self.act(server, 'unshelve', api=self.bob)
        self.wait(server, 'ACTIVE')
        self.assert_user(base.BOB, server)

    def test_quota_follows_however_it_is_counted(self):
        servers = [self.boot(), self.boot()]
        self.orphan(server=servers[0])
        quota = f'os-quota-sets/{base.PROJECT}'
        self.call('PUT', quota, {'quota_set': {'instances': 2, 'cores': 2}})
        self.call(
            'PUT', f'{quota}?user_id={base.BOB}', {'quota_set': {'cores': 1}})
        self.order(servers[0], 'reassign', TO_BOB)
        for from_placement in (False, True):
            self.flags(
                count_usage_from_placement=from_placement, group='quota')
            usage = self.call('GET', f'{quota}/detail?user_id={base.BOB}')
            self.assertEqual(1, usage['quota_set']['cores']['in_use'])
            self.assertIn('Quota exceeded for cores', self.refusal(
                servers[1], 'reassign', TO_BOB, 403))
        self.assert_user(base.ALICE, servers[1])

    def test_who_may_not_have_it(self):
        server = self.orphan()
        self.keystone.add('user', 'stranger')
        self.keystone.add_member(base.PROJECT, 'disabled', enabled=False)
        for user_id, cause in (
            ('nobody', 'does not exist'), (base.ALICE, 'does not exist'),
            ('stranger', 'no role'), ('disabled', 'disabled'),
            ('bob?x=1', 'does not exist'), ('../users/bob', 'must be an id'),
            ('', 'printable'), ('b\nob', 'printable'),
        ):
            self.assertIn(cause, self.refusal(
                server, 'reassign', {'user_id': user_id}, 400))
        self.keystone.delete('project', base.PROJECT)
        self.assertIn(
            'project_setup', self.refusal(server, 'reassign', TO_BOB))
        self.keystone.add_member(base.PROJECT, base.ALICE)
        self.assertIn('exists again', self.refusal(server, 'reassign', TO_BOB))
        self.assert_user(base.ALICE, server)

    def test_not_while_a_migration_holds_the_allocation(self):
        self.flags(allow_resize_to_same_host=True)
        server = self.orphan()
        self.admin_does(server, 'resize', 'VERIFY_RESIZE', {
            'flavorRef': self._create_flavor(vcpu=2, disk=1, ephemeral=0)})
        self.assertIn('revert', self.refusal(server, 'reassign', TO_BOB))

    def test_it_can_be_repeated_wherever_it_was_interrupted(self):
        servers = [self.boot() for _ in range(4)]
        self.orphan(server=servers[0])
        for server, (target, error, status) in zip(servers, (
            ('nova.objects.RequestSpec.save', OSError, 500),
            (f'{PLACEMENT}.put', ks_exceptions.ConnectFailure, 503),
            ('nova_lifecycle.adapters.nova.servers.swap', OSError, 500),
            ('nova_lifecycle.orphans.quarantine.lift', OSError, 500),
        ), strict=True):
            with self.failing(target, error):
                self.order(server, 'reassign', TO_BOB, status)
            self.order(server, 'reassign', TO_BOB)
            self.assert_user(base.BOB, server)
        self.assertEqual({}, self.findings())

    def test_one_that_is_not_repeated_is_undone_and_never_trashed(self):
        server = self.approved()
        with self.failing(f'{PLACEMENT}.get', ks_exceptions.ConnectFailure):
            self.order(server, 'reassign', TO_BOB, 503)
        self.assertEqual(base.BOB, objects.RequestSpec.get_by_instance_uuid(
            self.ctxt, server['id']).user_id)
        self.end_grace()
        self.assert_user(base.ALICE, server)
        self.assert_state(server, 'quarantined', 'SHUTOFF', locked=True)
        self.assertIn('interrupted', self.finding(server)['note'])

    def test_one_that_died_after_its_last_write_is_finished(self):
        server = self.quarantined()
        with mock.patch.object(reconcile, 'follow_reassign'):
            self.order(server, 'reassign', TO_BOB)
        self.scan()
        self.assert_user(base.BOB, server)
        self.assert_state(server, None, 'ACTIVE', locked=False)
        self.assertEqual(['reassigned'], self.steps_announced()[2:])

    def test_a_task_that_begins_midway_stops_it(self):
        server = self.orphan()
        write = ownership.write_records

        def write_then_shelve(*args):
            write(*args)
            with self.lost_cast('shelve_instance'):
                self.admin_does(server, 'shelve')

        with mock.patch.object(ownership, 'write_records', write_then_shelve):
            self.assertIn(
                'try again', self.refusal(server, 'reassign', TO_BOB))
        self.run_workers()
        self.assert_user(base.ALICE, server)
