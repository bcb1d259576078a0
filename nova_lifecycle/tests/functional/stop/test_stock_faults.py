# SPDX-License-Identifier: Apache-2.0
"""Where stock Nova's stop, shelve and unshelve go wrong.

``LIFECYCLE_TEST_STOCK=1`` runs these with no plugin, and with shelve and
unshelve in the place of an offloading stop and its start. Each then fails.
"""

import contextlib
from unittest import mock

from nova import exception

from nova_lifecycle.tests.functional import base as functional
from nova_lifecycle.tests.functional.stop import base


class StockFaultsTest(base.PowerTestCase):

    def free_host(self, server, mode='offload'):
        if functional.STOCK:
            self.act(server, 'shelve')
        else:
            self.stop(server, mode)

    def bring_back(self, server):
        self.act(server, 'unshelve' if functional.STOCK else 'os-start')

    def settled(self, server):
        self.until(lambda: not self.instance(server).task_state)
        return self.show(server)['status']

    def offloaded(self, **kwargs):
        server = self.boot(**kwargs)
        self.free_host(server)
        self.wait_offloaded(server)
        return server

    def test_stop_frees_the_allocation(self):
        server = self.boot()
        self.stop(server)
        self.assertEqual(base.OFFLOADED, self.settled(server))
        self.assert_offloaded(server)

    def test_offloaded_server_starts(self):
        self.assert_starts_whole(self.offloaded())

    def assert_auto_retains(self, server):
        self.set_options(stop_mode='offload')
        self.free_host(server, 'auto')
        self.assertEqual('SHUTOFF', self.settled(server))
        self.assert_stopped_on_host(server)

    def test_ephemeral_disk_is_retained(self):
        self.assert_auto_retains(
            self.boot(flavorRef=self.flavor_with(ephemeral=1)))

    def test_uefi_variables_are_retained(self):
        self.assert_auto_retains(
            self.boot(imageRef=self.image(hw_firmware_type='uefi')))

    def test_image_clean_up_spares_the_snapshot(self):
        server = self.offloaded()
        (snapshot,) = self.snapshots()
        with contextlib.suppress(exception.ImageNotAuthorized):
            self.glance.delete(None, snapshot['id'])
        self.assertEqual([snapshot], self.snapshots())
        self.assertIs(True, snapshot['os_hidden'])
        self.assert_starts_whole(server)

    def test_failed_upload_leaves_no_image(self):
        server = self.boot()
        with mock.patch.object(
            self.DRIVER, 'snapshot',
            side_effect=exception.ImageQuotaExceeded(image_id='snapshot'),
        ):
            self.free_host(server)
            self.settled(server)
        self.assertEqual([], self.snapshots())
        self.assert_stopped_on_host(server)
        self.assertRegex(self.reason(server), 'Not offloaded.*[Qq]uota')
        self.assert_starts_whole(server)

    def test_owner_reads_why_there_is_no_room(self):
        server = self.offloaded()
        self.disable(*self.HOSTS)
        self.bring_back(server)
        self.assertIn('No valid host', self.reason(server))
        self.assert_offloaded(server)
        self.enable(*self.HOSTS)
        self.assert_starts_whole(server)

    def test_lost_cast_and_a_restart(self):
        server = self.boot()
        with self.lost_cast('shelve_instance'):
            self.free_host(server)
        self.restart_host(server[base.HOST])
        self.run_workers()
        self.assertIsNone(self.show(server)[base.TASK_STATE])
        self.assert_stopped_on_host(server)
        self.assert_starts_whole(server)

    def assert_comes_back_to_host1(self):
        self.disable('host2')
        server = self.boot()
        self.boot()
        self.enable('host2')
        self.free_host(server)
        self.wait_offloaded(server)
        # host2 is empty, so the weighers prefer it.
        self.bring_back(server)
        shown = self.wait(server, 'ACTIVE')
        self.assertEqual(server[base.ZONE], shown[base.ZONE])
        self.assertIsNone(shown['pinned_availability_zone'])

    def test_same_zone(self):
        self.zone('east', 'host1')
        self.zone('west', 'host2')
        self.assert_comes_back_to_host1()

    def test_same_zone_when_that_is_the_default(self):
        self.zone('west', 'host2')
        self.assert_comes_back_to_host1()
