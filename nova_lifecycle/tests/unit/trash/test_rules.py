# SPDX-License-Identifier: Apache-2.0
"""The trash's decisions, as tables."""

import datetime

from nova.compute import power_state
import testtools

from nova_lifecycle.adapters.nova import rows
from nova_lifecycle import clock
from nova_lifecycle.trash import entry
from nova_lifecycle.trash import queries
from nova_lifecycle.trash import rules

NOW = datetime.datetime(2030, 1, 1)
HOUR = datetime.timedelta(hours=1)
Step = rules.Step


def row(due=NOW, task=None, vm_state='soft-delete', locked_by=None,
        begun=False, ours=True, ignores_lock=True, warned=False, quiet=0):
    return queries.Row(
        rows.Seen('id', 'host', vm_state, task, bool(locked_by), due,
                  NOW if begun else None),
        power_state.SHUTDOWN, NOW - quiet * HOUR,
        clock.to_text(due) if ours else None, due if warned else None,
        locked_by, ignores_lock)


class RulesTest(testtools.TestCase):

    def check(self, rule, *table):
        for *args, expected in table:
            self.assertEqual(expected, rule(*args), args)

    def test_next_step(self):
        soon, later = NOW + HOUR, NOW + 2 * HOUR
        self.check(
            lambda given: rules.next_step(row(**given), NOW, 86400, 3600),
            ({}, Step.PURGE),
            ({'due': soon}, Step.WARN),
            ({'due': soon, 'warned': True}, None),
            ({'due': later}, None),
            ({'due': later, 'begun': True}, Step.PURGE),
            ({'due': entry.HELD}, None),
            ({'ours': False}, None),
            ({'ours': False, 'due': NOW - 24 * HOUR}, Step.PURGE),
            ({'vm_state': 'active'}, None),
            ({'vm_state': 'active', 'task': 'soft-deleting'},
             Step.FINISH_TASK),
            ({'task': 'restoring'}, Step.FINISH_TASK),
            ({'task': 'deleting'}, Step.FINISH_PURGE),
            ({'task': entry.RESERVED}, None),
            ({'task': entry.RESERVED, 'quiet': 1}, Step.UNRESERVE),
            ({'task': 'rebuilding', 'quiet': 11}, None),
            ({'task': 'rebuilding', 'quiet': 12}, Step.UNRESERVE),
            ({'locked_by': 'admin'}, None),
            ({'locked_by': 'admin', 'ignores_lock': False}, None),
            ({'locked_by': 'owner'}, Step.UNLOCK),
            ({'locked_by': 'owner', 'due': soon}, Step.WARN),
            ({'locked_by': 'owner', 'due': entry.HELD}, None),
            ({'locked_by': 'owner', 'ignores_lock': False}, Step.RENEW),
            ({'locked_by': 'owner', 'ignores_lock': False, 'begun': True},
             Step.UNLOCK),
            ({'locked_by': 'owner', 'ours': False, 'due': NOW - 24 * HOUR},
             Step.RENEW))

    def test_can_interrupt(self):
        self.check(
            rules.can_interrupt,
            (None, True, True), ('suspending', True, True),
            ('rebooting_hard', True, False), ('rebooting_hard', False, True),
            ('shelving', False, False), ('migrating', False, False))

    def test_is_abandoned(self):
        self.check(
            rules.is_abandoned,
            (HOUR / 2, False, False), (HOUR, False, True),
            (11 * HOUR, True, False), (12 * HOUR, True, True))

    def test_state_to_remember(self):
        self.check(
            rules.state_to_remember,
            ('active', None, 'active'), ('active', 'suspending', 'stopped'),
            ('active', 'rebuilding', 'active'),
            ('active', 'rebuild_spawning', 'error'),
            ('resized', 'resize_reverting', 'error'),
            ('shelved_offloaded', 'unshelving', 'shelved_offloaded'))

    def test_state_after_late_task(self):
        self.check(
            rules.state_after_late_task,
            ('stopped', 'active', 'stopped'), ('active', 'error', 'active'),
            ('resized', 'active', 'active'), ('resized', 'error', 'resized'),
            ('shelved_offloaded', 'active', 'active'),
            ('active', 'shelved_offloaded', 'shelved_offloaded'))

    def test_state_after_restore(self):
        self.check(
            rules.state_after_restore,
            ('active', True, 'active'), ('active', False, 'stopped'),
            ('paused', True, 'stopped'), ('error', True, 'error'),
            ('shelved_offloaded', False, 'shelved_offloaded'))

    def test_way_to_start(self):
        self.check(
            rules.way_to_start,
            ('stopped', 'start it'), ('shelved', 'unshelve it'),
            ('error', 'stop it, and then start it'),
            ('active', 'stop it, and then start it'),
            ('resized', 'confirm its resize, and then start it'))

    def test_counts_as_deleted(self):
        self.check(
            rules.counts_as_deleted,
            ('active', None, False), ('active', 'soft-deleting', True),
            ('error', 'deleting', True), ('soft-delete', None, True),
            ('soft-delete', 'rebuilding', True),
            ('soft-delete', 'restoring', False))

    def test_keeps_group_policy(self):
        self.check(
            rules.keeps_group_policy,
            ('affinity', 1, 'a', [], True), ('affinity', 1, 'a', ['b'], False),
            ('anti-affinity', 1, 'a', ['a'], False),
            ('anti-affinity', 2, 'a', ['a'], True),
            ('soft-affinity', 1, 'a', ['b'], True))
