# SPDX-License-Identifier: Apache-2.0
"""A move that fails or is cut short ends with one whole server."""

import contextlib
from unittest import mock

from nova.compute import manager
from nova import exception
from nova import objects
from nova.tests import fixtures as nova_fixtures

from nova_lifecycle.adapters.nova import migrate
from nova_lifecycle.adapters.nova import resizes
from nova_lifecycle.adapters.nova import servers
from nova_lifecycle.tests.functional.drain import base
from nova_lifecycle.tests.functional import services

BROKEN = exception.NovaException('The hypervisor is broken')
START_TIMEOUT = 120
VOLUME = nova_fixtures.CinderFixture.IMAGE_BACKED_VOL


class FaultsTestCase(base.DrainTestCase):
    SHARED_STORAGE = False

    def setUp(self):
        super().setUp()
        self.flags(evacuation_max_attempts=1, group='lifecycle')

    @contextlib.contextmanager
    def dying(self, owner, name):
        """End the thread that calls a function, and yield those calls."""
        with mock.patch.object(owner, name, side_effect=base.Killed) as calls:
            yield calls

    def attached_to(self):
        return [(each['connector'] or {}).get('host')
                for each in self.cinder.volume_to_attachment[VOLUME].values()]

    def evacuation(self, job):
        """Wait for the drain to hand over, and for that job to get on."""
        job = self.run_until(job, lambda job: job['evacuation_id'])
        return self.call(
            'GET', f'os-lifecycle/evacuations/{job["evacuation_id"]}',
        )['evacuation']


class LiveTest(FaultsTestCase):

    def start_stuck(self, **options):
        gate = self.hold_live_migrations()
        job = self.run_until(
            self.start_job(**options), lambda job: gate.arrivals)
        self.run_workers()
        return job

    def test_a_guest_that_will_not_converge_is_aborted_and_listed(self):
        server = self.boot()
        self.advance(0)
        job = self.start_stuck(live_timeout=60)
        self.advance(59)
        self.run_workers()
        self.assertEqual(['moving'], self.statuses(self.job(job)))
        self.act(server, 'os-resetState', {'state': 'active'}, 409,
                 self.admin_api)
        self.advance(1)
        with self.lost_cast('live_migration_abort') as lost:
            self.run_until(job, lambda job: lost.called)
        self.advance(30)
        (entry,) = self.settle(job, 'incomplete')['servers']
        self.assertEqual('failed', entry['status'])
        self.assertIn('not converged after 60 s', entry['reason'])
        self.assert_whole(server, 'ACTIVE', 'host1')
        self.assertEqual(['host1'], self.boots(server))

        job = self.start_stuck(live_timeout=60, allow_reboot=True)
        self.advance(60)
        (entry,) = self.settle(job)['servers']
        self.assertEqual('reboot', entry['method'])
        self.assert_whole(server, 'ACTIVE', entry['destination'])
        self.assertEqual(['host1', entry['destination']], self.boots(server))

    def test_a_host_that_refuses_is_named_and_another_is_tried(self):
        self.flags(evacuation_max_attempts=3, evacuation_retry_delay=0,
                   group='lifecycle')
        server = self.boot()
        asked = []

        def refuse(driver, *args):
            asked.append(driver._host)
            raise exception.InvalidCPUInfo(reason='no AVX')

        with mock.patch.object(
                self.DRIVER, 'check_can_live_migrate_destination', refuse):
            (entry,) = self.empty(status='incomplete')['servers']
        self.assertEqual({'host2', 'host3'}, set(asked[:2]))
        self.assertIn('no AVX', entry['reason'])
        self.assert_whole(server, 'ACTIVE', 'host1')

    def test_a_request_that_comes_late_or_twice_is_dropped(self):
        server = self.boot()
        with self.holding('live_migration') as held:
            job = self.run_until(self.start_job(), lambda job: held)
        self.advance(START_TIMEOUT)
        self.settle(job, 'incomplete')
        with self.holding('live_migration') as second:
            job = self.run_until(self.start_job(), lambda job: second)
        with self.recording(self.DRIVER, 'live_migration') as calls:
            for cast in (*held, *second, *second):
                cast.deliver()
            self.settle(job)
        self.assertEqual(1, len(calls))
        self.assert_whole(server, 'ACTIVE')

    def test_completed_with_the_old_host_still_recorded(self):
        server = self.boot_with_port(host='host1')
        with self.lost_cast('post_live_migration_at_destination') as call:
            gate = self.hold_live_migrations()
            job = self.run_until(self.start_job(), lambda job: gate.arrivals)
            gate.open()
            self.until(lambda: self.call('GET', 'os-migrations')[
                'migrations'][0]['status'] == 'completed')
        self.assertTrue(call.called)
        self.assertEqual('host1', self.show(server)[base.HOST])
        self.settle(job)
        host = self.assert_whole(server, 'ACTIVE')
        self.assertEqual(
            [host], [port['binding:host_id'] for port in self.ports(server)])
        self.delete_service()

    def test_the_source_dies_after_the_guest_has_left(self):
        server = self.boot_from_volume(host='host1')
        self.storage.after_switch = mock.Mock(side_effect=base.Killed)
        with self.holding('live_migration') as held:
            job = self.run_until(self.start_job(), lambda job: held)
        held[0].deliver()
        self.until(lambda: self.storage.after_switch.called)
        self.fail_host('host1')
        self.evacuate(server, status=409)
        self.settle(job)
        host = self.assert_whole(server, 'ACTIVE')
        self.assertEqual(['host1'], self.boots(server))
        self.assertEqual([host], self.attached_to())

    def test_the_service_restarts_with_the_guest_still_there(self):
        server = self.boot_from_volume(host='host1')
        with self.holding('live_migration') as held:
            job = self.run_until(self.start_job(), lambda job: held)
        with self.dying(self.DRIVER, 'live_migration') as calls:
            held[0].deliver()
            self.until(lambda: calls.called)
        self.restart_host('host1')
        self.assertEqual('MIGRATING', self.show(server)['status'])
        self.assertIn(server['id'], self.storage.aborted)
        self.settle(job, 'incomplete')
        self.assert_whole(server, 'ACTIVE', 'host1')
        self.assertEqual(['host1'], self.attached_to())

    def test_a_failed_move_leaves_no_running_server_in_error(self):
        server = self.boot()
        with mock.patch.object(
                self.DRIVER, 'live_migration', side_effect=BROKEN):
            self.empty(status='incomplete')
        self.assert_whole(server, 'ACTIVE', 'host1')


