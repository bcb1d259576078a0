# SPDX-License-Identifier: Apache-2.0
"""``trash_attachments = release``: a stock delete that can be undone."""

import contextlib
import copy
import pkgutil
from unittest import mock

from neutronclient.common import exceptions as neutron_exceptions
from nova.compute import rpcapi
from nova import exception
from oslo_utils.fixture import uuidsentinel as uuids

from nova_lifecycle.adapters import neutron
from nova_lifecycle.api import microversion
from nova_lifecycle.tests.functional import base as cloud
from nova_lifecycle.tests.functional import services
from nova_lifecycle.tests.functional.trash import base
from nova_lifecycle.trash import store

LATEST = {microversion.HEADER: 'latest'}
AWAY = neutron_exceptions.ConnectionFailed(reason='away')


class AttachmentsTestCase(base.TrashTestCase):

    def setUp(self):
        super().setUp()
        self.network = self.useFixture(services.StrictNeutron(self.neutron))
        self.volumes = self.useFixture(services.StrictCinder(self.cinder))
        # Each cast has been acted on by the time that its request returns.
        self.wire.interfere = lambda cast: cast.deliver() or True
        self.net_id = self.neutron.network_1['id']
        self.own_port = self.neutron.port_1['id']

    def attach(self, server, volume_id, **fields):
        self.call('POST', f'servers/{server["id"]}/os-volume_attachments',
                  {'volumeAttachment': {'volumeId': volume_id, **fields}},
                  api=self.api)

    def boot_with_everything(self, **kwargs):
        server = self.boot(networks=[
            {'uuid': self.net_id, 'tag': 'front'}, {'port': self.own_port},
        ], **kwargs)
        (self.nova_port,) = (
            each for each in self.ports(server) if each['id'] != self.own_port)
        self.network.ports[self.nova_port['id']]['dns_name'] = 'web'
        self.floating = self.network.add_floating(self.nova_port)
        self.attach(server, uuids.scratch, delete_on_termination=True)
        self.attach(server, uuids.data, tag='data')
        return server

    def newest(self, server, action):
        return self.call(
            'GET', f'os-lifecycle/events?server_id={server["id"]}&action='
            f'{action}', api=self.api, headers=LATEST)['events'][0]

    def details(self, server):
        return self.call('GET', f'{base.TRASH}/{server["id"]}', api=self.api,
                         headers=LATEST)['server']


class ReleaseTestCase(AttachmentsTestCase):

    def setUp(self):
        super().setUp()
        self.flags(trash_attachments='release', group='lifecycle')

    def trash(self, server):
        self.delete(server)
        self.assertFalse(self.exists(server))
        return server

    def attachments(self, server):
        """Return all that a restore has to bring back."""
        path = f'servers/{server["id"]}'
        interfaces = self.call('GET', f'{path}/os-interface')
        return {
            'ports': sorted(
                (port['mac_address'], str(port['fixed_ips']),
                 port['security_groups'], port.get('dns_name', ''),
                 port['binding:host_id']) for port in self.ports(server)),
            'order': [(vif['address'], vif['preserve_on_delete']) for vif in
                      self.instance(server).get_network_info()],
            'tags': {each['mac_addr']: each['tag']
                     for each in interfaces['interfaceAttachments']},
            'volumes': sorted(
                (each.volume_id, each.device_name, each.tag, each.boot_index,
                 each.delete_on_termination, bool(each.connection_info),
                 self.volumes.holders(each.volume_id))
                for each in self.instance(server).get_bdms()
                if each.is_volume),
            'floating': [
                self.network.ports[each['port_id']]['mac_address']
                for each in self.network.floating.values() if each['port_id']],
        }

    def assert_released(self, server):
        self.assertFalse(self.exists(server))
        self.assertEqual([], self.ports(server))
        self.assertEqual('', self.network.ports[self.own_port]['device_id'])
        self.assertEqual([], self.volumes.holders(uuids.data))
        self.assertEqual([server['id']], self.volumes.holders(uuids.scratch))
        self.assertEqual([server['id']], self.listed())

    def not_coming_back(self, server):
        return {(each['kind'], each['id']) for each in
                self.details(server)['comes_back'] if not each['available']}


