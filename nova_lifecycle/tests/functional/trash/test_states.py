# SPDX-License-Identifier: Apache-2.0
"""Every DELETE can be undone, whatever state the server is in."""

from nova.compute import power_state
from nova.compute import task_states

from nova_lifecycle.tests.functional import base
from nova_lifecycle.tests.functional.trash import base as trash_base


class MainPathTest(trash_base.TrashTestCase):

    def test_delete_restore_and_purge(self):
        server = self.boot_with_port()
        held = self.allocations(server)
        url = f'servers/{server["id"]}'

        self.trash(server)
        self.refused(404, 'GET', url, api=self.api)
        self.assertEqual([], self.api.get_servers())
        self.assertEqual([], self.running_on(server))
        self.assertEqual(held, self.allocations(server))
        self.assertEqual(1, len(self.ports(server)))

        self.restore(server)
        shown = self.call('GET', url, api=self.api)['server']
        self.assertEqual(server['addresses'], shown['addresses'])
        self.assert_disk_whole(server)
        self.assertEqual([], self.listed())
        self.until(lambda: self.instance(server).deleted_at is None)
        self.assertEqual([], [
            key for key in self.instance(server).system_metadata
            if key.startswith('lifecycle_') and key != 'lifecycle_trash_gaps'])

        self.advance(0)
        self.trash(server)
        self.advance(base.DAY - 1)
        self.run_workers()
        self.assert_trashed(server)
        self.advance(1)
        self.run_workers()
        self.assert_purged(server)
        self.assertEqual({}, self.storage.disks)
        self.assertEqual(
            ['trashed', 'restored', 'trashed', 'purge_pending', 'purged'],
            [event['event_type'].rpartition('.')[2]
             for event in self.events('lifecycle.trash.')])

    def test_a_server_that_never_launched_goes_at_once(self):
        huge = self._create_flavor(vcpu=1000)
        server = self.api.post_server({'server': {
            'name': 'huge', 'imageRef': base.IMAGE, 'flavorRef': huge,
            'networks': 'none'}})
        self.wait(server, 'ERROR')
        self.delete(server)
        self.wait_gone(server)

    def test_with_the_trash_off_delete_is_final_but_promises_stand(self):
        kept, gone = self.trash(self.boot()), self.boot()
        self.flags(reclaim_instance_interval=0)
        self.delete(gone)
        self.wait_gone(gone)
        self.delete(kept, status=404)
        self.run_workers()
        self.restore(kept)

    def test_a_member_cannot_delete_or_restore_a_locked_server(self):
        server = self.boot()
        self.act(server, 'lock', api=self.admin_api)
        self.delete(server, status=409)
        self.trash(server, api=self.admin_api)
        self.act(server, 'restore', status=409)
        self.act(server, 'forceDelete', status=409)
        self.assert_trashed(server)

    def test_a_unique_hostname_is_free_for_a_new_server(self):
        self.flags(osapi_compute_unique_server_name_scope='project')
        old = self.trash(self.boot(name='db'))
        new = self.boot(name='db')
        self.assertIn('hostname db', self.refused(
            409, 'POST', f'servers/{old["id"]}/action', {'restore': None}))
        self.trash(new)
        self.restore(old)
        self.assertEqual('db', self.show(old)['OS-EXT-SRV-ATTR:hostname'])

    def test_our_keys_stay_out_of_snapshots(self):
        server = self.boot()
        instance = self.instance(server)
        instance.system_metadata['lifecycle_trash_deleted_by'] = 'someone'
        instance.save()
        image = self.act(server, 'createImage', {'name': 'copy'})['image_id']
        self.wait(server, 'ACTIVE')
        self.assertNotIn(
            'lifecycle_trash_deleted_by',
            self.glance.images[image]['properties'])


