# SPDX-License-Identifier: Apache-2.0
"""Give Nova's fake Cinder and Neutron projects, as the real ones have them.

The sandbox's trial of transfers puts the same calls to the real ones.
"""

import collections
import copy
import functools
import types
from unittest import mock

from cinderclient import exceptions as cinder_exceptions
import fixtures
from neutronclient.common import exceptions as neutron_exceptions
from oslo_utils import uuidutils

from nova_lifecycle.adapters import cinder_transfers
from nova_lifecycle.tests.functional.orphans import keystone


def _shown(**fields):
    return types.SimpleNamespace(to_dict=lambda: fields, **fields)


class OwnedVolumes(fixtures.Fixture):
    """A volume moves only while available, to its caller's project."""

    def __init__(self, test, project_id):
        self.test = test
        self.owners = collections.defaultdict(lambda: project_id)
        #: By volume, fields that differ from a plain one's.
        self.fields = collections.defaultdict(dict)
        self.snapshots = collections.defaultdict(list)
        self.offers = {}
        self.quota = {}
        #: Gets the name of each call, before it is made.
        self.before = lambda name: None
        self._forced = {}

    def _setUp(self):
        roles = 'nova_lifecycle.adapters.keystone_roles'
        self.useFixture(fixtures.MockPatch(
            f'{roles}.Client.set_role', self._set_role))
        self.useFixture(fixtures.MockPatch(f'{roles}.loading'))
        self.useFixture(fixtures.MockPatchObject(
            cinder_transfers, 'nova_cinder',
            types.SimpleNamespace(cinderclient=self._client)))

    def _set_role(self, project_id, role, held):
        self.before('set_role')
        users = self.test.keystone.roles[project_id]
        (users.add if held else users.discard)(keystone.SERVICE)

    def _client(self, context, *args, **kwargs):
        def calls(**functions):
            def call(name, *args, **kwargs):
                self.before(name)
                return functions[name](*args, **kwargs)

            return types.SimpleNamespace(**{
                name: functools.partial(call, name) for name in functions})

        return types.SimpleNamespace(
            volumes=calls(get=self._get, reset_state=self._force),
            volume_snapshots=calls(list=lambda search_opts: [
                _shown(**each)
                for each in self.snapshots[search_opts['volume_id']]]),
            attachments=calls(list=lambda search_opts: [
                _shown(instance=each['instance_uuid']) for each in
                self._attachments(search_opts['volume_id']).values()]),
            volume_types=calls(get=lambda id: _shown(is_public=id == 'open')),
            volume_type_access=calls(list=lambda id: []),
            quotas=calls(get=lambda project_id, usage: _shown(**{
                name: {'limit': limit, 'in_use': 0}
                for name, limit in self.quota.items()})),
            transfers=calls(
                create=self._offer, delete=self._withdraw,
                accept=functools.partial(self._accept, context.project_id),
                list=lambda search_opts: [
                    _shown(**each) for each in self.offers.values()]))

    def _attachments(self, volume_id):
        return self.test.cinder.volume_to_attachment[volume_id]

    def status(self, volume_id):
        """Cinder works it out anew whenever an attachment changes."""
        found = self._attachments(volume_id)
        status, then = self._forced.get(volume_id, (None, None))
        if then == found:
            return status
        self._forced.pop(volume_id, None)
        if not found:
            return 'available'
        return ('in-use' if any(each['connector'] for each in found.values())
                else 'reserved')

    def _force(self, volume_id, status, attach_status=None):
        self._forced[volume_id] = status, copy.deepcopy(
            self._attachments(volume_id))

    def _get(self, volume_id):
        if volume_id in self.test.deleted_volumes:
            raise cinder_exceptions.NotFound(404)
        return _shown(**{
            'id': volume_id, 'status': self.status(volume_id), 'size': 1,
            'encrypted': False, 'volume_type': 'plain',
            'volume_type_id': 'open', **self.fields[volume_id],
            cinder_transfers.PROJECT: self.owners[volume_id]})

    def _require(self, volume_id, status):
        if self.status(volume_id) != status:
            raise cinder_exceptions.BadRequest(400, f'status must be {status}')

    def _offer(self, volume_id, name):
        self._require(volume_id, 'available')
        self._force(volume_id, 'awaiting-transfer')
        id = uuidutils.generate_uuid()
        self.offers[id] = {'id': id, 'volume_id': volume_id, 'name': name}
        return mock.Mock(id=id, auth_key='key')

    def _withdraw(self, id):
        volume_id = self.offers.pop(id)['volume_id']
        if self.status(volume_id) == 'awaiting-transfer':
            self._force(volume_id, 'available')

    def _accept(self, project_id, id, key):
        if keystone.SERVICE not in self.test.keystone.roles[project_id]:
            raise cinder_exceptions.Unauthorized(401)
        self._require(self.offers[id]['volume_id'], 'awaiting-transfer')
        self.owners[self.offers[id]['volume_id']] = project_id
        self._withdraw(id)


