# SPDX-License-Identifier: Apache-2.0
"""Who gets scarce room, who goes where, and how many move at once."""

import collections

from nova.scheduler.client import query

from nova_lifecycle.evacuation import on_host
from nova_lifecycle.tests.functional.evacuation import base


class PlacementTest(base.EvacuationTestCase):

    def test_scarce_room_goes_by_flavor_then_by_the_owners_own_order(self):
        plain = self.make_flavor(3500)
        important = self.make_flavor(3500)
        boastful = self.boot(
            flavorRef=plain, metadata={'lifecycle:priority': '1000'})
        second = self.boot(
            flavorRef=important, metadata={'lifecycle:priority': 'high'})
        first = self.boot(
            flavorRef=important, metadata={'lifecycle:priority': '1'})
        trashed = self.boot_trashed(flavorRef=important)
        # Set late: the servers' own copies of the flavor do not have it.
        self.call('POST', f'flavors/{important}/os-extra_specs',
                  {'extra_specs': {'lifecycle:priority': '5'}})
        self.fill('host2', 'host3')
        self.fail_host('host1')
        job = self.empty(status='waiting')
        self.assertEqual(
            [(first['id'], 'moved'), (second['id'], 'moved'),
             (boastful['id'], 'waiting'), (trashed['id'], 'skipped')],
            [(each['id'], each['status']) for each in job['servers']])
        self.assertIn('No host has room', self.entry(job, boastful)['reason'])

        with self.recording(
            query.SchedulerQueryClient, 'select_destinations',
        ) as asked:
            self.run_workers()
        self.assertEqual(1, len(asked))

    def test_priority_holds_across_dead_hosts(self):
        lesser = self.boot(flavorRef=self.make_flavor(self.WHOLE_HOST))
        greater = self.boot(
            'host2', flavorRef=self.make_flavor(self.WHOLE_HOST, priority=1))
        self.fail_host('host1')
        self.fail_host('host2')
        first, second = self.start_job('host1'), self.start_job('host2')
        self.settle(second)
        self.settle(first, 'waiting')
        self.assert_moved(greater, source='host2')
        self.assert_untouched(lesser)

    def test_priority_must_be_an_integer(self):
        self.assertIn('not a valid integer', self.refused(
            400, 'POST', f'flavors/{self.flavor}/os-extra_specs',
            {'extra_specs': {'lifecycle:priority': 'high'}}))

    def test_affinity_group_moves_only_where_all_of_it_fits(self):
        hints = self.server_group('affinity')
        flavor = self.make_flavor(self.HALF_HOST)
        members = [self.boot(flavorRef=flavor, hints=hints) for _ in range(2)]
        trashed = self.boot_trashed(hints=hints)
        blocker = self.boot('host3', flavorRef=flavor)
        self.boot('host2', flavorRef=flavor)
        self.fail_host('host1')
        job = self.empty(status='waiting')
        self.assertIn('all 2 members', self.entry(job, members[0])['reason'])
        for member in members:
            self.assert_untouched(member)

        self.flags(evacuation_moves_per_destination=1, group='lifecycle')
        self.destroy(blocker)
        self.assertEqual(
            {'host3'},
            {each['destination'] for each in self.dry_run()['servers']})
        self.run_until(job, lambda job: job['status'] == 'done')
        self.assertEqual(
            {'host3'}, {*map(self.assert_moved, members),
                        self.assert_moved(trashed, 'SOFT_DELETED')})

    def test_affinity_group_leaves_a_failing_host_together(self):
        hints = self.server_group('affinity')
        members = [self.boot(hints=hints) for _ in range(2)]
        self.fill('host3')
        self.fail_host('host1')
        self.fail_spawns(lambda host, earlier: host == 'host2')
        self.empty()
        self.assertEqual({'host3'}, set(map(self.assert_moved, members)))

    def test_anti_affinity_counts_the_trash_and_the_limit_for_each_host(self):
        group = self.call('POST', 'os-server-groups', {'server_group': {
            'name': 'pairs', 'policy': 'anti-affinity',
            'rules': {'max_server_per_host': 2}}}, api=self.api)
        hints = {'group': group['server_group']['id']}
        members = [self.boot(hints=hints) for _ in range(2)]
        self.boot_trashed(host='host2', hints=hints)
        self.fill('host3')
        self.fail_host('host1')
        dry, job = self.dry_run(), self.empty()
        for report in (dry, job):
            self.assertEqual(
                ['host2', 'host3'],
                [each['destination'] for each in report['servers']])
        self.assertEqual([['done']] * 2, list(map(self.migrations, members)))

    def test_waiting_group_costs_no_more_than_one_of_its_members(self):
        self.flags(server_group_members=-1, group='quota')
        flavor = self.make_flavor(2500)
        hints = self.server_group('soft-affinity')
        for _ in range(6):
            self.boot(flavorRef=flavor, hints=hints)
        for host in ('host2', 'host3'):
            self.set_enabled(host, False)
        self.fail_host('host1')
        job = self.empty(status='waiting')
        with self.recording(
            query.SchedulerQueryClient, 'select_destinations',
        ) as asked:
            self.run_workers()
        self.assertEqual(1, len(asked))
        self.set_enabled('host2', True)
        self.settle(job)

    def test_zone_binds_only_a_server_that_asked_for_it(self):
        zone = self.call('POST', 'os-aggregates', {'aggregate': {
            'name': 'east', 'availability_zone': 'east'}})['aggregate']
        self.call('POST', f'os-aggregates/{zone["id"]}/action',
                  {'add_host': {'host': 'host1'}})
        bound, free = self.boot(availability_zone='east'), self.boot()
        self.fail_host('host1')
        reason = self.entry(self.empty(status='waiting'), bound)['reason']
        self.assertIn('must be in zone east', reason)
        self.assertNotIn('room', reason)
        self.assert_moved(free)

    def test_zone_is_kept(self):
        zone = self.call('POST', 'os-aggregates', {'aggregate': {
            'name': 'east', 'availability_zone': 'east'}})['aggregate']
        for host in ('host1', 'host3'):
            self.call('POST', f'os-aggregates/{zone["id"]}/action',
                      {'add_host': {'host': host}})
        server = self.boot(availability_zone='east')
        self.fill('host3')
        self.fail_host('host1')
        self.empty()
        self.assertEqual('host3', self.assert_moved(server))

    def test_moves_run_in_parallel_within_both_bounds(self):
        self.flags(evacuation_moves_per_job=3,
                   evacuation_moves_per_destination=2, group='lifecycle')
        servers = [self.boot() for _ in range(5)]
        self.fill('host3')
        self.fail_host('host1')
        gate = self.hold_spawns()
        job = self.run_until(
            self.start_job(), lambda job: len(gate.arrivals) >= 3)
        self.run_workers()
        self.assertEqual(
            ['moving'] * 3 + ['pending'] * 2, self.statuses(self.job(job)))
        self.assertEqual(
            {'host2': 2, 'host3': 1},
            collections.Counter(host for host, _server in gate.arrivals))
        gate.open()
        self.settle(job)
        for server in servers:
            self.assert_moved(server)

    def slow_down_the_scheduler(self, before_each):
        """Have each choice take longer than a pass may."""
        select = query.SchedulerQueryClient.select_destinations
        asked = []

        def slowly(client, context, spec, *args, **kwargs):
            before_each(asked)
            asked.append(spec.instance_uuid)
            self.advance(5)
            return select(client, context, spec, *args, **kwargs)
        self.advance(0)
        self.stub_out(
            'nova.scheduler.client.query.SchedulerQueryClient.'
            'select_destinations', slowly)
        return asked

    def test_progress_shows_while_later_servers_are_being_sent(self):
        first, *_later = [self.boot() for _ in range(3)]
        self.fail_host('host1')
        job = self.start_job()
        seen = []

        def before_each(asked):
            if len(asked) == 1:
                self.until(lambda: self.migrations(first) == ['done'])
            seen.append(self.entry(self.job(job), first)['status'])
        self.slow_down_the_scheduler(before_each)
        self.run_workers()
        self.assertEqual(['pending', 'moving', 'moved'], seen)

    def test_failed_move_is_retried_before_lesser_servers_are_sent(self):
        first = self.boot(flavorRef=self.make_flavor(priority=1))
        second, third = self.boot(), self.boot()
        self.fail_host('host1')
        self.fail_spawns(lambda host, earlier: earlier == 0)

        def before_each(asked):
            if len(asked) == 1:
                self.until(lambda: (
                    self.migrations(first) == ['failed'] and
                    not on_host._receiving))
        asked = self.slow_down_the_scheduler(before_each)
        self.empty()
        self.assertEqual(
            [each['id'] for each in (first, second, first, third)], asked)


