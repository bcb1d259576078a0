# SPDX-License-Identifier: Apache-2.0
"""What the first release named, and how its services talk, still holds."""

from importlib import metadata
import json
import pathlib

from nova import objects
import sqlalchemy as sa

from nova_lifecycle.adapters.nova import rows
from nova_lifecycle.adapters.nova import rpc
from nova_lifecycle.adapters.nova import servers
from nova_lifecycle import clock
from nova_lifecycle import conf
from nova_lifecycle.db import base as db_base
from nova_lifecycle import plugin
from nova_lifecycle import policies
from nova_lifecycle.tests.functional import base
from nova_lifecycle.tests.functional.evacuation import base as evacuation
from nova_lifecycle.tests.functional.orphans import base as orphans

RELEASED = json.loads(
    pathlib.Path(__file__).with_name('released_names.json').read_text())


def sql(statement, **values):
    """Run one of the first release's statements; return the rows changed."""
    text = sa.text(statement).bindparams(*(
        sa.bindparam(name, value) for name, value in values.items()))
    with db_base.get_engine().begin() as connection:
        return connection.execute(text).rowcount


class NamesTest(base.LifecycleTestCase):
    HOSTS = ('host1',)

    def test_names(self):
        points = metadata.distribution('nova-lifecycle').entry_points
        now = {
            'routes': {f'{each.method} {each.path}' for each in plugin.ROUTES},
            'options': {each.name for each in conf.OPTS},
            'policies': {each.name for each in policies.list_rules()},
            'entry points': {f'{each.group} {each.name}' for each in points},
            'tables': set(db_base.METADATA.tables),
            'metadata keys': set(conf.CONF.non_inheritable_image_properties),
            'RPC methods': {
                f'{service.binary} {name}'
                for service in (self.conductor, self.computes['host1'])
                for each in self.lifecycle.plugin.start_service(service)
                for name in dir(each)},
        }
        for kind, names in RELEASED.items():
            self.assertEqual(set(), set(names) - now[kind], kind)

    def test_a_conductor_answers_the_calls_of_an_old_compute(self):
        server = self.boot()
        self.call('DELETE', f'servers/{server["id"]}')
        self.wait(server, 'SOFT_DELETED')
        seen = servers.seen_to_wire(rows.Seen.of(self.instance(server)))

        def call(method, **args):
            return rpc.conductor().call(self.ctxt, method, **args)

        self.assertEqual(1, call(
            'swap_servers', servers=[seen], keys=None,
            values={'task_state': 'restoring'}))
        steps = call('survey_trash', host='host1', reclaim_interval=1,
                     after_id=0, guests=None)['steps']
        self.assertEqual({'settle': 1, 'purge': 0, 'finish-purge': 0},
                         {step: len(each) for step, each in steps.items()})
        self.assertEqual([], call('unfinished_offloads', host='host1'))
        self.assertFalse(call(
            'swap_migration_status', migration_id=1, old='a', new='b',
            values={}))
        call('mark_host_start', host='host1')
        call('mark_mapping_deleted', server_id=server['id'])
        call('record_action_failure', server_id=server['id'], message='No.',
             request_id='req-1', event='lifecycle_start', host='host1')
        self.assertEqual('No.', objects.InstanceAction.get_by_request_id(
            self.ctxt, server['id'], 'req-1').message)


class OldEvacuationLeaseTest(evacuation.EvacuationTestCase):
    TAKE = ('UPDATE lifecycle_evacuation_leases SET generation = generation + '
            '1, expires_at = :end WHERE expires_at IS NULL OR expires_at <= '
            ':now')

    def test_each_excludes_the_other(self):
        server = self.boot()
        self.fail_host('host1')
        self.advance(0)
        sql("INSERT INTO lifecycle_evacuation_leases (cell_id, generation, "
            "holder, expires_at) VALUES (:cell, 7, 'old', :end)",
            cell=self.cell_mappings['cell1'].uuid, end=clock.after(30))
        job, gate = self.start_job(), self.hold_spawns()
        self.run_workers()
        self.assertEqual(['pending'], self.statuses(self.job(job)))

        self.advance(30)
        self.run_workers()
        self.assertEqual(['moving'], self.statuses(self.job(job)))
        self.assertEqual(
            0, sql(self.TAKE, now=clock.now(), end=clock.after(30)))
        self.assertEqual(0, sql(
            'UPDATE lifecycle_evacuation_leases SET expires_at = NULL WHERE '
            'generation = 7'))
        gate.open()
        self.settle(job)
        self.assert_moved(server)
        self.run_workers()
        self.assertEqual(
            1, sql(self.TAKE, now=clock.now(), end=clock.after(30)))


class OldOrphanLeasesTest(orphans.OrphanTestCase):

    def test_a_scan_a_finding_and_a_batch_that_an_old_conductor_holds(self):
        server = self.orphan()
        self.advance(0)
        self.configure(orphan_user_deleted_policy='quarantine',
                       idle_offload_after=10**6)
        scan = self.request_scan()
        end = clock.after(120)
        sql("UPDATE lifecycle_orphan_scans SET generation = 1, lease_until = "
            ":end WHERE status = 'running'", end=end)
        sql("UPDATE lifecycle_orphans SET lease = 'old', lease_until = :end, "
            "due_at = :now", end=end, now=clock.now())
        sql("INSERT INTO lifecycle_turns VALUES ('idle-offload', :end)",
            end=end)
        holds_batch = ("UPDATE lifecycle_turns SET name = name WHERE name = "
                       "'idle-offload' AND ends_at = :end")

        self.run_workers()
        self.assertEqual('running', self.show_scan(scan)['status'])
        self.assertEqual('found', self.finding(server)['status'])
        self.assertEqual(1, sql(holds_batch, end=end))

        self.advance(120)
        self.run_workers()
        self.assertEqual('done', self.show_scan(scan)['status'])
        self.assertEqual('quarantined', self.finding(server)['status'])
        self.assertEqual(1, sql(holds_batch, end=clock.after(600)))