class StatesTest(trash_base.TrashTestCase):

    def test_guests_that_lose_their_memory_come_back_stopped(self):
        for action, body, status in (
            ('pause', None, 'PAUSED'),
            ('suspend', None, 'SUSPENDED'),
            ('rescue', {}, 'RESCUE'),
        ):
            server = self.bring_to(self.boot(), action, status, body)
            self.trash(server)
            self.assertEqual([], self.running_on(server))
            entry = self.entry(server)
            self.assertEqual(
                (status, 'SHUTOFF'),
                (entry['previous_status'], entry['restores_to']))
            self.restore(server, 'SHUTOFF')
            self.bring_to(server, 'os-start', 'ACTIVE')
            self.assert_disk_whole(server)

    def test_in_error(self):
        server = self.bring_to(
            self.boot(), 'os-resetState', 'ERROR', {'state': 'error'})
        self.trash(server)
        self.assertEqual([], self.running_on(server))
        self.restore(server, 'ERROR')
        self.bring_to(server, 'reboot', 'ACTIVE', {'type': 'HARD'})
        self.assert_disk_whole(server)

    def test_booted_from_volume(self):
        server = self.trash(self.boot_from_volume())
        self.restore(server)
        self.assertEqual(
            1, len(list(self.cinder.volume_ids_for_instance(server['id']))))
        self.assertEqual([], self.deleted_volumes)

    def _migrate(self):
        return self.bring_to(
            self.boot(host='host1'), 'migrate', 'VERIFY_RESIZE')

    def test_awaiting_resize_confirmation(self):
        server = self.trash(self._migrate())
        self._assert_empty('host1')
        self.restore(server)
        self.assert_disk_whole(server)

    def test_a_resize_whose_source_is_down_stays_unconfirmed(self):
        server = self._migrate()
        self.fail_host('host1')
        self.trash(server)
        self.assertEqual([], self.running_on(server))
        self.restore(server, 'VERIFY_RESIZE')
        self.recover_host('host1')
        self.bring_to(server, 'confirmResize', 'SHUTOFF')
        self.assert_disk_whole(server)

    def test_purging_an_unconfirmed_resize_frees_both_hosts(self):
        server = self._migrate()
        self.fail_host('host2')
        self.trash(server)
        self.expire()
        self.assert_purged(server)
        self._assert_empty('host1')

    def _assert_empty(self, host):
        self.assertRequestMatchesUsage(
            {'VCPU': 0, 'MEMORY_MB': 0, 'DISK_GB': 0},
            self._get_provider_uuid_by_host(host))

    def test_operations_that_move_disks_refuse_the_delete(self):
        server = self.boot()
        for task in (
            task_states.SHELVING, task_states.SHELVING_IMAGE_UPLOADING,
            task_states.SHELVING_OFFLOADING, task_states.UNSHELVING,
            task_states.MIGRATING, task_states.RESIZE_MIGRATING,
            task_states.REBUILDING, task_states.REBOOTING,
        ):
            instance = self.instance(server)
            instance.task_state = task
            instance.save()
            message = self.refused(409, 'DELETE', f'servers/{server["id"]}')
            self.assertIn(task, message)
            self.assertEqual(task, self.show(server)[base.TASK_STATE])

    def test_delete_overrides_a_stop(self):
        server = self.boot()
        with self.lost_cast('stop_instance'):
            self.act(server, 'os-stop')
        self.trash(server)
        self.assertEqual([], self.running_on(server))
        self.restore(server, 'SHUTOFF')

    def test_a_guest_that_will_not_power_off_is_trashed_and_tried_again(self):
        server = self.boot()
        with self.break_driver('power_off'):
            self.trash(server)
        self.run_workers()
        self.assertEqual([], self.running_on(server))

    def test_a_guest_started_behind_novas_back_is_powered_off(self):
        server = self.trash(self.boot(host='host1'))
        self.driver('host1').instances[server['id']].state = (
            power_state.RUNNING)
        self.run_workers()
        self.assertEqual([], self.running_on(server))
        self.assert_trashed(server)


class QuotaAndGroupsTest(trash_base.TrashTestCase):

    def _test_quota(self):
        self.flags(instances=1, group='quota')
        old = self.trash(self.boot())
        new = self.boot()
        self.assertIn('Quota exceeded', self.refused(
            403, 'POST', f'servers/{old["id"]}/action', {'restore': None},
            api=self.api))
        self.assert_trashed(old)
        self.trash(new)
        return old

    def test_the_trash_frees_quota_and_restore_honours_it(self):
        self.restore(self._test_quota())

    def test_placement_does_not_count_a_restored_server_twice(self):
        self.flags(count_usage_from_placement=True, cores=2, group='quota')
        server = self._test_quota()
        with self.break_driver('power_on'):
            self.restore(server, 'SOFT_DELETED')
        self.until(lambda: self.events('compute.exception'))
        self.restore(server)

    def test_a_trashed_member_keeps_its_place_in_an_anti_affinity_group(self):
        hints = self.server_group('anti-affinity')
        old = self.trash(self.boot(hints=hints))
        new = self.boot(hints=hints)
        self.restore(old)
        self.assertNotEqual(old[base.HOST], new[base.HOST])
