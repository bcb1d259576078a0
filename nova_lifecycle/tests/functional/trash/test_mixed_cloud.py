# SPDX-License-Identifier: Apache-2.0
"""Installing, upgrading and removing the plugin never shortens a promise."""

import datetime

from nova_lifecycle import clock
from nova_lifecycle.tests.functional import base
from nova_lifecycle.tests.functional.trash import base as trash_base


class MixedCloudTest(trash_base.TrashTestCase):

    def stock_reclaim(self):
        with self.stock():
            for compute in self.computes.values():
                compute.manager._reclaim_queued_deletes(self.ctxt)

    def test_what_stock_nova_deleted_is_in_the_trash(self):
        restored, held, purged = (self.boot() for _ in range(3))
        self.advance(0)
        with self.stock():
            for server in (restored, held, purged):
                self.trash(server)
        entry = self.entry(purged, self.api)
        self.assertEqual(
            (None, clock.to_text(clock.now()),
             clock.to_text(clock.after(base.DAY))),
            (entry['deleted_by'], entry['deleted_at'], entry['purge_at']))
        self.put(held, held=True)
        self.assertEqual(entry['deleted_at'], self.entry(held)['deleted_at'])
        self.advance(base.DAY - 1)
        self.run_workers()
        self.assertEqual(3, len(self.listed()))
        self.restore(restored)
        self.expire()
        self.assertEqual([held['id']], self.listed())
        self.assert_purged(purged)

    def test_a_stock_compute_is_never_early_whatever_its_interval(self):
        self.set_retention(seconds=7 * base.DAY)
        self.advance(0)
        held, other = (self.trash(self.boot()) for _ in range(2))
        self.put(held, held=True)
        self.flags(reclaim_instance_interval=1)
        self.advance(7 * base.DAY)
        self.stock_reclaim()
        self.assert_trashed(other)
        self.advance(1000 * base.DAY)
        self.stock_reclaim()
        self.assert_purged(other)
        self.assert_trashed(held)

    def test_a_restore_that_fails_on_a_stock_compute_leaves_time(self):
        server = self.trash(self.boot(host='host1'))
        self.advance(base.DAY)
        with self.lost_cast('restore_instance') as cast:
            self.act(server, 'restore')
        with self.stock(), self.break_driver('power_on'):
            self.assertRaises(
                RuntimeError, self.computes['host1'].manager.restore_instance,
                *cast.call_args.args)
        self.advance(base.HOUR - 1)
        self.stock_reclaim()
        self.run_workers()
        self.restore(server)

    def test_keys_left_from_an_earlier_stay_do_not_shorten_the_next(self):
        server = self.trash(self.boot())
        with self.stock():
            self.restore(server)
            self.advance(2 * base.DAY)
            self.trash(server)
        self.run_workers()
        self.assert_trashed(server)

    def test_a_hold_outlives_its_keys(self):
        server = self.trash(self.boot())
        self.put(server, held=True)
        instance = self.instance(server)
        instance.system_metadata = {
            key: value for key, value in instance.system_metadata.items()
            if not key.startswith('lifecycle_')}
        instance.save()
        self.expire()
        self.put(server, held=False)
        self.stock_reclaim()
        self.assert_trashed(server)
        self.expire()
        self.assert_purged(server)

    def test_the_stored_form_of_an_entry(self):
        """Later releases have to read this, so it is spelt out."""
        server = self.boot()
        instance = self.instance(server)
        instance.vm_state = 'soft-delete'
        instance.deleted_at = datetime.datetime(2100, 1, 2, 3, 4, 5)
        instance.system_metadata.update(
            lifecycle_trash_deleted_at='2020-01-01T00:00:00Z',
            lifecycle_trash_deleted_by='someone',
            lifecycle_trash_purge_at='2100-01-02T03:04:05Z',
            lifecycle_trash_previous_state='stopped')
        instance.save()
        entry = self.entry(server)
        self.assertEqual(
            ('2020-01-01T00:00:00Z', 'someone', '2100-01-02T03:04:05Z',
             'SHUTOFF'),
            (entry['deleted_at'], entry['deleted_by'], entry['purge_at'],
             entry['previous_status']))
