# SPDX-License-Identifier: Apache-2.0
"""The proof that servers find room, against every course that a job has."""

import collections
import random
from unittest import mock

import testtools

from nova_lifecycle.evacuation.planning import planner
from nova_lifecycle.evacuation.survival import rules

MEMORY = rules.MEMORY
NO_HOST, TIGHT = rules.Fate.NO_HOST, rules.Fate.TIGHT


def fates(sizes, room, ahead=(), **options):
    """Return the fate of each server, by memory alone."""
    free = {f'h{at}': {MEMORY: each} for at, each in enumerate(room)}
    units, ahead = (
        [rules.Unit({MEMORY: size}, free.keys) for size in each]
        for each in (sizes, ahead))
    found = rules.Judge(free).fates(units, ahead, **options)
    return [found.get(unit) for unit in units]


def can_fail(units, free):
    """Try every host for every unit."""
    if not units:
        return False
    unit = units[0]
    fitting = [host for host in unit.hosts() if all(
        free[host][name] >= amount for name, amount in unit.needs.items())]
    return not fitting or any(
        can_fail(units[1:], {**free, host: {
            name: left - unit.needs.get(name, 0)
            for name, left in free[host].items()}}) for host in fitting)


def random_cloud(seed):
    rng = random.Random(seed)
    free = {
        f'h{at}': {MEMORY: rng.randint(2, 14), 'VCPU': rng.randint(2, 10),
                   'group': rng.choice((0, 1, 1, 2))}
        for at in range(rng.randint(2, 4))}
    units = []
    for _ in range(rng.randint(2, 6)):
        needs = {MEMORY: rng.choice((1, 2, 2, 4, 6)),
                 'VCPU': rng.randint(1, 3)}
        if rng.random() < 0.2:
            needs['group'] = 1
        hosts = [host for host in free if rng.random() < 0.9]
        units.append(rules.Unit(needs, hosts.copy))
    return units, free


class RulesTest(testtools.TestCase):

    def test_tables(self):
        for sizes, room, expected in (
            ([4], [], [NO_HOST]),
            ([4, 4], [8], [None, None]),
            # Enough in all, but in pieces.
            ([6], [4, 4], [NO_HOST]),
            # Spreading the small ones takes the room of the large one.
            ([2, 2, 8], [8, 8], [None, None, NO_HOST]),
            ([8, 2, 2], [8, 8], [None] * 3),
            # Spreading works, and packing does not.
            ([3, 4, 4], [7, 4], [None, None, TIGHT]),
            # Full to the last megabyte, too many to try every course.
            ([2] * 300, [60] * 10, [None] * 300),
            ([2] * 301, [60] * 10, [None] * 300 + [NO_HOST]),
        ):
            self.assertEqual(expected, fates(sizes, room), (sizes[:5], room))

    def test_others_that_may_come_first(self):
        self.assertEqual([NO_HOST], fates([4], [6], ahead=[4]))
        self.assertEqual([None, None], fates([8, 4], [8, 4]))
        self.assertEqual([TIGHT, None], fates([8, 4], [8, 4], in_order=False))

    def test_only_like_devices_are_counted(self):
        free = {'h': {MEMORY: 100}}

        def play(*sorts):
            units = [rules.Unit({MEMORY: 1}, free.keys, devices=rules.Devices(
                sort, frozenset(sort[0]), 1, lambda host, most: min(2, most)))
                for sort in sorts]
            return list(map(rules.Judge(free).fates(units).get, units))

        self.assertEqual([None, None, NO_HOST], play('a1', 'a1', 'a1'))
        self.assertEqual([None, TIGHT], play('a1', 'a2'))
        self.assertEqual([None] * 4, play('a1', 'b1', 'a1', 'b1'))

    def test_safe_means_that_no_course_fails_and_the_reverse(self):
        seen = collections.Counter()
        for seed in range(3000):
            units, free = random_cloud(seed)
            found = rules.Judge(free).fates(units)
            self.assertEqual(can_fail(units, free), bool(found), seed)
            seen[next(iter(found.values()), None)] += 1
        self.assertGreater(min(map(seen.get, (None, *rules.Fate))), 200)

    def test_with_no_time_to_search_it_errs_on_the_safe_side(self):
        safe = 0
        with mock.patch.object(rules, 'MAX_STEPS', 0):
            for seed in range(3000):
                units, free = random_cloud(seed)
                if not rules.Judge(free).fates(units):
                    safe += 1
                    self.assertFalse(can_fail(units, free), seed)
        self.assertGreater(safe, 500)


class LargeCellTest(testtools.TestCase):

    def test_a_group_finds_the_one_host_with_room_for_all(self):
        free = {f'h{at}': 1 for at in range(100)} | {'last': 2}
        taken = {}

        class Room:
            def reserve(self, server_id, avoid, only):
                for host in [only] if only else free:
                    if host not in avoid and free[host]:
                        free[host] -= 1
                        taken[server_id] = host
                        return host

            def release(self, server_id):
                free[taken.pop(server_id)] += 1

        def too_full():
            return frozenset(host for host in free if free[host] < 2)

        group = planner.Group(planner.AFFINITY, frozenset('ab'), {})
        self.assertEqual({'a': 'last', 'b': 'last'}, planner.Planner().place(
            'job', [planner.Candidate(each, group, too_full=too_full)
                    for each in 'ab'], Room()))
