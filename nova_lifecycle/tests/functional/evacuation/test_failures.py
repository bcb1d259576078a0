# SPDX-License-Identifier: Apache-2.0
"""Destinations that fail or die, and sources that come back."""

from unittest import mock

from nova.compute import rpcapi as compute_rpcapi
from nova import exception
import oslo_messaging as messaging

from nova_lifecycle.tests.functional.evacuation import base


class DestinationTest(base.EvacuationTestCase):

    def setUp(self):
        super().setUp()
        # host2 is the scheduler's first choice.
        self.fill('host3')

    def test_retries_back_off_and_end(self):
        self.flags(evacuation_max_attempts=4, group='lifecycle')
        server = self.boot_stopped()
        self.fail_host('host1')
        self.advance(0)
        tries = self.fail_spawns()
        job = self.empty(status='waiting')
        self.assertEqual(['host2', 'host3'], tries)
        self.assertIn('next try', self.entry(job, server)['reason'])
        for seconds, count in ((14, 2), (1, 3), (29, 3)):
            self.advance(seconds)
            self.settle(job, 'waiting')
            self.assertEqual(count, len(tries))
        self.advance(1)
        entry = self.entry(self.settle(job, 'incomplete'), server)
        self.assertEqual(
            ('failed', 4), (entry['status'], entry['failed_attempts']))
        self.assertIn('The hypervisor is broken', entry['reason'])
        self.assert_untouched(server, 'SHUTOFF')

        self.fail_spawns(lambda host, earlier: False)
        self.empty()
        self.assert_moved(server, 'SHUTOFF')
        self.assertEqual(['host1'], self.boots(server))

    def test_retry_waits_for_the_failed_host_to_finish_writing(self):
        server = self.boot()
        self.fail_host('host1')
        self.fail_spawns(lambda host, earlier: host == 'host2')
        gate = self.gate()
        manager = self.computes['host2'].manager
        with mock.patch.object(
            manager, '_notify_instance_rebuild_error',
            side_effect=lambda *args: gate(),
        ):
            job = self.run_until(self.start_job(), lambda job: gate.arrivals)
            self.run_workers()
        self.assertEqual(['failed'], self.migrations(server))
        gate.open()
        self.settle(job)
        self.assertEqual('host3', self.assert_moved(server))

    def test_start_that_waited_for_its_host_gets_its_volume_back_first(self):
        server = self.boot_from_volume()
        self.fail_host('host1')
        self.fail_spawns()
        self.evacuate(server)
        self.wait(server, 'ERROR')
        self.until(lambda: 'reconnect' in str(
            self.instance(server).system_metadata))
        instance = self.instance(server)
        instance.update({'vm_state': 'stopped'})
        instance.save()
        self.act(server, 'os-start', api=self.admin_api)
        self.recover_host('host1')
        self.wait(server, 'ACTIVE')
        self.assertEqual(['host1'], [
            each['connector']['host'] for each in self.cinder
            .volume_to_attachment[self.cinder.IMAGE_BACKED_VOL].values()])

    def test_server_deleted_after_a_failed_move_gets_no_old_task_back(self):
        server = self.boot()
        self.fail_host('host1')
        self.act(server, 'reboot', {'type': 'HARD'}, api=self.admin_api)
        gate = self.hold_spawns('host2', 'host3')
        self.run_until(self.start_job(), lambda job: gate.arrivals)
        self.stub_out('nova_lifecycle.evacuation.dispatch.Dispatch.run',
                      lambda dispatch: None)
        with mock.patch.object(base.driver.DiskDriver, 'spawn',
                               side_effect=OSError):
            gate.open()
            self.wait(server, 'ERROR')
        self.call('DELETE', f'servers/{server["id"]}')
        self.until(lambda: self.run_workers() or self.held_on(server) == [
            'host1'])
        self.assert_untouched(server, 'SOFT_DELETED')

    def test_move_whose_last_record_fails_is_done_and_spoils_nothing(self):
        server = self.boot()
        self.fail_host('host1')
        gate = self.gate()

        def time_out(instance):
            gate()
            raise messaging.MessagingTimeout('The conductor died')

        with mock.patch(
                'nova.objects.Instance.drop_migration_context', time_out):
            job = self.run_until(self.start_job(), lambda job: gate.arrivals)
            self.act(server, 'os-stop')
            self.wait(server, 'SHUTOFF')
            gate.open()
            self.until(lambda: self.migrations(server) != ['pre-migrating'])
        self.assertEqual(['done'], self.migrations(server))
        self.settle(job)
        self.assert_moved(server, 'SHUTOFF')
        self.recover_host('host1')
        self.assertNotIn(server['id'], self.driver('host1').instances)

    def test_destination_that_dies_while_spawning_is_followed_by_another(self):
        server = self.boot()
        self.fail_host('host1')
        gate = self.hold_spawns('host2')
        job = self.run_until(self.start_job(), lambda job: gate.arrivals)

        with mock.patch(
            'nova.servicegroup.api.API.service_is_up',
            lambda api, service: service['host'] == 'host3',
        ):
            self.run_workers()
        entry = self.entry(self.job(job), server)
        self.assertEqual('moving', entry['status'])
        self.assertIn('Fence it', entry['reason'])

        self.force_down('host2')
        self.settle(job)
        # It was not quite dead, and goes on with its spawn.
        gate.open()
        self.until(lambda: self.migrations(server) == ['failed', 'done'])
        self.until(lambda: self.events('compute.exception'))
        self.assertEqual('host3', self.assert_moved(server))

    def test_destination_that_restarts_mid_move_gives_the_server_up(self):
        server = self.boot()
        self.fail_host('host1')
        with mock.patch.object(self.computes['host2'].manager.rt,
                               'finish_evacuation') as finish:
            job = self.run_until(self.start_job(), lambda job: finish.called)
        self.assertEqual(['host2'], self.running_on(server))
        self.restart_host('host2')
        self.settle(job)
        self.assertEqual('host3', self.assert_moved(server))

    def hold_arrivals(self):
        """Stop each move when its guest runs, and its row has the old host."""
        tracker, gate = self.computes['host2'].manager.rt, self.gate()
        finish = tracker.finish_evacuation
        self.enterContext(mock.patch.object(
            tracker, 'finish_evacuation',
            lambda *args: gate() or finish(*args)))
        return gate

    def test_server_is_busy_until_it_names_the_host_that_runs_it(self):
        by_nova, by_job = self.boot(), self.boot()
        self.fail_host('host1')
        gate = self.hold_arrivals()
        self.evacuate(by_nova, host='host2')
        self.until(lambda: gate.arrivals)
        self.force_down('host3')
        job = self.run_until(self.start_job(), lambda job: gate.arrivals[1:])
        for server in (by_nova, by_job):
            for action, body in (('os-stop', None), ('pause', None),
                                 ('reboot', {'type': 'SOFT'})):
                self.act(server, action, body, 409)

        gate.open()
        self.settle(job)
        for server in (by_nova, by_job):
            self.wait(server, 'ACTIVE')
            self.act(server, 'os-stop')
            self.wait(server, 'SHUTOFF')
        self.assertEqual([None, None], [
            each['payload']['nova_object.data']['task_state']
            for each in self.events('instance.rebuild.end')])

    def test_delete_waits_for_an_old_host_that_clears_the_task_early(self):
        self.flags(trash_attachments='release', group='lifecycle')
        server = self.boot_from_volume(delete_on_termination=False)
        path = f'servers/{server["id"]}'
        self.fail_host('host1')
        gate = self.hold_arrivals()
        job = self.run_until(self.start_job(), lambda job: gate.arrivals)
        self.refused(409, 'DELETE', path)
        instance = self.instance(server)
        instance.task_state = None
        instance.save()
        self.assertIn('evacuated', self.refused(409, 'DELETE', path))

        gate.open()
        self.settle(job)
        self.call('DELETE', path)
        self.until(lambda: not self.exists(server))
        self.assertEqual([], self.running_on(server))

    def test_destination_that_restarts_lets_go_of_the_volumes(self):
        self.boot_from_volume()
        self.fail_host('host1')
        with mock.patch.object(self.computes['host2'].manager.rt,
                               'finish_evacuation') as finish:
            self.run_until(self.start_job(), lambda job: finish.called)
        with mock.patch.object(self.driver('host2'), 'destroy') as destroy:
            self.restart_host('host2')
        self.assertEqual(
            [self.cinder.IMAGE_BACKED_VOL],
            [each['volume_id'] for each in destroy.call_args.kwargs.get(
                'block_device_info', {}).get('block_device_mapping', ())])

    def test_cast_that_comes_after_it_was_given_up_is_dropped(self):
        server = self.boot()
        self.fail_host('host1')
        with self.lost_cast('rebuild_instance') as cast:
            job = self.run_until(self.start_job(), lambda job: cast.called)
        self.advance(120)
        self.settle(job)
        manager = self.computes['host2'].manager
        with mock.patch.object(
            compute_rpcapi.messaging.rpc.client._CallContext, 'cast',
            lambda call, context, method, **args:
                manager.rebuild_instance(context, **args),
        ):
            compute_rpcapi.ComputeAPI().rebuild_instance(
                *cast.call_args.args, **cast.call_args.kwargs)
        self.assertEqual('host3', self.assert_moved(server))
        self.assertEqual(['error', 'done'], self.migrations(server))

    def test_server_waits_untouched_while_a_service_is_away(self):
        server = self.boot()
        self.fail_host('host1')
        with self.failing(
            'nova.scheduler.client.query.SchedulerQueryClient.'
            'select_destinations', exception.NovaException('No scheduler'),
        ):
            job = self.empty(status='waiting')
        self.assertIn('No scheduler', self.entry(job, server)['reason'])
        self.assert_untouched(server)
        self.settle(job)
        self.assert_moved(server)


