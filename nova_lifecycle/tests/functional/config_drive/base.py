# SPDX-License-Identifier: Apache-2.0
"""Nova's libvirt driver on a fake libvirt, to see a guest's real devices."""

import os
import pathlib
from unittest import mock

import fixtures
from lxml import etree
from nova import context as nova_context
from nova import objects
from nova.tests import fixtures as nova_fixtures
from nova.tests.functional.libvirt import base
from nova.virt.libvirt import driver
from nova.virt.libvirt import utils as libvirt_utils
from nova.volume import cinder
from oslo_serialization import jsonutils
from oslo_utils import uuidutils

from nova_lifecycle import testing
from nova_lifecycle.tests.functional import fast_sqlite

HOST = 'OS-EXT-SRV-ATTR:host'
STABLE_RESCUE = {'hw_rescue_bus': 'virtio', 'hw_rescue_device': 'disk'}


class ConfigDriveTestCase(base.ServersTestBase):
    """No plugin is enabled: the rule is Nova's, and holds without one."""

    microversion = 'latest'
    ADMIN_API = True

    def setUp(self):
        self.useFixture(fast_sqlite.FastSQLiteFixture())
        # By default the fixture says that a drive exists, so none is made.
        backend = nova_fixtures.LibvirtImageBackendFixture(
            exists=lambda name: not name.startswith('disk.config'))
        with mock.patch.object(
            nova_fixtures, 'LibvirtImageBackendFixture', lambda: backend,
        ):
            super().setUp()
        self.flags(instances=-1, cores=-1, ram=-1, group='quota')
        driver.LibvirtDriver._create_image.side_effect = (
            self._make_instance_directory)
        self._patch(
            'nova.virt.configdrive.ConfigDriveBuilder.make_drive',
            side_effect=lambda path: pathlib.Path(path).touch())
        self._patch('nova.virt.configdrive.ConfigDriveBuilder'
                    '.add_instance_metadata')
        self._patch('nova.virt.libvirt.driver.LibvirtDriver.snapshot')
        self._patch(
            'nova.virt.libvirt.driver.LibvirtDriver'
            '.migrate_disk_and_power_off', return_value='{}')
        self._patch(
            'nova.virt.libvirt.driver.LibvirtDriver'
            '._get_instance_disk_info_from_config', return_value=[])
        self.flavor = self._create_flavor(
            vcpu=1, memory_mb=128, disk=1, ephemeral=0)
        self.start_compute('host1')

    def _setup_services(self):
        self.useFixture(testing.InstalledNovaFixture())
        super()._setup_services()

    def _patch(self, name, **kwargs):
        self.useFixture(fixtures.MockPatch(name, **kwargs))

    def _make_instance_directory(self, context, instance, *args, **kwargs):
        os.makedirs(libvirt_utils.get_instance_path(instance), exist_ok=True)
        return False, False

    def image(self, value=None, **properties):
        if value is not None:
            properties['img_config_drive'] = value
        return self.glance.create(None, {
            'id': uuidutils.generate_uuid(), 'name': 'debian',
            'status': 'active', 'container_format': 'bare',
            'disk_format': 'raw', 'size': 1024, 'min_ram': 0, 'min_disk': 0,
            'properties': properties})['id']

    def set_image_value(self, image_id, value):
        self.glance.images[image_id]['properties']['img_config_drive'] = value

    def volume(self, **image_metadata):
        """Return the fields that boot a server from such a volume."""
        def get(context, volume_id, microversion=None):
            volume = self.cinder.fake_get(context, volume_id, microversion)
            return {**volume, 'volume_image_metadata': image_metadata}

        # The fixture's own mock, which can't be patched a second time.
        cinder.API.get.side_effect = get
        return {'imageRef': '', 'block_device_mapping_v2': [{
            'source_type': 'volume', 'destination_type': 'volume',
            'uuid': self.cinder.IMAGE_BACKED_VOL, 'boot_index': 0}]}

    def post(self, path, body):
        return self.api.api_request(
            path, method='POST', body=jsonutils.dumps(body),
            headers={'Content-Type': 'application/json'})

    def create(self, image_id=None, **fields):
        return self.post('servers', {'server': {
            'name': 'web', 'imageRef': image_id, 'flavorRef': self.flavor,
            'networks': 'none', **fields}})

    def boot(self, image_id=None, **fields):
        response = self.create(image_id, **fields)
        self.assertEqual(202, response.status_code, response.text)
        return self.wait(response.json()['server'], 'ACTIVE')

    def action(self, server, name, body=None):
        return self.post(f'servers/{server["id"]}/action', {name: body})

    def act(self, server, name, body=None, then='ACTIVE'):
        response = self.action(server, name, body)
        self.assertTrue(response.ok, response.text)
        return self.wait(server, then)

    def wait(self, server, status):
        return self._wait_for_server_parameter(
            server, {'status': status, 'OS-EXT-STS:task_state': None},
            max_retries=120)

    def evacuate(self, server):
        self.start_compute('host2')
        self.computes['host1'].stop()
        (service,) = self.api.get_services('nova-compute', 'host1')
        self.api.put_service_force_down(service['id'], True)
        self._evacuate_server(server, expected_host='host2')

    def resize(self, server):
        self.start_compute('host2')
        bigger = self._create_flavor(
            vcpu=1, memory_mb=256, disk=1, ephemeral=0)
        self.act(server, 'resize', {'flavorRef': bigger}, 'VERIFY_RESIZE')

    def store_value(self, server, value):
        """Write the server's own copy, as an old Nova or a script might."""
        context = nova_context.get_admin_context()
        instance = objects.Instance.get_by_uuid(context, server['id'])
        instance.system_metadata['image_img_config_drive'] = value
        with mock.patch('nova.notifications.base.send_update'):
            instance.save()

    def disks(self, server):
        """Return the paths of the disks in the guest's definition."""
        host = self.api.get_server(server['id'])[HOST]
        connection = self.computes[host].driver._host.get_connection()
        xml = connection.lookupByUUIDString(server['id']).XMLDesc(0)
        return etree.fromstring(xml).xpath('devices/disk/source/@file')

    def assert_drive(self, expected, server):
        """Check the guest's devices, the drive's file, and the API."""
        drives = [
            path for path in self.disks(server)
            if os.path.basename(path).startswith('disk.config')]
        self.assertEqual(int(expected), len(drives), drives)
        for path in drives:
            self.assertTrue(os.path.exists(path), f'{path} was never made')

        field = 'True' if expected else ''
        self.assertEqual(
            field, self.api.get_server(server['id'])['config_drive'])
        listed = {s['id']: s['config_drive'] for s in self.api.get_servers()}
        self.assertEqual(field, listed[server['id']])

    def assert_refused(self, response, image_id, value):
        self.assertEqual(400, response.status_code, response.text)
        message = response.json()['badRequest']['message']
        for part in (
            image_id, f'img_config_drive={value!r}', "'optional'",
            "'mandatory'",
        ):
            self.assertIn(part, message)
