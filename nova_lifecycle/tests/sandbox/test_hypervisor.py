# SPDX-License-Identifier: Apache-2.0
"""The sandbox's hosts keep and lose disks as real ones do."""

from nova_lifecycle.tests.sandbox import base


class HypervisorTest(base.SandboxTestCase):

    def assert_last_boot(self, server, number, disk):
        last = self.boots(server)[-1]
        self.assertEqual((number, disk), (last.number, last.disk))

    def evacuate(self, server):
        self.admin.compute.evacuate_server(server)
        # The status settles first; the host and the migration follow it.
        self.wait_until(lambda: any(
            migration.status == 'done' for migration
            in self.admin.compute.migrations(server_id=server.id)))
        moved = self.wait_for_status(server, 'SHUTOFF')
        self.admin.compute.start_server(server)
        self.wait_for_status(server, 'ACTIVE')
        return moved

    def test_disk_survives_power_shelving_and_moves_but_not_a_rebuild(self):
        compute = self.admin.compute
        server = self.create_server()
        (first,) = self.boots(server)
        self.assertEqual((1, None), (first.number, first.meta_data))

        compute.stop_server(server)
        self.wait_for_status(server, 'SHUTOFF')
        compute.start_server(server)
        self.wait_for_status(server, 'ACTIVE')
        self.assert_last_boot(server, 2, first.disk)

        compute.shelve_server(server)
        self.wait_for_status(server, 'SHELVED_OFFLOADED')
        self.assertFalse(
            (self.sandbox.paths.state / 'instances' / server.id).exists())
        compute.unshelve_server(server)
        self.wait_for_status(server, 'ACTIVE')
        self.assert_last_boot(server, 3, first.disk)

        compute.migrate_server(server)
        self.wait_for_status(server, 'VERIFY_RESIZE')
        compute.confirm_server_resize(server)
        source = self.wait_for_status(server, 'ACTIVE').compute_host
        self.assert_last_boot(server, 4, first.disk)

        compute.live_migrate_server(server, block_migration='auto')
        self.assertNotEqual(
            source, self.wait_for_status(server, 'ACTIVE').compute_host)
        self.assert_last_boot(server, 4, first.disk)

        compute.rebuild_server(server, server.image.id)
        self.wait_for_status(server, 'ACTIVE')
        (fresh,) = self.boots(server)
        self.assertEqual(1, fresh.number)
        self.assertNotEqual(first.disk, fresh.disk)

    def test_config_drive_is_on_the_console(self):
        server = self.create_server(config_drive=True, metadata={'a': 'b'})

        meta_data = self.boots(server)[0].meta_data
        self.assertEqual(server.id, meta_data['uuid'])
        self.assertEqual({'a': 'b'}, meta_data['meta'])

    def test_recovery_of_a_host_that_was_forced_down_alive(self):
        server = self.create_server(host='host2')
        self.addCleanup(self.sandbox.recover_host, 'host2')
        self.sandbox.client().set_forced_down('host2', True)
        self.evacuate(server)

        self.sandbox.recover_host('host2')

        self.assertNotIn(server.id, self.sandbox.cloud().guests('host2'))

    def test_failed_host_keeps_shared_disks_and_loses_local_ones(self):
        flavor = self.create_flavor({'sandbox:local_disk': 'true'})
        shared = self.create_server(host='host1')
        local = self.create_server(host='host1', flavor=flavor)
        stays = self.create_server(host='host1')
        disks = {server.id: self.boots(server)[0].disk
                 for server in (shared, local, stays)}
        self.admin.compute.pause_server(stays)
        self.wait_for_status(stays, 'PAUSED')

        self.fail_host('host1')

        self.assertNotIn('host1', self.sandbox.processes.running())
        service = self.sandbox.client().compute_services()['host1']
        self.assertEqual(
            (True, 'down'), (service['forced_down'], service['state']))
        for server in (shared, local):
            self.assertNotEqual('host1', self.evacuate(server).compute_host)

        self.sandbox.recover_host('host1')

        service = self.sandbox.client().compute_services()['host1']
        self.assertEqual(
            (False, 'up'), (service['forced_down'], service['state']))
        self.assertEqual(disks[shared.id], self.boots(shared)[-1].disk)
        self.assertNotEqual(disks[local.id], self.boots(local)[-1].disk)
        self.admin.compute.unpause_server(stays)
        self.wait_for_status(stays, 'ACTIVE')
        self.assert_last_boot(stays, 1, disks[stays.id])
