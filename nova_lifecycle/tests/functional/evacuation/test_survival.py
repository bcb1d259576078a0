# SPDX-License-Identifier: Apache-2.0
"""GET /os-lifecycle/survival, held against what a job then does."""

import os
import random
from unittest import mock

from keystoneauth1 import exceptions as ks_exceptions
from nova import objects
from nova.scheduler import filters
from nova.tests import fixtures as nova_fixtures
import oslo_messaging as messaging

from nova_lifecycle.api import microversion
from nova_lifecycle.evacuation.survival import margin
from nova_lifecycle.evacuation.survival import workers
from nova_lifecycle.tests.functional import base as cloud
from nova_lifecycle.tests.functional.evacuation import base
from nova_lifecycle.tests.functional import test_metrics

PATH = 'os-lifecycle/survival'


class SurvivalTestCase(base.EvacuationTestCase):

    def survival(self, query=''):
        return {each['host']: each for each in self.call(
            'GET', PATH + query, headers=cloud.LATEST)['hosts']}

    def entry_of(self, host='host1'):
        (entry,) = self.survival(f'?host={host}').values()
        return entry

    def assert_survivable(self, host='host1'):
        entry = self.entry_of(host)
        self.assertEqual(
            (True, 'survivable', []),
            (entry['survivable'], entry['verdict'], entry['at_risk']), entry)
        return entry

    def assert_at_risk(self, servers, cause, words, host='host1'):
        entry = self.entry_of(host)
        self.assertIs(False, entry['survivable'])
        self.assertEqual(
            [(server['id'], cause) for server in servers],
            [(each['id'], each['cause']) for each in entry['at_risk']], entry)
        self.assertIn(words, entry['at_risk'][0]['reason'])
        self.assertEqual(
            'unknown' if cause == 'unknown' else 'at_risk', entry['verdict'])

    def assert_all_unknown(self, words):
        found = self.survival()
        self.assertEqual(sorted(self.HOSTS), list(found))
        for entry in found.values():
            self.assertEqual(
                (False, 'unknown'), (entry['survivable'], entry['verdict']))
            self.assertIn(words, entry['reason'])

    def aggregate(self, hosts, **metadata):
        path = 'os-aggregates/{}/action'.format(self.call(
            'POST', 'os-aggregates', {'aggregate': {'name': '-'.join(hosts)}},
        )['aggregate']['id'])
        self.call('POST', path, {'set_metadata': {'metadata': metadata}})
        for host in hosts:
            self.call('POST', path, {'add_host': {'host': host}})

    def add_trait(self, trait, *hosts):
        self.placement.put(f'/traits/{trait}', {}, version='1.6')
        for uuid in map(self._get_provider_uuid_by_host, hosts):
            self._put_traits(uuid, trait)

    def _put_traits(self, uuid, trait):
        path = f'/resource_providers/{uuid}/traits'
        body = self.placement.get(path, version='1.6').body
        body['traits'].append(trait)
        self.placement.put(path, body, version='1.6')

    def add_gpu(self, host, total):
        uuid = self.placement.post('/resource_providers', {
            'name': f'gpu-{random.random()}',
            'parent_provider_uuid': self._get_provider_uuid_by_host(host),
        }, version='1.20').body['uuid']
        self.placement.put(f'/resource_providers/{uuid}/inventories', {
            'resource_provider_generation': 0,
            'inventories': {'VGPU': {'total': total}}}, version='1.20')


