# SPDX-License-Identifier: Apache-2.0
"""The brake, and the verdict on every testimony."""

import datetime
import itertools

import ddt
import testtools

from nova_lifecycle.adapters.nova import heartbeats
from nova_lifecycle.fencing import records
from nova_lifecycle.fencing import rules

NOW = datetime.datetime(2030, 1, 1)
SECOND = datetime.timedelta(seconds=1)
LIMITS = rules.Limits(10 * SECOND, 20 * SECOND, 300 * SECOND, 3, 34)
CASE = records.Case('0', 'cell')


def cell(*ages, **first):
    """Hosts named by number, each with the age of its heartbeat."""
    hosts = [heartbeats.Pulse(
        str(number), NOW - age * SECOND, 1, NOW - age * SECOND, False, False,
        False) for number, age in enumerate(ages)]
    hosts[0] = hosts[0]._replace(**first)
    return rules.Cell({host.name: host for host in hosts}, NOW, LIMITS)


@ddt.ddt
class RulesTest(testtools.TestCase):

    @ddt.unpack
    @ddt.data((1, 1, False), (1, 2, False), (2, 2, True), (2, 5, True),
              (2, 6, False), (3, 1000, False), (4, 1000, True))
    def test_brake(self, silent, total, holds):
        self.assertEqual(holds, bool(
            cell(*[21] * silent, *[0] * (total - silent)).brake()))

    @ddt.data('forced_down', 'drained')
    def test_the_brake_ignores_a_host_that_is_out_of_use(self, flag):
        self.assertIsNone(cell(99, 99, 0, **{flag: True}).brake())

    def test_hosts_that_fail_together_are_never_fenced(self):
        deaf = rules.Testimony((rules.Probe('2', None, True),), False, 1)
        for first, second, since in itertools.product(
                range(11), range(11), range(0, 60, 3)):
            self.assertFalse(rules.judge(
                CASE, cell(first + since, second + since, 0), deaf).may_mark)

    def test_every_testimony(self):
        said = list(itertools.product((None, 'there'), (False, True)))
        for mine, one, other, ping in itertools.product(
                said, [None, *said], [None, *said], (False, True)):
            probes = tuple(
                rules.Probe(peer, *each) for peer, each in (
                    (None, mine), ('1', one), ('2', other)) if each)
            verdict = rules.judge(
                CASE, cell(30, 0, 0), rules.Testimony(probes, ping, 2))
            may_mark = len(probes) > 1 and not ping and not any(
                probe.heard for probe in probes)
            self.assertEqual(
                (may_mark, may_mark and any(each.proven for each in probes)),
                (verdict.may_mark, verdict.cause is None), (probes, ping))

    def test_a_cells_only_host_is_marked_if_off_and_never_cut(self):
        verdict = rules.judge(
            CASE, cell(30), rules.Testimony((rules.Probe(None, None, False),)))
        self.assertEqual(
            (records.NO_WITNESS, True), (verdict.cause, verdict.may_mark))
