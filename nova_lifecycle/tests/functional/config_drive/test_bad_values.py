# SPDX-License-Identifier: Apache-2.0
"""A bad value is refused in a new request, and strands no server."""

from nova_lifecycle.tests.functional.config_drive import base

BAD_VALUES = ('yes', 'Mandatory', ' mandatory ', '', '%(image)s\n')


class RefusedTest(base.ConfigDriveTestCase):

    def test_create(self):
        for value in BAD_VALUES:
            image_id = self.image(value)
            self.assert_refused(self.create(image_id), image_id, value)
        self.assertEqual([], self.api.get_servers())

    def test_boot_from_volume(self):
        image_id = self.image('yes')
        self.assert_refused(
            self.create(
                **self.volume(image_id=image_id, img_config_drive='yes')),
            f'{image_id}, as stored with volume '
            f'{self.cinder.IMAGE_BACKED_VOL}', 'yes')
        self.assert_refused(
            self.create('', block_device_mapping_v2=[{
                'source_type': 'image', 'destination_type': 'volume',
                'uuid': image_id, 'volume_size': 1, 'boot_index': 0}]),
            image_id, 'yes')
        self.assertFalse(any(self.cinder.volume_to_attachment.values()))

    def _test_action(self, name, key):
        server = self.boot(self.image())
        for value in BAD_VALUES:
            image_id = self.image(value)
            self.assert_refused(
                self.action(server, name, {key: image_id}), image_id, value)
        self.assertEqual(server, self.api.get_server(server['id']))

    def test_rebuild(self):
        self._test_action('rebuild', 'imageRef')

    def test_rescue(self):
        self._test_action('rescue', 'rescue_image_ref')

    def test_long_value_is_cut_short(self):
        response = self.create(self.image('x' * 60000))
        self.assertEqual(400, response.status_code)
        self.assertLess(len(response.text), 400)


class NeverStrandedTest(base.ConfigDriveTestCase):

    def _use_in_every_way(self, server):
        self.act(server, 'os-stop', then='SHUTOFF')
        self.act(server, 'os-start')
        stable = self.image(**base.STABLE_RESCUE)
        for rescue in ({}, {'rescue_image_ref': stable}):
            self.act(server, 'rescue', rescue, 'RESCUE')
            self.act(server, 'unrescue')
        self.act(server, 'shelve', then='SHELVED_OFFLOADED')
        self.act(server, 'unshelve')
        self.resize(server)
        self.act(server, 'confirmResize')
        self.assert_drive(True, server)
        self._delete_server(server)

    def test_image_goes_bad(self):
        image_id = self.image('mandatory')
        server = self.boot(image_id)
        self.set_image_value(image_id, 'yes')
        self._use_in_every_way(server)

    def test_stored_value_is_bad(self):
        server = self.boot(self.image('mandatory'))
        self.store_value(server, 'yes')
        self._use_in_every_way(server)

    def test_evacuate_and_rebuild_with_a_bad_stored_value(self):
        image_id = self.image('mandatory')
        server = self.boot(image_id)
        self.set_image_value(image_id, 'yes')
        self.store_value(server, 'yes')
        self.evacuate(server)
        self.assert_drive(True, server)
        self.act(server, 'os-start')
        self.act(server, 'rebuild', {'imageRef': self.image()})

    def test_rescue_image_goes_bad_during_the_rescue(self):
        server = self.boot(self.image())
        image_id = self.image('mandatory')
        self.act(server, 'rescue', {'rescue_image_ref': image_id}, 'RESCUE')
        self.set_image_value(image_id, 'yes')
        self.act(server, 'unrescue')
        self.assert_drive(False, server)

    def test_shelve_snapshot_goes_bad(self):
        server = self.boot(self.image('mandatory'))
        before = set(self.glance.images)
        self.act(server, 'shelve', then='SHELVED_OFFLOADED')
        (snapshot,) = set(self.glance.images) - before
        self.set_image_value(snapshot, 'yes')
        self.act(server, 'unshelve')
        self.assert_drive(True, server)

    def test_volume_metadata_goes_bad(self):
        server = self.boot(**self.volume(img_config_drive='mandatory'))
        self.volume(img_config_drive='yes')
        stable = self.image(**base.STABLE_RESCUE)
        self.act(server, 'rescue', {'rescue_image_ref': stable}, 'RESCUE')
        self.act(server, 'unrescue')
        self.evacuate(server)
        self.assert_drive(True, server)
