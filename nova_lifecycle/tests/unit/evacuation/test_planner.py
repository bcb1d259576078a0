# SPDX-License-Identifier: Apache-2.0
"""Seeded properties of the order and the planner, on a model of a cloud."""

import collections
import dataclasses
import random

import testtools

from nova_lifecycle.evacuation.planning import ordering
from nova_lifecycle.evacuation.planning import planner

SEEDS = range(400)
POLICIES = (planner.AFFINITY, planner.ANTI_AFFINITY, planner.SOFT_AFFINITY,
            planner.SOFT_ANTI_AFFINITY)


@dataclasses.dataclass
class Server:
    entrant: ordering.Entrant
    job: str
    size: int
    group: str | None
    failed_on: frozenset = frozenset()


class Cloud:
    """A scheduler that knows room and nothing else, and picks at random."""

    def __init__(self, seed):
        rng = self.rng = random.Random(seed)
        self.capacity = {
            f'host{n}': rng.randint(0, 12) for n in range(rng.randint(1, 5))}
        self.per_job = rng.randint(1, 6)
        self.per_destination = rng.randint(1, 4)
        self.groups = {
            f'group{n}': (rng.choice(POLICIES), rng.randint(1, 2))
            for n in range(4)}
        jobs = ['job1', 'job2'][:rng.randint(1, 2)]
        homes = {group: rng.choice(jobs) for group in self.groups}
        self.servers = {}
        for number in range(rng.randint(1, 20)):
            group = rng.choice([None] * 4 + list(self.groups))
            together = group and self.groups[group][0] == planner.AFFINITY
            entrant = ordering.Entrant(
                f'server{number}', rng.choice('ab'), rng.randint(-1, 2),
                rng.randint(0, 9), rng.random() < 0.8, rng.random() < 0.1,
                group if together else None)
            self.servers[entrant.id] = Server(
                entrant, homes[group] if together else rng.choice(jobs),
                rng.randint(1, 4), group)
        self.claims, self.moving, self.arrived = {}, {}, {}
        self.units = []
        for job in jobs:
            units = collections.defaultdict(list)
            for entrant in ordering.rank([
                each.entrant for each in self.servers.values()
                if each.job == job
            ]):
                units[entrant.unit or entrant.id].append(entrant)
            self.units += units.values()
        self.units.sort(key=self.tier)

    @staticmethod
    def tier(unit):
        return ordering.tier(unit[0].trashed, unit[0].priority)

    def free(self, host, counting=None):
        return self.capacity[host] - sum(
            self.servers[each].size for each, where in self.claims.items()
            if where == host and (counting is None or each in counting))

    def reserve(self, server_id, avoid, only):
        assert server_id not in self.claims
        fit = [host for host in self.capacity
               if host not in avoid and only in (None, host) and
               self.free(host) >= self.servers[server_id].size]
        if fit:
            self.claims[server_id] = self.rng.choice(fit)
        return self.claims.get(server_id)

    def release(self, server_id):
        del self.claims[server_id]

    def members(self, group):
        return frozenset(name for name, each in self.servers.items()
                         if each.group == group)

    def candidate(self, server_id):
        server, group = self.servers[server_id], None
        if server.group:
            policy, limit = self.groups[server.group]
            members = self.members(server.group)
            group = planner.Group(
                policy, members,
                {each: self.arrived[each]
                 for each in members & {*self.arrived}},
                frozenset(each for each in members
                          if self.servers[each].entrant.trashed), limit)
        return planner.Candidate(server_id, group, failed_on=server.failed_on)

    def one_pass(self):
        plan = planner.Planner(self.per_job, self.per_destination)
        for server_id, host in self.moving.items():
            plan.count(self.servers[server_id].job, server_id, host)
        for unit in self.units:
            job = self.servers[unit[0].id].job
            queued = [self.candidate(each.id) for each in unit
                      if each.id not in self.claims]
            if queued and plan.admits(job, self.tier(unit)):
                self.moving.update(
                    (server_id, host) for server_id, host in
                    plan.place(job, queued, self).items()
                    if isinstance(host, str))

    def run(self, check=lambda: None, failure_rate=0):
        """Run passes, and end some moves between them, until none is left."""
        while True:
            self.one_pass()
            check()
            if not self.moving:
                return
            for server_id in self.rng.sample(
                sorted(self.moving), self.rng.randint(1, len(self.moving)),
            ):
                host = self.moving.pop(server_id)
                if self.rng.random() < failure_rate:
                    self.release(server_id)
                    self.servers[server_id].failed_on |= {host}
                else:
                    self.arrived[server_id] = host

    def could_go(self, unit, counting):
        """Whether a unit fits, were only these other servers placed."""
        need = sum(self.servers[each.id].size for each in unit)
        group = self.servers[unit[0].id].group
        policy, limit = self.groups.get(group, (None, None))
        taken = [self.arrived[each] for each in self.members(group) & counting]
        for host in self.capacity:
            if policy == planner.ANTI_AFFINITY and taken.count(host) >= limit:
                continue
            if policy == planner.AFFINITY and taken and host not in taken:
                continue
            if self.free(host, counting) >= need:
                return True
        return False


