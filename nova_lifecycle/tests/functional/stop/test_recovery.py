# SPDX-License-Identifier: Apache-2.0
"""Failures, lost casts and restarts: each ends where a start works."""

from unittest import mock

from nova.compute import claims
from nova.compute import manager
from nova.compute import rpcapi
from nova.conductor import rpcapi as conductor_rpcapi
from nova import exception
from nova.tests import fixtures as nova_fixtures
from nova.tests.unit import fake_crypto
import oslo_messaging as messaging

from nova_lifecycle.adapters import glance
from nova_lifecycle.adapters.nova import locks
from nova_lifecycle.adapters.nova import shelve
from nova_lifecycle.tests.functional import base as functional
from nova_lifecycle.tests.functional.stop import base

MANAGER = manager.ComputeManager


class AttachmentTest(base.PowerTestCase):

    def test_a_crash_while_the_host_lets_go_of_a_volume_leaks_nothing(self):
        server = self.boot_from_volume()
        for name in ('attachment_create', 'attachment_delete'):
            real = getattr(self.cinder, f'fake_{name}')
            died = []

            def die(*args, real=real, died=died):
                died.append(real(*args))
                raise base.Killed()

            with self.failing(f'nova.volume.cinder.API.{name}', die):
                self.stop(server)
                self.until(lambda died=died: died)
            self.until(lambda: self.run_workers() or (
                not self.instance(server).host))
            self.start(server)
            (disk,) = self.instance(server).get_bdms()
            self.assertEqual([disk.attachment_id], list(
                self.cinder.attachment_ids_for_instance(server['id'])))


