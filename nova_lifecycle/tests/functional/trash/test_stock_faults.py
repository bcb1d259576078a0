# SPDX-License-Identifier: Apache-2.0
"""Where stock Nova's soft delete loses a server or gets stuck.

Every test here fails with LIFECYCLE_TEST_STOCK=1, which leaves the plugin off.
"""

from unittest import mock

from nova import exception
from nova.tests import fixtures as nova_fixtures

from nova_lifecycle.tests.functional import base
from nova_lifecycle.tests.functional.trash import base as trash_base


class StockFaultsTest(trash_base.TrashTestCase):

    def test_delete_while_the_host_is_down(self):
        server = self.boot_with_port(host='host1')
        self.fail_host('host1')
        self.trash(server)
        self.recover_host('host1')
        self.assertEqual([], self.running_on(server))
        self.restore(server)
        self.assert_disk_whole(server)
        self.assertEqual(1, len(self.ports(server)))

    def test_delete_an_offloaded_server(self):
        server = self.bring_to(self.boot(), 'shelve', 'SHELVED_OFFLOADED')
        self.trash(server)
        self.restore(server, 'SHELVED_OFFLOADED')
        self.bring_to(server, 'unshelve', 'ACTIVE')
        self.assert_disk_whole(server)

    def test_restore_a_server_that_was_shelved_on_its_host(self):
        self.flags(shelved_offload_time=-1)
        server = self.bring_to(self.boot(), 'shelve', 'SHELVED')
        self.trash(server)
        self.restore(server, 'SHELVED')
        self.assertIn(self.snapshot_of(server), self.glance.images)

    def test_restore_a_stopped_server(self):
        server = self.bring_to(self.boot(), 'os-stop', 'SHUTOFF')
        self.trash(server)
        self.restore(server, 'SHUTOFF')
        self.assertEqual(1, len(self.storage.boots[server['id']]))

    def test_restore_while_the_purge_destroys_the_server(self):
        server = self.trash(self.boot())
        answers = []

        def restore_first(*args, **kwargs):
            answers.append(self.request(
                'POST', f'servers/{server["id"]}/action', {'restore': None}))

        with self.break_driver('destroy', restore_first):
            self.expire()
        self.assertEqual(409, answers[0].status_code)
        self.assertIn('purge has begun', answers[0].text)
        self.assert_purged(server)

    def test_power_on_fails_during_a_restore(self):
        server = self.trash(self.boot())
        self.advance(base.DAY - 1)
        with self.break_driver('power_on'):
            self.restore(server, 'SOFT_DELETED')
        self.advance(base.HOUR - 5)
        self.run_workers()
        self.assert_trashed(server)
        self.restore(server)
        self.assert_disk_whole(server)

    def test_a_locked_server_is_kept(self):
        server = self.trash(self.boot())
        self.lock_as_admin(server)
        self.expire()
        self.assert_trashed(server)
        self.act(server, 'unlock', api=self.admin_api)
        self.run_workers()
        self.assert_purged(server)

    def test_the_cast_is_lost_and_the_compute_restarts(self):
        server = self.boot(host='host1')
        with self.lost_cast('soft_delete_instance'):
            self.delete(server)
        self.restart_host('host1')
        self.assert_trashed(server)
        self.assertEqual([], self.running_on(server))

    def test_a_second_delete_leaves_the_deadline(self):
        server = self.trash(self.boot())
        self.advance(base.DAY - base.HOUR)
        self.delete(server, status=404)
        self.advance(base.HOUR + 2)
        self.run_workers()
        self.assert_purged(server)

    def test_purge_without_credentials_for_cinder(self):
        server = self.trash(self.boot_from_volume())
        refusal = exception.Unauthorized('Unknown auth type: None')
        with (
            self.failing('nova.volume.cinder.API.get', refusal),
            self.failing('nova.volume.cinder.API.attachment_delete', refusal),
        ):
            self.expire()
        self.assert_trashed(server)
        self.assertIn('[cinder]', self.entry(server)['purge_error'])
        self.run_workers()
        self.assert_purged(server)
        self.assertEqual(
            [nova_fixtures.CinderFixture.IMAGE_BACKED_VOL],
            self.deleted_volumes)

    def test_purge_while_neutron_is_away(self):
        server = self.trash(self.boot_with_port())
        with mock.patch.object(
            self.neutron, 'list_ports', side_effect=OSError('no route'),
        ):
            self.expire()
        self.assert_trashed(server)
        self.assert_disk_whole(server)
        self.assertIn('Neutron', self.entry(server)['purge_error'])
        self.run_workers()
        self.assert_purged(server)

    def test_the_deadline_passes_while_the_host_is_forced_down(self):
        server = self.trash(self.boot_with_port(host='host1'))
        self.fail_host('host1')
        self.expire()
        self.assert_purged(server)

    def test_restore_while_the_host_is_forced_down(self):
        server = self.trash(self.boot(host='host1'))
        self.fail_host('host1')
        self.act(server, 'restore', status=202)
        self.assertEqual('SHUTOFF', self.show(server)['status'])
        self.act(server, 'evacuate', {}, api=self.admin_api)
        self.until(lambda: self.show(server)[base.HOST] == 'host2')
        self.wait(server, 'SHUTOFF')
        self.assert_disk_whole(server)

    def test_restore_would_split_an_affinity_group(self):
        hints = self.server_group('affinity')
        old = self.trash(self.boot(host='host1', hints=hints))
        new = self.boot(host='host2', hints=hints)
        message = self.refused(
            409, 'POST', f'servers/{old["id"]}/action', {'restore': None},
            api=self.api)
        self.assertIn(hints['group'], message)
        self.assert_trashed(old)
        self.trash(new)
        self.restore(old)

    def test_a_member_finds_their_deleted_server(self):
        server = self.trash(self.boot())
        self.assertEqual([server['id']], self.listed())
