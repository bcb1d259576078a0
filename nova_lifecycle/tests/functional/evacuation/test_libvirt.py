# SPDX-License-Identifier: Apache-2.0
"""Volumes, keys and disks, on Nova's libvirt driver and its fixtures."""

import copy
import os
from unittest import mock

from castellan.common import exception as key_exception
import fixtures
from nova import objects
from nova.tests import fixtures as nova_fixtures
from nova.tests.functional.libvirt import base as libvirt_base
from nova.virt.libvirt import driver
from nova.virt.libvirt import host as libvirt_host
from nova.virt.libvirt.volume import volume as volume_drivers
from oslo_utils.fixture import uuidsentinel as uuids

from nova_lifecycle import conf
from nova_lifecycle.tests.functional.evacuation import base

ROOT = nova_fixtures.CinderFixture.IMAGE_BACKED_VOL


class Driver(driver.LibvirtDriver):
    storage = None


class LibvirtTest(base.EvacuationTestCase, libvirt_base.ServersTestBase):
    HOSTS = ()
    DRIVER = Driver

    def setUp(self):
        self.flags(compute_driver='libvirt.LibvirtDriver')
        super().setUp()
        for host in ('host1', 'host2'):
            self.start_compute(host)

    def boot(self, **fields):
        server = super().boot(**fields)
        # The hosts share the folder that Nova's fixture leaves unmade.
        os.makedirs(os.path.join(conf.CONF.instances_path, server['id']),
                    exist_ok=True)
        return server

    def fail_host(self, host):
        self.computes[host].stop()
        self.force_down(host)

    def boot_with_volume(self, volume_id):
        server = self.boot()
        self.call('POST', f'servers/{server["id"]}/os-volume_attachments',
                  {'volumeAttachment': {'volumeId': volume_id}})
        self.until(lambda: self.events('instance.volume_attach.end'))
        return server

    def encrypt_volumes(self):
        """Return who has asked for a key. A job is in no project."""
        info = copy.deepcopy(self.cinder.VOLUME_CONNECTION_INFO)
        info['fake']['data']['encrypted'] = True
        self.cinder.VOLUME_CONNECTION_INFO = info
        self.useFixture(fixtures.MockPatch(
            'nova.volume.cinder.API.get_volume_encryption_metadata',
            return_value={'provider': 'luks', 'encryption_key_id': uuids.key}))
        # Nova's fake libvirt cannot make up a secret's id.
        create = libvirt_host.Host.create_secret
        self.stub_out(
            'nova.virt.libvirt.host.Host.create_secret',
            lambda host, kind, volume_id, password: create(
                host, kind, volume_id, password, uuid=volume_id))
        asked = []

        def get(context, key_id):
            asked.append(context.project_id)
            if not context.project_id:
                raise key_exception.KeyManagerError('Forbidden')
            return mock.Mock(get_encoded=lambda: b'key')
        self.useFixture(fixtures.MockPatch(
            'castellan.key_manager.API', return_value=mock.Mock(get=get)))
        return asked

    def test_encrypted_volumes_arrive_stopped_for_their_owner_to_start(self):
        asked = self.encrypt_volumes()
        servers = [self.boot_from_volume(), self.boot_with_volume(uuids.data)]
        self.fail_host('host1')
        with base.released_plugin():
            old = self.dry_run()
        asked.clear()
        dry, job = self.dry_run(), self.empty()
        self.assertEqual([], asked)
        for server in servers:
            self.assertEqual('waiting', self.entry(old, server)['status'])
            self.assertIn('current plugin', self.entry(old, server)['reason'])
            for report in (dry, job):
                entry = self.entry(report, server)
                self.assertEqual('SHUTOFF', entry['arrives_as'])
                self.assertIn('encrypted', entry['reason'])
            self.wait(server, 'SHUTOFF')
            self.act(server, 'os-start')
            self.wait(server, 'ACTIVE')
        self.assertEqual(2, len(asked))
        for volume_id in (ROOT, uuids.data):
            self.assertIsNotNone(
                self.driver('host2')._host.find_secret('volume', volume_id))

    def test_guest_that_is_removed_lets_go_of_the_connections_it_made(self):
        server = self.boot_from_volume()
        self.fail_host('host1')
        spawn = self.driver('host2').spawn
        made = []

        def spawn_too_late(context, *args, block_device_info, **kwargs):
            spawn(context, *args, block_device_info=block_device_info,
                  **kwargs)
            made.append(copy.deepcopy(
                block_device_info['block_device_mapping'][0]
                ['connection_info']))
            # The job has given this host up, and another has the volume.
            (move,) = objects.MigrationList.get_by_filters(context, {})
            move.status = 'error'
            move.save()
            root = objects.BlockDeviceMappingList.get_by_instance_uuid(
                context, server['id']).root_bdm()
            root.connection_info = '{"driver_volume_type": "fake", "data": {}}'
            root.save()

        with mock.patch.object(
            self.driver('host2'), 'spawn', spawn_too_late,
        ), mock.patch.object(
            volume_drivers.LibvirtFakeVolumeDriver, 'disconnect_volume',
        ) as disconnect:
            self.evacuate(server)
            self.until(lambda: self.events('compute.exception'))
        self.assertEqual(
            made, [call.args[0] for call in disconnect.call_args_list])

    def test_folder_without_its_disk_is_not_rebuilt_blank(self):
        server = self.boot()
        self.fail_host('host1')
        backend = self.driver('host2').image_backend
        missing = mock.Mock(
            exists=lambda: False, path=os.path.join(os.sep, uuids.nowhere))
        with self.lost_cast('rebuild_instance') as cast:
            self.run_until(self.start_job(), lambda job: cast.called)
        with mock.patch.object(backend, 'by_name', return_value=missing), \
                mock.patch.object(self.driver('host2'), 'spawn') as spawn:
            # It was there when the job asked.
            self.computes['host2'].manager.compute_rpcapi.rebuild_instance(
                *cast.call_args.args, **cast.call_args.kwargs)
            self.until(lambda: self.migrations(server)[0] in (
                'failed', 'done'))
        spawn.assert_not_called()

    def test_failed_move_leaves_no_folder_on_a_host_with_its_own(self):
        kept, purged, bystander = self.boot(), self.boot(), self.boot()
        self.fail_host('host1')
        with mock.patch.object(self.driver('host2'), 'spawn',
                               side_effect=OSError('cut short')):
            for server in (kept, purged):
                self.evacuate(server)
                self.until(lambda s=server: (
                    self.migrations(s) == ['failed'] and
                    not self.instance(s).task_state))
        self.flags(reclaim_instance_interval=0)
        self.call('DELETE', f'servers/{purged["id"]}')
        self.wait_gone(purged)

        def removed():
            with mock.patch.object(
                    self.driver('host2'), 'delete_instance_files') as remove:
                self.run_workers()
            return {call.args[0].uuid for call in remove.call_args_list}

        self.flags(images_type='rbd', group='libvirt')
        self.assertEqual(set(), removed())
        self.flags(ensure_libvirt_rbd_instance_dir_cleanup=True,
                   group='workarounds')
        self.assertEqual({kept['id'], purged['id']}, removed())
        self.assertTrue(self.exists(bystander))
