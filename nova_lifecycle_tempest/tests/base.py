# SPDX-License-Identifier: Apache-2.0
"""What the tests share. They leave nothing behind, not even in the trash."""

from tempest.api.compute import base
from tempest.common import compute
from tempest.common import waiters
from tempest import config
from tempest.lib.common.utils import test_utils

CONF = config.CONF
HOST = 'OS-EXT-SRV-ATTR:host'


class LifecycleTest(base.BaseV2ComputeAdminTest):
    """``client`` acts as a member, and ``admin_client`` as an admin."""

    create_default_network = True

    #: The name in ``GET /os-lifecycle`` of what the class needs.
    feature = None

    @classmethod
    def skip_checks(cls):
        super().skip_checks()
        if not CONF.service_available.nova_lifecycle:
            raise cls.skipException('nova-lifecycle is not available')

    @classmethod
    def setup_clients(cls):
        super().setup_clients()
        cls.client = cls.os_primary.lifecycle_v1.LifecycleClient()
        cls.admin_client = cls.os_admin.lifecycle_v1.LifecycleClient()

    @classmethod
    def resource_setup(cls):
        super().resource_setup()
        cls.features = cls.client.discover()['features']
        if cls.feature and not cls.features[cls.feature]:
            raise cls.skipException(f'The feature {cls.feature} is off')

    def boot(self, clients=None, **fields):
        """Return the ID of a new ACTIVE server, purged when the test ends."""
        server, _all = compute.create_test_server(
            clients or self.os_primary,
            tenant_network=self.get_tenant_network(), **fields)
        self.addCleanup(self._purge, server['id'])
        self.wait_for_status(server['id'], 'ACTIVE')
        return server['id']

    def _purge(self, server_id):
        test_utils.call_and_ignore_notfound_exc(
            self.admin_servers_client.force_delete_server, server_id)
        self.wait_until_gone(server_id)

    def show(self, server_id):
        return self.admin_servers_client.show_server(server_id)['server']

    def wait_for_status(self, server_id, status):
        waiters.wait_for_server_status(
            self.admin_servers_client, server_id, status)

    def wait_until(self, condition, what):
        self.assertTrue(
            test_utils.call_until_true(
                condition, self.build_timeout, self.build_interval),
            f'Timed out waiting for {what}')

    def wait_until_gone(self, server_id):
        # Tempest's own waiter would force-delete what we wait to see purged.
        def is_gone():
            shown = test_utils.call_and_ignore_notfound_exc(
                self.show, server_id)
            return not (shown or self.trash_status(server_id))

        self.wait_until(is_gone, f'server {server_id} to be gone')

    def trash_status(self, server_id):
        reply = test_utils.call_and_ignore_notfound_exc(
            self.admin_client.show_trash, server_id)
        return reply and reply['server']['status']

    def stop(self, server_id):
        self.admin_servers_client.stop_server(server_id)
        self.wait_for_status(server_id, 'SHUTOFF')

    def allocations(self, server_id):
        return self.os_admin.placement_client.list_allocations(
            server_id)['allocations']

    def ports(self, server_id):
        return self.os_admin.ports_client.list_ports(
            device_id=server_id)['ports']

    def addresses(self, server_id):
        return {
            (port['id'], ip['ip_address'])
            for port in self.ports(server_id) for ip in port['fixed_ips']}