class OffloadRecoveryTest(base.PowerTestCase):

    def test_glance_or_the_bus_refuses_at_once(self):
        server = self.boot()
        for target, error in (
            ('nova.image.glance.API.create', exception.Forbidden()),
            ('nova.compute.rpcapi.ComputeAPI.shelve_instance',
             messaging.MessageDeliveryFailure()),
        ):
            with self.failing(target, error):
                self.stop(server)
            self.assert_stopped_on_host(server)
            self.assertIn('Not offloaded', self.reason(server))
            self.assertEqual([], self.snapshots())
            self.assert_starts_whole(server)

    def test_disk_stays_until_glance_has_the_data(self):
        server = self.boot()
        snapshot = self.DRIVER.snapshot

        def spoilt(driver, context, instance, image_id, update):
            snapshot(driver, context, instance, image_id, update)
            self.glance.images[image_id]['status'] = 'killed'

        for seconds in (0, -1):
            self.flags(shelved_offload_time=seconds)
            with mock.patch.object(self.DRIVER, 'snapshot', spoilt):
                self.stop(server)
                self.assert_stopped_on_host(server)
            self.assertIn('killed in Glance', self.reason(server))
            self.assert_starts_whole(server)

    def test_guest_that_will_not_stop_stays_active(self):
        for server in (self.boot(), self.boot_from_volume()):
            with mock.patch.object(
                    self.DRIVER, 'power_off', side_effect=OSError('/secret')):
                self.stop(server)
                self.wait(server, 'ACTIVE')
            self.assertRegex(self.reason(server), 'powered off. OSError$')
        self.assertEqual([], self.snapshots())

    def test_failure_after_the_disk_is_gone_only_goes_forward(self):
        server = self.boot()
        with mock.patch.object(
            MANAGER, '_terminate_volume_connections', side_effect=OSError,
        ):
            self.stop(server)
            self.assertIn('will try again', self.reason(server))
            # Once the host is done with this try.
            with locks.offload_lock(server['id']):
                self.assertIsNone(self.disk(server))
            self.run_workers()
            self.act(server, 'unshelve', status=409)
            self.assertEqual(1, len(self.events()))
        # No worker: a start lends its user's token for another try.
        self.act(server, 'os-start', status=409)
        self.assert_offloaded(server)
        self.assert_starts_whole(server)

    def test_host_dies_half_freed_and_is_evacuated(self):
        self.storage.shared = True
        for server in (self.boot(), self.boot_from_volume()):
            host = self.show(server)[base.HOST]
            with self.killed_at(self.DRIVER, 'destroy'):
                self.stop(server)
            self.fail_host(host)
            self.advance(60)
            self.call('POST', 'os-lifecycle/evacuations',
                      {'evacuation': {'host': host}})
            self.until(lambda server=server: self.run_workers() or (
                self.show(server)['status'] == 'SHELVED_OFFLOADED'))
            self.wait_offloaded(server)
            self.recover_host(host)
            self.start(server)
            if server['image']:
                self.assert_disk_whole(server)

    def test_compute_dies_at_each_step(self):
        # As with no [lifecycle_auth]: a worker cannot reach Glance.
        self.strict_glance.needs_token = True
        self.flags(shelved_offload_time=-1)
        server = self.boot_with_port()
        for owner, method, after, offloaded in (
            (self.DRIVER, 'power_off', False, False),
            (self.DRIVER, 'snapshot', True, False),
            (glance, 'check_snapshot', False, False),
            (self.DRIVER, 'destroy', False, True),
            (self.DRIVER, 'destroy', True, True),
            (MANAGER, '_nil_out_instance_obj_host_and_node', False, True),
        ):
            host = self.show(server)[base.HOST]
            with self.killed_at(owner, method, after):
                self.stop(server)
            self.restart_host(host)
            self.run_workers()
            if offloaded:
                self.assert_offloaded(server)
            else:
                self.assert_stopped_on_host({**server, base.HOST: host})
            self.assert_starts_whole(server)

    def test_booted_from_volume_and_interrupted(self):
        server = self.boot_from_volume()
        with self.lost_cast('shelve_offload_instance'):
            self.stop(server)
        self.restart_host(server[base.HOST])
        self.run_workers()
        self.wait(server, 'SHUTOFF')
        with self.killed_at(self.DRIVER, 'destroy', after=True):
            self.stop(server)
        self.restart_host(server[base.HOST])
        self.assert_offloaded(server, snapshots=0)
        self.start(server)

    def test_cast_is_awaited_then_given_up_then_ignored(self):
        server = self.boot()
        with self.lost_cast('shelve_instance') as cast:
            self.stop(server)
        self.run_workers()
        self.assertEqual('shelving', self.instance(server).task_state)
        self.assertEqual(1, len(self.snapshots()))
        self.advance(301)
        self.run_workers()
        self.assert_stopped_on_host(server)
        self.assert_starts_whole(server)

        self.computes[server[base.HOST]].manager.shelve_instance(
            *cast.call_args.args, **cast.call_args.kwargs)
        self.assertEqual([server[base.HOST]], self.running_on(server))

    def test_slow_upload_is_left_alone(self):
        server = self.boot()
        with self.held_at(self.DRIVER, 'snapshot') as reached:
            self.stop(server)
            reached()
            self.advance(functional.DAY)
            self.run_workers()
            self.act(server, 'os-start', status=409)
            self.assertIn('shelving', self.stop_refused(409, server))
            self.act(server, 'lock', {'locked_reason': 'meanwhile'})
        self.assert_offloaded(server)
        self.assert_starts_whole(server, api=self.admin_api)

    def test_dead_host_leaves_it_stopped(self):
        server = self.boot()
        with self.killed_at(self.DRIVER, 'snapshot', after=True):
            self.stop(server)
        self.fail_host(server[base.HOST])
        self.run_workers()
        self.assert_stopped_on_host(server)
        self.assertEqual([], self.snapshots())
        self.recover_host(server[base.HOST])
        self.assert_starts_whole(server)

    def test_server_that_changed_after_it_was_read_is_left_as_it_is(self):
        server = self.boot()
        self.act(server, 'os-stop')
        self.wait(server, 'SHUTOFF')
        zone_of = shelve.zone_of

        def start_first(*args):
            self.start(server)
            return zone_of(*args)

        with mock.patch.object(shelve, 'zone_of', start_first):
            self.stop(server)
        self.assertIn('became active', self.reason(server))
        self.wait(server, 'ACTIVE')
        self.assertEqual([server[base.HOST]], self.running_on(server))
        self.assertEqual([], self.snapshots())


