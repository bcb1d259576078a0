# SPDX-License-Identifier: Apache-2.0
"""Properties of the decisions, over every input that they can have."""

import itertools

from nova.objects import fields
import testtools

from nova_lifecycle.adapters.nova import equipment
from nova_lifecycle import states
from nova_lifecycle.stop import queries
from nova_lifecycle.stop import rules

VM_STATES = fields.InstanceState.ALL
TASKS = (None, *fields.InstanceTaskState.ALL)
FEATURES = [name for name in (*rules.LOSSES, *rules.OBSTACLES)
            if name not in ('memory', 'host_down')]


class BlockersTest(testtools.TestCase):

    def test_nothing_is_lost_unasked_and_each_cause_is_named(self):
        for flags, action, host_up in itertools.product(
            itertools.product((False, True), repeat=len(FEATURES)),
            rules.OFFLOADS_FROM, (False, True),
        ):
            has = dict(zip(FEATURES, flags, strict=True))
            for state in rules.OFFLOADS_FROM[action]:
                found = rules.blockers(
                    equipment.Equipment(**has), action, state, host_up)
                harmless = not any(flags) and host_up and (
                    action == 'stop' and state in ('active', 'stopped'))
                refusal = rules.refusal('id', found, accept_loss=False)
                self.assertEqual(harmless, refusal is None)
                obstacles = [name for name in rules.OBSTACLES
                             if has.get(name, not host_up)]
                self.assertEqual(
                    bool(obstacles), bool(rules.refusal('id', found, True)))
                for name in obstacles or found:
                    self.assertIn(
                        {**rules.LOSSES, **rules.OBSTACLES}[name], refusal)

    def test_a_flavor_value_that_is_not_known_retains(self):
        for value in ('', 'Offload', 'auto'):
            self.assertEqual('retain', rules.auto_mode(
                {rules.FLAVOR_MODE: value}, 'offload'))


class SnapshotTest(testtools.TestCase):

    def test_it_goes_only_if_the_disk_is_known_to_be_elsewhere(self):
        for values in itertools.product(
            (None, 'host'), VM_STATES, TASKS, ('base', 'ours'),
            (None, 'ours', 'newer'),
        ):
            server = queries.Whereabouts(*values)
            if not rules.needs_snapshot('ours', server):
                self.assertNotIn('ours', values)
                self.assertFalse(str(server.task_state).startswith('shelving'))
                self.assertTrue(server.shelved_image_id == 'newer' or (
                    server.host and 'shelved' not in server.vm_state), server)
        self.assertFalse(rules.needs_snapshot('ours', None))


class StepsTest(testtools.TestCase):

    def every_progress(self):
        return itertools.starmap(rules.Progress, itertools.product(
            VM_STATES, TASKS, (None, 'host'), (None, 'host')))

    def test_only_a_shelved_servers_disk_is_destroyed(self):
        for progress in self.every_progress():
            if rules.host_step(progress, True) in (
                    rules.Step.TEAR_DOWN, rules.Step.END_SPAWN):
                self.assertIn('shelved', progress.vm_state)
                self.assertFalse(progress.uploading)

    def test_conductor_keeps_off_a_living_hosts_work(self):
        for progress in self.every_progress():
            if progress.owner:
                self.assertIsNone(rules.conductor_step(progress, True, False))

    def test_leaves_a_dead_host_only_if_the_disk_is_elsewhere(self):
        for vm_state, task, committed, leaves in (
            ('shelved', 'shelving_offloading', True, True),
            ('shelved', 'shelving_offloading', False, False),
            ('shelved', None, False, False),
            ('shelved_offloaded', 'spawning', False, True),
            ('active', 'spawning', True, False),
        ):
            progress = rules.Progress(vm_state, task, 'host', None, committed)
            self.assertEqual(leaves, rules.Step.LEAVE_DEAD_HOST is (
                rules.conductor_step(progress, False, True)), progress)

    def test_every_state_on_the_way_has_someone_to_end_it(self):
        on_the_way = [
            *((state, task, 'host', None)
              for state in rules.OFFLOADS_FROM['stop']
              for task in ('shelving', *states.UPLOAD_TASKS)),
            *(('shelved', task, 'host', None)
              for task in (None, 'shelving_offloading', 'unshelving')),
            ('shelved_offloaded', None, 'host', None),
            ('shelved_offloaded', 'shelving_offloading', None, None),
            *(('shelved_offloaded', task, host, destination)
              for host in (None, 'host')
              for task, destination in (
                  ('unshelving', None), ('spawning', 'host'),
                  ('shelving_offloading', 'host')))]
        for progress in itertools.starmap(rules.Progress, on_the_way):
            self.assertIsNotNone(
                rules.host_step(progress, True) if progress.owner else
                rules.conductor_step(progress, True, False), progress)


class StrandingRulesTest(testtools.TestCase):

    def test_instead_of_reset(self):
        for vm_state, task, facts, way_out in (
            ('active', None, 'by_stop', None),
            ('error', 'rebooting_hard', 'by_stop', None),
            ('active', 'shelving_image_uploading', '', None),
            ('active', 'shelving_image_uploading', 'by_stop', 'Wait'),
            ('active', 'shelving', 'on_volume', 'Wait'),
            ('active', 'shelving', 'by_stop overdue', None),
            ('shelved', None, 'overdue', 'Unshelve'),
            ('shelved', 'shelving_offloading', 'overdue', 'an unshelve'),
            ('shelved', 'shelving_offloading', 'by_stop overdue', 'Wait'),
            ('shelved_offloaded', None, 'by_stop overdue', 'Start'),
            ('shelved_offloaded', 'spawning', 'by_stop overdue', 'Wait'),
            ('shelved_offloaded', 'unshelving', '', 'Wait'),
            ('shelved_offloaded', 'unshelving', 'overdue', None),
        ):
            said = rules.instead_of_reset(vm_state, task, *(
                fact in facts for fact in ('by_stop', 'on_volume', 'overdue')))
            if way_out is None:
                self.assertIsNone(said, (vm_state, task, facts))
            else:
                self.assertIn(way_out, said)

    def test_only_what_stock_nova_can_use_is_unprotected(self):
        for *columns, protected in (
            (None, 'shelved_offloaded', None, 'base', 'snap', False),
            ('host', 'active', None, 'snap', None, False),
            (None, 'shelved_offloaded', None, 'base', None, True),
            (None, 'shelved_offloaded', 'unshelving', 'base', 'snap', True),
            (None, 'soft-delete', None, 'base', 'snap', True),
            (None, 'error', None, 'base', 'snap', True),
            ('host', 'active', None, 'base', 'snap', True),
        ):
            self.assertEqual(protected, bool(rules.why_still_protected(
                'snap', queries.Whereabouts(*columns))), columns)
