# SPDX-License-Identifier: Apache-2.0
"""The trash."""

import datetime

from tempest.common import waiters
from tempest.lib import decorators
from tempest.lib import exceptions

from nova_lifecycle_tempest.tests import base


class TrashTest(base.LifecycleTest):

    feature = 'trash'
    credentials = ['primary', 'alt', 'admin']

    def trash(self, server_id):
        self.servers_client.delete_server(server_id)
        self.wait_until(
            lambda: self.trash_status(server_id) == 'trashed', 'the trash')

    def restore(self, server_id, status):
        self.servers_client.restore_soft_deleted_server(server_id)
        self.wait_until(
            lambda: not self.trash_status(server_id), 'the restore')
        self.wait_for_status(server_id, status)

    def listed(self, client):
        return [entry['id'] for entry in client.list_trash()['servers']]

    def set_retention(self, **fields):
        project_id = self.servers_client.project_id
        self.admin_client.update_retention(project_id, **fields)
        self.addCleanup(self.admin_client.delete_retention, project_id)

    def assert_purged(self, server_id):
        self.wait_until_gone(server_id)
        self.assertEqual([], self.ports(server_id))
        self.wait_until(
            lambda: not self.allocations(server_id), 'its allocation to go')
        self.assertNotIn(server_id, self.listed(self.client))

    @decorators.idempotent_id('16f0a9c4-6676-49c9-afa3-755043dd9798')
    def test_delete_and_restore(self):
        self.set_retention(attachments='keep')
        server_id = self.boot()
        held = self.addresses(server_id), self.allocations(server_id).keys()

        self.trash(server_id)
        for call in (
            self.servers_client.show_server, self.servers_client.delete_server,
        ):
            self.assertRaises(exceptions.NotFound, call, server_id)
        self.assertEqual('SOFT_DELETED', self.show(server_id)['status'])
        entry = self.client.show_trash(server_id)['server']
        self.assertEqual(self.servers_client.user_id, entry['deleted_by'])
        self.assertGreater(entry['purge_at'], entry['deleted_at'])
        self.assertEqual(
            held,
            (self.addresses(server_id), self.allocations(server_id).keys()))

        self.restore(server_id, 'ACTIVE')
        self.assertNotIn(server_id, self.listed(self.client))

    @decorators.idempotent_id('303feff9-2ff1-4ec1-b826-0e3dcb3907e4')
    def test_release_and_restore(self):
        def interfaces():
            return [
                (port['mac_address'], port['fixed_ips'],
                 port['security_groups'])
                for port in self.ports(server_id)]

        self.set_retention(attachments='release')
        server_id = self.boot()
        before = interfaces()
        self.assertNotEmpty(before)

        self.servers_client.delete_server(server_id)
        waiters.wait_for_server_termination(
            self.admin_servers_client, server_id)
        self.assertEqual([], interfaces())
        self.assertIn(server_id, self.listed(self.client))

        self.restore(server_id, 'ACTIVE')
        self.assertEqual(before, interfaces())

    @decorators.idempotent_id('99271603-411b-4129-a4bc-c0fd22b95ccf')
    def test_restore_gives_back_the_earlier_state(self):
        server_id = self.boot()
        self.stop(server_id)
        self.trash(server_id)
        self.restore(server_id, 'SHUTOFF')

        self.client.server_action(
            server_id, 'os-stop', {'lifecycle:mode': 'offload'})
        self.wait_for_status(server_id, 'SHELVED_OFFLOADED')
        self.trash(server_id)
        self.restore(server_id, 'SHELVED_OFFLOADED')
        self.servers_client.unshelve_server(server_id)
        self.wait_for_status(server_id, 'ACTIVE')

    @decorators.attr(type=['negative'])
    @decorators.idempotent_id('f5a99453-93b2-400d-808e-8a3c561325e0')
    def test_members_see_only_their_own(self):
        server_id = self.boot()
        self.trash(server_id)
        other = self.os_alt.lifecycle_v1.LifecycleClient()

        self.assertIn(server_id, self.listed(self.client))
        self.assertNotIn(server_id, self.listed(other))
        self.assertRaises(exceptions.NotFound, other.show_trash, server_id)
        self.assertRaises(
            exceptions.NotFound, other.server_action, server_id, 'restore')
        self.assertRaises(
            exceptions.Forbidden, other.list_trash, all_projects='true')
        self.assertRaises(
            exceptions.Forbidden, self.client.update_trash, server_id,
            held=True)

    @decorators.idempotent_id('550f6b5d-ddb9-4c42-a8d1-69f864430065')
    def test_hold_blocks_a_purge(self):
        server_id = self.boot()
        self.trash(server_id)
        self.admin_client.update_trash(server_id, held=True)
        try:
            self.assertRaises(
                exceptions.Conflict, self.servers_client.force_delete_server,
                server_id)
        finally:
            self.admin_client.update_trash(server_id, held=False)
        self.servers_client.force_delete_server(server_id)
        self.assert_purged(server_id)

    @decorators.attr(type='slow')
    @decorators.idempotent_id('db201719-883b-4bdc-af1a-68614d667ba8')
    def test_purge_at_the_deadline(self):
        server_id = self.boot()
        self.trash(server_id)
        soon = (
            datetime.datetime.now(datetime.UTC) +
            datetime.timedelta(seconds=15))
        self.admin_client.update_trash(server_id, purge_at=soon.isoformat())
        self.assert_purged(server_id)

    @decorators.idempotent_id('a6972c23-600e-46d3-a4bd-db4a2a194636')
    def test_retention_of_a_project(self):
        self.set_retention(seconds=36 * 3600)
        server_id = self.boot()
        self.trash(server_id)
        entry = self.client.show_trash(server_id)['server']
        parse = datetime.datetime.fromisoformat
        self.assertEqual(
            datetime.timedelta(hours=36),
            parse(entry['purge_at']) - parse(entry['deleted_at']))

    @decorators.idempotent_id('35f6a6d1-b36e-4ac1-8696-429ec69d3e7c')
    def test_retention_of_zero_deletes_at_once(self):
        self.set_retention(seconds=0)
        server_id = self.boot()
        self.servers_client.delete_server(server_id)
        self.assert_purged(server_id)