class SurvivalTest(test_metrics.MetricsMixin, SurvivalTestCase):

    def test_the_reply_and_that_nothing_is_written(self):
        self.boot(), self.boot_stopped(), self.boot_trashed()
        with base.counting_sql() as statements:
            found = self.survival()
        self.assertEqual([], [
            each for each in statements
            if each.startswith(('INSERT', 'UPDATE', 'DELETE')) and
            'report_count' not in each])
        self.assertEqual(list(self.HOSTS), list(found))
        capacity = found['host1'].pop('capacity')
        self.assertEqual({
            'host': 'host1', 'cell': 'cell1', 'survivable': True, 'left': [],
            'verdict': 'survivable', 'reason': None, 'servers': 2,
            'at_risk': []}, found['host1'])
        self.assertEqual(
            {'total': 15872, 'live': 512, 'stopped': 512, 'trashed': 512,
             'other': 0, 'free': 14336}, capacity['memory_mb'])
        self.assertEqual([0, 0], [
            capacity[name]['other'] for name in ('vcpus', 'disk_gb')])

    def test_refusals(self):
        latest = cloud.LATEST
        self.refused(403, 'GET', PATH, api=self.api, headers=latest)
        self.assertIn('1.5', self.refused(
            404, 'GET', PATH, headers={microversion.HEADER: '1.4'}))
        self.assertIn('service list', self.refused(
            404, 'GET', f'{PATH}?host=host9', headers=latest))
        for query in ('host=', 'hots=host1', 'host=%00', f'host={"h" * 999}'):
            self.refused(400, 'GET', f'{PATH}?{query}', headers=latest)

    def test_room_in_pieces_and_the_order_of_a_job(self):
        small = [self.boot(flavorRef=self.make_flavor(2000)) for _ in range(2)]
        flavor = self.make_flavor(self.WHOLE_HOST)
        large = self.boot(flavorRef=flavor)
        for host in ('host2', 'host3'):
            self.boot(host, flavorRef=self.make_flavor(5000))
        self.assert_at_risk([large], 'no_room', '10000 MEMORY_MB')
        self.call('POST', f'flavors/{flavor}/os-extra_specs',
                  {'extra_specs': {'lifecycle:priority': '9'}})
        self.assert_survivable()
        self.fail_host('host1')
        self.assertEqual(['moved'] * (len(small) + 1),
                         self.statuses(self.empty()))

    def test_a_full_host_a_disabled_one_and_the_trash(self):
        server = self.boot()
        self.boot_trashed(host='host2', flavorRef=self.make_flavor(15872))
        self.set_enabled('host3', False)
        entry = self.assert_survivable('host2')
        self.assertEqual(['trash'], [each['cause'] for each in entry['left']])
        self.assertEqual(
            (15872, 0), tuple(entry['capacity']['memory_mb'][name]
                              for name in ('trashed', 'free')))
        self.assert_at_risk([server], 'no_room', '512 MEMORY_MB')

    def test_groups(self):
        hints = self.server_group('anti-affinity')
        apart = [self.boot(host, hints=hints) for host in self.HOSTS]
        self.assert_at_risk(apart[:1], 'rules', '2 are taken by its anti-aff')
        self.destroy(apart[2])
        self.assert_survivable()
        hints, flavor = self.server_group('affinity'), self.make_flavor(4000)
        together = [self.boot(hints=hints, flavorRef=flavor) for _ in range(2)]
        self.fill('host2', 'host3')
        self.assert_at_risk(together, 'no_room', 'all 2 members')

    def test_zones_and_traits(self):
        self.aggregate(['host1', 'host2'], availability_zone='east')
        self.add_trait('CUSTOM_FAST', 'host1', 'host3')
        flavor = self.make_flavor(**{'trait:CUSTOM_FAST': 'required'})
        server = self.boot(availability_zone='east', flavorRef=flavor)
        self.assert_at_risk(
            [server], 'rules',
            '1 is outside zone east, 1 is without trait CUSTOM_FAST')
        self.add_trait('CUSTOM_FAST', 'host2')
        self.assert_survivable()

    def test_a_device_is_not_made_of_two_halves(self):
        self.add_gpu('host1', 2)
        for _ in range(2):
            self.add_gpu('host2', 1)
        server = self.boot(
            flavorRef=self.make_flavor(**{'resources:VGPU': '2'}))
        self.assert_at_risk([server], 'no_room', '2 VGPU')
        self.add_gpu('host3', 2)
        self.assert_survivable()
        self.fail_host('host1')
        self.empty()
        self.assertEqual('host3', self.show(server)[base.HOST])

    def test_servers_on_a_dead_host_take_room_too(self):
        (server, _other) = self.fill('host1', 'host2')
        self.assert_survivable()
        self.fail_host('host2')
        self.assert_survivable('host2')
        self.assert_at_risk([server], 'no_room', 'room')

    def test_placement_is_away(self):
        self.boot()
        with self.failing(
            'nova.scheduler.client.report.SchedulerReportClient.get',
            ks_exceptions.ConnectFailure(),
        ):
            self.assert_all_unknown('Placement')

    def test_the_scheduler_has_an_older_plugin(self):
        with mock.patch.object(workers.SchedulerEndpoint, 'play_losses',
                               side_effect=messaging.NoSuchMethod('it')):
            self.assert_all_unknown('nova-scheduler')

    def test_hosts_that_do_not_answer(self):
        server, on_volume = self.boot(), self.boot_from_volume()
        with self.failing('nova_lifecycle.adapters.nova.stores.survey',
                          messaging.MessagingTimeout('')):
            self.assert_at_risk(
                [server, on_volume], 'unknown', 'No answer came from host1, ')
        with mock.patch.object(
                self.DRIVER, 'instance_on_disk', side_effect=OSError()):
            self.assert_at_risk([server], 'unknown', 'storage errors')

    def test_a_drain_that_would_end_the_margin(self):
        self.boot()
        self.assertIsNone(margin.warning_for_drain(self.ctxt, 'host1'))
        self.fill('host1', 'host2')
        self.assertIn('the loss of any of host2, host3.',
                      margin.warning_for_drain(self.ctxt, 'host1'))
        self.assertIn('the loss of any of host1, host2.',
                      margin.warning_for_drain(self.ctxt, 'host3'))

    def test_the_metrics(self):
        self.flags(survival_interval=300, group='lifecycle')
        servers = self.fill(*self.HOSTS)
        self.run_workers()
        self.assert_reads({'hosts_not_survivable at_risk': 3,
                           'hosts_not_survivable unknown': 0,
                           'host_servers_at_risk host1': 1})
        self.destroy(servers[0])
        self.run_workers()
        self.assert_reads({'hosts_not_survivable at_risk': 3})
        self.advance(300)
        self.run_workers()
        self.assert_reads({'hosts_not_survivable at_risk': 0,
                           'host_servers_at_risk host1': None})