class OwnedNetworks(fixtures.Fixture):
    """Adds to ``StrictNeutron`` what can be made in any project."""

    PUBLIC = 'public'

    def __init__(self, strict):
        self.strict, self.neutron = strict, strict.neutron
        self.groups = self.neutron._security_groups
        self.rbac, self.quota = {}, {}
        #: Gets the name of each call that writes, before it is made.
        self.before = lambda name: None
        self._create_port = self.neutron.create_port
        self._update_port = self.neutron.update_port
        self._delete_port = self.neutron.delete_port

    def _setUp(self):
        def watched(name, *args, **kwargs):
            self.before(name)
            return getattr(self, name)(*args, **kwargs)

        for name in dir(self):
            if name.startswith(('create_', 'update_', 'delete_')):
                new = functools.partial(watched, name)
            elif name.startswith(('list_', 'show_')) or name == 'get':
                new = getattr(self, name)
            else:
                continue
            self.useFixture(fixtures.MockPatchObject(
                self.neutron, name, new, create=True))
        # Nova's fixture has the ids of rules in place of the rules.
        for id, group in self.groups.items():
            self.groups[id] = {**group, 'security_group_rules': []}
        self.neutron._networks[self.PUBLIC] = {
            'id': self.PUBLIC, 'project_id': 'cloud', 'tenant_id': 'cloud',
            'shared': False}
        self.share(self.PUBLIC, action='access_as_external')

    def share(self, object_id, target='*', action='access_as_shared'):
        self.rbac[object_id] = {
            'object_id': object_id, 'target_tenant': target, 'action': action}

    def get(self, path, params):
        """Each QoS policy and address group is some other project's."""
        key = path.rpartition('/')[2].replace('-', '_')
        return {key: [{'id': params['id'], 'project_id': 'another'}]}

    def list_rbac_policies(self, object_id, **filters):
        return {'rbac_policies': [each for each in self.rbac.values()
                                  if each['object_id'] == object_id]}

    def list_subnets(self, id=None, **filters):
        return {'subnets': copy.deepcopy([
            each for each in self.neutron._subnets.values()
            if id is None or each['id'] in id])}

    def show_quota_details(self, project_id):
        return {'quota': {name: {'limit': limit, 'used': 0, 'reserved': 0}
                          for name, limit in self.quota.items()}}

    def create_port(self, body):
        port = body['port']
        project_id = port.get('tenant_id') or port['project_id']
        return self._create_port({'port': {**port, 'project_id': project_id}})

    def update_port(self, port_id, body, **kwargs):
        asked = copy.deepcopy(body['port'])
        for id, other in self.strict.ports.items():
            if id != port_id and (
                other['mac_address'] == asked.get('mac_address') or any(
                    each in other['fixed_ips']
                    for each in asked.get('fixed_ips', ()))
            ):
                raise neutron_exceptions.Conflict(status_code=409)
        for each in asked.get('fixed_ips', ()):
            each.setdefault('ip_address', '192.168.200.1')
        return self._update_port(port_id, {'port': asked}, **kwargs)

    def delete_port(self, port_id):
        self._delete_port(port_id)

    def create_floatingip(self, body):
        asked = body['floatingip']
        if any(each['floating_ip_address'] == asked['floating_ip_address']
               for each in self.strict.floating.values()):
            raise neutron_exceptions.Conflict(status_code=409)
        id = uuidutils.generate_uuid()
        self.strict.floating[id] = {
            'id': id, 'port_id': None, 'fixed_ip_address': None, **asked}
        return {'floatingip': self.strict.floating[id]}

    def delete_floatingip(self, id):
        del self.strict.floating[id]

    def create_security_group(self, body):
        id = uuidutils.generate_uuid()
        self.groups[id] = {
            'id': id, 'tenant_id': body['security_group']['project_id'],
            'security_group_rules': [], **body['security_group']}
        for ethertype in ('IPv4', 'IPv6'):
            self.create_security_group_rule({'security_group_rule': {
                'security_group_id': id, 'direction': 'egress',
                'ethertype': ethertype}})
        return {'security_group': copy.deepcopy(self.groups[id])}

    def delete_security_group(self, id):
        if any(id in port.get('security_groups', ())
               for port in self.strict.ports.values()):
            raise neutron_exceptions.Conflict(status_code=409)
        del self.groups[id]

    def create_security_group_rule(self, body):
        rule = {**body['security_group_rule'], 'id': uuidutils.generate_uuid()}
        self.groups[rule['security_group_id']][
            'security_group_rules'].append(rule)
        return {'security_group_rule': rule}

    def delete_security_group_rule(self, id):
        for group in self.groups.values():
            group['security_group_rules'] = [
                each for each in group['security_group_rules']
                if each['id'] != id]
