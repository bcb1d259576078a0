# SPDX-License-Identifier: Apache-2.0
"""What must hold of a drain's rules, for every combination of facts."""

import itertools
import types

from nova.compute import power_state
import testtools

from nova_lifecycle.evacuation.drain import rules

Step, End, Place = rules.Step, rules.End, rules.Place
ENDS = [End(), End(fenced=True), End(power=power_state.RUNNING, working=True),
        *(End(power=power) for power in (
            power_state.NOSTATE, power_state.RUNNING, power_state.PAUSED,
            power_state.SHUTDOWN))]
LIVE = ('accepted', 'queued', 'preparing', 'running', 'completed', 'error',
        'failed', 'cancelled')
COLD = ('accepted', 'pre-migrating', 'migrating', 'post-migrating', 'finished',
        'confirming', 'confirmed', 'error')
WAITS = (Step.UNDER_WAY, Step.ASK_AGAIN)


def every_case(live):
    tasks = ['migrating'] if live else [
        'resize_prep', 'resize_migrating', 'resize_finish']
    for status, place, source, destination, task, overdue in itertools.product(
        LIVE if live else COLD, Place, ENDS, ENDS, [None, *tasks],
        (False, True),
    ):
        facts = rules.Facts(
            status, place, source, destination, task=task, overdue=overdue)
        yield facts, rules.judge_move(facts, live)


class MoveTest(testtools.TestCase):

    def test_nothing_is_ended_while_a_host_is_at_work(self):
        for live in (True, False):
            for facts, step in every_case(live):
                if facts.source.working or facts.destination.working:
                    self.assertIs(Step.UNDER_WAY, step, facts)

    def test_a_guest_is_never_recorded_away_from_where_it_may_run(self):
        for facts, step in every_case(live=True):
            source, destination = facts.source, facts.destination
            if facts.place is not Place.SOURCE:
                continue
            if step is Step.ADOPT:
                self.assertFalse(
                    source.unknown or source.power == power_state.RUNNING,
                    facts)
            if step is Step.STAYED and (
                    facts.status not in ('failed', 'cancelled')):
                self.assertFalse(destination.runs, facts)
                self.assertTrue(not destination.unknown or
                                source.power == power_state.RUNNING, facts)

    def test_the_old_copy_is_dropped_only_for_a_new_one_that_answers(self):
        for facts, step in every_case(live=False):
            if step is Step.CONFIRM and facts.status != 'confirming':
                self.assertIs(Place.DESTINATION, facts.place, facts)
                self.assertTrue(facts.destination.answered, facts)
                self.assertTrue(
                    facts.status == 'finished' or facts.destination.runs,
                    facts)

    def test_there_is_no_way_back_once_the_old_copy_may_be_gone(self):
        for facts, step in every_case(live=False):
            if facts.status in ('confirming', 'confirmed'):
                self.assertNotIn(
                    step, (Step.REVOKE, Step.TAKE_BACK, Step.STAYED), facts)
            if step is Step.TAKE_BACK:
                self.assertEqual('error', facts.status)
                self.assertTrue(facts.task and facts.source.answered, facts)

    def test_every_move_gets_on_once_both_hosts_answer(self):
        for live in (True, False):
            for facts, step in every_case(live):
                ends = facts.source, facts.destination
                if facts.overdue and not all(end.runs for end in ends) and all(
                        end.answered and not end.working for end in ends):
                    if not (live and facts.source.has_guest and
                            facts.destination.power == power_state.PAUSED):
                        self.assertNotIn(step, WAITS, facts)


class MethodTest(testtools.TestCase):

    def test_nothing_is_rebooted_unless_allowed(self):
        on, off = power_state.RUNNING, power_state.SHUTDOWN
        for vm_state, power, not_live, without, allowed in (
            ('active', on, None, 'live', 'live'),
            ('paused', power_state.PAUSED, None, 'live', 'live'),
            ('error', on, None, 'live', 'live'),
            ('active', on, 'SEV.', None, 'reboot'),
            ('error', on, 'SEV.', None, 'reboot'),
            ('suspended', off, None, None, 'reboot'),
            ('error', off, None, 'cold', 'cold'),
            ('stopped', off, None, 'cold', 'cold'),
            ('shelved', off, None, 'cold', 'cold'),
            ('soft-delete', on, None, 'cold', 'cold'),
        ):
            server = types.SimpleNamespace(
                vm_state=vm_state, power_state=power)
            self.assertEqual([without, allowed], [
                rules.choose_method(server, allow, not_live, None).method
                for allow in (False, True)], vm_state)
            self.assertEqual(
                'live' if without == 'live' else None,
                rules.choose_method(server, True, not_live, 'a vTPM').method)
