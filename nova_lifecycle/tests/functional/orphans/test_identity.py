# SPDX-License-Identifier: Apache-2.0
"""Federated and LDAP users, and credentials in another section."""

from nova_lifecycle.tests.functional.orphans import base
from nova_lifecycle.tests.functional.orphans import keystone


class IdentityTest(base.OrphanTestCase):

    def test_a_group_that_a_mapping_may_fill_reaches_the_project(self):
        self.keystone.add('project', 'top', parent_id='default')
        self.keystone.add('project', 'parent', parent_id='top')
        self.keystone.add('project', base.PROJECT, parent_id='parent')
        server = self.orphan()
        own = ('project', base.PROJECT, False)
        for providers, role, reachable in (
            ([], own, False),
            ([False], own, False),
            ([True], ('project', base.PROJECT, True), False),
            ([True], ('project', 'parent', False), False),
            ([True], ('domain', 'default', False), False),
            ([True], ('project', 'top', True), True),
            ([True], ('domain', 'default', True), True),
            ([False, True], own, True),
        ):
            self.keystone.identity_providers = [
                {'enabled': enabled} for enabled in providers]
            self.keystone.group_roles = [role]
            self.scan()
            self.assertEqual(
                reachable, self.finding(server)['reachable'], role)

        self.configure(orphan_user_deleted_policy='quarantine')
        self.scan()
        self.keystone.interfere = lambda path: (
            'FEDERATION' in path and keystone.error(500, 'Unwell'))
        self.scan('failed')
        self.assert_state(server, 'found', 'ACTIVE', False)

    def test_a_federated_user_can_be_given_a_server(self):
        server = self.orphan()
        self.keystone.identity_providers = [{'enabled': True}]
        self.keystone.add('user', 'local')
        for user in ('member', 'outsider', 'expired'):
            self.keystone.add('user', user, federated=[{'idp_id': 'sso'}])
        self.assertIn('has no role', self.refusal(
            server, 'reassign', {'user_id': 'expired'}, 400))

        self.keystone.group_roles = [('project', base.PROJECT, False)]
        self.keystone.mapped_group = {'member': 'staff', 'outsider': 'guests'}
        for user in ('local', 'outsider'):
            self.assertIn('has no role', self.refusal(
                server, 'reassign', {'user_id': user}, 400))
        self.assertNotIn('federated', str(self.order(
            server, 'reassign', {'user_id': 'member', 'dry_run': True}, 200)))
        self.assertIn('federated', str(self.order(
            server, 'reassign', {'user_id': 'expired'})['warnings']))
        self.assertEqual({'expired'}, self.recorded_users(server))

    def test_an_ldap_user_whose_mapping_was_purged_is_not_deleted(self):
        user = 'a' * 64
        server = self.boot(api=self.member(base.PROJECT, user))
        self.keystone.unmapped = {user}
        self.assertEqual([], self.scan()['vanished_users'])

        # A directory that is longer than the one page that Keystone gives.
        self.keystone.delete('user', user)
        self.keystone.interfere = lambda path: path == '/v3/users' and (200, {
            'users': [{'id': 'b' * 64}], 'links': {'next': '/?marker=b'}})
        self.assertEqual([], self.scan()['vanished_users'])

        self.keystone.interfere = lambda path: None
        self.scan()
        self.assertEqual('user_deleted', self.finding(server)['reason'])

    def test_discovery_follows_auth_section(self):
        def is_on():
            return self.call('GET', 'os-lifecycle')['features']['orphans']

        self.flags(auth_type=None, auth_section='service_user',
                   group='lifecycle_auth')
        self.flags(auth_type='v3password', group='service_user')
        self.assertTrue(is_on())
        self.scan()
        self.flags(auth_section='no_such_section', group='lifecycle_auth')
        self.assertFalse(is_on())
        self.refused(409, 'POST', base.SCANS, {})
