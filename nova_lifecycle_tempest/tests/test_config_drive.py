# SPDX-License-Identifier: Apache-2.0
"""The config drive rule, as the API shows it."""

import io

from tempest.common import waiters
from tempest import config
from tempest.lib.common.utils import data_utils
from tempest.lib import decorators
from tempest.lib import exceptions
import testtools

from nova_lifecycle_tempest.tests import base

CONF = config.CONF


class ConfigDriveTest(base.LifecycleTest):

    feature = 'config_drive'

    def image(self, value):
        """Copy the test image, and set the property on the copy."""
        images = self.images_client
        source = images.show_image(self.image_ref)
        image_id = images.create_image(
            name=data_utils.rand_name(
                'config-drive', prefix=CONF.resource_name_prefix),
            img_config_drive=value,
            **{key: item for key, item in source.items()
               if key.endswith('_format') or key.startswith('hw_')})['id']
        self.addCleanup(images.delete_image, image_id)
        images.store_image_file(
            image_id, io.BytesIO(images.show_image_file(self.image_ref).data))
        waiters.wait_for_image_status(images, image_id, 'active')
        return image_id

    def has_drive(self, server_id):
        return self.show(server_id)['config_drive'] == 'True'

    def boot_without_drive(self):
        server_id = self.boot(image_id=self.image('optional'))
        if self.has_drive(server_id):
            self.skipTest('The host forces a config drive')
        return server_id

    @decorators.idempotent_id('947809a0-b7c6-45ac-be2e-56c5cd039eab')
    def test_request_asks(self):
        self.assertTrue(self.has_drive(
            self.boot(image_id=self.image('optional'), config_drive=True)))

    @decorators.idempotent_id('26150a04-35a2-49e8-abab-c208f16ec43a')
    def test_image_asks_and_the_drive_outlasts_an_offload(self):
        server_id = self.boot(
            image_id=self.image('mandatory'), config_drive=False)
        self.assertTrue(self.has_drive(server_id))
        self.client.server_action(
            server_id, 'os-stop', {'lifecycle:mode': 'offload'})
        self.wait_for_status(server_id, 'SHELVED_OFFLOADED')
        self.servers_client.start_server(server_id)
        self.wait_for_status(server_id, 'ACTIVE')
        self.assertTrue(self.has_drive(server_id))

    @decorators.idempotent_id('88db8f1e-cdc0-4807-8795-97a8fcd11393')
    def test_rebuild_to_a_mandatory_image(self):
        image_id = self.image('mandatory')
        server_id = self.boot_without_drive()
        self.servers_client.rebuild_server(server_id, image_id)
        self.wait_for_status(server_id, 'ACTIVE')
        self.assertTrue(self.has_drive(server_id))

    @testtools.skipUnless(
        CONF.compute_feature_enabled.rescue, 'Rescue is not available')
    @decorators.idempotent_id('99f20c25-91f4-4f1a-97c2-cfb51c4d1a2b')
    def test_rescue_with_a_mandatory_image(self):
        image_id = self.image('mandatory')
        server_id = self.boot_without_drive()
        self.servers_client.rescue_server(server_id, rescue_image_ref=image_id)
        self.wait_for_status(server_id, 'RESCUE')
        self.assertTrue(self.has_drive(server_id))

        self.servers_client.unrescue_server(server_id)
        self.wait_for_status(server_id, 'ACTIVE')
        self.assertFalse(self.has_drive(server_id))
        self.servers_client.reboot_server(server_id, type='HARD')
        self.wait_for_status(server_id, 'ACTIVE')

    @decorators.attr(type=['negative'])
    @decorators.idempotent_id('5b58c803-5a00-40bc-a81c-a83f31b76d4b')
    def test_bad_value_is_refused_by_name(self):
        bad = self.image('Mandatory')
        server_id = self.boot()
        servers = self.servers_client
        for call in (
            lambda: self.boot(image_id=bad),
            lambda: servers.rebuild_server(server_id, bad),
            lambda: servers.rescue_server(server_id, rescue_image_ref=bad),
        ):
            error = self.assertRaises(exceptions.BadRequest, call)
            for word in (bad, 'img_config_drive', 'optional', 'mandatory'):
                self.assertIn(word, str(error))
        self.assertEqual('ACTIVE', self.show(server_id)['status'])
