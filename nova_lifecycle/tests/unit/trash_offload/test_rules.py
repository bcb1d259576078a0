# SPDX-License-Identifier: Apache-2.0
"""Which trashed server gives up its host, and who ends its offload."""

import testtools

from nova_lifecycle import states
from nova_lifecycle.trash_offload import rules

Standing, Step = rules.Standing, rules.Step
UP, SILENT, FENCED = states.HostState


class RulesTest(testtools.TestCase):

    def test_what_is_past_the_bound(self):
        held = {'instances': 2, 'cores': 8}
        for quota, times, over in (
            ({}, 1, []),
            ({'instances': 2, 'cores': 8, 'ram': 0}, 1, []),
            ({'instances': 2, 'cores': 7}, 1, ['cores']),
            ({'instances': 1, 'cores': 3}, 2, ['cores']),
            ({'instances': 0}, 2, ['instances']),
        ):
            self.assertEqual(over, rules.exceeded(held, quota, times), quota)

    def test_standing(self):
        for facts, standing in (
            ({}, Standing.READY),
            ({'previous_state': 'suspended'}, Standing.READY),
            ({'task_state': 'soft-deleting'}, Standing.LATER),
            ({'releasing': True}, Standing.LATER),
            ({'releasing': True, 'loses': True}, Standing.STAYS),
            ({'task_state': 'shelving'}, Standing.LEAVING),
            ({'task_state': 'deleting', 'loses': True}, Standing.LEAVING),
            ({'due': True, 'loses': True}, Standing.LEAVING),
            ({'due': True, 'locked_by_admin': True}, Standing.STAYS),
            ({'due': True, 'failing': True}, Standing.STAYS),
            ({'task_state': 'shelving_offloading', 'failing': True},
             Standing.STAYS),
            *(({'previous_state': state}, Standing.STAYS)
              for state in ('error', 'rescued', 'resized', 'shelved')),
        ):
            self.assertEqual(
                standing, rules.standing(rules.Candidate(**facts)), facts)

    def test_next_step(self):
        for task, host, due, step in (
            ('shelving', UP, False, Step.REMIND_HOST),
            ('shelving', UP, True, Step.CALL_OFF),
            ('shelving_image_uploading', SILENT, False, Step.CALL_OFF),
            ('shelving_image_uploading', FENCED, False, Step.CALL_OFF),
            ('shelving_offloading', UP, True, Step.REMIND_HOST),
            ('shelving_offloading', SILENT, True, None),
            ('shelving_offloading', FENCED, False, Step.END_WITHOUT_HOST),
        ):
            self.assertEqual(
                step, rules.next_step(task, host, due), (task, host, due))

    def test_retries_slow_down(self):
        self.assertEqual([120, 240, 480, 21600],
                         list(map(rules.retry_delay, (1, 2, 3, 5000))))
