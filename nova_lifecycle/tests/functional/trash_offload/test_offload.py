# SPDX-License-Identifier: Apache-2.0
"""The trash gives up its hosts, and its servers stay restorable."""

import contextlib
import os
from unittest import mock

import fixtures
from nova import exception
from nova.scheduler.client import report
from nova.tests import fixtures as nova_fixtures
from oslo_limit import fixture as limit_fixture
import oslo_messaging as messaging

from nova_lifecycle.adapters import glance
from nova_lifecycle.adapters.nova import rows
from nova_lifecycle.tests.functional import base
from nova_lifecycle.tests.functional.stop import base as stop_base
from nova_lifecycle.tests.functional.trash import base as trash_base
from nova_lifecycle.tests.functional import wire
from nova_lifecycle.trash import service as trash
from nova_lifecycle.trash_offload import bound
from nova_lifecycle.trash_offload import rules
from nova_lifecycle.trash_offload import state
from nova_lifecycle.trash_offload import workers


class OffloadTestCase(stop_base.PowerTestCase, trash_base.TrashTestCase):
    """Hosts hear of an offload only when a test delivers the cast."""

    def setUp(self):
        super().setUp()
        self.casts = []
        self.wire.interfere, self.wire.answer = self._cast, wire.Message.call
        self.useFixture(nova_fixtures.SpawnIsSynchronousFixture())
        self.useFixture(fixtures.MockPatchObject(bound, 'CREATE_WAIT', 0))

    def _cast(self, message):
        if message.method == 'offload_trash':
            self.casts.append(message)
        else:
            message.deliver()
        return True

    def deliver(self):
        while self.casts:
            self.casts.pop(0).call()

    def sweep(self, deliver=True):
        for worker in self.lifecycle.plugin.running_workers():
            if isinstance(worker, workers.Sweep):
                worker.run_once(raise_on_error=True)
        if deliver:
            self.deliver()

    def begin(self):
        """Ask for the offload of all the trash, whatever failed before."""
        self.set_options(trash_offload_after=1)
        self.advance(base.HOUR)
        self.sweep(deliver=False)
        self.set_options(trash_offload_after=0)

    def on_hosts(self, *servers):
        return [bool(self.instance(each).host) for each in servers]

    def task(self, server):
        return self.instance(server).task_state

    def refused_create(self):
        (fault,) = self.call('POST', 'servers', {'server': {
            'name': 'web', 'imageRef': base.IMAGE, 'flavorRef': self.flavor,
            'networks': 'none',
        }}, 403, api=self.api, headers={
            base.microversion.HEADER: 'latest'}).values()
        self.assertEqual('lifecycle.trash_over_quota', fault['error_code'])
        self.assertIn('openstack server trash purge', fault['message'])
        return fault['message']

    def failures(self):
        return [each['payload']['nova_object.data']['purge_error']
                for each in self.events('lifecycle.trash.offload_failed')]

    def assert_left_host(self, server):
        self.assert_trashed(server)
        self.assertEqual([False], self.on_hosts(server))
        self.assertEqual({}, self.allocations(server))

    def assert_kept_host(self, server):
        self.assert_trashed(server)
        self.assert_disk_whole(server)
        self.assertEqual([], self.snapshots())

    def assert_comes_back(self, server):
        self.act(server, 'restore', status=202)
        self.wait(server, 'ACTIVE')
        if server['image']:
            self.assert_disk_whole(server)


