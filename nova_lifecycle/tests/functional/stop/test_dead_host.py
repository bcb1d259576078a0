# SPDX-License-Identifier: Apache-2.0
"""A host that dies while it frees or spawns a server does not hold it."""

from nova_lifecycle.tests.functional.stop import base


class DeadHostTest(base.PowerTestCase):

    def assert_freed_from(self, host, server):
        self.computes[host].stop()
        self.run_workers()
        self.assertIsNotNone(self.instance(server).task_state)
        self.force_down(host)
        self.run_workers()
        self.wait_offloaded(server)
        self.assertEqual({}, self.allocations(server))
        self.assertEqual([None], [
            port.get('binding:host_id') for port in self.ports(server)])

    def assert_nothing_on(self, host, server):
        self.recover_host(host)
        self.run_workers()
        self.assertNotIn(server['id'], self.driver(host).instances)
        self.assertNotIn((host, server['id']), self.storage.disks)

    def test_while_freeing(self):
        server = self.boot_with_port(host='host1')
        with self.killed_at(self.DRIVER, 'destroy'):
            self.stop(server)
        self.assert_freed_from('host1', server)
        self.assertEqual('host2', self.start(server)[base.HOST])
        self.assert_nothing_on('host1', server)
        self.assert_disk_whole(server)

    def test_while_spawning(self):
        server = self.offload(self.boot_with_port())
        self.disable('host2')
        with self.killed_at(self.DRIVER, 'spawn', after=True):
            self.act(server, 'os-start')
        self.enable('host2')
        self.assert_freed_from('host1', server)
        self.assertIn('new host is down', self.reason(server))
        self.assert_nothing_on('host1', server)
        self.assert_starts_whole(server)
