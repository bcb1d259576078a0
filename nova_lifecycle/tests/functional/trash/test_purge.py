# SPDX-License-Identifier: Apache-2.0
"""A purge leaks nothing, and waits for what it cannot release."""

from unittest import mock

from keystoneauth1 import exceptions as ks_exceptions
from nova import exception
from nova.tests import fixtures as nova_fixtures

from nova_lifecycle.adapters.nova import rpc
from nova_lifecycle.tests.functional import base
from nova_lifecycle.tests.functional.trash import base as trash_base

VOLUME = nova_fixtures.CinderFixture.IMAGE_BACKED_VOL


class PurgeTest(trash_base.TrashTestCase):

    def _offloaded(self):
        server = self.bring_to(
            self.boot_with_port(), 'shelve', 'SHELVED_OFFLOADED')
        return self.trash(server), self.snapshot_of(server)

    def test_force_delete(self):
        server = self.trash(self.boot_from_volume(
            networks=[{'uuid': self.neutron.network_1['id']}]))
        self.act(server, 'forceDelete', status=202)
        self.wait_gone(server)
        self.assert_purged(server)
        self.assertEqual([VOLUME], self.deleted_volumes)

    def test_force_delete_with_no_host(self):
        server, snapshot = self._offloaded()
        self.act(server, 'forceDelete', status=202)
        self.assert_purged(server)
        self.assertNotIn(snapshot, self.glance.images)

    def test_no_host_and_glance_is_away(self):
        server, snapshot = self._offloaded()
        with mock.patch.object(self.glance, 'show', side_effect=OSError()):
            self.expire()
            self.run_workers()
        entry = self.entry(server)
        self.assertIn('Glance', entry['purge_error'])
        self.assertTrue(entry['restorable'])
        (failure,) = self.events('lifecycle.trash.purge_failed')
        self.assertEqual('ERROR', failure['priority'])
        self.run_workers()
        self.assert_purged(server)
        self.assertNotIn(snapshot, self.glance.images)

    def test_shelved_on_its_host(self):
        self.flags(shelved_offload_time=-1)
        server = self.trash(self.bring_to(self.boot(), 'shelve', 'SHELVED'))
        snapshot = self.snapshot_of(server)
        self.expire()
        self.assert_purged(server)
        self.assertNotIn(snapshot, self.glance.images)

    def test_a_dead_host_and_a_volume_that_is_to_be_kept(self):
        server = self.trash(self.boot_from_volume(False, host='host1'))
        self.fail_host('host1')
        self.expire()
        self.assert_purged(server)
        self.assertEqual([], self.deleted_volumes)

    def _purged_without_its_host(self):
        server = self.trash(self.boot(host='host1'))
        self.fail_host('host1')
        self.expire()
        return server

    def _what_remains(self):
        return self.events('lifecycle.trash.purged')[-1]['payload'][
            'nova_object.data']['purge_error']

    def test_a_living_host_removes_a_dead_ones_shared_disks(self):
        with self.break_driver('destroy'):
            server = self._purged_without_its_host()
        self.assertIn('remove its disks', self.entry(server)['purge_error'])
        self.run_workers()
        self.assert_purged(server)
        self.assertEqual({}, self.storage.disks)
        self.assertIsNone(self._what_remains())

    def test_disks_that_no_living_host_sees_are_said_to_remain(self):
        self.storage.shared = False
        self.assert_purged(self._purged_without_its_host())
        self.assertIn('disks may remain', self._what_remains())

    def test_the_disks_of_a_silent_host_are_left_to_it(self):
        server = self.trash(self.boot(host='host1'))
        self.computes['host1'].stop()
        with mock.patch(
            'nova.servicegroup.API.service_is_up',
            side_effect=lambda service: service['host'] != 'host1',
        ):
            self.act(server, 'forceDelete', status=202)
        self.assert_purged(server)
        self.assertIn(server['id'], self.storage.disks.values())
        self.assertIn('disks may remain', self._what_remains())

    def test_a_host_removes_no_disk_that_can_still_be_restored(self):
        server = self.trash(self.boot(host='host1'))
        self.assertIs(False, rpc.ask_host(
            self.ctxt, 'host2', 'remove_files', server_id=server['id']))
        self.assert_disk_whole(server)

    def test_a_host_that_is_only_silent_keeps_its_trash(self):
        server = self.trash(self.boot(host='host1'))
        self.computes['host1'].stop()
        self.flags(service_down_time=60)
        self.expire()
        self.assert_trashed(server)

    def test_a_step_that_fails_midway_is_tried_again(self):
        server = self.trash(self.boot_from_volume(
            networks=[{'uuid': self.neutron.network_1['id']}]))
        self.advance(base.DAY + 2)
        for step, service in (
            ('nova.volume.cinder.API.delete', 'Cinder'),
            ('nova.network.neutron.API._delete_ports', 'Neutron'),
            ('nova.scheduler.client.report.SchedulerReportClient.'
             'delete_allocation_for_instance', 'Placement'),
        ):
            with self.failing(step, OSError('secret.example is away')):
                self.run_workers()
            self.assert_trashed(server)
            self.assertIn('secret.example', self.entry(server)['purge_error'])
            seen_by_member = self.entry(server, self.api)
            self.assertIn(service, seen_by_member['purge_error'])
            self.assertNotIn('secret', seen_by_member['purge_error'])
            self.assertFalse(seen_by_member['restorable'])
            self.act(server, 'restore', status=409)
        self.run_workers()
        self.assert_purged(server)

    def test_a_purge_waits_for_placement(self):
        server = self.trash(self.boot())
        with self.failing(
            'nova.scheduler.client.report.SchedulerReportClient.delete',
            ks_exceptions.ConnectFailure(),
        ):
            self.expire()
        self.assertIn('Placement', self.entry(server)['purge_error'])
        self.run_workers()
        self.assert_purged(server)

    def test_a_port_that_the_user_made_is_unbound_and_kept(self):
        port = self.neutron.port_1['id']
        server = self.trash(self.boot(networks=[{'port': port}]))
        with mock.patch.object(
            self.neutron, 'update_port', side_effect=OSError(),
        ):
            self.expire()
        self.assertIn('still bound', self.entry(server)['purge_error'])
        self.run_workers()
        self.assert_purged(server)
        self.assertEqual('', self.neutron.show_port(port)['port']['device_id'])

    def test_a_volume_that_cinder_will_never_delete_is_kept(self):
        server = self.trash(self.boot_from_volume())
        with self.failing(
            'nova.volume.cinder.API.delete',
            exception.InvalidInput(reason='it has snapshots'),
        ):
            self.expire()
        self.assert_purged(server)

    def test_a_purge_ends_and_names_the_volume_that_it_left(self):
        for status in ('error_deleting', 'reserved'):
            server = self.trash(self.boot_from_volume())
            volume = {'id': VOLUME, 'status': 'backing-up'}
            with mock.patch(
                'nova.volume.cinder.API.get', mock.Mock(return_value=volume),
            ), self.failing(
                'nova.volume.cinder.API.delete',
                exception.InvalidInput(reason='not now'),
            ):
                self.expire()
                self.assert_trashed(server)
                volume['status'] = status
                self.run_workers()
            self.assert_purged(server)
            purged = self.events('lifecycle.trash.purged')[-1]
            latest = self.call(
                'GET', f'servers/{server["id"]}/os-instance-actions',
                api=self.api)['instanceActions'][0]
            for report in (str(purged['payload']), latest['message']):
                self.assertIn(f'{VOLUME} ({status})', report)

    def test_accelerators_are_released_with_the_services_token(self):
        server = self.trash(self.boot())
        instance = self.instance(server)
        instance.flavor.extra_specs = {'accel:device_profile': 'fpga'}
        instance.save()
        auth, released = object(), []

        def delete(client, uuid):
            if client._context.user_auth_plugin is not auth:
                raise exception.AcceleratorRequestOpFailed(op='x', msg='401')
            released.append(uuid)

        self.stub_out(
            'nova.accelerator.cyborg._CyborgClient.delete_arqs_for_instance',
            delete)
        self.expire()
        self.assertIn('Cyborg', self.entry(server)['purge_error'])
        with mock.patch(
            'nova.service_auth.get_service_auth_plugin', return_value=auth,
        ):
            self.run_workers()
        self.assert_purged(server)
        self.assertIn(server['id'], released)

    def test_a_volume_can_be_taken_from_a_trashed_server(self):
        server = self.boot()
        volume = nova_fixtures.CinderFixture.SWAP_OLD_VOL
        url = f'servers/{server["id"]}/os-volume_attachments'
        self.call('POST', url, {'volumeAttachment': {
            'volumeId': volume, 'delete_on_termination': True}}, api=self.api)
        self.until(lambda: self.events('instance.volume_attach.end'))
        self.trash(server)
        self.call('DELETE', f'{url}/{volume}', api=self.api)
        self.until(lambda: not self.call('GET', url)['volumeAttachments'])
        self.expire()
        self.assert_purged(server)
        self.assertEqual([], self.deleted_volumes)

    def test_volumes_of_a_trashed_server_with_no_host_are_left_alone(self):
        server, _snapshot = self._offloaded()
        url = f'servers/{server["id"]}/os-volume_attachments'
        self.refused(
            409, 'POST', url, {'volumeAttachment': {'volumeId': VOLUME}})
        self.refused(409, 'DELETE', f'{url}/{VOLUME}')

    def test_one_bad_server_holds_up_no_other(self):
        bad, good = (self.trash(self.boot(host='host1')) for _ in range(2))
        real = self.DRIVER.destroy

        def destroy(driver, context, instance, *args, **kwargs):
            if instance.uuid == bad['id']:
                raise OSError('stuck \U0001f4a5 ' * 100)
            real(driver, context, instance, *args, **kwargs)

        with mock.patch.object(self.DRIVER, 'destroy', destroy):
            self.expire()
        self.assert_trashed(bad)
        self.assert_purged(good)

    def test_a_compute_with_no_database_works_through_the_conductor(self):
        restored, purged = (self.trash(self.boot()) for _ in range(2))
        with mock.patch(
            'nova_lifecycle.adapters.nova.rpc.has_database',
            return_value=False,
        ):
            with self.break_driver('power_on'):
                self.restore(restored, 'SOFT_DELETED')
            self.restore(restored)
            self.expire()
        self.assert_purged(purged)
        self.assert_disk_whole(restored)
