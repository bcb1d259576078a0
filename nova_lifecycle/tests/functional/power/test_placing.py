# SPDX-License-Identifier: Apache-2.0
"""A start keeps the server's zone and its group's policy."""

from nova.compute import manager
from nova.scheduler import weights

from nova_lifecycle.tests.functional.power import base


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