class ColdTest(FaultsTestCase):

    def test_a_failure_at_any_step_leaves_it_in_the_trash_with_its_disk(self):
        self.useFixture(services.StrictNeutron(self.neutron))
        server = self.boot_with_port(host='host1')
        self.call('DELETE', f'servers/{server["id"]}')
        self.wait(server, 'SOFT_DELETED')
        self.at_once()
        for owner, name in (
            (manager.ComputeManager, '_prep_resize'),
            (self.DRIVER, 'migrate_disk_and_power_off'),
            (manager.ComputeManager, '_send_finish_resize_notifications'),
            (self.DRIVER, 'finish_migration'),
        ):
            with mock.patch.object(owner, name, side_effect=BROKEN):
                (entry,) = self.empty(status='incomplete')['servers']
            self.assertIn('The hypervisor is broken', entry['reason'])
            self.assert_whole(server, 'SOFT_DELETED', 'host1')
            self.assertEqual([('host1', server['id'])], [*self.storage.disks])
            self.assertEqual(
                'host1', self.ports(server)[0]['binding:host_id'])
        self.assertEqual(['host1'], self.boots(server))
        self.bring_to(server, 'restore', 'ACTIVE')
        self.assert_whole(server, 'ACTIVE', 'host1')

    def test_a_step_that_is_lost_is_taken_back_and_cannot_come_late(self):
        server = self.boot_from_volume(host='host1')
        self.bring_to(server, 'os-stop', 'SHUTOFF')
        self.at_once()
        for step in ('prep_resize', 'resize_instance', 'finish_resize'):
            with self.holding(step) as held:
                job = self.run_until(self.start_job(), lambda job: held)
            self.run_workers()
            self.assertEqual(['moving'], self.statuses(self.job(job)))
            self.advance(START_TIMEOUT + 1)
            self.settle(job, 'incomplete')
            held[0].deliver()
            self.assert_whole(server, 'SHUTOFF', 'host1')
            self.assertEqual(['host1'], self.attached_to())

    def test_a_confirmation_that_fails_is_repeated(self):
        server = self.boot_stopped()
        with mock.patch.object(
                self.DRIVER, 'confirm_migration', side_effect=BROKEN):
            job = self.reason_holds(self.start_job(), server, 'tried again')
        self.settle(job)
        self.assert_whole(server, 'SHUTOFF')
        self.assertEqual(1, len(self.storage.disks))

    def test_the_source_dies_with_the_disk_set_aside(self):
        server = self.boot_trashed()
        with self.holding('resize_instance') as held:
            job = self.run_until(self.start_job(), lambda job: held)
        with self.dying(
                manager.ComputeManager, '_terminate_volume_connections'):
            self.assertRaises(base.Killed, held[0].deliver)
        self.fail_host('host1')
        self.evacuation(job)
        self.reason_holds(job, server, 'died during the move')
        self.recover_host('host1')
        self.settle(job, 'incomplete')
        self.assert_whole(server, 'SOFT_DELETED', 'host1')

    def test_the_destination_dies_before_the_old_copy_is_dropped(self):
        server = self.boot_stopped()
        with self.holding('finish_resize') as held:
            job = self.run_until(self.start_job(), lambda job: held)
        held[0].deliver()
        self.fail_host(held[0].target.server)
        self.settle(job, 'incomplete')
        self.assert_whole(server, 'SHUTOFF', 'host1')

    def test_a_guest_that_runs_unknown_to_nova_is_not_shut_down(self):
        server = self.boot_stopped()
        self.bring_to(server, 'os-resetState', 'ERROR', {'state': 'error'})
        self.driver('host1').unpause(self.instance(server))
        (entry,) = self.empty(status='incomplete')['servers']
        self.assertIn('would be shut down', entry['reason'])
        self.assertEqual(['host1'], self.running_on(server))

    def test_a_server_that_is_deleted_on_its_way_leaves_nothing(self):
        server = self.boot_stopped()
        with self.holding('finish_resize') as held:
            job = self.run_until(self.start_job(), lambda job: held)
        self.destroy(server)
        held[0].deliver()
        self.settle(job)
        self.assertEqual({}, self.storage.disks)
        self.assertEqual(
            [set()] * 3, [self.consumers(host) for host in self.HOSTS])


