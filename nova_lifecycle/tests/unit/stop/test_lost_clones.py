# SPDX-License-Identifier: Apache-2.0
"""Which of the clones noted on a disk may go. The demo tries it on Ceph."""

import types
from unittest import mock

import fixtures
import testtools

from nova_lifecycle.adapters.nova import rbd


class LostClonesTest(testtools.TestCase):

    def removed(self, owner='us', in_glance=False, keep=None, shelved=None):
        for name, value in (
            ('images', {'us_disk'}), ('_pools_with', ['images']),
            ('_snapshots', []),
        ):
            self.useFixture(
                fixtures.MockPatchObject(rbd, name, return_value=value))
        self.useFixture(fixtures.MockPatchObject(
            rbd.glance, 'exists', side_effect=[in_glance]))
        ceph = self.useFixture(fixtures.MockPatchObject(rbd, 'rbd_utils')).mock
        disk = ceph.RBDVolumeProxy.return_value.__enter__.return_value
        disk.metadata_list.return_value = [
            ('nova_lifecycle.snapshot.clone', owner), ('other', 'us')]
        server = types.SimpleNamespace(
            uuid='us', system_metadata={'shelved_image_id': shelved})
        rbd.clear_unfinished_snapshots(mock.Mock(), None, server, keep)
        return ceph.RBDDriver().destroy_volume.call_args_list

    def test_one_that_glance_does_not_know_goes(self):
        self.assertEqual([mock.call('clone', 'images')], self.removed())

    def test_any_doubt_keeps_it(self):
        for doubt in (
            {'owner': 'another server'}, {'in_glance': True},
            {'in_glance': ConnectionError()}, {'keep': 'clone'},
            {'shelved': 'clone'},
        ):
            self.assertEqual([], self.removed(**doubt), doubt)