class ReleaseTest(ReleaseTestCase):

    def test_neutrons_events_do_not_cost_a_restored_server_its_ports(self):
        server = self.boot_with_port()
        (old,) = self.ports(server)
        late = []

        def hold_back(name):
            with mock.patch.object(self.wire, 'interfere', lambda cast: (
                    late.append(cast) or True)):
                self.call('POST', 'os-server-external-events', {'events': [{
                    'name': name, 'server_uuid': server['id'],
                    'tag': old['id']}]})

        self.trash(server)
        hold_back('network-changed')
        manager = self.computes[server[cloud.HOST]].manager
        with mock.patch.object(manager, 'network_api') as api:
            late.pop().call()
        api.get_instance_nw_info.assert_not_called()

        self.act(server, 'restore')
        self.wait(server, 'ACTIVE')
        (old,) = self.ports(server)
        with self.lost_cast('soft_delete_instance') as cast:
            self.delete(server)
        hold_back('network-vif-deleted')
        rpcapi.ComputeAPI().soft_delete_instance(*cast.call_args.args)
        self.act(server, 'restore')
        self.wait(server, 'ACTIVE')
        late.pop().call()
        self.assertEqual(
            [port['id'] for port in self.ports(server)],
            [vif['id'] for vif in self.instance(server).get_network_info()])

    def test_it_is_a_stock_delete_that_can_be_undone(self):
        server = self.boot_with_everything(tags=['blue'])
        before = self.attachments(server)
        self.trash(server)

        self.assert_released(server)
        self.assertNotIn(self.nova_port['id'], self.network.ports)
        self.assertEqual([], self.running_on(server))
        path = f'servers/{server["id"]}'
        for method, route, body in (
            ('GET', '', None), ('DELETE', '', None), ('GET', '/ips', None),
            ('PUT', '', {'server': {'name': 'x'}}), ('GET', '/tags', None),
            ('GET', '/metadata', None), ('GET', '/os-interface', None),
            ('GET', '/os-volume_attachments', None),
            ('POST', '/action', {'lock': None}),
            ('POST', '/action', {'os-resetState': {'state': 'active'}}),
        ):
            self.refused(404, method, path + route, body)
        self.assertEqual(['DELETED'], [each['status'] for each in self.call(
            'GET', 'servers/detail?changes-since=2020-01-01')['servers']])
        details = self.details(server)
        self.assertEqual(
            ('release', ['blue'], cloud.IMAGE, 3),
            (details['attachments'], details['tags'], details['image_id'],
             len(details['addresses'])))
        self.assertEqual(
            {'port', 'address', 'security_group', 'dns_name', 'volume',
             'floating_address'},
            {each['kind'] for each in details['comes_back']})
        self.assertEqual(set(), self.not_coming_back(server))
        self.assertEqual([], self.ports(server))

        self.restore(server)
        self.assertEqual(before, self.attachments(server))
        self.assert_disk_whole(server)
        self.assertIsNone(store.manifest(self.ctxt, server['id']))

        self.trash(server)
        other = self.boot(networks=[{'port': self.own_port}])
        self.attach(other, uuids.data)
        self.expire()
        self.run_workers()
        self.assertIsNone(self.instance(server))
        self.assertEqual([uuids.scratch], self.deleted_volumes)
        self.assertEqual(1, len(self.ports(other)))
        self.assertEqual([other['id']], self.volumes.holders(uuids.data))
        self.assertIsNone(store.manifest(self.ctxt, server['id']))

    def test_a_restore_takes_nothing_from_a_successor(self):
        group = self.server_group('anti-affinity')
        self.force_down('host2')
        server = self.trash(self.boot_with_everything(hints=group))
        address = self.nova_port['fixed_ips'][0]['ip_address']
        successor = self.boot(hints=group, networks=[
            {'uuid': self.net_id, 'fixed_ip': address},
            {'port': self.own_port}])
        self.floating.update(port_id=self.own_port)
        self.attach(successor, uuids.data)
        theirs = self.attachments(successor)
        lost = {
            ('address', address), ('port', self.own_port),
            ('address', '192.168.1.3'), ('volume', uuids.data),
            ('floating_address', '203.0.113.1'),
            ('server_group', group['group'])}
        self.assertEqual(lost, self.not_coming_back(server))

        self.restore(server, 'SHUTOFF')
        self.assertEqual(theirs, self.attachments(successor))
        self.assertEqual([self.nova_port['mac_address']],
                         [each['mac_address'] for each in self.ports(server)])
        told = self.newest(server, 'trash.incomplete')['detail']['missing']
        self.assertEqual({id for _kind, id in lost},
                         {each.split(': ')[0].split()[-1] for each in told})
        self.assertIn('Restored in part. ', self.call(
            'GET', f'servers/{server["id"]}/os-instance-actions', api=self.api,
        )['instanceActions'][0]['message'])
        self.assertEqual([], self.show(server)['server_groups'])
        self.bring_to(server, 'os-start', 'ACTIVE')
        self.assert_disk_whole(server)

    def test_it_comes_back_after_a_whole_teardown(self):
        server = self.trash(self.boot_with_everything())
        self.network.ports.clear()
        self.network.floating.clear()
        self.neutron._networks.clear()
        with self.failing('nova.volume.cinder.API.get',
                          exception.VolumeNotFound(volume_id=uuids.data)):
            self.restore(server, 'SHUTOFF')
        self.assertEqual({}, self.show(server)['addresses'])
        self.assert_disk_whole(server)

    def test_what_the_project_may_no_longer_use_stays_away(self):
        server = self.trash(self.boot_with_everything())
        group = self.neutron.security_group
        self.neutron._security_groups[group['id']] = {
            **group, 'project_id': cloud.OTHER_PROJECT}
        self.neutron.list_rbac_policies = lambda **args: {'rbac_policies': []}
        with mock.patch('nova_lifecycle.adapters.cinder.owner_of',
                        return_value=cloud.OTHER_PROJECT):
            self.act(server, 'restore', api=self.admin_api)
        self.wait(server, 'SHUTOFF')
        self.assertEqual([], self.volumes.holders(uuids.data))
        self.assertEqual([[]], [
            each['security_groups'] for each in self.ports(server)
            if each['id'] != self.own_port])

    def test_what_is_taken_during_the_restore_stays_taken(self):
        server = self.trash(self.boot(networks=[{'port': self.own_port}]))
        with self.just_before(neutron, 'update', lambda: (
            self.network.update_port(
                self.own_port, {'port': {'device_id': uuids.rival}})
        )):
            self.restore(server, 'SHUTOFF')
        self.assertEqual(
            uuids.rival, self.network.ports[self.own_port]['device_id'])

        server = self.boot_with_port()
        (port,) = self.ports(server)
        self.trash(server)
        with self.just_before(neutron, 'create_port', lambda: (
            self.network.create_port(
                {'port': {'fixed_ips': port['fixed_ips']}})
        )):
            self.restore(server, 'SHUTOFF')
        (new,) = self.ports(server)
        self.assertEqual(port['mac_address'], new['mac_address'])
        self.assertNotEqual(port['fixed_ips'], new['fixed_ips'])

    def test_a_root_volume_is_freed_and_no_guest_boots_without_it(self):
        server = self.boot_from_volume(delete_on_termination=False)
        before = self.attachments(server)
        self.trash(server)
        self.restore(server)
        self.assertEqual(before, self.attachments(server))

        self.trash(server)
        successor = self.boot_from_volume(delete_on_termination=False)
        self.restore(server, 'SHUTOFF')
        for action in ({'os-start': None}, {'reboot': {'type': 'HARD'}},
                       {'shelve': None}):
            self.assertIn('root volume', self.refused(
                409, 'POST', f'servers/{server["id"]}/action', action))
        self.trash(successor)
        self.bring_to(server, 'os-start', 'ACTIVE')
        self.assertEqual(before, self.attachments(server))

    def test_a_stray_attachment_neither_holds_a_volume_nor_costs_it(self):
        server = self.boot_with_everything()
        before = self.attachments(server)

        def leave_stray():
            self.cinder.create_vol_attachment(uuids.data, server['id'])

        leave_stray()
        self.assert_released(self.trash(server))
        leave_stray()
        self.restore(server)
        self.assertEqual(before, self.attachments(server))

    def test_a_project_chooses_and_a_restore_may_stop_and_rename(self):
        self.flags(trash_attachments='keep', group='lifecycle')
        path = f'os-lifecycle/retentions/{self.api.project_id}'
        body = {'retention': {'attachments': 'release'}}
        self.refused(400, 'PUT', path, body)
        self.call('PUT', path, body, headers=LATEST)
        server = self.boot_with_everything()
        before = self.attachments(server)
        self.assert_released(self.trash(server))
        self.assertTrue(self.call(
            'PUT', path, {'retention': {'attachments': None}}, headers=LATEST,
        )['retention']['default'])

        options = {'lifecycle:stopped': True, 'lifecycle:name': 'web-old'}
        self.act(server, 'restore', options, 400)
        self.act(server, 'restore', {'lifecycle:name': ''}, 400,
                 headers=LATEST)
        self.act(server, 'restore', options, 202, headers=LATEST)
        self.assertEqual('web-old', self.wait(server, 'SHUTOFF')['name'])
        self.assertEqual(before, self.attachments(server))
        self.assertEqual(1, len(self.storage.boots[server['id']]))

    def test_an_offloaded_server_needs_no_host_and_a_lock_can_be_lifted(self):
        server = self.bring_to(
            self.boot_with_everything(), 'shelve', 'SHELVED_OFFLOADED')
        self.act(server, 'lock')
        self.delete(server, api=self.admin_api)
        self.assert_released(server)
        self.act(server, 'restore', status=409)
        self.act(server, 'unlock', status=202)
        self.act(server, 'unlock', status=404)
        self.restore(server, 'SHELVED_OFFLOADED')
        self.bring_to(server, 'unshelve', 'ACTIVE')
        self.assertEqual(2, len(self.ports(server)))
        self.assertEqual([server['id']], self.volumes.holders(uuids.data))
        self.assert_disk_whole(server)

    def test_a_silent_host_keeps_its_volumes_until_it_is_fenced(self):
        server = self.boot_with_everything(host='host1')
        before = self.attachments(server)
        self.computes['host1'].stop()
        with mock.patch('nova.servicegroup.api.API.service_is_up',
                        return_value=False):
            self.delete(server)
            self.run_workers()
            self.assertEqual([server['id']], self.volumes.holders(uuids.data))
            self.assertTrue(self.exists(server))
            self.force_down('host1')
            self.run_workers()
        self.assert_released(server)

        self.restore(server, 'SHUTOFF')
        self.recover_host('host1')
        self.act(server, 'reboot', {'type': 'HARD'}, 409)
        self.bring_to(server, 'os-start', 'ACTIVE')
        self.assertEqual(before, self.attachments(server))

    def follow_refusal_in_error(self, server):
        self.assertIn('stop it, and then start it', self.refused(
            409, 'POST', f'servers/{server["id"]}/action',
            {'reboot': {'type': 'HARD'}}))
        for action, status in (('os-stop', 'SHUTOFF'), ('os-start', 'ACTIVE')):
            self.act(server, action)
            self.wait(server, status)

    def test_one_in_error_is_told_how_to_get_its_volumes_connected(self):
        server = self.boot_with_everything(host='host1')
        before = self.attachments(server)
        self.bring_to(server, 'os-resetState', 'ERROR', {'state': 'error'})
        self.fail_host('host1')
        self.trash(server)
        self.restore(server, 'ERROR')
        self.recover_host('host1')
        self.follow_refusal_in_error(server)
        self.assertEqual(before, self.attachments(server))

    def test_one_in_error_is_told_how_to_get_its_root_volume_back(self):
        server = self.boot_from_volume(delete_on_termination=False)
        before = self.attachments(server)
        self.bring_to(server, 'os-resetState', 'ERROR', {'state': 'error'})
        self.trash(server)
        successor = self.boot_from_volume(delete_on_termination=False)
        self.restore(server, 'ERROR')
        self.trash(successor)
        self.follow_refusal_in_error(server)
        self.assertEqual(before, self.attachments(server))


