# SPDX-License-Identifier: Apache-2.0
"""The decisions about an orphan, as tables."""

import datetime
import types

from nova.compute import power_state
import testtools

from nova_lifecycle.orphans import records
from nova_lifecycle.orphans import rules
from nova_lifecycle import states

NOW = datetime.datetime(2030, 1, 1)
LATER = NOW + datetime.timedelta(days=1)
USER, PROJECT = 'user_deleted', 'project_deleted'
UP, FENCED = states.HostState.UP, states.HostState.FENCED
#: Every state in which a host may be running its guests unseen.
SILENT = [None, *(set(states.HostState) - {UP, FENCED})]
REPORT = rules.Policy(set(), set())
AUTOMATIC = rules.Policy({USER}, {'exempt'})


def finding(**fields):
    return records.Finding(**{
        'server_id': 'id', 'name': 'web', 'project_id': 'shop',
        'user_id': 'alice', 'reason': USER, 'reachable': False, 'holds': {},
        'first_seen_at': NOW, **fields})


def server(vm_state='stopped', task_state=None, **fields):
    return types.SimpleNamespace(**{
        'vm_state': vm_state, 'task_state': task_state, 'locked': True,
        'user_id': 'alice', 'power_state': power_state.SHUTDOWN, **fields})


class RulesTest(testtools.TestCase):

    def assert_why(self, word, why, case):
        if word is None:
            self.assertIsNone(why, case)
        else:
            self.assertIn(word, why or '', case)

    def test_what_policy_quarantines(self):
        self.assertTrue(AUTOMATIC.quarantines(finding()))
        self.assertFalse(REPORT.quarantines(finding()))
        for spared in (
            {'reason': PROJECT}, {'project_id': 'exempt'}, {'reachable': True},
            {'released_at': NOW},
            *({'status': status} for status in records.Status
              if status != 'found'),
        ):
            self.assertFalse(AUTOMATIC.quarantines(finding(**spared)), spared)

    def test_whose_absence_is_no_news(self):
        for reasons, known, projects, users in (
            ({('p', 'u'): USER}, [], set(), set()),
            ({('p', 'u'): USER}, [('p', 'u', USER)], set(), {'u'}),
            ({('p', 'u'): PROJECT}, [('p', 'u', USER)], set(), {'u'}),
            ({('p', 'u'): PROJECT}, [('p', 'u', PROJECT)], {'p'}, {'u'}),
            # The user may have outlived that project, and vanished only now.
            ({('p', 'u'): PROJECT, ('q', 'u'): USER}, [('p', 'u', PROJECT)],
             {'p'}, set()),
        ):
            self.assertEqual(
                (projects, users), rules.accounted_for(reasons, known), known)

    def test_the_brake(self):
        for *case, brakes in (
            # vanished, owners, percent, floor
            (0, 0, 0, 0, False), (1, 1000, 0, 0, True),
            (5, 5, 10, 5, False), (6, 6, 10, 5, True),
            (10, 100, 10, 5, False), (11, 100, 10, 5, True),
            (100, 100, 100, 0, False),
        ):
            self.assertEqual(brakes, rules.too_many_vanished(*case), case)

    def test_running_and_trashed(self):
        for seen, running, trashed in (
            *((server(state), True, False)
              for state in ('active', 'rescued', 'resized')),
            *((server(state), False, False) for state in (
                'stopped', 'paused', 'suspended', 'shelved',
                'shelved_offloaded', 'building', 'error')),
            (server('error', power_state=power_state.RUNNING), True, False),
            (server('soft-delete'), False, True),
            (server('active', 'soft-deleting'), True, True),
        ):
            self.assertEqual(
                (running, trashed),
                (rules.is_running(seen), states.is_trashed_or_entering(seen)),
                seen)

    def test_a_breach_is_not_a_step_that_is_still_to_come(self):
        for pending, seen, breach in (
            (None, server(), None),
            (None, server(locked=False), 'unlocked'),
            (None, server('active'), 'started'),
            ('lock', server('active', locked=False), None),
            ('stop', server('active'), None),
            ('stop', server('active', locked=False), 'unlocked'),
        ):
            self.assertEqual(
                breach, rules.breach(finding(pending=pending), seen),
                (pending, seen))

    def test_drift(self):
        for status, seen, drifted in (
            ('found', server('active', locked=False), False),
            ('found', None, True),
            ('found', server(user_id='bob'), True),
            ('found', server('soft-delete'), True),
            ('trashed', server('soft-delete'), False),
            ('trashed', server(), True),
            ('quarantined', server('active'), False),
            ('approved', server(), False),
            ('approved', server('active'), True),
            ('approved', server(locked=False), True),
        ):
            self.assertEqual(
                drifted, rules.has_drifted(finding(status=status), seen),
                (status, seen))

    def test_why_not_quarantine(self):
        for *case, word in (
            # server, host, whether only its owner can boot it
            (server('active'), UP, False, None),
            (server('active', 'powering-off'), UP, False, None),
            *((server('active', 'migrating'), host, False, 'migrating')
              for host in (UP, *SILENT)),
            (server('active', 'migrating'), FENCED, False, None),
            (server('building'), UP, False, 'being built'),
            (server('resized'), FENCED, False, 'Confirm or revert'),
            (server('rescued'), UP, False, 'Unrescue'),
            (server('active'), UP, True, 'vTPM'),
            (server('stopped'), UP, True, None),
        ):
            self.assert_why(word, rules.why_not_quarantine(*case), case)

    def test_why_not_reassign(self):
        for *case, word in (
            (server('active'), False, None),
            (server('active', 'powering-off'), False, None),
            (server('active', 'migrating'), False, 'migrating'),
            (server('rescued'), False, None),
            (server('rescued', 'unrescuing'), False, 'unrescuing'),
            (server('building'), False, 'being built'),
            (server('resized'), False, 'Confirm or revert'),
            (server('stopped'), True, 'vTPM'),
        ):
            self.assert_why(word, rules.why_not_reassign(*case), case)

    def test_why_wait(self):
        for *case, word in (
            (server('active'), UP, None),
            *((server(), host, 'host is down') for host in (FENCED, *SILENT)),
            (server('active', 'powering-off'), UP, 'powering-off'),
            (server('rescued'), UP, 'rescued'),
        ):
            self.assert_why(word, rules.why_wait(*case), case)

    def test_only_a_fenced_host_excuses_a_stop(self):
        stopping = finding(pending='stop')
        for *case, word in (
            (finding(), server(), UP, None),
            (finding(), server(task_state='migrating'), UP, 'migrating'),
            *((stopping, server('active'), host, 'not stopped')
              for host in (UP, *SILENT)),
            (stopping, server('active', 'powering-off'), FENCED, None),
        ):
            self.assert_why(word, rules.why_not_hand_over(*case), case)

    def test_next_due(self):
        slow = NOW + rules.SLOW_RETRY
        worn = {'attempts': rules.QUICK_TRIES + 1}
        for fields, policy, due in (
            ({}, REPORT, None),
            ({}, AUTOMATIC, NOW),
            ({'status': 'quarantined'}, AUTOMATIC, None),
            ({'pending': 'stop', 'attempts': rules.QUICK_TRIES}, REPORT, NOW),
            ({'pending': 'stop', **worn}, REPORT, slow),
            ({'reassigning_to': 'bob'}, REPORT, NOW),
            ({'status': 'approved', 'trash_at': LATER, **worn}, REPORT, LATER),
            ({'status': 'approved', 'trash_at': LATER, 'pending': 'stop'},
             REPORT, NOW),
            ({'status': 'approved', 'trash_at': NOW}, REPORT, NOW),
            ({'status': 'approved', 'trash_at': NOW, **worn}, REPORT, slow),
            ({'status': 'trashed', 'trash_at': NOW}, REPORT, None),
        ):
            self.assertEqual(
                due, rules.next_due(finding(**fields), policy, NOW), fields)
