# SPDX-License-Identifier: Apache-2.0
"""Make Nova's fake Neutron and Cinder refuse what the real ones do."""

import contextlib
import copy
import itertools

import fixtures
from neutronclient.common import exceptions as neutron_exceptions
from nova import exception
from nova.volume import cinder
from oslo_utils import uuidutils


class StrictNeutron(fixtures.Fixture):
    """Addresses are unique, ports have revisions, and addresses can float."""

    def __init__(self, neutron):
        self.neutron = neutron
        self.ports = neutron._ports
        self.floating = {}
        self._numbers = itertools.count(100)
        self._update_port = neutron.update_port
        self._delete_port = neutron.delete_port
        self._list_ports = neutron.list_ports

    def _setUp(self):
        for name in ('create_port', 'update_port', 'delete_port', 'list_ports',
                     'list_floatingips', 'update_floatingip'):
            self.useFixture(fixtures.MockPatchObject(
                self.neutron, name, getattr(self, name), create=True))

    def list_ports(self, is_admin, fixed_ips=None, **filters):
        return {'ports': [
            port for port in self._list_ports(is_admin, **filters)['ports']
            if not isinstance(fixed_ips, str) or fixed_ips in [
                f'ip_address={each["ip_address"]}'
                for each in port['fixed_ips']]]}

    def create_port(self, body):
        number, asked = next(self._numbers), copy.deepcopy(body['port'])
        port = {
            **copy.deepcopy(self.neutron.port_2), 'revision_number': 1,
            'id': uuidutils.generate_uuid(),
            'mac_address': f'fa:16:3e:00:{number >> 8:02x}:{number & 255:02x}',
            **asked,
            'fixed_ips': [
                {'subnet_id': self.neutron.subnet_1['id'],
                 'ip_address': f'192.168.{number >> 8}.{number & 255}', **each}
                for each in asked.get('fixed_ips', [{}])]}
        port['tenant_id'] = asked.get('tenant_id', port['project_id'])
        for other in self.ports.values():
            if other['mac_address'] == port['mac_address']:
                raise neutron_exceptions.MacAddressInUseClient(status_code=409)
            if any(each in other['fixed_ips'] for each in port['fixed_ips']):
                raise neutron_exceptions.IpAddressAlreadyAllocatedClient(
                    status_code=409)
        self.ports[port['id']] = port
        return {'port': copy.deepcopy(port)}

    @staticmethod
    def _revise(resource, revision_number):
        if revision_number not in (None, resource.get('revision_number')):
            raise neutron_exceptions.NeutronClientException(status_code=412)
        resource['revision_number'] = resource.get('revision_number', 0) + 1

    def update_port(self, port_id, body, revision_number=None):
        if port_id not in self.ports:
            raise neutron_exceptions.PortNotFoundClient(status_code=404)
        self._revise(self.ports[port_id], revision_number)
        if not (body['port'].get('binding:host_id') or
                self.neutron._get_active_binding(port_id)[0]):
            self.ports[port_id].update(body['port'])
            return {'port': copy.deepcopy(self.ports[port_id])}
        return self._update_port(port_id, body)

    def delete_port(self, port_id):
        self._delete_port(port_id)
        for each in self.floating.values():
            if each['port_id'] == port_id:
                each.update(port_id=None, fixed_ip_address=None)

    def list_floatingips(self, **filters):
        return {'floatingips': self.neutron._list_resource(
            self.floating, True, **filters)}

    def update_floatingip(self, id, body, revision_number=None):
        self._revise(self.floating[id], revision_number)
        self.floating[id].update(body['floatingip'])

    def add_floating(self, port):
        id = uuidutils.generate_uuid()
        self.floating[id] = {
            'id': id, 'port_id': port['id'], 'revision_number': 1,
            'floating_ip_address': f'203.0.113.{len(self.floating) + 1}',
            'fixed_ip_address': port['fixed_ips'][0]['ip_address']}
        return self.floating[id]


class StrictCinder(fixtures.Fixture):
    """A volume goes to one server at a time."""

    def __init__(self, cinder):
        self.cinder = cinder

    def _setUp(self):
        self.useFixture(fixtures.MockPatch(
            'nova.volume.cinder.API.attachment_create', self._create))

    def holders(self, volume_id):
        return [each['instance_uuid'] for each in
                self.cinder.volume_to_attachment[volume_id].values()]

    def _create(self, context, volume_id, server_id, *args, **kwargs):
        if set(self.holders(volume_id)) - {server_id}:
            raise exception.InvalidInput(reason=(
                f'Invalid volume: Volume {volume_id} status must be available '
                f'or downloading to reserve, but the current status is '
                f'in-use.'))
        return self.cinder.fake_attachment_create(
            context, volume_id, server_id, *args, **kwargs)


class VolumeContents(fixtures.Fixture):
    """Volumes hold data, which goes to and from images as in Cinder."""

    def __init__(self, test):
        self.test = test
        self.data = {}

    def _setUp(self):
        cinder.cinderclient.return_value.volumes.upload_to_image = self._upload
        self.useFixture(fixtures.MockPatch(
            'nova.volume.cinder.API.reimage_volume', self._reimage))
        # Nothing here sends the event that ends a reimage.
        self.useFixture(fixtures.MockPatch(
            'nova.compute.manager.ComputeVirtAPI.wait_for_instance_event',
            lambda *args, **kwargs: contextlib.nullcontext()))

    def _upload(self, volume_id, force, name, container, disk, visibility,
                protected):
        if self.test.cinder.volume_to_attachment[volume_id]:
            raise exception.InvalidVolume(reason='status must be available')
        image = self.test.glance.create(None, {
            'name': name, 'protected': protected, 'disk_format': disk,
            'container_format': container, 'properties': {}})
        self.test.storage.snapshots[image['id']] = self.data.get(volume_id)
        return None, {'os-volume_upload_image': {'image_id': image['id']}}

    def _reimage(self, context, volume_id, image_id, reimage_reserved):
        if any(each['connector'] for each in
               self.test.cinder.volume_to_attachment[volume_id].values()):
            raise exception.InvalidVolume(reason='it is in use')
        self.data[volume_id] = self.test.storage.snapshots.get(
            image_id, 'fresh')
