# SPDX-License-Identifier: Apache-2.0
"""What the shared leases, loop, doors and refusals get right."""

import dataclasses
import pathlib
import re
import threading
from unittest import mock

from oslo_db import exception as db_exception

from nova_lifecycle.api import microversion
from nova_lifecycle.db import base as db_base
from nova_lifecycle.evacuation import monitor
from nova_lifecycle.evacuation import workers as evacuation_workers
from nova_lifecycle import exceptions
from nova_lifecycle import plugin
from nova_lifecycle.runtime import feature
from nova_lifecycle.runtime import hooks
from nova_lifecycle.tests.functional import base
from nova_lifecycle.tests.functional.evacuation import base as evacuation
from nova_lifecycle.tests.functional.orphans import base as orphans
from nova_lifecycle.trash import queries
from nova_lifecycle.trash import workers as trash_workers

LATEST = {microversion.HEADER: 'latest'}


class LeaseTest(evacuation.EvacuationTestCase):
    HOSTS = ('host1', 'host2')

    def two(self, kind):
        self.start_service('conductor')
        return [worker for worker in self.lifecycle.plugin.running_workers()
                if isinstance(worker, kind)]

    def test_a_sweep_runs_once_in_the_cloud_and_is_handed_over(self):
        first, second = self.two(trash_workers.Sweep)
        self.advance(0)

        def sweeps(*workers):
            with mock.patch.object(
                    queries, 'outside_with_deadline', return_value=[]) as run:
                for worker in workers:
                    worker.run_once()
            return run.call_count

        self.assertEqual(1, sweeps(first, second))
        self.advance(60)
        self.assertEqual(0, sweeps(second))
        with mock.patch.object(
                db_base, 'write', side_effect=db_exception.DBConnectionError):
            self.assertEqual(0, sweeps(first))
        self.assertEqual((0, 1), (sweeps(second), sweeps(first)))
        self.advance(120)
        self.assertEqual((1, 0), (sweeps(second), sweeps(first)))
        second.service.stop()
        self.assertEqual(1, sweeps(first))

    def test_a_sweep_that_hung_sends_no_second_warning(self):
        self.boot_trashed()
        first, second = self.two(trash_workers.Sweep)
        self.advance(base.DAY - 600)
        read = queries.needing_attention

        def hang(*args):
            found = read(*args)
            if not taking_over.ident:
                self.advance(121)
                taking_over.start()
                taking_over.join()
            return found

        taking_over = threading.Thread(target=second.run_once)
        with (mock.patch.object(queries, 'needing_attention', hang),
              mock.patch('nova_lifecycle.trash.recovery._warn') as warn):
            first.run_once()
        warn.assert_called_once()

    def test_a_conductor_that_hangs_in_a_job_loses_its_lease(self):
        self.flags(evacuation_lease_time=3, group='lifecycle')
        server = self.boot()
        self.fail_host('host1')
        self.conductor.stop()
        gate, follow = self.gate(), monitor.follow
        with mock.patch.object(monitor, 'follow', lambda *args: (
            gate.arrivals or gate(), follow(*args))[1],
        ):
            hung = self.start_service('conductor', periodic_enable=True)
            job = self.start_job()
            self.until(lambda: gate.arrivals)
            (_hung, other) = self.two(evacuation_workers.Jobs)
            self.until(lambda: other.run_once() or (
                self.job(job)['status'] == 'done'))
            gate.open()
            hung.stop()
        self.assert_moved(server)

    def test_a_database_error_does_not_forget_a_jobs_lease(self):
        servers = [self.boot(), self.boot()]
        self.flags(evacuation_moves_per_job=1, group='lifecycle')
        self.fail_host('host1')
        self.advance(0)
        job = self.start_job()
        self.run_workers()
        with mock.patch.object(
                db_base, 'write', side_effect=db_exception.DBConnectionError):
            for worker in self.lifecycle.plugin.running_workers():
                worker.run_once()
        # The clock stands still, so a forgotten lease would never lapse.
        self.settle(job)
        for server in servers:
            self.assert_moved(server)


class DoorTest(orphans.OrphanTestCase):

    def guard(self, door):
        def refuse(context, instance):
            raise exceptions.Conflict('The guard says no.')

        hooks.install(
            [*plugin.FEATURES, feature.Feature(guards={door: refuse})])
        self.addCleanup(hooks.install, plugin.FEATURES)

    def test_a_guard_stands_before_every_way_into_the_trash(self):
        server = self.approved()
        self.guard(hooks.TRASH)
        self.refused(409, 'DELETE', f'servers/{server["id"]}')
        self.end_grace()
        self.assertIn('guard says no', self.finding(server)['note'])
        self.assertEqual('SHUTOFF', self.show(server)['status'])

    def test_a_guard_stands_before_every_final_delete(self):
        live, trashed = self.boot(), self.boot()
        self.call('DELETE', f'servers/{trashed["id"]}')
        self.wait(trashed, 'SOFT_DELETED')
        self.guard(hooks.DESTROY)
        for server in (live, trashed):
            self.act(server, 'forceDelete', status=409, api=self.admin_api)
        self.advance(base.DAY + 2)
        self.run_workers()
        self.flags(reclaim_instance_interval=0)
        self.refused(409, 'DELETE', f'servers/{live["id"]}')
        for server in (live, trashed):
            self.assert_disk_whole(server)
        entry = self.call('GET', f'os-lifecycle/trash/{trashed["id"]}')
        self.assertEqual(('The guard says no.', True), (
            entry['server']['purge_error'], entry['server']['restorable']))

    def test_an_action_has_one_handler(self):
        self.addCleanup(hooks.install, plugin.FEATURES)
        self.assertRaises(ValueError, hooks.install, [
            *plugin.FEATURES, dataclasses.replace(
                feature.Feature(), handlers={'delete': bool})])


class ErrorCodeTest(base.LifecycleTestCase):
    HOSTS = ('host1',)

    def test_refusals_have_a_code_from_1_1(self):
        server = self.boot()
        path = f'servers/{server["id"]}'
        self.act(server, 'lock')
        jobs = 'os-lifecycle/evacuations'
        for code, api, *request in (
            ('locked', self.api, 'DELETE', path),
            ('not_in_trash', None, 'POST', f'{path}/action', {
                'restore': None}),
            ('unknown_option', None, 'POST', f'{path}/action',
             {'forceDelete': {'lifecycle:only_trash': True}}),
            ('unknown_option', None, 'GET', f'{jobs}?dry_run=1'),
            ('bad_request', None, 'POST', jobs, {'evacuation': {}}),
            ('forbidden', self.api, 'GET', jobs),
            ('not_found', None, 'GET', f'{jobs}/none'),
            ('host_not_fenced', None, 'POST', jobs,
             {'evacuation': {'host': 'host1'}}),
        ):
            old, unasked, new = (
                next(iter(self.request(
                    *request, api=api, headers=headers).json().values()))
                for headers in (base.VERSION_HEADER, None, LATEST))
            self.assertEqual({'code', 'message'}, old.keys())
            self.assertEqual(old, unasked)
            self.assertEqual({**old, 'error_code': f'lifecycle.{code}'}, new)

    def test_the_manual_lists_every_code(self):
        manual = pathlib.Path(plugin.__file__).parents[1] / (
            'doc/source/api/index.rst')
        self.assertEqual(
            {each.error_code for each in vars(exceptions).values()
             if isinstance(each, type)} - {'internal_error'},
            set(re.findall(r'``lifecycle\.(\w+)``', manual.read_text())))
