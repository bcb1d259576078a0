# SPDX-License-Identifier: Apache-2.0
"""A snapshot goes when it is no longer needed, and never sooner."""

from unittest import mock

from nova import exception
from nova.tests import fixtures as nova_fixtures

from nova_lifecycle.db import power as db
from nova_lifecycle.tests.functional import base as functional
from nova_lifecycle.tests.functional.power import base

DELETE_IMAGE = 'nova.image.glance.API.delete'


class SnapshotsTest(base.PowerTestCase):

    def delete(self, server):
        self.call('DELETE', f'servers/{server["id"]}', api=self.api)

    def assert_nothing_left(self):
        self.run_workers()
        self.assertEqual([], self.snapshots())
        self.assertEqual({}, db.snapshots(self.ctxt, 10))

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
        self.act(server, 'os-resetState', {'state': 'error'},
                 api=self.admin_api)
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
