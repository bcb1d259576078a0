# SPDX-License-Identifier: Apache-2.0
"""What a transfer moves, and what it refuses."""

from nova import objects
from nova.tests.fixtures import cinder
from oslo_limit import fixture as limit_fixture

from nova_lifecycle.api import microversion
from nova_lifecycle.tests.functional import base as functional
from nova_lifecycle.tests.functional.orphans import base as orphans
from nova_lifecycle.tests.functional.transfer import base

OLD, NEW = base.OLD, base.NEW
ALICE, BOB, CAROL = base.ALICE, base.BOB, base.CAROL


class TransferTest(base.TransferTestCase):

    def boot_with_key(self, boot, **fields):
        self.call('POST', 'os-keypairs', {'keypair': {
            'name': 'hers', 'public_key': orphans.PUBLIC_KEY}}, api=self.alice)
        return boot(key_name='hers', **fields)

    def schedule(self, server):
        self.settings(server, schedule={'stop': '0 18 * * *'})

    def events_of(self, api):
        return self.call('GET', 'os-lifecycle/events', api=api,
                         headers=functional.LATEST)['events']

    def test_to_a_colleague_while_it_runs(self):
        server = self.boot_with_key(self.boot_equipped)
        self.schedule(server)
        before = self.outside()
        done = self.ask(server, user_id=f' {BOB}\n', project_id=None)
        self.assertEqual('done', done['status'])
        self.assertEqual({(BOB, OLD)}, self.records(server))
        self.assertEqual(before, self.outside())
        shown = self.wait(server, 'ACTIVE')
        for name in ('key_name', 'OS-SRV-USG:launched_at'):
            self.assertEqual(server[name], shown[name])
        self.assertEqual(
            BOB, self.settings(server)['schedule_status']['user_id'])
        self.assertEqual(['transfer', 'create'], [
            each['action'] for each in self.api.get_instance_actions(
                server['id'])])

    def test_to_another_project(self):
        server = self.boot_with_key(
            self.boot_equipped, hints=self.server_group('anti-affinity'))
        self.schedule(server)
        self.settings(server, protected=True)
        token = objects.ConsoleAuthToken(
            self.instance(server).obj_context, console_type='novnc', host='h',
            port=1, instance_uuid=server['id'], access_url_base='http://h')
        secret = token.authorize(10**6)
        before = self.outside()
        plan = self.ask(server, 200, dry_run=True)
        self.assertEqual(before, self.outside())
        self.assertEqual(
            {'server', 'key_pair', 'schedule', 'server_group', 'volume',
             'port', 'floating_address', 'security_group'},
            {each['kind'] for each in plan['changes']})
        self.advance(10 * functional.HOUR)

        self.assertEqual(plan['changes'], self.transfer(server)['changes'])
        self.assertIsNone(self.wait(server, 'ACTIVE')['key_name'])
        self.assert_disk_whole(server)
        self.assertEqual({(CAROL, NEW)}, self.records(server))
        self.assert_whole_in(NEW, server)
        path = f'servers/{server["id"]}'
        (interface,) = self.call('GET', f'{path}/os-interface',
                                 api=self.carol)['interfaceAttachments']
        self.assertEqual('front', interface['tag'])
        shown = self.settings(server, api=self.carol)
        self.assertEqual((True, CAROL), (
            shown['protected'], shown['schedule_status']['user_id']))
        for api, count in ((self.alice, 0), (self.carol, 1)):
            used = self.call('GET', 'limits', api=api)['limits']['absolute']
            self.assertEqual((count, count), (
                used['totalInstancesUsed'], used['totalServerGroupsUsed']))

        for door in (path, f'{path}/os-instance-actions', f'{path}/tags',
                     f'{path}/metadata', f'os-lifecycle/{path}'):
            self.assertIn(self.request(
                'GET', door, api=self.alice, headers=functional.LATEST,
            ).status_code, (403, 404), door)
        self.assertRaisesRegex(
            Exception, 'invalid or has expired',
            objects.ConsoleAuthToken.validate, token.obj_context, secret)
        away = self.events_of(self.alice)[0]
        self.assertEqual('server.transferred_away', away['action'])
        self.assertNotIn(NEW, str(away))
        (in_full,) = (each['detail'] for each in self.events_of(self.admin_api)
                      if each['id'] == away['id'])
        self.assertEqual(server['OS-SRV-USG:launched_at'][:19],
                         in_full['launched_at'][:19])
        self.assertEqual(['server.transferred'], [
            each['action'] for each in self.events_of(self.carol)])

    def test_offloaded_with_a_rebuild_to_undo(self):
        self.configure(rebuild_retention=functional.DAY)
        server = self.boot_equipped()
        self.act(server, 'rebuild', {'imageRef': functional.IMAGE})
        self.wait(server, 'ACTIVE')
        self.offload(server)
        self.keystone.delete('project', OLD)
        self.keystone.delete('user', ALICE)
        images = [each['id'] for each in self.transfer(server)['changes']
                  if each['kind'] == 'image']
        self.assertEqual(
            [NEW, NEW], [self.glance.images[id]['owner'] for id in images])
        self.assert_whole_in(NEW, server, 'reserved')
        self.api = self.carol
        self.start(server)
        self.ours('POST', server, '/action', {'undo_rebuild': None})
        self.wait(server, 'ACTIVE')
        self.assert_disk_whole(server)
        self.assert_whole_in(NEW, server)
        self.assertEqual({(CAROL, NEW)}, self.records(server))

    def trash(self, server):
        self.call('DELETE', f'servers/{server["id"]}', api=self.alice)
        self.until(lambda: self.instance(server).vm_state == 'soft-delete')
        return self.instance(server).deleted_at

    def restore_as_carol(self, server, status='ACTIVE'):
        self.act(server, 'restore', status=404)
        self.act(server, 'restore', api=self.carol)
        self.wait(server, status)
        self.assert_disk_whole(server)

    def test_in_the_trash(self):
        server = self.boot_equipped()
        deadline = self.trash(server)
        self.transfer(server)
        self.assertEqual(deadline, self.instance(server).deleted_at)
        self.restore_as_carol(server)
        self.assert_whole_in(NEW, server)

    def test_released_in_the_trash(self):
        self.configure(trash_attachments='release')
        server = self.boot_equipped()
        self.trash(server)
        free, taken = server['disks']
        self.cinder.fake_attachment_create(None, taken, 'another')
        self.assertIn(taken, ' '.join(self.transfer(server)['warnings']))
        self.restore_as_carol(server, 'SHUTOFF')
        self.assertEqual({free: NEW, taken: OLD}, self.volumes.owners)
        self.assertEqual([free], [each['id'] for each in self.show(server)[
            'os-extended-volumes:volumes_attached']])
        (port,) = self.ports(server)
        self.assertEqual(server['port']['fixed_ips'], port['fixed_ips'])
        self.assertEqual([NEW], [self.networks.groups[id]['project_id']
                                 for id in port['security_groups']])
        self.assertEqual([None], [
            each['port_id'] for each in self.network.floating.values()])

    def test_a_group_and_a_shared_volume_move_as_one(self):
        hints = self.server_group('affinity')
        first, second, third = self.boot(hints=hints), self.boot(
            hints=hints), self.boot()
        volume = cinder.CinderFixture.MULTIATTACH_VOL
        self.stub_out('nova.volume.cinder.API.attachment_create',
                      lambda api, *args, **kwargs:
                      self.cinder.fake_attachment_create(*args, **kwargs))
        self.driver('host1').capabilities['supports_multiattach'] = True
        for each in (second, third):
            self.api.post_server_volume(
                each['id'], {'volumeAttachment': {'volumeId': volume}})
        self.until(lambda: all(each['connector'] for each in self.cinder
                               .volume_to_attachment[volume].values()))
        self.assertIn(second['id'], self.blockers(first))
        self.assertIn(
            third['id'], self.blockers(first, with_servers=[second['id']]))
        self.transfer(first, with_servers=[second['id'], third['id']])
        for each in (first, second, third):
            self.wait(each, 'ACTIVE')
            self.assertEqual({(CAROL, NEW)}, self.records(each))
        self.assertEqual(NEW, self.volumes.owners[volume])

    def test_a_network_that_stays_behind(self):
        server = self.boot_equipped(self.add_network(OLD))
        self.assertIn('may not use its network', self.blockers(server))
        self.assertIn('network: It does not exist', self.blockers(
            server, network_id=server['port']['network_id']))
        self.transfer(server, network_id=self.add_network(NEW))
        (port,) = self.ports(server)
        self.assertEqual(
            NEW, self.neutron._networks[port['network_id']]['project_id'])
        self.assertEqual(server['port']['mac_address'], port['mac_address'])

    def test_security_groups_are_copied_once_and_no_wider(self):
        rules = self.networks.groups[self.group]['security_group_rules']
        rules[:] = [
            {'id': remote, 'direction': 'ingress', 'ethertype': 'IPv4',
             'remote_group_id': remote}
            for remote in (self.group, self.neutron.security_group['id'])]
        rules.append({'id': 'third', 'direction': 'egress',
                      'remote_address_group_id': 'offices'})
        first, second = self.boot_equipped(), self.boot_equipped()
        self.assertIn(
            'lacks its rules', ' '.join(self.transfer(first)['warnings']))
        self.transfer(second)
        (copy,) = {id for each in (first, second)
                   for id in self.ports(each)[0]['security_groups']}
        self.assertEqual([('ingress', copy)], [
            (each['direction'], each['remote_group_id'])
            for each in self.networks.groups[copy]['security_group_rules']])

    def test_what_cannot_move_changes_nothing(self):
        server = self.boot_equipped()
        volume = self.volumes.fields[server['disks'][0]]
        port = self.network.ports[server['port']['id']]
        for thing, fields, expected in (
            (volume, {'encrypted': True}, 'volume: It is encrypted'),
            (volume, {'group_id': 'g'}, 'in a volume group'),
            (volume, {'status': 'extending'}, 'status is extending'),
            (volume, {'volume_type_id': 'closed'}, 'may not use its type'),
            (port, {'trunk_details': {'trunk_id': 't'}}, 'parent of a trunk'),
            (port, {'resource_request': {'a': 1}}, 'guaranteed bandwidth'),
            (port, {'qos_policy_id': 'slow'}, 'may not use its QoS policy'),
            (self.volumes.quota, {'gigabytes_plain': 1}, 'room for 1, and 2'),
            (self.networks.quota, {'floatingip': 0}, 'quota of floatingip'),
        ):
            thing.update(fields)
            before = self.outside()
            self.assertIn(expected, self.blockers(server))
            status = 403 if 'quota' in self.blockers(server) else 409
            self.assertIn('Nothing was', self.ask(server, status)['message'])
            self.assertEqual(before, self.outside())
            for name in fields:
                del thing[name]
        self.assertEqual('', self.blockers(server))
        self.admin_api.update_quota({'cores': 0}, project_id=NEW)
        self.assertIn('quota of cores', self.blockers(server))
        self.admin_api.update_quota(
            {'instances': 0}, project_id=OLD, user_id=BOB)
        self.ask(server, 403, user_id=BOB, project_id=OLD)
        self.admin_api.update_quota({'cores': 1}, project_id=NEW)
        aggregate = self.admin_api.post_aggregate({'aggregate': {'name': 'a'}})
        self.admin_api.add_host_to_aggregate(aggregate['id'], 'host1')
        self.admin_api.post_aggregate_action(aggregate['id'], {
            'set_metadata': {'metadata': {'filter_tenant_id': f'x, {OLD}'}}})
        self.assertIn('filter_tenant_id', self.blockers(server))
        self.assertEqual({(ALICE, OLD)}, self.records(server))
        self.assertEqual(['host1'], self.running_on(server))

    def test_quota_counts_transfers_that_are_under_way(self):
        first, second = self.boot(), self.boot()
        self.admin_api.update_quota({'instances': 1}, project_id=NEW)
        self.ask(first)
        self.assertIn('instances', self.ask(second, 403)['message'])
        self.assertIn('has it', self.ask(first, 409)['message'])

    def test_unified_limits(self):
        server = self.boot()
        self.flags(driver='nova.quota.UnifiedLimitsDriver', group='quota')
        limits = {'servers': 1, 'class:VCPU': 1, 'class:MEMORY_MB': 512,
                  'class:DISK_GB': 1}
        self.useFixture(limit_fixture.LimitFixture(
            limits, {NEW: {'class:MEMORY_MB': 511}}))
        self.assertEqual(
            'quota: The quota of class:MEMORY_MB would be exceeded. Raise it.',
            self.blockers(server))
        self.keystone.add_member('roomy', CAROL)
        self.transfer(server, project_id='roomy')

    def test_one_that_no_host_took_needs_no_pass(self):
        self.wire.interfere = None
        server = self.call('POST', 'servers', {'server': {
            'name': 'big', 'imageRef': functional.IMAGE, 'networks': 'none',
            'flavorRef': self._create_flavor(memory_mb=10**7),
        }}, api=self.alice)['server']
        self.wait(server, 'ERROR')
        transfer = self.ask(server)
        self.until(lambda: self.read(transfer)['status'] == 'done')
        self.assertEqual({(CAROL, NEW)}, self.records(server))

    def test_an_approved_orphan_is_not_trashed_afterwards(self):
        server = self.quarantined('project')
        self.order(server, 'approve')
        self.transfer(server)
        self.advance(2 * orphans.GRACE)
        self.scan()
        self.until(lambda: self.run_workers() or self.running_on(server))
        self.assertFalse(self.wait(server, 'ACTIVE')['locked'])

    def test_bad_requests(self):
        server = self.boot()
        self.keystone.add_member(NEW, 'asleep', enabled=False)
        for status, options, expected in (
            (400, {'user_id': 'nobody'}, 'does not exist'),
            (400, {'user_id': 'asleep'}, 'is disabled'),
            (400, {'user_id': BOB}, 'has no role'),
            (400, {'user_id': ''}, 'printable'),
            (400, {'user_id': '../projects/x'}, 'does not exist'),
            (400, {'project_id': 'nowhere'}, 'does not exist'),
            (400, {'project_id': ''}, 'printable'),
            (400, {'dry_run': 'yes'}, 'dry_run'),
            (400, {'dryrun': True}, 'dryrun'),
            (400, {'with_servers': [server['id']] * 200}, 'too long'),
            (404, {'with_servers': [self.shared]}, 'could not be found'),
            (400, {'with_servers': [self.boot(api=self.carol)['id']]},
             'one project'),
            (409, {'user_id': ALICE, 'project_id': OLD}, 'already'),
        ):
            self.assertIn(
                expected, self.ask(server, status, **options)['message'])
        self.ours('POST', server, '/action', {'transfer': None}, 400,
                  self.admin_api)
        self.ask(server, 403, self.alice)
        self.ask(server, 403, self.alice, dry_run=True)
        self.call('POST', f'os-lifecycle/servers/{server["id"]}/action',
                  {'transfer': {'user_id': BOB}}, 400,
                  headers={microversion.HEADER: '1.5'})
        self.keystone.interfere = lambda path: (502, 'Bad gateway')
        self.ask(server, 503)
        self.assertEqual({(ALICE, OLD)}, self.records(server))

    def test_list(self):
        first, second = self.boot(), self.boot()
        ids = [self.ask(each, user_id=user, project_id=OLD)['id']
               for each, user in ((first, BOB), (second, BOB), (first, ALICE))]

        def listed(query, status=200, **kwargs):
            reply = self.call('GET', base.TRANSFERS + query, None, status,
                              headers=functional.LATEST, **kwargs)
            return [each['id'] for each in reply.get('transfers', ())]

        self.assertEqual(ids[::-1], listed('?status=done'))
        self.assertEqual(ids[::-2], listed(f'?server_id={first["id"]}'))
        self.assertEqual([ids[1]], listed(f'?limit=1&marker={ids[2]}'))
        for query, status in (
                ('?status=x', 400), ('?marker=x', 400), ('/x', 404)):
            listed(query, status)
        for query in ('', f'/{ids[0]}'):
            listed(query, 403, api=self.alice)
        self.advance(91 * functional.DAY)
        self.run_transfers()
        self.assertEqual([], listed(''))