class ConductorTest(FaultsTestCase):

    def test_a_conductor_that_dies_at_any_step_loses_nothing(self):
        self.flags(evacuation_max_attempts=5, evacuation_retry_delay=0,
                   group='lifecycle')
        server = self.boot_stopped()
        self.at_once()
        for owner, name in (
            (migrate, 'rooms'), (objects.Migration, 'create'),
            (servers, 'swap'), (migrate, 'hold'),
            (migrate.Steps, 'prep_resize'), (migrate, 'call_host'),
            (resizes, 'forget_resize'),
        ):
            source = self.show(server)[base.HOST]
            job = self.start_job(source)
            with self.dying(owner, name), contextlib.suppress(base.Killed):
                self.settle(job)
                self.fail(f'{name} was not called')
            self.advance(START_TIMEOUT + 1)
            self.settle(job)
            self.assertNotEqual(source, self.assert_whole(server, 'SHUTOFF'))
            self.assertEqual(1, len(self.storage.disks))
            self.set_enabled(source, True)


class DeathTest(FaultsTestCase):
    SHARED_STORAGE = True

    def test_a_host_that_dies_during_its_drain_is_evacuated(self):
        self.flags(drain_moves_per_job=1, group='lifecycle')
        first, second = self.boot(), self.boot()
        with self.holding('live_migration') as held:
            job = self.run_until(self.start_job(), lambda job: held)
        with self.dying(self.DRIVER, 'live_migration') as calls:
            held[0].deliver()
            self.until(lambda: calls.called)
        self.fail_host('host1')
        path = f'os-lifecycle/evacuations/{self.evacuation(job)["id"]}'
        self.run_until(job, lambda job: self.call(
            'GET', path)['evacuation']['status'] == 'done')
        self.assertIn(
            'has taken over', self.settle(job, 'incomplete')['reason'])
        for server in (first, second):
            host = self.assert_whole(server, 'ACTIVE')
            self.assertEqual(['host1', host], self.boots(server))
