# SPDX-License-Identifier: Apache-2.0
"""The config drive with a real Glance, judged by the guest's console."""

import subprocess

from nova_lifecycle.tests.sandbox import base


class ConfigDriveTest(base.SandboxTestCase):

    def create_image(self, connection, value, **fields):
        """Return the ID of a copy of ``tiny`` with that img_config_drive."""
        tiny = self.admin.image.find_image('tiny')
        images = connection.image
        image_id = images.post('/images', json={
            'name': self.unique_name(), 'img_config_drive': value,
            'disk_format': tiny.disk_format, 'container_format': 'bare',
            **fields}).json()['id']
        self.addCleanup(images.delete_image, image_id)
        images.put(
            f'/images/{image_id}/file', raise_exc=True,
            data=self.admin.image.download_image(tiny).content,
            headers={'Content-Type': 'application/octet-stream'})
        return image_id

    def test_drive_is_there_after_an_offload_though_the_image_went_bad(self):
        image_id = self.create_image(self.demo, 'mandatory')
        server = self.create_server(image=image_id)
        self.wait_until(lambda: self.boots(server), 'the first boot')
        # This is the SDK's name for img_config_drive.
        image = self.demo.image.update_image(
            self.demo.image.get_image(image_id), needs_config_drive='yes')
        self.assertEqual('yes', image.needs_config_drive)

        self.demo.compute.post(
            f'/servers/{server.id}/action', raise_exc=True,
            json={'os-stop': {'lifecycle:mode': 'offload'}},
            headers={'OpenStack-Nova-Lifecycle-API-Version': '1.0'})
        self.wait_for_status(server, 'SHELVED_OFFLOADED')
        self.demo.compute.start_server(server)
        self.wait_for_status(server, 'ACTIVE')

        boot = self.wait_until(lambda: self.boots(server))[-1]
        self.assertEqual((2, server.id), (boot.number, boot.meta_data['uuid']))

    def test_check_lists_every_project_s_bad_images(self):
        good = self.create_image(self.demo, 'mandatory')
        bad = [
            self.create_image(self.demo, 'Mandatory'),
            self.create_image(self.alt_demo, 'yes', os_hidden=True),
            self.create_image(self.alt_demo, 'no', visibility='community'),
        ]
        done = subprocess.run(
            [base.SCRIPTS / 'nova-lifecycle', 'check', '--config-file',
             self.sandbox.paths.conf('nova')],
            capture_output=True, text=True, timeout=base.TIMEOUT)
        self.assertEqual(1, done.returncode, done.stdout + done.stderr)
        for image_id in bad:
            self.assertIn(image_id, done.stdout)
        self.assertNotIn(good, done.stdout)