class DisksTest(SurvivalTestCase):
    SHARED_STORAGE = False

    def test_a_local_disk_unless_its_owner_recovers_it(self):
        server = self.boot()
        self.boot_from_volume()
        self.assert_at_risk([server], 'local_disk', 'root disk is local')
        self.settings(server, api=self.admin_api, recovery='manual')
        self.assertEqual([(server['id'], 'manual')], [
            (each['id'], each['cause'])
            for each in self.assert_survivable()['left']])

    def test_only_hosts_with_its_store_count(self):
        # In each host's thread, the hosts that have signed its folder.
        def survey(endpoint, context, question):
            with mock.patch.object(self.storage, 'sharers', lambda: (
                    set() if endpoint._manager.host == 'host2'
                    else {'host1', 'host3'})):
                return real(endpoint, context, question)

        real = workers.ComputeEndpoint.survey_disks
        self.stub_out('nova_lifecycle.adapters.nova.rpc._ASKED_AT_ONCE', 1)
        self.stub_out(
            f'{workers.__name__}.ComputeEndpoint.survey_disks', survey)
        self.storage.key = lambda host, uuid: (host == 'host2', uuid)
        (server,) = self.fill('host1')
        self.assert_survivable()
        self.fill('host3')
        self.assert_at_risk([server], 'no_room', 'room')