class OffloadedAfterwardsTest(base.EvacuationTestCase):

    def test_server_that_moved_and_was_offloaded_has_moved(self):
        self.flags(evacuation_moves_per_job=1, group='lifecycle')
        ours, theirs = self.boot(), self.boot()
        self.fail_host('host1')
        gate = self.hold_spawns()
        job = self.run_until(self.start_job(), lambda job: gate.arrivals)
        gate.open()
        self.evacuate(theirs)
        for server in (ours, theirs):
            self.until(lambda s=server: self.migrations(s) == ['done'])
            self.act(server, 'shelve')
            self.wait(server, 'SHELVED_OFFLOADED')
        job = self.settle(job)
        self.assertEqual(['moved', 'moved'], self.statuses(job))
        self.assertEqual(gate.arrivals[0][0],
                         self.entry(job, ours)['destination'])


class OldCastTest(base.EvacuationTestCase):

    def test_start_that_waited_in_the_dead_hosts_queue_is_dropped(self):
        server = self.boot_stopped()
        self.fail_host('host1')
        queued = []
        self.wire.interfere = lambda cast: not queued.append(cast)
        self.act(server, 'os-start')
        self.wire.interfere = None
        self.empty()
        self.recover_host('host1')
        with mock.patch.object(self.driver('host1'), 'power_on') as power_on:
            queued[0].deliver()
        power_on.assert_not_called()


