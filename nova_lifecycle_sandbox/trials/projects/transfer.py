# SPDX-License-Identifier: Apache-2.0
"""Transfer real guests to another project, with all that hangs on them."""

import os
import pathlib
import subprocess
import sys

from nova_lifecycle_sandbox import provision
from nova_lifecycle_sandbox import rest
from nova_lifecycle_sandbox import shapes
from nova_lifecycle_sandbox.trials import harness
from nova_lifecycle_sandbox.trials import servers

OFFLOADED = 'SHELVED_OFFLOADED'


class Account:
    """A new user, in a new project of the same name."""

    def __init__(self, cloud: servers.Cloud, prefix: str) -> None:
        self.name = f'{prefix}-{os.urandom(3).hex()}'
        self.project_id = provision.account(
            cloud.admin, cloud.settings, self.name, ['member'])
        self.api = rest.Client(cloud.settings, self.name)

    def sees(self, api: str, path: str) -> bool:
        return servers.refusal(lambda: self.api.get(api, path)) is None

    def make(self, kind: str, **fields: object) -> servers.Json:
        return dict(self.api.create(
            'neutron', f'/v2.0/{kind.replace("_", "-")}s', **{kind: fields}))

    def listed(self, kinds: str, query: str = '') -> list[servers.Json]:
        return list(self.api.get(
            'neutron', f'/v2.0/{kinds.replace("_", "-")}?project_id='
                       f'{self.project_id}&{query}')[kinds])


def _transfer(
    cloud: servers.Cloud, report: harness.Report, server: servers.Server,
    to: Account, *options: str,
) -> int:
    """Run the command as the admin, and return its exit status."""
    argv = ['server', 'transfer', server.id, '--to-user', to.name,
            '--to-project', to.name, *options]
    report.step(f'openstack {" ".join(argv)}')
    done = subprocess.run(
        [str(pathlib.Path(sys.executable).with_name('openstack')), *argv,
         '-f', 'value'], capture_output=True, text=True, env={
             **os.environ, 'OS_CLOUD': 'admin', 'no_proxy': '*',
             'OS_CLIENT_CONFIG_FILE': str(
                 cloud.sandbox.paths.root / 'clouds.yaml')})
    for line in (done.stdout + done.stderr).splitlines():
        report.note(line)
    return done.returncode


def _volume(account: Account, volume_id: str) -> servers.Json:
    return dict(account.api.get('cinder', f'/volumes/{volume_id}')['volume'])


def _addresses(ports: list[servers.Json]) -> list[tuple[str, list[str]]]:
    return sorted(
        (port['mac_address'],
         sorted(each['ip_address'] for each in port['fixed_ips']))
        for port in ports if port['device_owner'].startswith('compute:'))


def _rules(account: Account, group_id: str) -> list[str]:
    return sorted(
        f'{each["direction"]} {each["ethertype"]} {each["port_range_min"]} '
        f'{each["remote_group_id"] == group_id}' for each in account.listed(
            'security_group_rules', f'security_group_id={group_id}'))


def _roles_of_service(cloud: servers.Cloud, account: Account) -> int:
    (user,) = cloud.admin.get('keystone', '/users?name=service')['users']
    return len(cloud.admin.get(
        'keystone', f'/role_assignments?user.id={user["id"]}&'
                    f'scope.project.id={account.project_id}',
    )['role_assignments'])


