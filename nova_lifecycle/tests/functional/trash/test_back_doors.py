# SPDX-License-Identifier: Apache-2.0
"""A server leaves the trash by a restore or a purge, and in no other way."""

import contextlib
import threading
from unittest import mock

from nova.compute import rpcapi
from nova.compute import task_states
import oslo_messaging as messaging
from oslo_messaging.rpc import dispatcher

from nova_lifecycle import clock
from nova_lifecycle.tests.functional import base
from nova_lifecycle.tests.functional.trash import base as trash_base


class BackDoorTestCase(trash_base.TrashTestCase):

    def setUp(self):
        super().setUp()
        self.running_rpcs = []
        real = dispatcher.RPCDispatcher.dispatch

        def dispatch(server, incoming):
            self.running_rpcs.append(incoming)
            try:
                return real(server, incoming)
            finally:
                self.running_rpcs.remove(incoming)

        self.stub_out(
            'oslo_messaging.rpc.dispatcher.RPCDispatcher.dispatch', dispatch)

    @contextlib.contextmanager
    def hanging(self, server, action, body, method, error=None):
        """Keep an action in a method of the driver until the block ends."""
        entered, go_on = threading.Event(), threading.Event()
        self.addCleanup(go_on.set)

        def hang(*args, **kwargs):
            entered.set()
            go_on.wait(base.PATIENCE)
            if error:
                raise error

        with self.break_driver(method, hang):
            self.act(server, action, body, api=self.admin_api)
            self.assertTrue(entered.wait(base.PATIENCE))
            yield
            go_on.set()
            self.until(lambda: not self.running_rpcs)


class ResetStateTest(BackDoorTestCase):

    def test_it_is_refused_in_the_trash_and_on_the_way_there(self):
        trashed, entering = self.trash(self.boot()), self.boot()
        with self.lost_cast('soft_delete_instance'):
            self.delete(entering)
        for server in (trashed, entering):
            message = self.refused(
                409, 'POST', f'servers/{server["id"]}/action',
                {'os-resetState': {'state': 'active'}})
            self.assertIn('restore', message)
            self.assertIn('forceDelete', message)
        self.assert_trashed(trashed)

    def test_a_server_that_it_took_out_earlier_stays_out(self):
        self.flags(osapi_compute_unique_server_name_scope='project')
        idle, suspending = self.boot(name='db'), self.boot()
        with self.lost_cast('suspend_instance'):
            self.act(suspending, 'suspend')
        for server in (idle, suspending):
            self.trash(server)
            with self.stock():
                self.bring_to(
                    server, 'os-resetState', 'ACTIVE', {'state': 'active'})
        self.expire()
        self.expire()
        for server in (idle, suspending):
            self.assertEqual('ACTIVE', self.show(server)['status'])
            self.assertIsNone(self.instance(server).deleted_at)
            self.assertFalse(self.mapping(server).queued_for_delete)
            self.assert_disk_whole(server)
        self.assertEqual('db', self.instance(idle).hostname)


class TasksTest(BackDoorTestCase):

    def test_an_interrupted_task_fails(self):
        suspending, refused, pausing = (self.boot() for _ in range(3))
        for server, action, error in (
            (suspending, 'suspend', OSError()),
            (refused, 'suspend', NotImplementedError()),
        ):
            with self.hanging(server, action, None, action, error):
                self.trash(server)
            self.assert_trashed(server)
        with self.hanging(pausing, 'pause', None, 'pause', OSError()):
            with self.lost_cast('soft_delete_instance'):
                self.delete(pausing)
        self.run_workers()
        self.assert_trashed(pausing)
        self.expire()
        for server in (suspending, refused, pausing):
            self.assert_purged(server)

    def test_novas_evacuate_does_not_undo_a_delete_that_a_host_missed(self):
        server = self.boot(host='host1')
        with self.lost_cast('soft_delete_instance'):
            self.delete(server)
        self.fail_host('host1')
        self.assertIn('trash', self.refused(
            409, 'POST', f'servers/{server["id"]}/action', {'evacuate': {}}))
        self.advance(base.HOUR)
        self.run_workers()
        self.assert_trashed(server)

    def test_an_interrupted_task_ends(self):
        server = self.boot(host='host1')
        with self.hanging(server, 'reboot', {'type': 'HARD'}, 'reboot'):
            self.force_down('host1')
            self.trash(server)
        self.force_down('host1', down=False)
        self.run_workers()
        self.assert_trashed(server)
        self.run_workers()
        self.assertEqual([], self.running_on(server))
        self.restore(server)
        self.assert_disk_whole(server)

    def test_a_task_whose_cast_was_lost_does_not_block_for_long(self):
        servers = []
        for action, body, cast in (
            ('reboot', {'type': 'HARD'}, 'reboot_instance'),
            ('shelve', None, 'shelve_instance'),
            ('rebuild', {'imageRef': base.IMAGE}, 'rebuild_instance'),
        ):
            server = self.boot()
            with self.lost_cast(cast) as lost:
                self.act(server, action, body)
                self.until(lambda: lost.called)
            self.delete(server, status=409)
            servers.append(server)
        self.advance(base.DAY)
        for server in servers:
            self.trash(server)
            self.restore(server)
            self.assert_disk_whole(server)

    def test_a_task_that_has_begun_is_given_longer(self):
        server = self.boot()
        with self.hanging(server, 'shelve', None, 'snapshot', OSError()):
            self.advance(2 * base.HOUR)
            self.delete(server, status=409)
            self.advance(base.DAY)
            self.delete(server)
        self.run_workers()
        self.wait(server, 'SOFT_DELETED')
        instance = self.instance(server)
        instance.task_state = task_states.REBUILDING
        instance.save()
        self.put(server, status=409, held=True)
        self.advance(base.DAY - 1)
        self.run_workers()
        self.restore(server)
        self.assert_disk_whole(server)


