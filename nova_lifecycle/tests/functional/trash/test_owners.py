# SPDX-License-Identifier: Apache-2.0
"""What owners can find out about their trash, and do with it."""

import datetime

from oslo_utils.fixture import uuidsentinel as uuids

from nova_lifecycle import clock
from nova_lifecycle.tests.functional import base as cloud
from nova_lifecycle.tests.functional.trash import base
from nova_lifecycle.tests.functional.trash import test_release

LATEST = test_release.LATEST


class OwnersTest(test_release.AttachmentsTestCase):

    def boot_refusal(self, status, api=None, **fields):
        return self.refused(status, 'POST', 'servers', {'server': {
            'name': 'new', 'imageRef': cloud.IMAGE, 'flavorRef': self.flavor,
            'networks': 'none', **fields}}, api=api or self.api)

    def test_refusals_name_the_trash_and_a_port_can_be_detached(self):
        server = self.trash(self.boot_with_everything(host='host1'))
        address = self.nova_port['fixed_ips'][0]['ip_address']
        volume = [
            {'source_type': 'image', 'destination_type': 'local',
             'uuid': cloud.IMAGE, 'boot_index': 0},
            {'source_type': 'volume', 'destination_type': 'volume',
             'uuid': uuids.data}]
        holder = f'Server {server["id"]}, which is in the trash, holds it.'
        for status, fields in (
            (409, {'networks': [{'port': self.own_port}]}),
            (400, {'networks': [{'uuid': self.net_id, 'fixed_ip': address}]}),
            (400, {'block_device_mapping_v2': volume}),
        ):
            self.assertIn(holder, self.boot_refusal(status, **fields))
        self.assertNotIn(server['id'], self.boot_refusal(
            400, self.other_api, block_device_mapping_v2=volume))
        (service,) = self.call(
            'GET', 'os-services?binary=nova-compute&host=host1')['services']
        self.assertIn('1 of them are in the trash', self.refused(
            409, 'DELETE', f'os-services/{service["id"]}'))

        path = f'servers/{server["id"]}/os-interface'
        self.refused(404, 'DELETE', f'{path}/{uuids.port}', api=self.api)
        self.refused(
            404, 'DELETE', f'{path}/{self.own_port}', api=self.other_api)
        self.call('DELETE', f'{path}/{self.own_port}', api=self.api)
        self.boot(networks=[{'port': self.own_port}])
        self.fail_host('host1')
        self.call('DELETE', f'{path}/{self.nova_port["id"]}', api=self.api)
        self.assertEqual([], self.ports(server))
        self.assertEqual(
            self.nova_port['id'],
            self.newest(server, 'trash.port_detached')['detail']['port_id'])
        self.assert_trashed(server)

    def test_a_member_moves_a_deadline_within_the_retention(self):
        self.advance(0)
        server = self.trash(self.boot())
        path = f'{base.TRASH}/{server["id"]}'
        retention = f'os-lifecycle/retentions/{self.api.project_id}'

        def put(status, seconds, api=self.api, headers=LATEST, **values):
            self.call('PUT', path, {'server': {
                'purge_at': clock.to_text(clock.after(seconds)), **values,
            }}, status, api=api, headers=headers)

        self.refused(403, 'GET', retention, api=self.api)
        self.refused(403, 'GET', retention, api=self.other_api, headers=LATEST)
        self.assertEqual(cloud.DAY, self.call(
            'GET', retention, api=self.api, headers=LATEST,
        )['retention']['seconds'])
        put(403, 60, headers={})
        put(404, 60, api=self.other_api)
        put(403, 60, held=True)
        put(403, cloud.DAY + 1)
        put(200, 60)
        event = self.newest(server, 'trash.updated')
        self.assertEqual(
            ('fake', clock.to_text(clock.after(cloud.DAY))),
            (event['user_id'], event['detail']['was_purge_at']))
        self.policy.set_rules(
            {'os_compute_api:os-deferred-delete:force': 'role:admin'},
            overwrite=False)
        put(403, 30)
        put(200, cloud.DAY)
        self.put(server, held=True)
        put(409, cloud.DAY)

    def test_deletes_are_found_by_time_and_user_and_leave_a_trace(self):
        old, new, other = self.boot(), self.boot(), self.boot()
        self.trash(old)
        self.advance(cloud.HOUR)
        self.trash(new)
        self.trash(other, api=self.admin_api)
        recently = clock.to_text(clock.now() - datetime.timedelta(minutes=10))
        for query, expected in (
            (f'deleted_since={recently}', [other, new]),
            (f'deleted_before={recently}', [old]),
            (f'deleted_since={recently}&deleted_by=fake', [new]),
        ):
            self.refused(400, 'GET', f'{base.TRASH}?{query}')
            self.assertEqual(
                [each['id'] for each in expected],
                [each['id'] for each in self.call(
                    'GET', f'{base.TRASH}?{query}', api=self.api,
                    headers=LATEST)['servers']])
        self.refused(
            400, 'GET', f'{base.TRASH}?deleted_since=10m', headers=LATEST)

        with self.lost_cast('terminate_instance'):
            self.act(old, 'forceDelete', api=self.admin_api)
        self.run_workers()
        self.assertEqual('admin', self.newest(old, 'trash.purged')['user_id'])
        self.set_retention(seconds=0)
        final = self.boot()
        self.delete(final)
        self.assertEqual(
            'fake', self.newest(final, 'server.deleted')['user_id'])
        self.assertEqual(
            1, len(self.events('lifecycle.retention.updated')))
