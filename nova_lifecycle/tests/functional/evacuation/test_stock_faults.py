# SPDX-License-Identifier: Apache-2.0
"""What goes wrong when a dead host is emptied by a loop over ``evacuate``.

With ``LIFECYCLE_TEST_STOCK=1``, on a Nova that has only the loader patch, each
test uses that loop in place of a job, and fails.
"""

from nova import exception

from nova_lifecycle.tests.functional import base as cloud
from nova_lifecycle.tests.functional.evacuation import base

HOST = base.HOST


class FaultTestCase(base.EvacuationTestCase):

    def at_rest(self, server):
        """Wait until the server's last evacuation has ended, well or not."""
        self.until(lambda: (
            not {'accepted', 'pre-migrating'} & {*self.migrations(server)} and
            not self.instance(server).task_state))
        return self.show(server)

    def assert_runs_elsewhere(self, server, status='ACTIVE'):
        shown = self.at_rest(server)
        self.assertEqual(status, shown['status'])
        self.assertNotEqual(server[HOST], shown[HOST])
        return shown[HOST]


class SingleEvacuateTest(FaultTestCase):
    """The patches alone mend these."""

    PLUGIN = False

    def test_affinity_group_ends_up_on_one_new_host(self):
        hints = self.server_group('affinity')
        members = [self.boot(hints=hints) for _ in range(3)]
        self.fail_host('host1')
        gate = self.hold_spawns()
        for member in members:
            self.evacuate(member)
        gate.open()
        hosts = {self.assert_runs_elsewhere(member) for member in members}
        self.assertEqual(1, len(hosts))

    def test_second_call_while_spawning_starts_no_second_copy(self):
        server = self.boot()
        self.fail_host('host1')
        gate = self.hold_spawns()
        self.evacuate(server)
        self.until(lambda: gate.arrivals)
        self.evacuate(server, status=409)
        gate.open()
        self.assertEqual(
            [self.assert_runs_elsewhere(server)], self.running_on(server))
        self.assertEqual(['done'], self.migrations(server))

    def test_source_that_returns_mid_move_keeps_the_disk(self):
        self.storage.shared = False
        server = self.boot()
        self.fail_host('host1')
        gate = self.gate()

        def fail_late(host, server_id):
            gate()
            raise exception.NovaException('The hypervisor is broken')
        self.storage.before_spawn = fail_late
        self.evacuate(server)
        self.until(lambda: gate.arrivals)
        self.recover_host('host1')
        gate.open()
        self.assertEqual('ERROR', self.at_rest(server)['status'])
        self.assert_disk_whole(server)
        self.assertEqual(['host1'], self.held_on(server))


class SingleEvacuateWithPluginTest(SingleEvacuateTest):
    PLUGIN = not cloud.STOCK


class HostJobTest(FaultTestCase):

    def recover(self, *hosts, expect='done'):
        """Do the best that this cloud has for these hosts, all at once."""
        hosts = hosts or ['host1']
        if self.PLUGIN:
            active = {
                job['host']: job
                for job in self.call('GET', base.JOBS)['evacuations']
                if job['status'] not in base.ENDED}
            for job in [active.get(host) or self.start_job(host)
                        for host in hosts]:
                self.run_workers()
                self.settle(job, expect)
            return
        found = [server for host in hosts for server in self.call(
            'GET', f'servers?all_tenants=1&host={host}')['servers']]
        with self.microversion_of_admin('2.94'):
            for server in found:
                self.request(
                    'POST', f'servers/{server["id"]}/action', {'evacuate': {}})
        for server in found:
            self.at_rest(server)

    def test_anti_affinity_members_of_two_dead_hosts_get_a_host_each(self):
        self._start_compute('host4')
        hints = self.server_group('anti-affinity')
        members = [self.boot(host, hints=hints) for host in ('host1', 'host2')]
        # host3 stays the scheduler's favourite, even with one more server.
        self.fill('host4')
        self.fail_host('host1')
        self.fail_host('host2')
        # Neither arrives before the other has been given a host.
        self.storage.before_spawn = lambda host, server_id: self.until(
            lambda: all(self.migrations(member)[-1:] not in ([], ['accepted'])
                        for member in members))
        self.recover('host1', 'host2')
        self.assertEqual(
            {'host3', 'host4'}, set(map(self.assert_runs_elsewhere, members)))

    def test_paused_suspended_and_rescued_servers_are_moved(self):
        servers = []
        for action, body, status in (
            ('pause', None, 'PAUSED'), ('suspend', None, 'SUSPENDED'),
            ('rescue', {}, 'RESCUE'),
        ):
            servers.append(self.boot())
            self.act(servers[-1], action, body)
            self.wait(servers[-1], status)
        self.fail_host('host1')
        self.recover()
        for server in servers:
            self.assert_runs_elsewhere(server, 'SHUTOFF')
            self.assert_moved(server, 'SHUTOFF')

    def test_server_awaiting_resize_confirmation_is_moved(self):
        server = self.boot('host2')
        self.act(server, 'migrate', {'host': 'host1'}, api=self.admin_api)
        server = self.wait(server, 'VERIFY_RESIZE')
        self.fail_host('host1')
        self.recover()
        self.assert_runs_elsewhere(server)
        self.assert_moved(server)

    def test_server_waits_for_room_and_then_moves(self):
        server, blocker, _ = self.fill('host1', 'host2', 'host3')
        self.fail_host('host1')
        self.recover(expect='waiting')
        self.assert_untouched(server)
        self.destroy(blocker)
        self.recover()
        self.assertEqual('host2', self.assert_moved(server))

    def test_stopped_server_that_found_no_room_ends_stopped(self):
        server, blocker, _ = self.fill('host1', 'host2', 'host3')
        self.act(server, 'os-stop')
        self.wait(server, 'SHUTOFF')
        self.fail_host('host1')
        self.recover(expect='waiting')
        self.destroy(blocker)
        self.recover()
        self.assert_runs_elsewhere(server, 'SHUTOFF')
        self.assertEqual(['host1'], self.boots(server))

    def test_stopped_server_is_never_powered_on(self):
        server = self.boot_stopped()
        self.fail_host('host1')
        self.recover()
        self.assert_runs_elsewhere(server, 'SHUTOFF')
        self.assertEqual(['host1'], self.boots(server))

    def test_next_host_is_tried_when_a_spawn_fails(self):
        server = self.boot()
        self.fail_host('host1')
        tries = self.fail_spawns(lambda host, earlier: not earlier)
        self.recover()
        self.assertNotEqual(tries[0], self.assert_runs_elsewhere(server))
        self.assert_moved(server)

    def test_host_that_is_only_cut_off_is_refused(self):
        server = self.boot()
        self.computes['host1'].stop()
        self.stub_out(
            'nova.servicegroup.api.API.service_is_up',
            lambda api, service: service['host'] != 'host1')
        if self.PLUGIN:
            self.assertIn('forced down', self.refused(
                409, 'POST', base.JOBS, {'evacuation': {'host': 'host1'}}))
        else:
            self.recover()
        self.assertEqual(['host1'], self.running_on(server))

    def test_moved_server_counts_once_against_placement_quota(self):
        self.flags(count_usage_from_placement=True, group='quota')
        self.boot()
        self.fail_host('host1')
        self.recover()
        limits = self.call('GET', 'limits', api=self.api)['limits']['absolute']
        self.assertEqual(1, limits['totalCoresUsed'])
        usages = self.placement.get(
            f'/usages?project_id={self.api.project_id}', version='1.9').body
        self.assertEqual(1, usages['usages']['VCPU'])
