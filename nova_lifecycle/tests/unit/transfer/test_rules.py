# SPDX-License-Identifier: Apache-2.0
"""The decisions of a transfer, as tables."""

import itertools
import random

import testtools

from nova_lifecycle import states
from nova_lifecycle.transfer import rules

UP, SILENT, FENCED = states.HostState


class RulesTest(testtools.TestCase):

    def test_states(self):
        """Each row has the words of a refusal: in a project, and out of it."""
        for server, *expected in (
            (rules.Server('active'), None, None),
            (rules.Server('soft-delete'), None, None),
            (rules.Server('shelved'), None, None),
            (rules.Server('shelved_offloaded', host=None), None, None),
            (rules.Server('shelved_offloaded'), 'let go', 'let go'),
            (rules.Server('paused'), None, 'Unpause'),
            (rules.Server('suspended'), None, 'Resume'),
            (rules.Server('error'), None, 'Stop it'),
            (rules.Server('error', host=None), None, None),
            (rules.Server('resized'), 'Confirm', 'Confirm'),
            (rules.Server('rescued'), 'Unrescue', 'Unrescue'),
            (rules.Server('building', host=None), 'built', 'built'),
            (rules.Server('active', 'migrating'), 'migrating', 'migrating'),
            (rules.Server('soft-delete', purge_begun=True), 'good', 'good'),
            (rules.Server('stopped', host=SILENT), None, 'not answering'),
            (rules.Server('stopped', host=FENCED), None, None),
            (rules.Server('active', host=FENCED), None, 'Evacuate'),
        ):
            for leaves, words in zip((False, True), expected, strict=True):
                found = rules.why_not(server, leaves)
                self.assertTrue(words in (found or '') if words
                                else found is None, (server, leaves, found))

    def test_shortages(self):
        (text,) = rules.shortages(
            {'fits': 2, 'unlimited': 9, 'unneeded': 0, 'short': 3},
            {'fits': 2, 'unneeded': -4, 'short': -1})
        self.assertIn('short has room for 0, and 3', text)

    def test_a_copy_is_reused_only_if_all_that_it_names_is(self):
        def copy(id, *found):
            return {'id': id, 'security_group_rules': list(found)}

        wanted = {'web': [{'remote_group_id': 'db'}],
                  'db': [{'remote_ip_prefix': '0.0.0.0/0'}]}
        earlier = {'web': copy('web2', {'remote_group_id': 'db2'}),
                   'db': copy('db2', {'description': 'anywhere'})}
        self.assertEqual(
            {'web': 'web2', 'db': 'db2'}, rules.reusable(wanted, earlier))
        earlier['db']['security_group_rules'].append({'protocol': 'udp'})
        self.assertEqual({}, rules.reusable(wanted, earlier))

    def test_sets_are_the_smallest_that_share_nothing(self):
        for seed in range(200):
            draw = random.Random(seed)
            ties = {f's{each}': set(draw.sample(range(12), draw.randrange(3)))
                    for each in range(8)}
            sets = rules.together(ties)
            self.assertEqual(sorted(ties), sorted(itertools.chain(*sets)))
            for first, *others in sets:
                reached = {first}
                for _round in ties:
                    reached |= {id for id in ties for known in reached
                                if ties[id] & ties[known]}
                self.assertEqual({first, *others}, reached, seed)
