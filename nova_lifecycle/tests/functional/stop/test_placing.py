# SPDX-License-Identifier: Apache-2.0
"""A start keeps the server's zone and its group's policy."""

from nova.compute import manager
from nova import objects
from nova.scheduler import weights
from nova.tests import fixtures as nova_fixtures

from nova_lifecycle.adapters.nova import hints as hint_rules
from nova_lifecycle.runtime import leases
from nova_lifecycle.tests.functional.stop import base


class FirstHost(weights.BaseHostWeigher):
    """Would put every server on one host."""

    def _weigh_object(self, host_state, spec):
        return int(host_state.host == 'host1')


class Alternating(weights.BaseHostWeigher):
    """Would put each server on another host than the last."""

    turn = 0

    def weigh_objects(self, hosts, spec):
        self.turn += 1
        return super().weigh_objects(hosts, spec)

    def _weigh_object(self, host_state, spec):
        return int(host_state.host == f'host{self.turn % 2 + 1}')


class PlacingTest(base.PowerTestCase):

    def test_full_zone_is_left_only_by_a_plain_unshelve(self):
        self.zone('east', 'host1')
        self.zone('west', 'host2')
        self.disable('host2')
        servers = [self.offload(self.boot()),
                   self.offload(self.boot(availability_zone='east'))]
        self.enable('host2')
        self.disable('host1')
        for server in servers:
            self.act(server, 'os-start')
            self.assertIn('in zone east', self.reason(server))
            self.assert_offloaded(server, snapshots=2)
        self.assertEqual('west', self.start(servers[0], 'unshelve')[base.ZONE])
        self.enable('host1')
        self.assertEqual('east', self.start(servers[1])[base.ZONE])

    def start_together(self, policy):
        """Schedule both members before either reaches its host."""
        hints = self.server_group(policy)
        servers = [self.boot(hints=hints) for _ in range(2)]
        for server in servers:
            self.offload(server)
        with self.held_at(manager.ComputeManager, '_unshelve_instance'):
            for server in servers:
                self.act(server, 'os-start')
            for server in servers:
                self.until(lambda server=server: (
                    self.instance(server).task_state == 'spawning'))
        return {self.wait(server, 'ACTIVE')[base.HOST] for server in servers}

    def test_affinity_members_started_together_stay_together(self):
        self.scheduler.manager.host_manager.weighers = [Alternating()]
        self.assertEqual(1, len(self.start_together('affinity')))

    def test_anti_affinity_members_started_together_stay_apart(self):
        self.scheduler.manager.host_manager.weighers = [FirstHost()]
        self.assertEqual(2, len(self.start_together('anti-affinity')))

    def test_zone_without_hosts_binds_only_if_it_was_asked_for(self):
        self.zone('east', 'host1')
        in_default = self.offload(self.boot(host='host2'))
        self.zone('west', 'host2')
        self.disable('host1')
        self.start(in_default)
        self.enable('host1')
        unasked = self.offload(self.boot(host='host1'))
        asked = self.offload(self.boot(availability_zone='east'))
        east = self.call('GET', 'os-aggregates')['aggregates'][0]
        self.call('POST', f'os-aggregates/{east["id"]}/action',
                  {'remove_host': {'host': 'host1'}})
        self.start(unasked)
        self.act(asked, 'os-start')
        self.assertIn('in zone east', self.reason(asked))
        self.assertNotIn('later', self.reason(asked))

    def test_members_wait_for_another_conductor_without_a_thread(self):
        hints = self.server_group('anti-affinity')
        servers = [self.offload(self.boot(hints=hints)) for _ in range(2)]
        lease = leases.Named(f'group-{hints["group"]}')
        self.assertTrue(lease.hold(self.ctxt, 3600))
        # So each request ends only when the conductor's RPC thread is free.
        with nova_fixtures.CastAsCallFixture(self):
            for server in servers:
                self.act(server, 'os-start')
        self.run_workers()
        for server in servers:
            self.assertEqual('unshelving', self.instance(server).task_state)
            self.assertEqual({}, self.allocations(server))
        lease.release(self.ctxt)
        self.assertEqual(2, len(
            {self.wait(server, 'ACTIVE')[base.HOST] for server in servers}))


class HintsTest(base.PowerTestCase):

    def _setup_services(self):
        self.flags(group='filter_scheduler', enabled_filters=[
            'ComputeFilter', 'SameHostFilter', 'DifferentHostFilter',
            'ServerGroupAffinityFilter', 'ServerGroupAntiAffinityFilter'])
        super()._setup_services()

    def spec(self, server):
        return objects.RequestSpec.get_by_instance_uuid(
            self.ctxt, server['id'])

    def test_hint_binds_only_while_its_subject_is_on_a_host(self):
        subject = self.boot()
        hints = {'same_host': [subject['id']]}
        server = self.offload(self.boot(hints=hints))
        # Nova saves a spec that is as old as this when it schedules.
        spec = self.spec(server)
        del spec.is_bfv
        spec.num_instances = 1
        spec.save()
        self.disable(subject[base.HOST])
        self.act(server, 'os-start')
        self.assertIn(f'{subject["id"]} (hint same_host)', self.reason(server))
        self.assertNotIn('later', self.reason(server))
        self.wait_offloaded(server)
        self.enable(subject[base.HOST])

        self.offload(subject)
        self.offload(self.start(server))
        self.start(subject)
        self.call('DELETE', f'servers/{subject["id"]}')
        self.wait(subject, 'SOFT_DELETED')
        self.disable(self.show(subject)[base.HOST])
        self.start(server, 'unshelve')
        self.act(subject, 'forceDelete')
        self.wait_gone(subject)
        self.act(server, 'shelve')
        self.wait_offloaded(server)
        self.assert_starts_whole(server, action='unshelve')
        self.assertEqual(hints, self.spec(server).scheduler_hints)

    def test_what_binds(self):
        group = self.server_group('anti-affinity')
        other = self.boot(hints=group)
        server = self.boot(hints={**group, 'different_host': other['id']})
        spec = self.spec(server)
        spec.scheduler_hints['build_near_host_ip'] = ['203.0.113.1']
        self.assertEqual([
            'away from the rest of its server group (anti-affinity)',
            f'away from server {other["id"]} (hint different_host)',
        ], hint_rules.binding(self.ctxt, spec))
        self.offload(other)
        self.assertEqual([], hint_rules.binding(self.ctxt, spec))
        with nova_fixtures.DownCellFixture():
            hint_rules.drop_void_hints(self.ctxt, spec)
        self.assertEqual({'group', 'different_host', 'build_near_host_ip'},
                         set(spec.scheduler_hints))
        hint_rules.drop_void_hints(self.ctxt, spec)
        self.assertEqual({'group'}, set(spec.scheduler_hints))
