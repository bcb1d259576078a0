# SPDX-License-Identifier: Apache-2.0
"""A stop that frees the host."""

from tempest.lib import decorators
from tempest.lib import exceptions

from nova_lifecycle_tempest.tests import base


class StopTest(base.LifecycleTest):

    feature = 'stop_mode'

    def stop_in_mode(self, server_id, mode, status, **more):
        self.client.server_action(
            server_id, 'os-stop', {'lifecycle:mode': mode, **more})
        self.wait_for_status(server_id, status)

    def start(self, server_id):
        self.servers_client.start_server(server_id)
        self.wait_for_status(server_id, 'ACTIVE')

    @decorators.idempotent_id('1eef49a7-0a9e-4681-8e4b-f51861395a33')
    def test_offload_frees_the_host_and_a_plain_start_returns(self):
        server_id = self.boot()
        addresses = self.addresses(server_id)

        self.stop_in_mode(server_id, 'offload', 'SHELVED_OFFLOADED')
        self.wait_until(
            lambda: not self.allocations(server_id), 'its allocation to go')

        self.start(server_id)
        self.assertNotEmpty(self.allocations(server_id))
        self.assertEqual(addresses, self.addresses(server_id))

    @decorators.idempotent_id('70b060fc-28c2-47b6-83e6-133431221d39')
    def test_retain_and_a_plain_stop_keep_the_host(self):
        server_id = self.boot()
        self.stop_in_mode(server_id, 'retain', 'SHUTOFF')
        self.assertNotEmpty(self.allocations(server_id))
        self.start(server_id)
        self.stop(server_id)
        self.assertNotEmpty(self.allocations(server_id))

    @decorators.idempotent_id('211f4091-5572-4487-9542-56acdd056871')
    def test_ephemeral_disk_is_not_lost_unasked(self):
        like = self.flavors_client.show_flavor(self.flavor_ref)['flavor']
        flavor = self.create_flavor(
            like['ram'], like['vcpus'], like['disk'], ephemeral=1)
        self.admin_flavors_client.set_flavor_extra_spec(
            flavor['id'], **{'lifecycle:stop_mode': 'offload'})
        server_id = self.boot(flavor=flavor['id'])

        error = self.assertRaises(
            exceptions.Conflict, self.stop_in_mode, server_id, 'offload', None)
        self.assertIn('ephemeral', str(error))
        self.stop_in_mode(server_id, 'auto', 'SHUTOFF')
        self.stop_in_mode(
            server_id, 'offload', 'SHELVED_OFFLOADED',
            **{'lifecycle:accept_loss': True})

    @decorators.attr(type=['negative'])
    @decorators.idempotent_id('5523b294-d41b-42d7-8e0e-7ad769fb9d73')
    def test_bad_requests_leave_the_server_running(self):
        server_id = self.boot()
        for mode, version in (('hibernate', '1.0'), ('offload', None)):
            self.assertRaises(
                exceptions.BadRequest, self.client.server_action, server_id,
                'os-stop', {'lifecycle:mode': mode}, version)
        # A suspended server's memory would be lost.
        self.assertRaises(
            exceptions.Conflict, self.client.server_action, server_id,
            'suspend', {'lifecycle:mode': 'offload'})
        server = self.show(server_id)
        self.assertEqual(
            ('ACTIVE', None),
            (server['status'], server['OS-EXT-STS:task_state']))