class CellsTest(SurvivalTestCase):
    NUMBER_OF_CELLS = 2
    HOSTS = {'host1': 'cell1', 'host2': 'cell1', 'host3': 'cell2'}

    def test_a_server_stays_in_its_cell_and_a_cell_is_away(self):
        self.boot()
        self.assert_at_risk(
            [self.boot('host3')], 'no_room', 'no other host', host='host3')
        self.useFixture(
            nova_fixtures.DownCellFixture([self.cell_mappings['cell2']]))
        found = self.survival()
        self.assertEqual(
            ['survivable', 'survivable', 'unknown'],
            [each['verdict'] for each in found.values()])
        self.assertEqual(
            (False, 'Its cell is not answering.', None),
            tuple(found['host3'][key]
                  for key in ('survivable', 'reason', 'servers')))


class MoonPhaseFilter(filters.BaseHostFilter):

    def host_passes(self, host_state, spec_obj):
        return True


class FiltersTest(SurvivalTestCase):

    def enable(self, *names):
        manager = self.scheduler.manager.host_manager
        known = {**manager.filter_cls_map, 'MoonPhaseFilter': MoonPhaseFilter}
        manager.enabled_filters += [known[name]() for name in names]

    def change_node(self, host, **values):
        node = objects.ComputeNodeList.get_all_by_host(self.ctxt, host)[0]
        for name, value in values.items():
            setattr(node, name, value)
        node.save()

    def change_request(self, server, **values):
        spec = objects.RequestSpec.get_by_instance_uuid(
            self.ctxt, server['id'])
        for name, value in values.items():
            setattr(spec, name, value)
        spec.save()

    def test_a_filter_that_is_not_novas(self):
        self.boot()
        self.enable('MoonPhaseFilter')
        self.assert_all_unknown('MoonPhaseFilter')

    def test_a_filter_that_fails_spoils_only_that_host(self):
        self.boot()
        with self.failing(
            'nova.scheduler.filters.image_props_filter.ImagePropertiesFilter.'
            'host_passes', ValueError(),
        ):
            self.assertEqual(
                ['unknown', 'survivable', 'survivable'],
                [each['verdict'] for each in self.survival().values()])

    def test_filters_of_aggregates_and_of_numbers(self):
        self.enable('AggregateMultiTenancyIsolation', 'NumInstancesFilter')
        self.flags(max_instances_per_host=2, group='filter_scheduler')
        servers = [self.boot(), self.boot()]
        self.aggregate(['host3'], filter_tenant_id=cloud.OTHER_PROJECT)
        self.assert_survivable()
        self.boot('host2')
        self.assert_at_risk(servers[1:], 'no_room', 'room')
        self.set_enabled('host2', False)
        self.assert_at_risk(
            servers, 'rules', '1 is refused by AggregateMultiTenancyIsolation')

    def test_hints(self):
        self.enable('SameHostFilter', 'DifferentHostFilter')
        others = [self.boot(host)['id'] for host in ('host2', 'host3')]
        server = self.boot(hints={'different_host': others})
        self.assert_at_risk([server], 'rules', '2 are ruled out by its hint')
        self.destroy({'id': others[0]})
        self.assert_survivable()
        follower = self.boot(hints={'same_host': [server['id']]})
        self.assert_at_risk([follower], 'unknown', 'same_host')

    def test_pci_devices_are_counted(self):
        servers = [self.boot() for _ in range(3)]
        for server in servers:
            request = objects.InstancePCIRequest(
                count=1, spec=[{'vendor_id': '10de'}], alias_name='gpu',
                request_id=server['id'], numa_policy=None)
            self.change_request(server, pci_requests=(
                objects.InstancePCIRequests(requests=[request])))
        self.assert_at_risk(servers, 'unknown', 'PciPassthroughFilter is off')
        self.enable('PciPassthroughFilter')
        self.change_node('host2', pci_device_pools=objects.PciDevicePoolList(
            objects=[objects.PciDevicePool(
                vendor_id='10de', product_id='1', numa_node=0, count=2,
                tags={'dev_type': 'type-PCI'})]))
        self.assert_at_risk(servers[2:], 'no_room', 'with its devices')

    def test_a_guest_has_to_fit_in_one_numa_node(self):
        self.enable('NUMATopologyFilter')
        servers = [self.boot() for _ in range(3)]
        for server in servers:
            self.change_request(server, numa_topology=(
                objects.InstanceNUMATopology(cells=[objects.InstanceNUMACell(
                    id=0, cpuset={0}, pcpuset=set(), memory=600)])))
        self.change_node('host2', numa_topology=objects.NUMATopology(cells=[
            objects.NUMACell(
                id=at, cpuset={at}, pcpuset=set(), memory=1000, cpu_usage=0,
                memory_usage=0, pinned_cpus=set(), siblings=[{at}],
                socket=0, mempages=[objects.NUMAPagesTopology(
                    size_kb=4, total=256000, used=0, reserved=0)])
            for at in range(2)])._to_json())
        self.assert_at_risk(servers[2:], 'no_room', 'NUMA')