class CutShortTest(ReleaseTestCase):
    """Each step fails once, after it has taken effect if it can."""

    @contextlib.contextmanager
    def cut_short(self, target):
        real, cuts = pkgutil.resolve_name(target), []

        def then_fail(*args, **kwargs):
            result = real(*args, **kwargs)
            if cuts:
                return result
            cuts.append(target)
            raise AWAY

        with mock.patch(target, then_fail):
            yield
        self.assertEqual([target], cuts)

    def catch_up(self):
        self.advance(130)
        for _ in range(2):
            self.run_workers()

    def test_a_release_and_a_restore_are_finished_later(self):
        ours = 'nova_lifecycle.adapters.'
        server = self.boot_with_everything(hints=self.server_group('affinity'))
        before = copy.deepcopy(self.attachments(server))
        for in_release, in_restore in (
            (f'{ours}neutron.find', f'{ours}neutron.create_port'),
            ('nova_lifecycle.trash.store.save_manifest',
             f'{ours}neutron.update'),
            (f'{ours}nova.groups.leave', f'{ours}neutron.cache_ports'),
            (f'{ours}nova.attachments.disconnect',
             'nova.volume.cinder.API.attachment_create'),
            (f'{ours}cinder.release_volume', f'{ours}nova.groups.join'),
            (f'{ours}neutron._unbind', f'{ours}nova.delete.write_mapping'),
        ):
            with self.cut_short(in_release):
                self.delete(server)
            self.assertTrue(self.exists(server), in_release)
            self.catch_up()
            self.assert_released(server)
            with self.cut_short(in_restore):
                self.act(server, 'restore', status=202)
            self.catch_up()
            self.assertEqual(1, len(self.wait(
                server, 'ACTIVE')['server_groups']))
            self.assertEqual(before, self.attachments(server), in_restore)
        self.assertEqual(
            'fake', self.newest(server, 'trash.restored')['user_id'])

    def test_a_restore_waits_for_a_service_but_not_for_ever(self):
        server = self.trash(self.boot_with_everything())
        with self.failing('nova_lifecycle.adapters.neutron.find', AWAY):
            self.act(server, 'restore', status=503)
            self.assertIsNone(self.details(server)['comes_back'])
        self.assert_released(server)
        with self.failing('nova.volume.cinder.API.attachment_create', AWAY):
            self.act(server, 'restore', status=202)
            self.catch_up()
            self.assertEqual('restoring', self.details(server)['status'])
            self.advance(cloud.HOUR)
            self.run_workers()
            self.wait(server, 'SHUTOFF')
        self.assertEqual(2, len(self.ports(server)))
        self.bring_to(server, 'os-start', 'ACTIVE')
        self.assert_disk_whole(server)

    def test_a_purge_in_mid_release_spares_a_port_that_has_moved_on(self):
        server = self.boot_with_everything()
        with self.cut_short('nova.network.neutron.API._unbind_ports'):
            self.delete(server)
        successor = self.boot(networks=[{'port': self.own_port}])
        self.act(server, 'forceDelete', status=202)
        self.until(lambda: not self.instance(server))
        self.assertEqual(1, len(self.ports(successor)))