class PlannerTest(testtools.TestCase):

    def assert_sound(self, cloud, seed):
        self.assertEqual({**cloud.arrived, **cloud.moving}, cloud.claims, seed)
        for host in cloud.capacity:
            self.assertGreaterEqual(cloud.free(host), 0, seed)
        for bound, counts in (
            (cloud.per_destination, cloud.moving.values()),
            (cloud.per_job, [cloud.servers[id].job for id in cloud.moving]),
        ):
            self.assertLessEqual(
                max(collections.Counter(counts).values(), default=0), bound,
                seed)
        for group, (policy, limit) in cloud.groups.items():
            placed = cloud.members(group) & {*cloud.claims}
            if policy == planner.ANTI_AFFINITY and placed:
                counts = collections.Counter(map(cloud.claims.get, placed))
                self.assertLessEqual(max(counts.values()), limit, seed)
            elif policy == planner.AFFINITY:
                self.assertLessEqual(len({
                    cloud.claims[each] for each in placed
                    if not cloud.servers[each].entrant.trashed}), 1, seed)

    def test_room_bounds_and_groups_hold_at_every_step(self):
        for seed in SEEDS:
            cloud = Cloud(seed)
            cloud.run(lambda c=cloud, s=seed: self.assert_sound(c, s),
                      failure_rate=0.2 * (seed % 2))

    def test_none_waits_for_room_that_a_lesser_server_took(self):
        waiting = 0
        for seed in SEEDS:
            cloud = Cloud(seed)
            cloud.run()
            for unit in cloud.units:
                left = [each for each in unit if each.id not in cloud.arrived]
                if not left:
                    continue
                waiting += 1
                self.assertEqual(unit, left, f'{seed}: a group was split')
                not_lesser = {
                    each.id for other in cloud.units for each in other
                    if cloud.tier(other) <= cloud.tier(unit)}
                self.assertFalse(
                    cloud.could_go(unit, not_lesser & {*cloud.arrived}), seed)
        self.assertGreater(waiting, len(SEEDS))

    def test_dry_run_is_sound_without_bounds(self):
        for seed in SEEDS:
            cloud, plan = Cloud(seed), planner.Planner()
            for unit in cloud.units:
                plan.place(
                    'job', [cloud.candidate(each.id) for each in unit], cloud)
            cloud.arrived = dict(cloud.claims)
            self.assert_sound(cloud, seed)

    def test_soft_policies_see_servers_that_are_on_their_way(self):
        for policy, host_count in (
            (planner.SOFT_AFFINITY, 1), (planner.SOFT_ANTI_AFFINITY, 3),
        ):
            cloud = Cloud(0)
            cloud.capacity = dict.fromkeys('xyz', 100)
            cloud.groups = {'group': (policy, 1)}
            cloud.servers = {
                name: Server(ordering.Entrant(name, 'a'), 'job', 1, 'group')
                for name in 'abcd'}
            plan = planner.Planner(10, 10)
            for name in cloud.servers:
                plan.place('job', [cloud.candidate(name)], cloud)
            self.assertEqual(4, len(cloud.claims))
            self.assertEqual(host_count, len(set(cloud.claims.values())))


class OrderingTest(testtools.TestCase):

    def test_an_owner_orders_their_own_servers_and_gains_nothing(self):
        for seed in SEEDS:
            entrants = [
                dataclasses.replace(each.entrant, affinity_group=None)
                for each in Cloud(seed).servers.values()]
            ranked = ordering.rank(entrants)
            modest = ordering.rank([
                dataclasses.replace(each, own_priority=0)
                for each in entrants])
            self.assertCountEqual(entrants, ranked)
            tiers = [(each.trashed, -each.priority) for each in ranked]
            self.assertEqual(sorted(tiers), tiers)
            self.assertEqual([each.project_id for each in modest],
                             [each.project_id for each in ranked])
            for project in 'ab':
                own = [(each.trashed, -each.priority, -each.own_priority)
                       for each in ranked if each.project_id == project]
                self.assertEqual(sorted(own), own)

    def test_affinity_group_takes_the_rank_of_its_best_live_member(self):
        ranked = ordering.rank([
            ordering.Entrant('low', 'a', 0, affinity_group='g'),
            ordering.Entrant('stopped', 'a', 5, running=False),
            ordering.Entrant('mid', 'a', 5),
            ordering.Entrant('top', 'a', 9, affinity_group='g'),
            ordering.Entrant('bin', 'a', 99, trashed=True, affinity_group='g'),
        ])
        self.assertEqual(
            [('top', 9), ('low', 9), ('mid', 5), ('stopped', 5), ('bin', 99)],
            [(each.id, each.priority) for each in ranked])

    def test_any_text_is_a_priority(self):
        self.assertEqual(
            [0, 0, 0, 0, -3, 7, ordering.MAX_PRIORITY],
            list(map(ordering.parse_priority,
                     (None, '', 'high', '1.5', '-3', ' 7 ', '9' * 255))))