def on_a_volume(cloud: servers.Cloud, report: harness.Report) -> None:
    """A running guest on a volume, with a floating address"""
    old, new = Account(cloud, 'old'), Account(cloud, 'new')
    provision.public_network(cloud.admin)
    group = old.make('security_group', name='web')
    for rule in ({'port_range_min': 443, 'port_range_max': 443},
                 {'remote_group_id': group['id']}):
        old.make('security_group_rule', security_group_id=group['id'],
                 direction='ingress', protocol='tcp', **rule)
    server = cloud.create('web', old.api, on_volume=True,
                          security_groups=[{'name': 'web'}])
    first = server.next_boot()
    (volume_id,) = (each['id'] for each in server.show()[
        'os-extended-volumes:volumes_attached'])
    ports = old.listed('ports')
    (public,) = old.api.get('neutron', '/v2.0/networks?name=public')[
        'networks']
    floating = old.make('floatingip', floating_network_id=public['id'],
                        port_id=ports[0]['id'])

    report.check('a dry run exits with', _transfer(
        cloud, report, server, new, '--dry-run'), 0)
    report.check('its project is the old one',
                 server.show()['tenant_id'] == old.project_id, True)
    report.check('the transfer exits with', _transfer(
        cloud, report, server, new, '--wait'), 0)
    second = server.next_boot(first)
    report.check('its console', (second.disk[:8], second.number),
                 (first.disk[:8], first.number + 1))
    for what, api, path in (('server', 'nova', server.path),
                            ('volume', 'cinder', f'/volumes/{volume_id}')):
        report.check(f'the old and the new project see the {what}',
                     (old.sees(api, path), new.sees(api, path)), (False, True))
    volume = _volume(new, volume_id)
    report.check('the volume', (volume['status'], len(volume['attachments'])),
                 ('in-use', 1))
    (port,) = new.listed('ports')
    report.check('its addresses', _addresses([port]), _addresses(ports))
    report.check('its floating address', [
        (each['floating_ip_address'], each['port_id'] == port['id'])
        for each in new.listed('floatingips')
    ], [(floating['floating_ip_address'], True)])
    report.check('Nova knows its port', [
        each['OS-EXT-IPS-MAC:mac_addr']
        for each in server.show()['addresses']['private']][:1],
        [port['mac_address']])
    report.check('its rules', _rules(new, *port['security_groups']),
                 _rules(old, group['id']))
    report.check('left in the old project', (
        old.listed('ports'), old.listed('floatingips'),
        old.api.get('cinder', '/volumes')['volumes']), ([], [], []))
    report.check("Placement's project is the new one", cloud.admin.get(
        'placement', f'/allocations/{server.id}',
    )['project_id'] == new.project_id, True)
    report.check('volumes in the two quotas', [cloud.admin.get(
        'cinder', f'/os-quota-sets/{each.project_id}?usage=true',
    )['quota_set']['volumes']['in_use'] for each in (old, new)], [0, 1])
    report.check('roles still borrowed', _roles_of_service(cloud, new), 0)

    report.step('Its new owner offloads it, and that project is deleted')
    server.owner = new.api
    server.stop('offload')
    server.reach(OFFLOADED)
    cloud.admin.call('keystone', 'DELETE', f'/projects/{new.project_id}')
    report.check('the transfer exits with', _transfer(
        cloud, report, server, old, '--wait'), 0)
    report.check('the volume', _volume(old, volume_id)['status'], 'reserved')
    server.owner = old.api
    server.act('os-start')
    third = server.next_boot(second)
    report.check('its console', (third.disk[:8], third.number),
                 (first.disk[:8], second.number + 1))
    report.check('its addresses', _addresses(old.listed('ports')),
                 _addresses(ports))
    servers.purge(server)
    servers.wait_for('its volume to go', lambda: not old.api.get(
        'cinder', '/volumes')['volumes'])
    report.check('ports after its delete', old.listed('ports'), [])


def offloaded(cloud: servers.Cloud, report: harness.Report) -> None:
    """An offloaded guest on its project's own network, with a data volume"""
    old, new = Account(cloud, 'old'), Account(cloud, 'new')
    network = old.make('network', name='own')
    old.make('subnet', network_id=network['id'], ip_version=4,
             cidr='10.9.0.0/24', enable_dhcp=False)
    old.make('subnet', network_id=network['id'], ip_version=6,
             cidr='fd00:9::/64', ipv6_address_mode='slaac')
    port = old.make('port', network_id=network['id'], name='mine')
    data = old.api.create('cinder', '/volumes', volume={'size': 1})['id']
    servers.wait_for(
        'the volume', lambda: _volume(old, data)['status'] == 'available')
    snapshot = '/snapshots/' + old.api.create(
        'cinder', '/snapshots', snapshot={'volume_id': data})['id']
    servers.wait_for('its snapshot', lambda: old.api.get(
        'cinder', snapshot)['snapshot']['status'] == 'available')
    server = cloud.create('db', old.api, networks=[{'port': port['id']}])
    first = server.next_boot()
    old.api.create('nova', f'{server.path}/os-volume_attachments',
                   volumeAttachment={'volumeId': data})
    servers.wait_for(
        'the attach', lambda: _volume(old, data)['status'] == 'in-use')
    server.stop('offload')
    server.reach(OFFLOADED)
    ports = old.listed('ports')

    report.check('with the network unshared, it exits with', _transfer(
        cloud, report, server, new), 1)
    old.api.create('neutron', '/v2.0/rbac-policies', rbac_policy={
        'object_type': 'network', 'object_id': network['id'],
        'action': 'access_as_shared', 'target_tenant': new.project_id})
    report.check('with it shared, it exits with', _transfer(
        cloud, report, server, new, '--wait'), 0)
    report.check('snapshots of its disk in the old and the new project', [
        len(each.api.get('glance', '/v2/images?os_hidden=true')['images'])
        for each in (old, new)], [0, 1])
    report.check("they see the volume's snapshot", [
        each.sees('cinder', snapshot) for each in (old, new)], [False, True])
    server.owner = new.api
    server.act('os-start')
    second = server.next_boot(first)
    report.check('its console', (second.disk[:8], second.number),
                 (first.disk[:8], first.number + 1))
    report.check('its addresses', _addresses(new.listed('ports')),
                 _addresses(ports))
    servers.purge(server)
    report.check("the user's port and volume outlive it", (
        [each['name'] for each in new.listed('ports')],
        _volume(new, data)['status']), (['mine'], 'available'))


def trial(cloud: servers.Cloud, report: harness.Report) -> None:
    for part in (on_a_volume, offloaded):
        report.heading(str(part.__doc__))
        part(cloud, report)


def main() -> int:
    parser = harness.parser(f'python -m {__spec__.name}', __doc__)
    parser.set_defaults(full=True)
    args = parser.parse_args()
    return harness.run(trial, args.sandbox, shapes.from_options(args), 1)


if __name__ == '__main__':
    sys.exit(main())
