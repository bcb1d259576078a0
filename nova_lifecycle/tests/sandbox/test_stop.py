# SPDX-License-Identifier: Apache-2.0
"""Offload through the real client, with real Glance and Neutron."""

from openstack import exceptions

from nova_lifecycle.tests.sandbox import base

OFFLOADED = 'SHELVED_OFFLOADED'


class OffloadTest(base.SandboxTestCase):

    def snapshots(self, server):
        return [image for hidden in (True, False)
                for image in self.admin.image.images(is_hidden=hidden)
                if image.instance_uuid == server.id]

    def assert_starts_with_its_disk(self, server, disk):
        self.demo.compute.start_server(server.id)
        started = self.wait_for_status(server, 'ACTIVE')
        self.assertEqual(disk, self.boots(server)[-1].disk)
        self.assertEqual(server.addresses, started.addresses)
        self.wait_until(lambda: not self.snapshots(server), 'no snapshot')

    def test_members_clean_up_spares_the_snapshot(self):
        server = self.create_server()
        disk = self.boots(server)[-1].disk
        self.openstack(
            'server', 'stop', '--mode', 'offload', '--wait', server.name)
        self.assertEqual(
            OFFLOADED, self.demo.compute.get_server(server.id).status)

        (snapshot,) = self.snapshots(server)
        self.assertEqual((True, True, 'active'), (
            snapshot.is_protected, snapshot.is_hidden, snapshot.status))
        self.assertNotIn(
            snapshot.id, [image.id for image in self.demo.image.images()])
        self.assertRaises(exceptions.ForbiddenException,
                          self.demo.image.delete_image, snapshot.id)
        self.assert_starts_with_its_disk(server, disk)

    def test_admins_offload_belongs_to_the_owner(self):
        server = self.create_server()
        disk = self.boots(server)[-1].disk
        self.demo.compute.stop_server(server.id)
        self.wait_for_status(server, 'SHUTOFF')
        rows = self.openstack_json('server', 'stopped', 'list', cloud='admin')
        self.assertEqual(
            [[]], [row['Blockers'] for row in rows if row['ID'] == server.id])

        self.openstack('server', 'stop', '--mode', 'offload', '--wait',
                       server.id, cloud='admin')
        (snapshot,) = self.snapshots(server)
        self.assertEqual((server.project_id, 'private'),
                         (snapshot.owner, snapshot.visibility))
        self.assert_starts_with_its_disk(server, disk)

    def test_suspend_asks_first_and_force_delete_takes_the_snapshot(self):
        server = self.create_server()
        suspend = ('server', 'suspend', '--mode', 'offload', server.id)
        refused = self.run_openstack(*suspend)
        self.assertEqual(1, refused.returncode)
        self.assertIn('--accept-loss', refused.stderr)

        self.openstack(*suspend, '--accept-loss', '--wait')
        self.assertEqual(1, len(self.snapshots(server)))
        self.demo.compute.delete_server(server.id, force=True)
        self.wait_until(lambda: not self.snapshots(server), 'no snapshot')
