# SPDX-License-Identifier: Apache-2.0
"""The rules, over every combination of what they look at."""

import itertools
import types

from nova.compute import power_state
from nova.objects import fields
import testtools

from nova_lifecycle.adapters.nova import evacuate
from nova_lifecycle.adapters.nova import migrations
from nova_lifecycle.evacuation import rules
from nova_lifecycle import states


def instances():
    for vm_state, task_state, power in itertools.product(
        fields.InstanceState.ALL, (None, *fields.InstanceTaskState.ALL),
        power_state.STATE_MAP,
    ):
        yield types.SimpleNamespace(
            vm_state=vm_state, task_state=task_state, power_state=power,
            host='dead', launched_at=True, terminated_at=None)


class RulesTest(testtools.TestCase):

    def test_an_owner_is_told_the_cause_and_no_host(self):
        local = evacuate.Server(types.SimpleNamespace(
            system_metadata={}, disable_terminate=False), ['root'], None, None)
        for reason, cause in (
            (rules.MANUAL, 'manual'),
            (rules.disks_unknown({'node7'}, set()), 'not yet known'),
            (rules.refuse_loss(local, False), 'kept until'),
            (rules.no_host(['in zone z'], 1, True, ['node7'], []), 'its zone'),
            (rules.with_trash(rules.no_host([], 2, False, ['node7'], []),
                              (1, 2, 3, 4)), 'No host has room'),
            (rules.not_placed('node7 is away', False), 'service is away'),
            (rules.unsupported('a vTPM'), 'device'),
            ('Something new about node7.', 'administrator'),
            (None, 'administrator'),
        ):
            self.assertIn(cause, rules.for_owner(reason))
            self.assertNotIn('node7', rules.for_owner(reason))

    def test_only_a_server_that_was_running_is_booted(self):
        for instance in instances():
            self.assertNotEqual('active', rules.arrival_state(instance, True))
            if rules.arrival_state(instance, False) == 'active':
                self.assertIn(
                    instance.vm_state, ('active', 'error', 'resized'))
                self.assertTrue(instance.vm_state == 'active' or
                                instance.power_state == power_state.RUNNING)

    def test_every_server_that_stays_has_a_reason(self):
        migration = migrations.Unfinished(
            1, 'resize', 'migrating', 'dead', None)
        for instance, unfinished in itertools.product(
                instances(), (None, migration)):
            verdict = rules.judge_server(
                evacuate.Server(instance, [], None, unfinished))
            self.assertEqual(
                verdict.action.name in ('SKIP', 'FORGET', 'WAIT'),
                bool(verdict.reason), instance)

    def test_what_is_never_sent(self):
        for instance in instances():
            server = evacuate.Server(instance, [], None, None)
            verdicts = [rules.judge_server(server, lacks_root=True),
                        rules.judge_server(server, live_on=['dead'])]
            if instance.vm_state == 'soft-delete' and (
                    instance.task_state in states.SHELVE_TASKS):
                verdicts.append(rules.judge_server(server))
            for verdict in verdicts:
                self.assertIsNot(verdict.action, rules.Action.MOVE, instance)

    def test_begun_move_is_given_up_only_for_a_fenced_destination(self):
        for host, state, overdue in itertools.product(
            ('dead', 'new'), states.HostState, (False, True),
        ):
            outcome = rules.judge_move(
                migrations.Progress(host, None, states.BEGUN, 'new'), 'dead',
                state,
                overdue)
            self.assertEqual(state is not states.HostState.FENCED,
                             outcome is rules.Outcome.UNDER_WAY)

    def test_server_with_no_host_has_arrived_only_if_its_move_is_done(self):
        for status, expected in (
            (None, 'GONE'), (states.ACCEPTED, 'GONE'), (states.FAILED, 'GONE'),
            (states.DONE, 'ARRIVED'), (states.COMPLETED, 'ARRIVED'),
        ):
            self.assertEqual(expected, rules.judge_move(
                migrations.Progress(None, None, status, 'new'), 'dead',
                states.HostState.UP, False).name)

    def test_failed_move_never_changes_whether_a_server_is_in_the_trash(self):
        for before, now, expected in (
            ('soft-delete', 'error', 'soft-delete'),
            ('soft-delete', 'stopped', 'stopped'),
            ('active', 'soft-delete', 'soft-delete'),
            ('stopped', 'error', 'stopped'),
        ):
            for guest_lost in (False, True):
                self.assertEqual(expected, rules.state_to_put_back(
                    before, now, guest_lost))

    def test_delay_doubles_up_to_an_hour(self):
        self.assertEqual(
            [0, 15, 30, 60, 3600],
            [rules.retry_delay(count, 15) for count in (1, 2, 3, 4, 10**6)])

    def test_brake(self):
        self.assertEqual(
            [False, False, True, False, True, False],
            [bool(rules.brake(*case)) for case in (
                (1, 3, 34), (1, 2, 0), (2, 3, 34), (34, 100, 34),
                (35, 100, 34), (3, 3, 100))])
