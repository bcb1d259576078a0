# SPDX-License-Identifier: Apache-2.0
"""An offloaded server takes what a stopped one takes."""

import contextlib
from unittest import mock

from nova import exception
from nova import objects

from nova_lifecycle.adapters import glance
from nova_lifecycle.stop import start
from nova_lifecycle.tests.functional import base
from nova_lifecycle.tests.functional import services
from nova_lifecycle.tests.functional.stop import base as stop


class OffloadedTest(stop.PowerTestCase):

    def setUp(self):
        super().setUp()
        self.server = self.offload(self.boot(metadata={'a': '1'}))
        self.path = f'servers/{self.server["id"]}'

    def member(self, method, path, body=None, status=None):
        return self.call(method, self.path + path, body, status, api=self.api)

    def test_metadata_tags_stop_and_hard_reboot(self):
        self.member('POST', '/metadata', {'metadata': {'b': '2'}})
        self.member('DELETE', '/metadata/a')
        self.member('PUT', '/tags', {'tags': ['x', 'y']})
        self.member('DELETE', '/tags/x')
        self.act(self.server, 'os-stop', status=202)
        self.stop(self.server)
        shown = self.show(self.server)
        self.assertEqual((stop.OFFLOADED, {'b': '2'}, ['y']),
                         (shown['status'], shown['metadata'], shown['tags']))
        self.assertTrue(self.settings(self.server)['offloaded'])

        self.act(self.server, 'lock')
        self.member('POST', '/metadata', {'metadata': {'c': '3'}}, 409)
        self.act(self.server, 'os-stop', status=409)
        self.act(self.server, 'unlock')
        self.act(self.server, 'reboot', {'type': 'SOFT'}, 409)
        self.act(self.server, 'reboot', {'type': 'HARD'}, 202)
        self.wait(self.server, 'ACTIVE')
        self.assert_disk_whole(self.server)

    def test_calls_that_come_before_its_host_has_let_go(self):
        self.start(self.server)
        manager = self.computes[self.instance(self.server).host].manager
        with contextlib.ExitStack() as holding:
            reached = holding.enter_context(
                self.held_at(manager, '_nil_out_instance_obj_host_and_node'))
            self.stop(self.server)
            reached()
            self.assertTrue(self.settings(self.server)['offloaded'])
            self.member('PUT', '/tags', {'tags': ['x']})
            self.act(self.server, 'os-stop', status=202)
            # The host goes on only once the request waits for it.
            with mock.patch.object(start, 'time', mock.Mock(
                    monotonic=lambda: 0, sleep=lambda _: holding.close())):
                self.act(self.server, 'resize',
                         {'flavorRef': self.flavor_with(vcpu=2)}, 202)
        self.assertEqual(
            2, self.assert_starts_whole(self.server)['flavor']['vcpus'])

    def test_one_shelved_by_hand_is_left_to_nova(self):
        self.start(self.server)
        self.act(self.server, 'shelve')
        self.wait_offloaded(self.server)
        self.assertFalse(self.settings(self.server)['offloaded'])
        self.member('PUT', '/tags', {'tags': ['x']}, 409)
        self.member('POST', '/metadata', {'metadata': {'b': '2'}}, 409)
        self.act(self.server, 'os-stop', status=409)

    def test_ports(self):
        self.useFixture(services.StrictNeutron(self.neutron))
        first, second = (self.member('POST', '/os-interface', {
            'interfaceAttachment': {'net_id': self.neutron.network_1['id']},
        })['interfaceAttachment']['port_id'] for _ in range(2))
        self.member('DELETE', f'/os-interface/{first}')
        self.member('DELETE', f'/os-interface/{first}', status=404)
        self.assert_offloaded(self.server)
        host = self.assert_starts_whole(self.server)[base.HOST]
        self.assertEqual([(second, host)], [
            (port['id'], port['binding:host_id'])
            for port in self.ports(self.server)])

    def test_resize_lets_it_start_where_there_was_no_room(self):
        def resize(status=202, **fields):
            return self.act(self.server, 'resize', {
                'flavorRef': self.flavor_with(**fields)}, status)

        resize(extra_specs={'resources:VGPU': '1'}, disk=2)
        self.act(self.server, 'os-start')
        self.assertIn('No valid host', self.reason(self.server))
        self.assert_offloaded(self.server)
        self.assertIn('shrink', str(resize(400)))
        self.flags(cores=3, group='quota')
        resize(403, vcpu=4, disk=2)
        resize(vcpu=2, disk=2)
        self.assert_offloaded(self.server)
        shown = self.assert_starts_whole(self.server)
        self.assertEqual(2, shown['flavor']['vcpus'])
        self.assertEqual(
            [{'VCPU': 2, 'MEMORY_MB': 512, 'DISK_GB': 2}],
            [each['resources']
             for each in self.allocations(self.server).values()])

    def test_resize_that_is_cut_short_leaves_one_flavor(self):
        with self.failing('nova.objects.RequestSpec.save', OSError):
            self.act(self.server, 'resize',
                     {'flavorRef': self.flavor_with(vcpu=2)}, 500)
        self.act(self.server, 'os-start', status=409)
        self.advance(301)
        self.run_workers()
        self.assert_offloaded(self.server)
        self.assertEqual(2, objects.RequestSpec.get_by_instance_uuid(
            self.ctxt, self.server['id']).flavor.vcpus)

    def serve_data(self):
        """Have Glance's fixture carry an image's data, as Glance does."""
        contents, update = self.storage.snapshots, self.glance.update
        self.glance.download = lambda context, id, **kwargs: iter(
            [contents[id].encode()])

        def upload(context, id, values, data=None, purge_props=False):
            if data:
                contents[id] = b''.join(iter(data.read, b'')).decode()
            return update(context, id, values)

        self.glance.update = upload

    def test_image_and_backups(self):
        self.serve_data()
        with self.held_at(glance, 'copy_data') as reached:
            image = self.act(self.server, 'createImage', {'name': 'mine'})
            reached()
            self.act(self.server, 'os-start', status=409)
            self.assertEqual(stop.OFFLOADED, self.show(self.server)['status'])
        self.assert_offloaded(self.server, snapshots=2)
        made = self.glance.images[image['image_id']]
        self.assertEqual((self.server['id'], None, None), (
            self.storage.snapshots[made['id']], made.get('protected'),
            made.get('os_hidden')))

        self.glance.detail = lambda context, **kwargs: [
            each for each in reversed(self.snapshots())
            if each['properties']['image_type'] == 'backup']
        for name in ('old', 'new'):
            self.act(self.server, 'createBackup', {
                'name': name, 'backup_type': 'daily', 'rotation': 1})
            self.wait_offloaded(self.server)
        self.assertEqual(['web-shelved', 'mine', 'new'],
                         [each['name'] for each in self.snapshots()])

    def test_image_that_fails_or_is_lost(self):
        with self.failing('nova_lifecycle.adapters.glance.copy_data',
                          exception.ImageNotFound(image_id='x')):
            self.act(self.server, 'createImage', {'name': 'mine'})
            self.assertIn('No image was made', self.reason(self.server))
            self.assert_offloaded(self.server)
        self.wire.interfere = lambda message: message.method == 'copy_snapshot'
        self.act(self.server, 'createImage', {'name': 'mine'})
        self.advance(301)
        self.run_workers()
        self.assertIn('message was lost', self.reason(self.server))
        self.start(self.server)
        self.assert_disk_whole(self.server)

    def test_image_of_a_volume(self):
        server = self.offload(self.boot_from_volume())
        self.stub_out('nova.volume.cinder.API.get', lambda api, *args: {
            **self.cinder.fake_get(*args), 'display_description': ''})
        image = self.act(server, 'createImage', {'name': 'mine'})['image_id']
        self.assertIn('block_device_mapping',
                      self.glance.images[image]['properties'])
        self.wait_offloaded(server)

    def test_rebuild(self):
        (snapshot,) = self.snapshots()
        self.act(self.server, 'rebuild', {'imageRef': snapshot['id']}, 400)
        image = self.image()
        shown = self.act(self.server, 'rebuild', {'imageRef': image})['server']
        self.assertEqual((stop.OFFLOADED, image),
                         (shown['status'], shown['image']['id']))
        self.assert_offloaded(self.server, snapshots=0)
        self.assertEqual(image, self.start(self.server)['image']['id'])
        self.assertEqual('fresh', self.disk(self.server))
        self.assertIn(image, self.glance.images)