class SourceReturnsTest(base.EvacuationTestCase):

    def setUp(self):
        super().setUp()
        self.flags(evacuation_moves_per_job=1, group='lifecycle')
        self.first, self.second = self.boot(), self.boot()

    def assert_only_the_first_moves(self, job, gate, words):
        self.run_workers()
        gate.open()
        job = self.settle(job, 'incomplete')
        self.assertEqual(['moved', 'skipped'], self.statuses(job))
        self.assertIn(words, job['reason'])
        self.run_workers()
        self.assert_moved(self.first)
        self.assert_untouched(self.second)

    def test_flag_is_lifted_from_a_host_whose_guests_never_stopped(self):
        self.force_down('host1')
        gate = self.hold_spawns()
        job = self.run_until(self.start_job(), lambda job: gate.arrivals)
        self.force_down('host1', False)
        self.assert_only_the_first_moves(job, gate, 'no longer forced down')
        self.assertEqual(['host1'], self.running_on(self.second))

    def test_host_starts_while_it_is_still_forced_down(self):
        self.fail_host('host1')
        gate = self.hold_spawns()
        job = self.run_until(self.start_job(), lambda job: gate.arrivals)
        self.restart_host('host1')
        self.assert_only_the_first_moves(job, gate, 'has started again')

        self.fail_host('host1')
        self.empty()
        self.assert_moved(self.second)

    def test_host_returns_between_the_claim_and_the_cast(self):
        self.force_down('host1')
        job = self.start_job()
        with mock.patch(
            'nova.compute.utils.notify_about_instance_action',
            side_effect=lambda *args, **kwargs: self.force_down(
                'host1', False),
        ):
            self.run_workers()
        self.settle(job, 'incomplete')
        self.assertEqual(['error'], self.migrations(self.first))
        self.restart_host('host1')
        for server in (self.first, self.second):
            self.assert_untouched(server)
            self.assertEqual(['host1'], self.running_on(server))
