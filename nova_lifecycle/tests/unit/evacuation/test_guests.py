# SPDX-License-Identifier: Apache-2.0
"""What a libvirt host says of disks: yes, no, or nothing."""

import os
import pathlib
import types
from unittest import mock

import fixtures
import testtools

from nova_lifecycle.adapters.nova import rbd
from nova_lifecycle.adapters.nova import storage


class LookTest(testtools.TestCase):

    def setUp(self):
        super().setUp()
        self.root = pathlib.Path(self.useFixture(fixtures.TempDir()).path)
        self.conf = self.mock('conf').CONF
        self.conf.instances_path = str(self.root)
        self.useFixture(fixtures.MockPatchObject(rbd, 'conf', storage.conf))
        self.rbd = self.useFixture(
            fixtures.MockPatchObject(rbd, 'rbd_utils')).mock
        self.mock('objects')
        self.mock('_may_be_old_copies').return_value = []
        self.mock('own_disks').return_value = ['root', 'ephemeral']
        self.mock('servers').load_many = lambda context, ids, attrs: [
            types.SimpleNamespace(uuid=each) for each in ids]
        self.manager = mock.Mock()
        self.manager.driver.image_backend.by_name = self.image

    def mock(self, name):
        return self.useFixture(fixtures.MockPatchObject(storage, name)).mock

    def image(self, instance, name):
        path = self.root / f'{instance.uuid}_{name}'
        return types.SimpleNamespace(
            path=path, rbd_name=path.name, exists=lambda: os.path.exists(path))

    def look(self, kind, *server_ids):
        self.conf.libvirt.images_type = kind
        return storage.look_for_disks(self.manager, None, server_ids)

    def test_files_and_logical_volumes(self):
        both = ('_disk', '_disk.eph0')
        for number, (kind, on_disk, files, loops, expected) in enumerate((
            ('qcow2', True, both, (), True),
            ('qcow2', False, (), (), False),
            # An empty folder, a part, and a folder that is not writable.
            ('qcow2', True, ('',), (), False),
            ('qcow2', True, ('_disk',), (), None),
            ('qcow2', False, ('',), (), None),
            # Errors that os.access and os.path.exists take for a no.
            ('qcow2', False, (), ('',), None),
            ('qcow2', True, (), both, None),
            ('lvm', True, both, (), True),
            ('lvm', True, (), (), False),
            ('lvm', False, (), (), False),
            # A spawn would fail to create the volumes, and so remove them.
            ('lvm', False, both, (), None),
        )):
            uuid = f'case{number}'
            for name in files:
                (self.root / (uuid + name)).touch()
            for name in loops:
                (self.root / (uuid + name)).symlink_to(uuid + name)
            self.manager.driver.instance_on_disk.return_value = on_disk
            self.assertIs(expected, self.look(kind, uuid).get(uuid), uuid)

    def test_rbd_pool_is_listed_once_for_all_servers(self):
        self.rbd.RbdProxy().list.return_value = [
            'whole_disk', 'whole_disk.local', 'part_disk']
        self.assertEqual({'whole': True, 'none': False},
                         self.look('rbd', 'whole', 'part', 'none'))
        self.rbd.RADOSClient.assert_called_once()
        self.rbd.RADOSClient.side_effect = OSError('No monitor answers')
        self.assertEqual({}, self.look('rbd', 'whole', 'none'))

    def test_rbd_host_must_see_each_image_of_one_server(self):
        self.conf.libvirt.images_type = 'rbd'
        server = types.SimpleNamespace(uuid='one')
        for image, expected in (
            ('other', False), ('disk', False), ('disk.eph0', True),
        ):
            self.image(server, image).path.touch()
            self.assertEqual(
                expected, storage.sees_disks(self.manager, server))
