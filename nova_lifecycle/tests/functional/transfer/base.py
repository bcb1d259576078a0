# SPDX-License-Identifier: Apache-2.0
"""Helpers for tests of transfers."""

import copy

from nova import objects
from oslo_utils import uuidutils

from nova_lifecycle.tests.functional import base
from nova_lifecycle.tests.functional.orphans import base as orphans
from nova_lifecycle.tests.functional.orphans import keystone
from nova_lifecycle.tests.functional import services as strict
from nova_lifecycle.tests.functional.stop import base as stop
from nova_lifecycle.tests.functional.transfer import services

TRANSFERS = 'os-lifecycle/transfers'
OLD, NEW = orphans.PROJECT, 'decade00decade00decade00decade00'
ALICE, BOB, CAROL = orphans.ALICE, orphans.BOB, 'carol'


class TransferTestCase(stop.PowerMixin, orphans.OrphanTestCase):
    """Alice and Bob are in the old project, and Carol is in the new one."""

    def setUp(self):
        super().setUp()
        self.api = self.alice
        self.bob = self.member(OLD, BOB)
        self.carol = self.member(NEW, CAROL)
        self.network = self.useFixture(strict.StrictNeutron(self.neutron))
        self.networks = self.useFixture(services.OwnedNetworks(self.network))
        self.useFixture(strict.StrictCinder(self.cinder))
        self.volumes = self.useFixture(services.OwnedVolumes(self, OLD))
        self.stub_out('nova_lifecycle.adapters.cinder.owner_of',
                      lambda context, id: self.volumes.owners[id])
        self.shared = self.add_network('cloud', shared=True)
        self.group = self.networks.create_security_group({'security_group': {
            'name': 'web', 'project_id': OLD}})['security_group']['id']
        # So that only a test's own passes take a transfer further.
        self.wire.interfere = lambda message: (
            message.method == 'advance_transfer')

    def add_network(self, project_id, shared=False):
        id = uuidutils.generate_uuid()
        self.neutron._networks[id] = {
            **self.neutron.network_1, 'id': id, 'shared': shared,
            'project_id': project_id, 'tenant_id': project_id}
        if shared:
            self.networks.share(id)
        return id

    def boot_equipped(self, network=None, **fields):
        """Boot one with a port, a floating address and two volumes."""
        disks = [uuidutils.generate_uuid() for _each in range(2)]
        server = self.boot(
            networks=[{'uuid': network or self.shared, 'tag': 'front'}],
            block_device_mapping_v2=[
                {'source_type': 'image', 'destination_type': 'local',
                 'uuid': base.IMAGE, 'boot_index': 0},
                *({'source_type': 'volume', 'destination_type': 'volume',
                   'uuid': id, 'boot_index': -1} for id in disks)], **fields)
        (port,) = self.ports(server)
        self.network.ports[port['id']]['security_groups'] = [self.group]
        floating = self.network.add_floating(port)
        floating.update(
            project_id=OLD, floating_network_id=self.networks.PUBLIC)
        return {**server, 'disks': disks, 'port': port,
                'floating': floating['floating_ip_address']}

    def ask(self, server, status=202, api=None, **options):
        """By default, for Carol and the new project."""
        options = {'user_id': CAROL, 'project_id': NEW, **options}
        (reply,) = self.ours('POST', server, '/action', {'transfer': options},
                             status, api or self.admin_api).values()
        return reply

    def blockers(self, server, **options):
        plan = self.ask(server, 200, dry_run=True, **options)
        self.assertEqual(
            'blocked' if plan['blockers'] else 'planned', plan['status'])
        return ' '.join(f'{each["kind"]}: {each["detail"]}'
                        for each in plan['blockers'])

    def read(self, transfer):
        return self.call('GET', f'{TRANSFERS}/{transfer["id"]}',
                         headers=base.LATEST)['transfer']

    def run_transfers(self):
        for worker in self.lifecycle.plugin.running_workers():
            if worker.name() == 'transfer.Transfers':
                worker.run_once(raise_on_error=True)

    def follow(self, transfer, until=lambda now: False):
        """Run passes until it has ended, or is as wanted."""
        def there():
            self.run_transfers()
            now = self.read(transfer)
            return (now['status'] in ('done', 'undone') or until(now)) and now

        return self.until(there, 'the transfer')

    def transfer(self, server, **options):
        ended = self.follow(self.ask(server, **options))
        self.assertEqual(('done', None), (ended['status'], ended['message']))
        return ended

    def records(self, server):
        """Return the owners that Nova's and Placement's records name."""
        found = [self.instance(server), *(
            kind.get_by_instance_uuid(self.ctxt, server['id'])
            for kind in (objects.InstanceMapping, objects.RequestSpec))]
        room = self.placement.get(
            f'/allocations/{server["id"]}', version='1.28').body
        return {*((each.user_id, each.project_id) for each in found),
                *([(room['user_id'], room['project_id'])]
                  if room['allocations'] else ())}

    def outside(self):
        """Return all that the other services hold."""
        return copy.deepcopy((
            self.network.ports, self.network.floating, self.networks.groups,
            self.volumes.offers, {
                id: (self.volumes.owners[id], self.volumes.status(id))
                for id, found in self.cinder.volume_to_attachment.items()
                if found}))

    def assert_whole_in(self, project_id, server, status='in-use'):
        """Check a server from ``boot_equipped``."""
        (port,) = self.ports(server)
        self.assertEqual(
            [server['port'][name] for name in ('mac_address', 'fixed_ips')],
            [port['mac_address'], port['fixed_ips']])
        self.assertEqual({project_id}, {
            port['project_id'],
            *(self.networks.groups[id]['project_id']
              for id in port['security_groups'])})
        self.assertEqual([(project_id, port['id'])], [
            (each['project_id'], each['port_id'])
            for each in self.network.floating.values()
            if each['floating_ip_address'] == server['floating']])
        self.assertEqual([(port['id'], False)], [
            (vif['id'], vif['preserve_on_delete'])
            for vif in self.instance(server).get_network_info()])
        for id in server['disks']:
            self.assertEqual(
                (project_id, status, [server['id']]),
                (self.volumes.owners[id], self.volumes.status(id), [
                    each['instance_uuid'] for each
                    in self.cinder.volume_to_attachment[id].values()]))
        self.assertEqual({}, self.volumes.offers)
        self.assertEqual([], [each for each in self.network.ports.values()
                              if 'Successor' in each['description']])
        for users in self.keystone.roles.values():
            self.assertNotIn(keystone.SERVICE, users)