class StartRecoveryTest(base.PowerTestCase):

    def setUp(self):
        super().setUp()
        self.call('POST', 'os-keypairs', {'keypair': {
            'name': 'key', 'public_key': fake_crypto.get_ssh_public_key(),
        }}, api=self.api)
        self.server = self.offload(self.boot_with_port(
            key_name='key', **{'OS-DCF:diskConfig': 'AUTO'}))

    def assert_recovers(self):
        self.assert_offloaded(self.server)
        self.assertEqual(self.server['image'], self.show(self.server)['image'])
        self.assertIn('Not started', self.reason(self.server))
        self.assert_unchanged(self.assert_starts_whole(self.server))

    def assert_unchanged(self, shown):
        self.assertEqual(self.server['image'], shown['image'])
        self.assertEqual('AUTO', shown['OS-DCF:diskConfig'])
        self.assertEqual(fake_crypto.get_ssh_public_key(),
                         self.instance(self.server).key_data)

    def restart_hosts(self):
        for host in self.HOSTS:
            self.restart_host(host)

    def test_second_try_after_each_failure(self):
        for target, error in (
            ('nova.image.glance.API.get', exception.ImageNotFound('gone')),
            ('nova.image.glance.API.get', OSError()),
            ('nova.scheduler.utils.fill_provider_mapping', OSError()),
            ('nova.compute.manager.ComputeManager._prep_block_device',
             OSError()),
            ('nova.virt.fake.FakeDriver.spawn', OSError()),
        ):
            failures = len(self.events('lifecycle.power.start_failed'))
            with self.failing(target, error):
                self.act(self.server, 'os-start')
                self.until(lambda failures=failures: failures < len(
                    self.events('lifecycle.power.start_failed')), target)
                self.until(lambda: not self.allocations(self.server), target)
                self.assert_offloaded(self.server)
        with self.failing(
            'nova.conductor.rpcapi.ComputeTaskAPI.unshelve_instance',
            messaging.MessageDeliveryFailure(),
        ):
            self.act(self.server, 'os-start', status=503)
        self.assert_recovers()

    def test_lost_cast_to_the_conductor(self):
        with mock.patch.object(
                conductor_rpcapi.ComputeTaskAPI, 'unshelve_instance') as cast:
            self.act(self.server, 'os-start')
        self.run_workers()
        self.act(self.server, 'os-start', status=409)
        self.conductor.stop()
        self.conductor = self.start_service('conductor')
        self.run_workers()
        self.assert_recovers()

        self.conductor.manager.compute_task_mgr.unshelve_instance(
            *cast.call_args.args, **cast.call_args.kwargs)
        self.assertEqual('ACTIVE', self.show(self.server)['status'])
        self.assertEqual(1, len(self.allocations(self.server)))

    def test_lost_cast_to_the_compute(self):
        with self.lost_cast('unshelve_instance') as cast:
            self.act(self.server, 'os-start')
            self.until(lambda: cast.called)
        self.advance(301)
        self.run_workers()
        self.assert_recovers()

        self.useFixture(nova_fixtures.CastAsCallFixture(self))
        with mock.patch.object(MANAGER, '_unshelve_instance') as unshelve:
            self.assertRaises(
                exception.InstanceInvalidState,
                rpcapi.ComputeAPI().unshelve_instance,
                *cast.call_args.args, **cast.call_args.kwargs)
        unshelve.assert_not_called()
        self.assertEqual(1, len(self.allocations(self.server)))

    def test_compute_dies_before_there_is_a_guest(self):
        def half_a_disk(driver, context, instance, *args, **kwargs):
            self.storage.disks[driver._key(instance)] = 'half'

        with self.killed_at(MANAGER, '_prep_block_device'):
            self.act(self.server, 'os-start')
        self.restart_hosts()
        self.assert_offloaded(self.server)
        with (mock.patch.object(self.DRIVER, 'spawn', half_a_disk),
              mock.patch.object(claims.Claim, 'abort')):
            with self.killed_at(self.DRIVER, 'spawn', after=True):
                self.act(self.server, 'os-start')
            self.restart_hosts()
        self.assert_recovers()

    def _cut_short_with_a_guest(self):
        with self.killed_at(MANAGER, '_update_instance_after_spawn'):
            self.act(self.server, 'os-start')
        (host,) = self.running_on(self.server)
        return host

    def test_guest_whose_disk_is_gone_gives_way_to_the_snapshot(self):
        # After a failed spawn libvirt deletes the files first, and leaves the
        # guest defined if the database is away then.
        for powered_off in (True, False):
            host = self._cut_short_with_a_guest()
            if powered_off:
                self.driver(host).power_off(self.instance(self.server))
            del self.storage.disks[host, self.server['id']]
            self.restart_host(host)
            self.assertEqual(1, len(self.snapshots()))
            self.assert_offloaded(self.server)
        self.assert_recovers()

    def test_host_loses_power_once_the_guest_runs(self):
        host = self._cut_short_with_a_guest()
        self.storage.disks[host, self.server['id']] = 'written since'
        self.driver(host).power_off(self.instance(self.server))
        self.restart_host(host)
        self.assert_unchanged(self.wait(self.server, 'SHUTOFF'))
        self.assertEqual('written since', self.disk(self.server))

    def test_compute_dies_once_the_guest_runs(self):
        host = self._cut_short_with_a_guest()
        self.assertEqual(1, len(self.snapshots()))
        self.storage.disks[host, self.server['id']] = 'written since'
        self.restart_host(host)
        self.assert_unchanged(self.wait(self.server, 'ACTIVE'))
        self.assertEqual('written since', self.disk(self.server))
        self.assertEqual([], self.snapshots())


