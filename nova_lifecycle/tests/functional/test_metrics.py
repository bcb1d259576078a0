# SPDX-License-Identifier: Apache-2.0
"""GET /os-lifecycle/metrics tells of each thing that needs an operator."""

import pathlib
import re

from nova.tests import fixtures as nova_fixtures
from nova.tests.functional.api import client
from prometheus_client import parser

from nova_lifecycle.api import microversion
from nova_lifecycle import plugin
from nova_lifecycle.tests.functional import base
from nova_lifecycle.tests.functional.evacuation import base as evacuation
from nova_lifecycle.tests.functional.orphans import base as orphans
from nova_lifecycle.tests.functional.orphans import keystone
from nova_lifecycle.tests.functional.stop import base as stop

PATH = 'os-lifecycle/metrics'
LATEST = {microversion.HEADER: 'latest'}
ROOT = pathlib.Path(plugin.__file__).parents[1]


def scrape(test):
    """Return each value, by its name and its labels' values but the cell."""
    reply = test.request('GET', PATH, headers=LATEST)
    test.assertEqual(200, reply.status_code, reply.text)
    return {
        ' '.join([sample.name.removeprefix('nova_lifecycle_'), *(
            value for key, value in sorted(sample.labels.items())
            if key != 'cell')]): sample.value
        for family in parser.text_string_to_metric_families(reply.text)
        for sample in family.samples}


class MetricsMixin:

    def collect(self):
        for worker in self.lifecycle.plugin.running_workers():
            if worker.exclusive == 'metrics':
                worker.run_once(raise_on_error=True)

    def assert_reads(self, expected):
        self.collect()
        found = scrape(self)
        self.assertEqual(expected, {key: found.get(key) for key in expected})


class MetricsTest(
    MetricsMixin, stop.PowerMixin, evacuation.EvacuationTestCase,
):

    def test_who_may_read_them_and_at_which_version(self):
        self.assertEqual({'reading_timestamp_seconds': 0}, scrape(self))
        self.assertIn('1.2', self.refused(404, 'GET', PATH))
        self.refused(403, 'GET', PATH, api=self.api, headers=LATEST)
        self.refused(400, 'GET', f'{PATH}?cell=1', headers=LATEST)
        monitor = client.TestOpenStackClient(
            'monitor', self.api_fixture.base_url, roles=['lifecycle_monitor'])
        reply = self.request('GET', PATH, api=monitor, headers=LATEST)
        self.assertEqual(
            (200, 'text/plain; version=0.0.4; charset=utf-8'),
            (reply.status_code, reply.headers['Content-Type']))
        self.refused(403, 'GET', evacuation.JOBS, api=monitor)

    def test_the_trash_and_a_scrape_that_does_not_read_it(self):
        held = self.boot_trashed()
        self.boot_trashed()
        self.call('PUT', f'os-lifecycle/trash/{held["id"]}',
                  {'server': {'held': True}})
        self.assert_reads({
            'trash_servers': 2, 'trash_vcpus': 2, 'trash_held_servers': 1,
            'trash_memory_bytes': 1 << 30, 'trash_disk_bytes': 2 << 30,
            'trash_overdue_purges': 0, 'trash_failing_purges': 0})
        self.advance(base.DAY + 2)
        self.assert_reads({'trash_overdue_purges': 0})
        self.advance(120)
        with self.failing('nova_lifecycle.adapters.neutron.ports', OSError()):
            self.run_workers()
        self.assert_reads(
            {'trash_overdue_purges': 1, 'trash_failing_purges': 1})
        with evacuation.counting_sql() as statements:
            scrape(self)
        self.assertEqual(['lifecycle_readings'], re.findall(
            r'FROM (\w+)', ' '.join(statements)))
        self.run_workers()
        self.assert_reads({'trash_servers': 1, 'trash_overdue_purges': 0})

    def test_dead_hosts_the_brake_and_servers_that_wait(self):
        self.flags(evacuation_automatic=True, group='lifecycle')
        self.fill('host1', 'host3')
        self.fail_host('host1')
        self.fail_host('host2')
        self.run_workers()
        self.assert_reads({
            'hosts_down_with_servers': 1, 'down_host_servers true host1': 1,
            'evacuation_brake_held_hosts': 1, 'evacuation_servers waiting': 0})
        self.settle(self.start_job(), 'waiting')
        self.assert_reads({
            'evacuation_brake_held_hosts': 0, 'evacuation_servers waiting': 1})

    def test_a_stuck_offload(self):
        server = self.boot()
        with self.lost_cast('shelve_instance'):
            self.stop(server)
        self.assert_reads({'stuck_offloads': 0})
        self.advance(301)
        self.assert_reads({'stuck_offloads': 1})

    def test_a_pass_that_fails_is_not_recorded(self):
        last = 'worker_last_pass_timestamp_seconds'
        sweep, reclaim = f'{last} trash.Sweep', f'{last} host1 trash.Reclaim'
        self.advance(0)
        self.assert_reads({sweep: 0, reclaim: 0, f'{last} orphans.Scans': None,
                           'worker_interval_seconds trash.Reclaim': 60})
        self.run_workers()
        then = scrape(self)['reading_timestamp_seconds']
        self.advance(600)
        with self.failing(
                'nova_lifecycle.trash.recovery.survey_host', OSError()):
            self.lifecycle.run_workers()
        self.assert_reads({sweep: then + 600, reclaim: then})

    def test_a_cell_that_is_down_is_not_an_empty_one(self):
        self.assert_reads({'cell_up': 1, 'trash_servers': 0})
        with nova_fixtures.DownCellFixture():
            self.assert_reads({'cell_up': 0, 'trash_servers': None})

    def test_the_manual_and_the_alerts_use_these_names(self):
        self.collect()
        served, manual, alerts = (
            set(re.findall(r'nova_lifecycle_(\w+)', text)) for text in (
                self.request('GET', PATH, headers=LATEST).text,
                (ROOT / 'doc/source/monitoring.rst').read_text().replace(
                    '* - ``', 'nova_lifecycle_'),
                (ROOT / 'etc/prometheus/alerts.yml').read_text()))
        self.assertEqual(served, manual)
        self.assertEqual(set(), alerts - served)


class OrphanMetricsTest(MetricsMixin, orphans.OrphanTestCase):

    def test_findings_and_a_failed_scan(self):
        self.orphan()
        self.assert_reads({'orphan_findings found': 1,
                           'orphan_findings approved': 0,
                           'orphan_scan_failing': 0})
        self.keystone.interfere = lambda path: keystone.error(500, 'Unwell')
        self.scan('failed')
        self.assert_reads({'orphan_scan_failing': 1})
