# SPDX-License-Identifier: Apache-2.0
"""A snapshot goes when it is no longer needed, and never sooner."""

import contextlib
import io
from unittest import mock

from nova import exception
from nova.tests import fixtures as nova_fixtures

from nova_lifecycle.adapters import glance
from nova_lifecycle.cmd import main
from nova_lifecycle.cmd import novaconf
from nova_lifecycle.stop import store
from nova_lifecycle.tests.functional import base as functional
from nova_lifecycle.tests.functional.stop import base

DELETE_IMAGE = 'nova.image.glance.API.delete'


class SnapshotsTest(base.PowerTestCase):

    def delete(self, server):
        self.call('DELETE', f'servers/{server["id"]}', api=self.api)

    def assert_nothing_left(self):
        self.run_workers()
        self.assertEqual([], self.snapshots())
        self.assertEqual({}, store.snapshots(self.ctxt, 10))

    def test_final_deletes_take_it_with_the_users_token(self):
        self.strict_glance.needs_token = True
        self.act(self.offload(self.boot()), 'forceDelete')
        self.assertEqual([], self.snapshots())
        self.flags(reclaim_instance_interval=0)
        server = self.offload(self.boot_with_port())
        self.delete(server)
        self.assertFalse(self.exists(server))
        self.assertEqual(([], []), (self.snapshots(), self.ports(server)))

    def test_force_delete_during_the_upload(self):
        server = self.boot()
        with self.held_at(self.DRIVER, 'snapshot') as reached:
            self.stop(server)
            reached()
            self.act(server, 'forceDelete')
        self.wait_gone(server)
        self.assert_nothing_left()

    def test_trash_keeps_it_until_the_purge(self):
        server = self.offload(self.boot())
        self.delete(server)
        self.run_workers()
        self.act(server, 'os-start', status=409)
        self.act(server, 'restore')
        self.assert_offloaded(server)
        self.assert_starts_whole(server)

        self.delete(self.offload(server))
        self.advance(functional.DAY + 1)
        self.run_workers()
        self.wait_gone(server)
        self.assert_nothing_left()

    def test_no_two_deletes_of_a_snapshot_overlap(self):
        """In Ceph they can leave its name behind, with no image."""
        server = self.offload(self.boot())
        with self.held_at(glance, 'delete') as reached:
            self.act(server, 'os-start')
            reached()
            with mock.patch.object(glance, 'delete') as second:
                self.run_workers()
            second.assert_not_called()
        self.until(lambda: not self.snapshots())
        self.until(lambda: self.events('lifecycle.power.started'))
        self.assert_nothing_left()

        self.offload(server)
        deletes = []

        def sweep_meanwhile(context, image_id):
            deletes.append(image_id)
            self.run_workers()

        with mock.patch.object(glance, 'delete', sweep_meanwhile):
            self.act(server, 'forceDelete')
        self.assertEqual(1, len(deletes))

    def test_sweep_deletes_what_glance_would_not(self):
        started, deleted = (self.offload(self.boot()) for _ in range(2))
        # As for a snapshot that still has a clone in Ceph.
        with self.failing(
                DELETE_IMAGE, exception.ImageDeleteConflict(reason='in use')):
            self.start(started)
            self.until(lambda: self.events('lifecycle.power.started'))
            self.act(deleted, 'forceDelete')
            self.run_workers()
        self.assertEqual(2, len(self.snapshots()))
        self.assert_nothing_left()
        self.assert_disk_whole(started)

    def test_sweep_keeps_it_for_a_down_cell_and_a_reset_state(self):
        server = self.offload(self.boot())
        with nova_fixtures.DownCellFixture():
            self.lifecycle.run_workers()
        self.strand(server, 'error')
        self.run_workers()
        self.assertEqual(1, len(self.snapshots()))

    def test_snapshot_id_that_a_stale_save_dropped(self):
        server = self.offload(self.boot())
        instance = self.instance(server)
        del instance.system_metadata['shelved_image_id']
        instance.save()
        self.run_workers()
        self.assert_starts_whole(server)

    def test_api_dies_after_making_the_image(self):
        server = self.boot()
        with (self.lost_cast('shelve_instance'),
              mock.patch('nova.objects.InstanceAction.action_start')):
            self.stop(server)
        self.advance(301)
        self.run_workers()
        self.assert_stopped_on_host(server)
        self.assertIn('Not offloaded', self.reason(server))
        self.assert_nothing_left()

    def test_offload_outwaits_a_snapshot_that_glance_has_queued(self):
        server = self.boot()
        snapshot, waited = self.DRIVER.snapshot, []

        def queued(driver, context, instance, image_id, update):
            snapshot(driver, context, instance, image_id, update)
            self.glance.images[image_id]['status'] = 'queued'

        def sleep(seconds):
            waited.append(seconds)
            if sum(waited) == 200:
                self.snapshots()[0]['status'] = 'active'

        clock = mock.Mock(monotonic=lambda: sum(waited), sleep=sleep)
        with (mock.patch.object(self.DRIVER, 'snapshot', queued),
              mock.patch.object(glance, 'time', clock)):
            self.assert_starts_whole(self.offload(server))
            self.stop(server)
            self.assertIn('queued in Glance', self.reason(server))
        self.assert_stopped_on_host(self.show(server))

    def release(self, *options):
        with (mock.patch.object(novaconf, 'load'),
              mock.patch.object(novaconf, 'connect_database'),
              contextlib.redirect_stdout(io.StringIO()) as printed):
            status = main.main(['snapshots', 'release', *options])
        return status, printed.getvalue()

    def test_release_leaves_stock_nova_what_it_can_clear(self):
        def left():
            return {image['properties']['instance_uuid']:
                    (image['protected'], image['os_hidden'])
                    for image in self.snapshots()}

        offloaded, trashed, gone = (
            self.offload(self.boot()) for _ in range(3))
        self.delete(trashed)
        with self.failing(DELETE_IMAGE, OSError()):
            self.act(gone, 'forceDelete')
            before = left()
            self.assertEqual(3, len(before))
            with self.failing('nova.image.glance.API.update', OSError()):
                self.assertEqual(1, self.release()[0])
        with nova_fixtures.DownCellFixture():
            self.assertEqual(1, self.release()[0])
        self.assertIn('would be deleted', self.release('--dry-run')[1])
        self.assertEqual(before, left())

        status, printed = self.release()
        self.assertEqual(1, status)
        self.assertRegex(printed, f'{trashed["id"]}.*kept')
        self.assertEqual(
            {offloaded['id']: (False, False), trashed['id']: (True, True)},
            left())
        self.act(trashed, 'restore')
        self.assertEqual(0, self.release()[0])
        self.act(trashed, 'forceDelete')
        self.assert_starts_whole(offloaded, action='unshelve')
