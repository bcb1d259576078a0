# SPDX-License-Identifier: Apache-2.0
"""A job accounts for every server, whatever state its host left it in."""

from unittest import mock

from nova import objects
from nova.tests import fixtures as nova_fixtures

from nova_lifecycle.tests.functional import base as cloud
from nova_lifecycle.tests.functional.evacuation import base

HOST = base.HOST


class StatesTest(base.EvacuationTestCase):

    def write(self, server, **values):
        instance = self.instance(server)
        instance.update(values)
        instance.save()

    def states_announced(self, server):
        return {
            event['payload']['nova_object.data']['state']
            for event in self.events('instance.')
            if event['payload']['nova_object.data']['uuid'] == server['id']}

    def test_ports_and_volumes_follow(self):
        server = self.boot_from_volume(
            networks=[{'uuid': self.neutron.network_1['id']}])
        # Nothing of this server is on a host's disk.
        self.storage.shared = False
        self.fail_host('host1')
        job = self.empty()
        host = self.assert_moved(server)
        self.assertEqual(
            {'status': 'moved', 'destination': host, 'reason': None,
             'arrives_as': 'ACTIVE', 'loses': [], 'left_behind': False,
             'id': server['id'], 'name': 'web', 'priority': 0,
             'project_id': server['tenant_id'], 'failed_attempts': 0},
            self.entry(job, server))
        self.assertEqual(
            [host], [port['binding:host_id'] for port in self.ports(server)])
        self.assertEqual(
            [nova_fixtures.CinderFixture.IMAGE_BACKED_VOL],
            list(self.cinder.volume_ids_for_instance(server['id'])))
        self.assertEqual(
            ['recovered', 'evacuate', 'host_failed', 'create'],
            [each['action']
             for each in self.admin_api.get_instance_actions(server['id'])])
        self.assertEqual(['done'], self.migrations(server))

    def test_server_in_error_is_booted_only_if_it_was_running(self):
        running, stopped = self.boot(), self.boot_stopped()
        for server in (running, stopped):
            self.act(server, 'os-resetState', {'state': 'error'},
                     api=self.admin_api)
        self.fail_host('host1')
        self.empty()
        self.assert_moved(running)
        self.assert_moved(stopped, 'SHUTOFF')
        self.assertEqual(['host1'], self.boots(stopped))

    def test_all_arrive_stopped_on_request(self):
        servers = [self.boot(), self.boot()]
        self.write(servers[1], vm_state='error')
        self.fail_host('host1')
        self.empty(arrive_stopped=True)
        for server in servers:
            self.assert_moved(server, 'SHUTOFF')
            self.assertEqual(['host1'], self.boots(server))

    def test_task_that_was_pending_when_the_host_died(self):
        stopping, rebooting, rebuilding = (self.boot() for _ in range(3))
        self.fail_host('host1')
        self.act(stopping, 'os-stop')
        self.act(rebooting, 'reboot', {'type': 'HARD'})
        self.act(rebuilding, 'rebuild', {'imageRef': cloud.IMAGE})
        self.empty()
        self.assert_moved(stopping, 'SHUTOFF')
        self.assertEqual(['host1'], self.boots(stopping))
        self.assert_moved(rebooting)
        self.assert_moved(rebuilding)

    def test_trashed_server_never_leaves_the_trash_even_on_a_retry(self):
        self.flags(notify_on_state_change='vm_and_task_state',
                   group='notifications')
        server = self.boot_trashed()
        path = f'os-lifecycle/trash/{server["id"]}'
        purge_at = self.call('GET', path)['server']['purge_at']
        self.fail_host('host1')
        self.notifier.reset()
        self.fail_spawns(lambda host, earlier: not earlier)
        job = self.empty()
        self.assertEqual(1, self.entry(job, server)['failed_attempts'])
        host = self.assert_moved(server, 'SOFT_DELETED')
        self.assertEqual({'soft-delete'}, self.states_announced(server))
        self.assertEqual(['host1'], self.boots(server))
        self.assertEqual(
            purge_at, self.call('GET', path)['server']['purge_at'])

        self.act(server, 'restore')
        self.assertEqual(host, self.assert_moved(server))

    def test_delete_and_restore_that_the_host_never_did(self):
        deleted, restored = self.boot(), self.boot_trashed()
        self.computes['host1'].stop()
        self.call('DELETE', f'servers/{deleted["id"]}')
        self.act(restored, 'restore')
        self.fail_host('host1')
        # Without the trash's own sweep, which would get there first.
        with mock.patch('nova_lifecycle.trash.recovery.sweep_cell'):
            self.empty()
        self.assert_moved(deleted, 'SOFT_DELETED')
        self.assert_moved(restored, 'SHUTOFF')

    def test_shelved_server_stays_shelved_and_unshelves(self):
        self.flags(shelved_offload_time=-1)
        server = self.boot()
        self.act(server, 'shelve')
        self.wait(server, 'SHELVED')
        self.fail_host('host1')
        self.empty()
        self.assert_moved(server, 'SHELVED')
        self.assertEqual(['host1'], self.boots(server))
        self.act(server, 'unshelve')
        self.assert_moved(server)

    def test_resize_whose_both_hosts_are_dead(self):
        bigger = self.make_flavor(1024)
        self.set_enabled('host3', False)
        live, trashed = self.boot('host2'), self.boot('host2')
        for server in (live, trashed):
            self.act(server, 'resize', {'flavorRef': bigger})
            self.wait(server, 'VERIFY_RESIZE')
        self.set_enabled('host3', True)
        self.fail_host('host1')
        self.fail_host('host2')
        self.call('DELETE', f'servers/{trashed["id"]}')
        self.empty()
        self.assertEqual('host3', self.assert_moved(live))
        self.assert_moved(trashed, 'SOFT_DELETED')
        self.assertEqual(1024, self.show(live)['flavor']['ram'])
        self.assertEqual(0, self._get_provider_usages(
            self._get_provider_uuid_by_host('host2'))['MEMORY_MB'])

    def test_resize_that_the_host_never_began_is_called_off(self):
        server = self.boot()
        with self.lost_cast('resize_instance') as cast:
            self.act(server, 'resize', {'flavorRef': self.make_flavor(1024)})
            self.until(lambda: cast.called)
        self.fail_host('host1')
        self.empty()
        self.assert_moved(server)
        (held,) = self.allocations(server).values()
        self.assertEqual(512, held['resources']['MEMORY_MB'])

    def test_servers_that_cannot_move_are_listed_with_the_next_step(self):
        building, deleting, migrating, vtpm = (self.boot() for _ in range(4))
        self.write(building, vm_state='building', launched_at=None)
        self.write(deleting, task_state='deleting')
        self.write(migrating, task_state='migrating')
        objects.Migration(
            self.instance(migrating)._context, instance_uuid=migrating['id'],
            migration_type='live-migration', status='running',
            source_compute='host1', dest_compute='host2').create()
        flavor = self.instance(vtpm).flavor.obj_clone()
        flavor.extra_specs['hw:tpm_version'] = '2.0'
        self.write(vtpm, flavor=flavor)
        self.fail_host('host1')
        for job in (self.dry_run(), self.empty(status='incomplete')):
            self.assertEqual('incomplete', job['status'])
            self.assertEqual(['skipped'] * 4, self.statuses(job))
            for server, words in (
                (building, 'create it again'), (deleting, 'Delete it again'),
                (migrating, 'may be on host2'), (vtpm, 'vTPM'),
            ):
                self.assertIn(words, self.entry(job, server)['reason'])

    def test_deleted_server_is_not_left_behind(self):
        # Nova's tests reject the notification of its own local forceDelete.
        self.stub_out('nova.rpc.LegacyValidatingNotifier.fatal', False)
        before, during = self.boot(), self.boot()
        self.fail_host('host1')
        job = self.start_job()
        self.destroy(before)
        gate = self.hold_spawns()
        self.run_until(job, lambda job: gate.arrivals)
        self.refused(409, 'DELETE', f'servers/{during["id"]}')
        self.act(during, 'forceDelete')
        gate.open()
        self.assertEqual(['skipped'] * 2, self.statuses(self.settle(job)))
        self.until(lambda: self.boots(during)[1:] and
                   not self.running_on(during))
        self.assertEqual([], self.held_on(during))

    def test_evacuation_that_someone_else_began_is_followed(self):
        server = self.boot()
        self.fail_host('host1')
        gate = self.hold_spawns()
        self.evacuate(server)
        self.until(lambda: gate.arrivals)
        job = self.run_until(
            self.start_job(), lambda job: self.statuses(job) == ['moving'])
        gate.open()
        job = self.settle(job)
        self.assertEqual(
            self.assert_moved(server), self.entry(job, server)['destination'])
        self.assertEqual(['done'], self.migrations(server))


class CastAsCallTest(base.EvacuationTestCase):
    """Nova's tests make a cast raise what its receiver raises."""

    CAST_AS_CALL = True

    def test_job_gets_past_a_failure(self):
        server = self.boot_stopped()
        self.fail_host('host1')
        self.fail_spawns(lambda host, earlier: not earlier)
        self.empty()
        self.assert_moved(server, 'SHUTOFF')
        self.assertEqual(['failed', 'done'], self.migrations(server))
