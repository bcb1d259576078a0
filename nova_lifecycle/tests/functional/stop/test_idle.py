# SPDX-License-Identifier: Apache-2.0
"""Idle offload, and the report on stopped servers."""

from nova import exception
from nova.tests import fixtures as nova_fixtures

from nova_lifecycle.tests.functional import base as functional
from nova_lifecycle.tests.functional.stop import base

DAY = functional.DAY


class StoppedTestCase(base.PowerTestCase):

    def stopped(self, server=None, mode=None, **fields):
        server = server or self.boot(**fields)
        if mode:
            self.stop(server, mode, api=self.admin_api)
        else:
            self.act(server, 'os-stop', api=self.admin_api)
        return self.wait(server, 'SHUTOFF')


class IdleTest(StoppedTestCase):

    def offloaded_by_a_pass(self, servers):
        self.run_workers()
        for server in servers:
            self.until(lambda server=server: (
                not self.instance(server).task_state and
                self.instance(server).vm_state != 'shelved'))
        return [server for server in servers
                if self.show(server)['status'] == base.OFFLOADED]

    def test_flavor_sets_its_own_time(self):
        hour, _never, plain = servers = [
            self.stopped(flavorRef=self.flavor_with(specs)) for specs in (
                {'lifecycle:idle_offload_after': '3600'},
                {'lifecycle:idle_offload_after': '0'}, None)]
        self.advance(3000)
        self.assertEqual([], self.offloaded_by_a_pass(servers))
        self.advance(700)
        self.assertEqual([hour], self.offloaded_by_a_pass(servers))
        self.set_options(idle_offload_after=60)
        self.advance(700)
        self.assertEqual([hour, plain], self.offloaded_by_a_pass(servers))

    def test_only_those_that_lose_nothing_and_never_said_retain(self):
        idle = self.stopped(mode='retain')
        # The wish lasts for one stop.
        self.start(idle)
        self.stopped(idle)
        kept = [
            self.stopped(mode='retain'),
            self.stopped(flavorRef=self.flavor_with(ephemeral=1)),
            self.stopped(flavorRef=self.flavor_with(
                {'lifecycle:stop_mode': 'retain'})),
            self.stopped(), self.boot()]
        self.act(kept[3], 'lock')
        self.advance(7 * DAY)
        self.assertEqual([], self.offloaded_by_a_pass([idle]))

        kept.append(self.stopped())
        self.set_options(idle_offload_after=DAY)
        for _batch in range(4):
            self.advance(600)
            self.assertEqual([idle], self.offloaded_by_a_pass([idle, *kept]))
        self.assert_offloaded(idle)
        self.assertEqual(
            self.api.project_id, self.snapshots()[0].get('owner'))
        self.assert_starts_whole(idle)

    def test_rate_holds_across_conductors(self):
        self.start_service('conductor', host='second')
        self.set_options(idle_offload_after=DAY, idle_offload_batch_size=1)
        servers = [self.stopped(host=host) for host in 2 * self.HOSTS]
        self.advance(DAY + 1)
        for _pass in range(2):
            self.assertEqual(1, len(self.offloaded_by_a_pass(servers)))
        # One a host, however large the batch.
        self.set_options(idle_offload_batch_size=10)
        self.advance(600)
        self.assertEqual(3, len(self.offloaded_by_a_pass(servers)))

    def test_without_credentials_they_stay_stopped(self):
        self.set_options(idle_offload_after=DAY)
        self.strict_glance.needs_token = True
        server, on_volume = (
            self.stopped(), self.stopped(self.boot_from_volume()))
        self.advance(DAY + 1)
        with self.failing('nova.volume.cinder.API.get', exception.Forbidden()):
            self.assertEqual([], self.offloaded_by_a_pass([server, on_volume]))
        self.assert_stopped_on_host(server)
        self.assertIn('Not offloaded', self.reason(server))


class ReportTest(StoppedTestCase):
    NUMBER_OF_CELLS = 2
    HOSTS = {'host1': 'cell1', 'host2': 'cell2'}

    def usage(self, query=''):
        return self.call('GET', f'os-lifecycle/stopped-usage?{query}')

    def test_report(self):
        self.boot()
        self.offload(self.boot())
        free = self.stopped(host='host1', flavorRef=self.flavor_with(
            vcpu=2, disk=3, swap=512))
        on_volume = self.stopped(self.boot_from_volume(host='host2'))
        blocked = self.stopped(
            host='host2', mode='retain',
            flavorRef=self.flavor_with(ephemeral=5))
        suspended = self.boot(host='host1')
        self.act(suspended, 'suspend', api=self.admin_api)
        self.wait(suspended, 'SUSPENDED')

        def total(servers, vcpus, disk_gb):
            return {'servers': servers, 'vcpus': vcpus, 'disk_gb': disk_gb,
                    'ram_mb': 512 * servers, 'devices': {}}

        self.assertEqual({'usage': {
            'held': total(4, 5, 11),
            'freeable': total(2, 3, 4),
            'blocked': total(2, 2, 7),
            'blocked_by': {
                'ephemeral_disk': total(1, 1, 6),
                'owner_retains': total(1, 1, 6),
                'memory': total(1, 1, 1)},
        }}, self.usage())
        self.assertEqual(
            total(2, 3, 5), self.usage('host=host1')['usage']['held'])
        self.assertEqual(
            total(0, 0, 0), self.usage('project_id=none')['usage']['held'])

        url = 'os-lifecycle/stopped-servers?limit=3'
        first = self.call('GET', url)
        last = self.call('GET', f'{url}&marker={first["servers"][-1]["id"]}')
        self.assertIn('servers_links', first)
        self.assertNotIn('servers_links', last)
        self.assertEqual(
            sorted([(free['id'], []), (on_volume['id'], []),
                    (blocked['id'], ['ephemeral_disk', 'owner_retains']),
                    (suspended['id'], ['memory'])]),
            [(each['id'], each['blockers'])
             for each in first['servers'] + last['servers']])

        cell2 = self.cell_mappings['cell2']
        with nova_fixtures.DownCellFixture([cell2]):
            partial = self.usage()
        self.assertEqual([cell2.uuid], partial['unavailable_cells'])
        self.assertEqual(2, partial['usage']['held']['servers'])

        for path in ('stopped-servers', 'stopped-usage'):
            self.refused(403, 'GET', f'os-lifecycle/{path}', api=self.api)
            for query in ('hots=host1', 'marker=x', 'limit=-1'):
                self.refused(400, 'GET', f'os-lifecycle/{path}?{query}')
