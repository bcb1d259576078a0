# SPDX-License-Identifier: Apache-2.0
"""Of two operations on one server, one wins and the other is told so."""

from unittest import mock

from nova.compute import rpcapi

from nova_lifecycle.adapters.nova import rows
from nova_lifecycle.tests.functional import base
from nova_lifecycle.tests.functional.trash import base as trash_base
from nova_lifecycle.trash import restore


class Crash(BaseException):
    """Ends a service's work where it stands: no handler catches it."""


class RacesTest(trash_base.TrashTestCase):

    def before_the_write(self, rival):
        return self.just_before(rows, 'swap', rival)

    def _due(self):
        server = self.trash(self.boot(host='host1'))
        self.flags(trash_warning_period=0, group='lifecycle')
        self.advance(base.DAY + 2)
        return server

    def test_a_restore_beats_a_purge(self):
        server = self._due()
        with self.before_the_write(lambda: self.restore(server)):
            self.run_workers()
        self.run_workers()
        self.assertEqual('ACTIVE', self.show(server)['status'])
        self.assert_disk_whole(server)

    def test_a_restore_and_a_new_delete_beat_a_purge(self):
        server = self._due()
        with self.before_the_write(
            lambda: (self.restore(server), self.trash(server)),
        ):
            self.run_workers()
        self.assert_trashed(server)

    def test_a_hold_or_a_lock_beats_a_purge_of_its_batch(self):
        held, locked, other = (self.boot(host='host1') for _ in range(3))
        for server in (held, locked, other):
            self.trash(server)
        self.advance(base.DAY + 2)
        with self.before_the_write(lambda: (
            self.put(held, held=True),
            self.lock_as_admin(locked),
        )):
            self.run_workers()
        self.assert_trashed(held)
        self.assert_trashed(locked)
        self.assert_purged(other)

    def test_a_purge_beats_a_restore(self):
        server = self._due()
        with self.before_the_write(self.run_workers):
            self.act(server, 'restore', status=409)
        self.assert_purged(server)

    def test_a_purge_beats_a_hold(self):
        server = self._due()
        with self.before_the_write(self.run_workers):
            self.put(server, status=409, held=True)
        self.assert_purged(server)

    def test_a_hold_beats_a_force_delete(self):
        server = self.trash(self.boot())
        with self.before_the_write(lambda: self.put(server, held=True)):
            self.act(server, 'forceDelete', status=409)
        self.assert_trashed(server)

    def test_two_restores(self):
        server = self.trash(self.boot())
        with self.before_the_write(lambda: self.restore(server)):
            self.act(server, 'restore', status=409)
        self.assertEqual(2, len(self.storage.boots[server['id']]))

    def test_two_deletes(self):
        server = self.boot()
        with self.before_the_write(lambda: self.trash(server)):
            self.delete(server, status=404)
        self.assert_trashed(server)

    def test_a_task_that_ends_meanwhile_does_not_refuse_a_delete(self):
        server = self.boot()
        with self.before_the_write(
            lambda: self.bring_to(server, 'os-stop', 'SHUTOFF'),
        ):
            self.trash(server)
        self.restore(server, 'SHUTOFF')

    def test_force_delete_right_after_delete(self):
        waiting, finishing = self.boot(), self.boot()
        with self.lost_cast('soft_delete_instance'):
            self.delete(waiting)
            self.act(waiting, 'forceDelete', status=202)
            self.wait_gone(waiting)
            self.delete(finishing)
        with self.before_the_write(self.run_workers):
            self.act(finishing, 'forceDelete', status=202)
        self.wait_gone(finishing)

    def test_a_restore_beats_a_force_delete(self):
        server = self.trash(self.boot())
        with self.before_the_write(lambda: self.restore(server)):
            self.act(server, 'forceDelete', status=409)
        self.assert_disk_whole(server)

    def test_two_restores_cannot_split_an_affinity_group(self):
        hints = self.server_group('affinity')
        first = self.trash(self.boot(host='host1', hints=hints))
        second = self.trash(self.boot(host='host2', hints=hints))
        with self.just_before(
            restore, '_begin',
            lambda: self.act(second, 'restore', status=409),
        ):
            self.restore(first)
        self.assert_trashed(second)

    def test_a_restore_under_way_is_neither_purged_nor_deleted(self):
        server = self._due()
        with self.lost_cast('restore_instance'):
            self.act(server, 'restore', status=202)
        self.assertEqual('restoring', self.entry(server)['status'])
        self.act(server, 'forceDelete', status=409)
        self.delete(server, status=409)
        self.advance(base.DAY)
        self.run_workers()
        self.wait(server, 'ACTIVE')
        self.assert_disk_whole(server)

    def test_a_purge_meant_for_the_trash_spares_a_restored_server(self):
        server = self.trash(self.boot())
        self.restore(server)
        self.act(server, 'forceDelete', {'lifecycle:only_trashed': True}, 409,
                 headers=base.VERSION_HEADER)
        self.assertEqual('ACTIVE', self.show(server)['status'])

    def test_a_late_cast_does_nothing(self):
        server = self.boot(host='host1')
        with self.lost_cast('soft_delete_instance') as cast:
            self.delete(server)
        self.act(server, 'restore', status=409)
        self.run_workers()
        self.restore(server)
        self.computes['host1'].manager.soft_delete_instance(
            *cast.call_args.args)
        self.assertEqual(['host1'], self.running_on(server))
        self.assertEqual('ACTIVE', self.show(server)['status'])

    def test_the_host_dies_before_it_hears_of_a_delete_or_a_restore(self):
        deleted = self.boot(host='host1')
        restored = self.trash(self.boot(host='host1'))
        with self.lost_cast('soft_delete_instance'):
            self.delete(deleted)
        with self.lost_cast('restore_instance'):
            self.act(restored, 'restore')
        self.fail_host('host1')
        self.run_workers()
        self.assert_trashed(deleted)
        self.assertEqual('SHUTOFF', self.show(restored)['status'])

    def test_the_compute_restarts_during_a_restore(self):
        server = self.trash(self.boot(host='host1'))
        with self.lost_cast('restore_instance'):
            self.act(server, 'restore')
        self.restart_host('host1')
        self.assertEqual('ACTIVE', self.show(server)['status'])

    def test_the_compute_dies_during_a_purge(self):
        server = self._due()
        with self.break_driver('destroy', Crash()):
            self.assertRaises(Crash, self.run_workers)
        self.act(server, 'restore', status=409)
        self.restart_host('host1')
        self.run_workers()
        self.assert_purged(server)

    def _purge_all_but_the_row(self):
        with mock.patch.object(
            self.computes['host1'].manager, '_complete_deletion',
            side_effect=Crash(),
        ):
            self.assertRaises(Crash, self.run_workers)

    def test_a_force_delete_that_a_purge_overtakes_is_not_found(self):
        server = self._due()
        with self.before_the_write(self._purge_all_but_the_row):
            self.act(server, 'forceDelete', status=404)
        self.act(server, 'forceDelete', {'lifecycle:only_trashed': True}, 404,
                 headers=base.VERSION_HEADER)
        self.act(server, 'restore', status=409)

    def test_a_destroyed_server_never_enters_the_trash(self):
        server = self._due()
        self._purge_all_but_the_row()
        self.assertEqual('DELETED', self.show(server)['status'])
        self.delete(server)
        self.until(lambda: not self.exists(server) or self.listed())
        self.assert_purged(server)

    def test_the_host_dies_before_it_hears_of_a_force_delete(self):
        server = self.trash(self.boot_with_port(host='host1'))
        with self.lost_cast('terminate_instance'):
            self.act(server, 'forceDelete')
        self.fail_host('host1')
        self.advance(base.HOUR)
        self.run_workers()
        self.assert_purged(server)

    def test_the_api_dies_while_it_holds_a_place_in_a_group(self):
        server = self.trash(self.boot(hints=self.server_group('affinity')))
        with mock.patch.object(restore, '_begin', side_effect=OSError()):
            self.request(
                'POST', f'servers/{server["id"]}/action', {'restore': None})
        self.advance(base.HOUR)
        self.run_workers()
        self.restore(server)

    def test_the_message_queue_is_away(self):
        server = self.boot()
        with mock.patch.object(
            rpcapi.ComputeAPI, 'soft_delete_instance',
            side_effect=rpcapi.messaging.MessageDeliveryFailure(),
        ):
            self.delete(server)
        self.run_workers()
        self.assert_trashed(server)