class StartRaceTest(base.PowerTestCase):

    def test_start_waits_for_the_last_host_to_let_go(self):
        server = self.boot()
        self.disable(server[base.HOST])
        with self.held_at(
            MANAGER, '_nil_out_instance_obj_host_and_node',
        ) as reached:
            self.stop(server)
            reached()
            # So the request ends only when the conductor's RPC thread is free.
            with nova_fixtures.CastAsCallFixture(self):
                self.act(server, 'os-start')
            self.assertEqual('unshelving', self.instance(server).task_state)
            self.assertEqual({}, self.allocations(server))
        shown = self.wait(server, 'ACTIVE')
        self.assertEqual([shown[base.HOST]], self.running_on(server))
        self.assert_disk_whole(server)

    def test_slow_scheduler_is_left_alone(self):
        server = self.offload(self.boot())
        with self.held_at(self.conductor.manager.compute_task_mgr,
                          '_schedule_instances') as reached:
            self.act(server, 'os-start')
            reached()
            self.advance(functional.DAY)
            self.run_workers()
        self.wait(server, 'ACTIVE')
        self.assert_disk_whole(server)

    def test_delete_between_the_read_and_the_start_stands(self):
        server = self.offload(self.boot())
        can = shelve.can

        def delete_first(*args, **kwargs):
            self.call('DELETE', f'servers/{server["id"]}', api=self.api)
            return can(*args, **kwargs)

        with mock.patch.object(shelve, 'can', delete_first):
            self.act(server, 'os-start')
        self.wait(server, 'SOFT_DELETED')
        self.run_workers()
        self.act(server, 'restore')
        self.assert_starts_whole(server)
