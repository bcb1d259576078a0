# SPDX-License-Identifier: Apache-2.0
"""Servers whose owner was deleted."""

from tempest import clients
from tempest.common import credentials_factory
from tempest import config
from tempest.lib.common.utils import data_utils
from tempest.lib.common.utils import test_utils
from tempest.lib import decorators
from tempest.lib import exceptions

from nova_lifecycle_tempest.tests import base

CONF = config.CONF


# A scan covers the cloud, and stops if other tests delete many owners.
@decorators.serial
class OrphansTest(base.LifecycleTest):

    feature = 'orphans'
    # For the "locked" field.
    min_microversion = '2.9'

    def orphan(self):
        """Boot a server as a teammate, delete the teammate, and scan."""
        users, roles = (
            self.os_admin.users_v3_client, self.os_admin.roles_v3_client)
        project_id = self.servers_client.project_id
        password = data_utils.rand_password()
        user = users.create_user(
            name=data_utils.rand_name(
                'leaver', prefix=CONF.resource_name_prefix),
            password=password)['user']
        self.addCleanup(
            test_utils.call_and_ignore_notfound_exc, users.delete_user,
            user['id'])
        (member,) = roles.list_roles(name='member')['roles']
        roles.create_user_role_on_project(project_id, user['id'], member['id'])
        server_id = self.boot(clients.Manager(
            credentials_factory.get_credentials(
                user_id=user['id'], password=password, project_id=project_id)))

        users.delete_user(user['id'])
        self.scan()
        return server_id

    def scan(self):
        scan = self.admin_client.create_orphan_scan()['orphan_scan']

        def is_over():
            scan.update(
                self.admin_client.show_orphan_scan(scan['id'])['orphan_scan'])
            return scan['status'] != 'running'

        self.wait_until(is_over, 'the scan to end')
        self.assertEqual('done', scan['status'], scan)

    def finding(self, server_id):
        found = self.admin_client.list_orphans(
            project_id=self.servers_client.project_id)['orphans']
        return {each['server_id']: each for each in found}.get(server_id)

    def act(self, server_id, action, status, locked):
        self.admin_client.orphan_action(server_id, action)
        self.wait_for_status(server_id, status)
        self.assertEqual(locked, self.show(server_id)['locked'])

    @decorators.idempotent_id('9f57c3f3-1eff-4dda-b4b7-af979ccaad33')
    def test_scan_quarantine_release_and_reassign(self):
        owned = self.boot()
        server_id = self.orphan()
        self.assertIsNone(self.finding(owned))
        finding = self.finding(server_id)
        self.assertEqual(
            ('user_deleted', 'found'), (finding['reason'], finding['status']))
        self.assertEqual('ACTIVE', self.show(server_id)['status'])

        self.act(server_id, 'quarantine', 'SHUTOFF', locked=True)
        self.assertEqual('quarantined', self.finding(server_id)['status'])
        self.act(server_id, 'release', 'ACTIVE', locked=False)

        heir = self.servers_client.user_id
        self.admin_client.orphan_action(
            server_id, 'reassign', {'user_id': heir})
        self.assertEqual(heir, self.show(server_id)['user_id'])
        self.scan()
        self.assertIsNone(self.finding(server_id))

    @decorators.idempotent_id('ce62a9ca-0d77-4e25-ac84-c6dbd7cdea88')
    def test_approval_follows_quarantine_and_destroys_nothing(self):
        if not self.features['trash']:
            self.skipTest('Approval needs the trash')
        server_id = self.orphan()
        self.assertRaises(
            exceptions.Conflict, self.admin_client.orphan_action, server_id,
            'approve')
        self.act(server_id, 'quarantine', 'SHUTOFF', locked=True)
        self.admin_client.orphan_action(server_id, 'approve')
        # Which of the two depends on the cloud's grace period.
        self.assertIn(
            self.finding(server_id)['status'], ('approved', 'trashed'))
        self.assertNotEmpty(self.allocations(server_id))

    @decorators.attr(type=['negative'])
    @decorators.idempotent_id('5e6511b8-280a-4eb5-b623-bfd9bde636c7')
    def test_members_are_refused(self):
        self.assertRaises(exceptions.Forbidden, self.client.create_orphan_scan)
        self.assertRaises(exceptions.Forbidden, self.client.list_orphans)