class BoundTest(OffloadTestCase):

    def test_eight_cycles_with_a_quota_of_one(self):
        self.flags(instances=1, group='quota')
        others = self.trash(self.boot(api=self.other_api), api=self.other_api)
        deleted = []
        for _cycle in range(8):
            server = self.boot()
            self.deliver()
            self.assertLessEqual(sum(self.on_hosts(*deleted)), 1)
            deleted.append(self.trash(server))
        self.sweep()
        self.run_workers()
        self.assertEqual([False] * 7 + [True] * 2,
                         self.on_hosts(*deleted, others))
        self.assertEqual(7, len(self.events('lifecycle.trash.offloaded')))
        self.assertEqual(2, len(self.storage.disks))
        self.assertEqual(
            [(True, True, self.api.project_id)] * 7,
            [(each['protected'], each['os_hidden'], each['owner'])
             for each in self.snapshots()])
        self.assert_left_host(deleted[0])
        self.assert_comes_back(deleted[0])
        self.act(deleted[1], 'forceDelete')
        self.assert_purged(deleted[1])
        self.expire()
        for server in deleted[2:]:
            self.assert_purged(server)
        self.assertEqual([], self.snapshots())

    def test_creates_cannot_outrun_the_offloads(self):
        self.flags(ram=512, group='quota')
        deleted = [self.trash(self.boot()) for _cycle in range(3)]
        self.assertIn('ram: 1536 of 512', self.refused_create())
        self.assertIn('being offloaded', self.refused_create())
        with (mock.patch.object(bound, 'CREATE_WAIT', 1),
              mock.patch.object(bound, 'time') as time):
            time.sleep = lambda seconds: self.deliver()
            self.boot()
        self.assertEqual([False, False, True], self.on_hosts(*deleted))

    def test_what_has_to_stay(self):
        _lossy, _retains, locked, rescued, releasing, rootless = kept = [
            self.boot(flavorRef=self.flavor_with(ephemeral=1)),
            self.boot(flavorRef=self.flavor_with(
                {'lifecycle:stop_mode': 'retain'})),
            *(self.boot() for _each in range(4))]
        self.bring_to(rescued, 'rescue', 'RESCUE', {})
        for server in kept:
            self.trash(server)
        self.lock_as_admin(locked)
        for server, key in ((releasing, trash.RELEASE),
                            (rootless, trash.LACKS_ROOT)):
            rows.swap(self.ctxt, [rows.Seen.of(self.instance(server))], {},
                      {key: 'begun'})
        self.useFixture(limit_fixture.LimitFixture(
            {'servers': 2}, {self.api.project_id: {'servers': 1}}))
        self.flags(driver='nova.quota.UnifiedLimitsDriver', group='quota')
        self.begin()
        self.assertEqual([], self.casts)
        self.act(releasing, 'forceDelete')
        self.wait_gone(releasing)
        self.assertRegex(
            self.refused_create(), 'instances: 5 of 1.*None of them')

    def test_a_failure_backs_off_and_the_next_goes_instead(self):
        first, second = self.trash(self.boot('host1')), self.trash(self.boot())
        self.flags(cores=1, group='quota')
        with self.break_driver('snapshot'):
            self.sweep()
            self.assertEqual(['RuntimeError'], self.failures())
            self.assert_kept_host(first)
            self.sweep()
            self.assert_kept_host(second)
        self.assertIn('None of them', self.refused_create())
        # A host of an earlier release is asked for nothing.
        self.advance(rules.FIRST_RETRY)
        with mock.patch.object(self.wire, 'answer', mock.Mock(
                side_effect=messaging.NoSuchMethod('can_offload_trash'))):
            self.assertIn('None of them', self.refused_create())
        self.assertEqual([], self.casts)
        self.sweep()
        self.assertEqual([False, True], self.on_hosts(first, second))