class ResizeTest(BackDoorTestCase):

    def _migrate(self):
        return self.bring_to(
            self.boot(host='host1'), 'migrate', 'VERIFY_RESIZE')

    def test_a_resize_is_confirmed_once(self):
        self.stub_out('nova_lifecycle.trash.delete.CONFIRM_WAIT', 0)
        server = self._migrate()
        with self.just_before(
            rpcapi.ComputeAPI, 'confirm_resize',
            lambda: self.delete(server, status=409),
        ):
            self.trash(server)
        self.restore(server)

        server = self._migrate()
        with self.hanging(server, 'confirmResize', None, 'confirm_migration'):
            self.assertIn('being confirmed', self.refused(
                409, 'DELETE', f'servers/{server["id"]}'))
        self.trash(server)
        self.restore(server)
        self.assert_disk_whole(server)

    def test_delete_waits_a_moment_for_a_confirmation(self):
        server = self._migrate()
        confirm = self.computes['host1'].manager.confirm_resize
        with self.lost_cast('confirm_resize') as cast:
            self.act(server, 'confirmResize', api=self.admin_api)
        with mock.patch('nova_lifecycle.trash.delete.time') as time:
            time.sleep.side_effect = (
                lambda seconds: confirm(*cast.call_args.args[:3]))
            self.trash(server)
        self.assertEqual('ACTIVE', self.entry(server)['previous_status'])

    def test_the_source_host_hangs(self):
        never, late = self._migrate(), self._migrate()
        with self.failing(
            'nova.compute.rpcapi.ComputeAPI.confirm_resize',
            messaging.MessagingTimeout('no reply'),
        ) as call:
            self.trash(never)
            self.trash(late)
        self.restore(never, 'VERIFY_RESIZE')
        self.act(never, 'revertResize', api=self.admin_api)
        self.until(lambda: self.show(never)[base.HOST] == 'host1')
        self.assert_disk_whole(never)

        self.computes['host1'].manager.confirm_resize(*call.call_args.args[:3])
        self.run_workers()
        self.assert_trashed(late)
        self.restore(late, 'SHUTOFF')
        self.assert_disk_whole(late)

    def test_no_revert_once_the_source_is_removing_its_copy(self):
        server = self._migrate()
        with self.hanging(server, 'confirmResize', None, 'confirm_migration'):
            # The hosts of a test share their locks, so leave the other out.
            self.force_down('host2')
            self.trash(server)
            self.restore(server, 'SHUTOFF')
            self.act(server, 'revertResize', status=409, api=self.admin_api)
        self.assert_disk_whole(server)


class LocksTest(trash_base.TrashTestCase):

    def test_only_an_administrators_lock_stops_the_clock(self):
        owners, admins = self.trash(self.boot()), self.trash(self.boot())
        hostless = self.trash(
            self.bring_to(self.boot(), 'shelve', 'SHELVED_OFFLOADED'))
        for server in (owners, admins, hostless):
            self.act(server, 'lock')
        self.lock_as_admin(admins)
        self.expire()
        self.assert_purged(owners)
        self.assert_purged(hostless)
        self.assert_trashed(admins)

    def test_a_lock_from_before_the_upgrade_earns_one_more_retention(self):
        server = self.trash(self.boot())
        self.act(server, 'lock')
        instance = self.instance(server)
        instance.system_metadata.pop('lifecycle_trash_ignores_lock', None)
        instance.save()
        self.advance(30 * base.DAY)
        self.run_workers()
        deadline = clock.to_text(clock.after(base.DAY))
        self.assertEqual(deadline, self.entry(server)['purge_at'])
        (warning,) = self.events('lifecycle.trash.purge_pending')
        self.assertIn(deadline, str(warning['payload']))
        self.advance(base.DAY - 1)
        self.run_workers()
        self.assert_trashed(server)
        self.expire()
        self.assert_purged(server)
