# SPDX-License-Identifier: Apache-2.0
"""What of a deleted project stays, over any web of resources."""

import hypothesis
from hypothesis import strategies as st
import testtools

from nova_lifecycle.orphans.projects import records
from nova_lifecycle.orphans.projects import rules

ORDER = {'first': 1, 'second': 2, 'third': 3}
OWN, FOREIGN = list('abcdefg'), list('xy')

_links = st.frozensets(st.sampled_from(OWN + FOREIGN), max_size=2)
_seldom = st.one_of(*[st.just(frozenset())] * 3, _links)


def _resource(id, project_id):
    return st.builds(
        records.Resource, st.sampled_from(list(ORDER)), st.just(id),
        st.just(project_id), needs=_links, serves=_seldom, takes=_seldom,
        stays=st.sampled_from([None] * 8 + ['It is public.']))


_own = st.tuples(*(_resource(id, 'gone') for id in OWN))
_others = st.lists(_resource('x', 'living'), max_size=1)
_quick = hypothesis.settings(
    derandomize=True, database=None, deadline=None, max_examples=100,
    suppress_health_check=list(hypothesis.HealthCheck))


class RulesTest(testtools.TestCase):

    @_quick
    @hypothesis.given(_own, _others)
    def test_exactly_what_has_a_cause_stays(self, own, others):
        # Worked out the slow way: add to it until nothing more is added.
        kept = list(others)
        for _round in own:
            ids = {each.id for each in kept}
            kept += [each for each in own if each.id not in ids and (
                each.stays or each.serves - set(OWN) or
                (each.serves | each.takes) & ids or
                any(each.id in user.needs for user in kept))]
        self.assertEqual({each.key for each in kept[len(others):]},
                         set(rules.reasons_to_stay(own, others, {})))

    @_quick
    @hypothesis.given(_own)
    def test_a_purge_ends_and_takes_dependants_first(self, own):
        left = list(own)
        while left:
            going = rules.free_to_go(left, ORDER)
            self.assertTrue(going)
            self.assertEqual([], [
                (user, each) for each in going for user in left
                if each.id in user.needs and
                ORDER[user.kind] < ORDER[each.kind]])
            left = [each for each in left if each not in going]

    def test_a_port_outlives_its_purged_server(self):
        port = records.Resource('port', 'p', 'gone', serves={'web'})
        self.assertEqual(
            [port.key], list(rules.reasons_to_stay([port], [], {})))
        self.assertEqual({}, rules.reasons_to_stay([port], [], {}, {'web'}))