class PromiseTest(SurvivalTestCase):
    """Whenever it says that a host can be survived, a job moves every server.

    Each seed crowds a cloud, and loses the host that is nearest to the limit,
    under a scheduler that picks any host that will do. For more seeds, set
    ``LIFECYCLE_SURVIVAL_SEEDS`` to a range such as ``10-50``.
    """

    HOSTS = ('host1', 'host2', 'host3', 'host4')

    def play(self, seed):
        rng = random.Random(seed)
        self.flags(host_subset_size=4, group='filter_scheduler')
        self.flags(evacuation_moves_per_destination=rng.choice((1, 2, 16)),
                   group='lifecycle')
        self.stub_out('nova.scheduler.manager.random', random.Random(seed))
        self.aggregate(self.HOSTS[:3], availability_zone='east')
        self.add_trait('CUSTOM_FAST', 'host1', *rng.sample(self.HOSTS[1:], 2))
        room = dict.fromkeys(self.HOSTS, 15872)
        groups = [self.server_group(each) for each in (
            'affinity', 'anti-affinity', 'soft-anti-affinity')]

        def boot(host, size, **fields):
            room[host] -= size
            specs = {'trait:CUSTOM_FAST': 'required'} if (
                host == 'host1' and rng.random() < 0.25) else {}
            return self.boot(host, **fields, flavorRef=self.make_flavor(
                size, priority=rng.choice((None, None, 1)), **specs))

        for host in self.HOSTS[1:]:
            joins = rng.random() < 0.3
            boot(host, rng.choice((10000, 12000, 13000)),
                 hints=groups[1] if joins else None)
        refusals = 0
        while room['host1'] >= 3000 and refusals < 3:
            hints = rng.choice((None, None, None, *groups))
            if hints is groups[1]:
                # No second member fits on this host.
                groups[1] = None
            size = rng.choice((500, 700, 1000, 2000, 3000))
            server = boot('host1', size, hints=hints, **rng.choice(
                ({}, {}, {'availability_zone': 'east'})))
            if rng.random() < 0.2:
                self.act(server, 'os-stop')
                self.wait(server, 'SHUTOFF')
            if not self.entry_of()['survivable']:
                self.destroy(server)
                room['host1'] += size
                refusals += 1
        entry = self.assert_survivable()
        self.fail_host('host1')
        self.assertEqual(
            ['moved'] * entry['servers'], self.statuses(self.empty()))


def _add_seeds():
    first, last = map(int, os.environ.get(
        'LIFECYCLE_SURVIVAL_SEEDS', '1-2').split('-'))
    for seed in range(first, last + 1):
        setattr(PromiseTest, f'test_seed_{seed}',
                lambda self, seed=seed: self.play(seed))


_add_seeds()