class HintsTest(base.EvacuationTestCase):

    def _setup_services(self):
        self.flags(
            enabled_filters=[
                'ComputeFilter', 'SameHostFilter', 'DifferentHostFilter',
                'ServerGroupAffinityFilter'],
            group='filter_scheduler')
        super()._setup_services()

    def test_hints_hold_between_servers_that_move_at_once(self):
        first = self.boot()
        near = self.boot(hints={'same_host': [first['id']]})
        apart = self.boot('host2', hints={'different_host': [first['id']]})
        self._start_compute('host4')
        self.fill('host4')
        self.fail_host('host1')
        self.fail_host('host2')
        self.assertEqual(
            ['host3'] * 2,
            [each['destination'] for each in self.dry_run()['servers']])
        for job in [self.start_job('host1'), self.start_job('host2')]:
            self.settle(job)
        self.assertEqual(
            ['host3', 'host3', 'host4'],
            list(map(self.assert_moved, (first, near, apart))))

    def test_hint_binds_only_while_its_subject_can_be_joined(self):
        gone, stuck = self.boot(), self.boot()
        freed = self.boot(hints={'same_host': [gone['id']]})
        held = self.boot(hints={'same_host': [stuck['id']]})
        group = self.server_group('affinity')
        leader = self.boot(hints=group)
        follower = self.boot(hints={**group, 'same_host': [leader['id']]})
        self.destroy(gone)
        del self.storage.disks[None, stuck['id']]
        self.fail_host('host1')
        dry, job = self.dry_run(), self.empty(status='waiting')
        for report in (dry, job):
            self.assertIn(
                f'server {stuck["id"]} (hint same_host), which is still on',
                self.entry(report, held)['reason'])
        self.assert_moved(freed)
        self.assertEqual(
            self.assert_moved(leader), self.assert_moved(follower))
        self.call('DELETE', f'servers/{stuck["id"]}')
        self.settle(job, 'incomplete')
        self.assert_moved(held)


class CellsTest(base.EvacuationTestCase):
    NUMBER_OF_CELLS = 2
    HOSTS = {
        'host1': 'cell1', 'host2': 'cell1', 'host3': 'cell2', 'host4': 'cell2'}

    def test_each_dead_host_is_emptied_within_its_cell(self):
        servers = [self.boot('host1'), self.boot('host3')]
        self.fail_host('host1')
        self.fail_host('host3')
        for job in [self.start_job('host1'), self.start_job('host3')]:
            self.settle(job)
        self.assertEqual(
            ['host2', 'host4'], list(map(self.assert_moved, servers)))