class OffloadTest(OffloadTestCase):

    def test_after_a_time(self):
        self.set_options(trash_offload_after=base.HOUR)
        self.zone('east', 'host1')
        ported, on_volume, stopped = servers = [
            self.boot_with_port(host='host1'), self.boot_from_volume(),
            self.bring_to(self.boot(), 'os-stop', 'SHUTOFF')]
        for server in servers:
            self.trash(server)
        self.put(stopped, held=True)
        self.act(ported, 'lock')
        self.sweep()
        self.assertEqual([True] * 3, self.on_hosts(*servers))
        self.advance(base.HOUR)
        self.sweep()
        for server in servers:
            self.assert_left_host(server)
        self.assertEqual(2, len(self.snapshots()))
        self.assertEqual([None], [
            port['binding:host_id'] for port in self.ports(ported)])
        self.assertEqual({'soft-delete'}, {
            each['payload']['nova_object.data']['state']
            for each in self.events('instance.shelve_offload')})

        self.assert_comes_back(on_volume)
        self.restore(stopped, stop_base.OFFLOADED)
        self.start(stopped)
        self.assert_disk_whole(stopped)
        self.act(ported, 'unlock')
        with self.failing('nova.compute.api.API.unshelve',
                          exception.TooManyInstances('Over quota.')):
            self.restore(ported, stop_base.OFFLOADED)
        self.assertIn('not started. Over quota', self.reason(ported))
        self.assertEqual('host1', self.assert_starts_whole(ported)[base.HOST])

    def test_called_off_at_each_step(self):
        server = self.trash(self.boot())
        self.begin()
        self.restore(server)
        self.deliver()
        self.assertEqual([server[base.HOST]], self.running_on(server))

        def restore_write_and_delete():
            self.restore(server)
            (key,) = self.storage.disks
            self.storage.disks[key] = 'newer'
            self.trash(server)
            self.begin()
            self.deliver()

        self.trash(server)
        self.begin()
        with self.just_before(
                self.DRIVER, 'snapshot', lambda: self.put(server, held=False)):
            self.deliver()
        self.assert_kept_host(server)
        # The second offload must not pass for the first, whose copy is old.
        self.begin()
        with self.just_before(
                glance, 'check_snapshot', restore_write_and_delete):
            self.deliver()
        self.assertEqual('newer', self.disk(server))
        self.assertEqual([], self.snapshots())

        def too_late():
            self.act(server, 'restore', status=409)
            self.act(server, 'forceDelete', status=409)
            self.act(server, 'unlock')
            self.run_workers()

        with (self.just_before(state, 'commit',
                               lambda: self.act(server, 'lock')),
              self.just_before(self.DRIVER, 'destroy', too_late)):
            self.sweep()
        self.assert_left_host(server)
        self.act(server, 'restore')
        self.wait(server, 'ACTIVE')
        self.assertEqual(('newer', []), (self.disk(server), self.failures()))

        # Nor does an offload that nobody takes up hold back a purge.
        self.trash(server)
        self.begin()
        self.expire()
        self.run_workers()
        self.assert_purged(server)

    def test_a_crash_at_each_step(self):
        server = self.boot_with_port(host='host1')
        self.disable('host2')
        for owner, name, committed in (
            (self.glance, 'create', False), (self.DRIVER, 'snapshot', False),
            (state, 'commit', True), (self.DRIVER, 'destroy', True),
            (report.SchedulerReportClient, 'delete_allocation_for_instance',
             True),
        ):
            self.trash(server)
            self.begin()
            with (self.killed_at(owner, name, after=True),
                  contextlib.suppress(stop_base.Killed)):
                self.deliver()
            self.restart_host('host1')
            self.run_workers()
            self.deliver()
            (self.assert_left_host if committed else self.assert_kept_host)(
                server)
            self.assert_comes_back(server)
            self.until(lambda: not self.snapshots())

    def test_faults_around_the_point_of_no_return(self):
        server = self.trash(self.boot_with_port(host='host1'))
        folder = self.useFixture(fixtures.TempDir()).path
        self.flags(instances_path=folder)
        rescued = os.path.join(folder, server['id'], 'unrescue.xml')
        os.makedirs(rescued)
        self.begin()
        self.deliver()
        self.assert_kept_host(server)
        os.rmdir(rescued)
        self.begin()
        with self.failing('nova.network.neutron.API.list_ports', OSError()):
            self.deliver()
        self.assert_kept_host(server)
        # The commit is written, but its reply is lost.
        self.begin()
        with (self.killed_at(state, 'commit', after=True, error=OSError),
              self.break_driver('destroy')):
            self.deliver()
            self.sweep()
        self.assertEqual('shelving_offloading', self.task(server))
        self.assertRegex(
            '|'.join(self.failures()),
            '^It never left a rescue[^|]*[|][^|]*Neutron[^|]*[|][^|]*not yet '
            'free[^|]*$')
        self.sweep()
        self.assert_comes_back(server)

    def test_a_host_dies(self):
        local, _on_volume = committed = [
            self.trash(self.boot_with_port(host='host1')),
            self.trash(self.boot_from_volume(host='host1'))]
        self.begin()
        with self.break_driver('destroy'):
            self.deliver()
        waiting = self.trash(self.boot('host1'))
        self.begin()
        self.computes['host1'].stop()
        with mock.patch('nova.servicegroup.API.service_is_up',
                        return_value=False):
            self.sweep(deliver=False)
        self.assert_trashed(waiting)
        self.assertEqual('shelving_offloading', self.task(local))
        self.force_down('host1')
        self.sweep(deliver=False)
        for server in committed:
            self.assert_left_host(server)
            self.assert_comes_back(server)
        (attachments,) = filter(
            None, self.cinder.volume_to_attachment.values())
        self.assertEqual(['host2'], [
            each['connector']['host'] for each in attachments.values()])
        self.recover_host('host1')
        self.deliver()
        self.assert_disk_whole(local)
        self.assert_comes_back(waiting)
