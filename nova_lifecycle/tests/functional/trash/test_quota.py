# SPDX-License-Identifier: Apache-2.0
"""Restores keep to quota, and the API database agrees with the cells."""

from unittest import mock

from nova_lifecycle.adapters.nova import rows
from nova_lifecycle.tests.functional.trash import base as trash_base


class QuotaTest(trash_base.TrashTestCase):

    def _refusal(self, server):
        message = self.refused(
            403, 'POST', f'servers/{server["id"]}/action', {'restore': None},
            api=self.api)
        self.assert_trashed(server)
        self.assertTrue(self.mapping(server).queued_for_delete)
        return message

    def test_a_restore_under_way_counts(self):
        first, second = self.trash(self.boot()), self.trash(self.boot())
        with self.lost_cast('restore_instance'):
            self.act(first, 'restore')
        for resource, limit in (('instances', 1), ('cores', 1), ('ram', 512)):
            self.flags(group='quota', **{resource: limit})
            self.assertIn(resource, self._refusal(second))
            self.flags(group='quota', **{resource: 2 * limit})
        self.restore(second)

    def test_two_restores_race_for_the_last_place(self):
        first, second = self.trash(self.boot()), self.trash(self.boot())
        for placement in (False, True):
            self.flags(instances=1, count_usage_from_placement=placement,
                       group='quota')
            with self.just_before(rows, 'swap', lambda: self.restore(first)):
                self._refusal(second)
            self.trash(first)

    def test_the_members_of_a_group(self):
        self.flags(server_group_members=1, group='quota')
        hints = self.server_group('soft-affinity')
        old = self.trash(self.boot(hints=hints))
        new = self.boot(hints=hints)
        self.assertIn(hints['group'], self._refusal(old))
        self.trash(new)
        self.restore(old)

    def test_the_sweep_mends_mappings(self):
        failed, live = self.trash(self.boot()), self.boot()
        with self.lost_cast('restore_instance'):
            self.act(failed, 'restore')
        # A cell's conductor may have no way to the API database.
        with self.break_driver('power_on'), mock.patch(
            'nova.objects.InstanceMapping.save', side_effect=OSError(),
        ):
            self.run_workers()
        self.assert_trashed(failed)
        mapping = self.mapping(live)
        mapping.queued_for_delete = True
        mapping.save()
        self.run_workers()
        self.assertTrue(self.mapping(failed).queued_for_delete)
        self.assertFalse(self.mapping(live).queued_for_delete)
