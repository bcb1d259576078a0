# SPDX-License-Identifier: Apache-2.0
"""Purge a deleted project beside a living one, then transfer another.

    .venv/bin/python -m nova_lifecycle_sandbox.trials.projects.purge

It needs a full sandbox, and so root.
"""

from collections import abc
import contextlib
import dataclasses
import json
import os
import pathlib
import subprocess
import sys
import uuid

from nova_lifecycle_sandbox import errors
from nova_lifecycle_sandbox import provision
from nova_lifecycle_sandbox import rest
from nova_lifecycle_sandbox import shapes
from nova_lifecycle_sandbox.trials import harness
from nova_lifecycle_sandbox.trials import servers

Json = servers.Json

#: By kind, its service, its path and the key of its list.
KINDS = {
    'server': ('nova', '/servers', 'servers'),
    'server_group': ('nova', '/os-server-groups', 'server_groups'),
    **{name: ('cinder', f'/{name}s', f'{name}s')
       for name in ('backup', 'snapshot', 'volume')},
    'image': ('glance', '/v2/images', 'images'),
    'floating_ip': ('neutron', '/v2.0/floatingips', 'floatingips'),
    **{name: ('neutron', f'/v2.0/{name.replace("_", "-")}s', f'{name}s')
       for name in ('trunk', 'port', 'router', 'subnet', 'network',
                    'security_group')},
}
_QUERIES = {
    'server': ['/detail?all_tenants=1'],
    'server_group': ['?all_projects=1'],
    **dict.fromkeys(('backup', 'snapshot', 'volume'),
                    ['/detail?all_tenants=1']),
    'image': [f'?visibility=all&limit=1000&os_hidden={hidden}'
              for hidden in ('true', 'false')]}
_OWNERS = ('project_id', 'tenant_id', 'owner', 'os-vol-tenant-attr:tenant_id',
           'os-extended-snapshot-attributes:project_id',
           'os-backup-project-attr:project_id')
#: Each service, its file, and its option for the longest page.
_CAPS = (('cinder', 'cinder', 'osapi_max_limit'),
         ('neutron', 'neutron', 'pagination_max_limit'),
         ('glance', 'glance-api', 'api_limit_max'))


def owned_by(admin: rest.Client, project_id: str) -> dict[str, Json]:
    """Ask each service itself, and return every field of each, by id."""
    return {
        item['id']: item for kind, (api, path, key) in KINDS.items()
        for query in _QUERIES.get(kind, [''])
        for item in admin.get(api, path + query)[key]
        if project_id in map(item.get, _OWNERS)}


def limits_of(admin: rest.Client, project_id: str) -> list[int]:
    return [
        admin.get('nova', f'/os-quota-sets/{project_id}')['quota_set']['ram'],
        admin.get('cinder', f'/os-quota-sets/{project_id}')[
            'quota_set']['backups'],
        admin.get('neutron', f'/v2.0/quotas/{project_id}')['quota']['subnet'],
        admin.get('nova', f'/os-lifecycle/retentions/{project_id}')[
            'retention']['seconds']]


def openstack(cloud: servers.Cloud, *words: str) -> str:
    done = subprocess.run(
        [pathlib.Path(sys.executable).with_name('openstack'),
         '--os-cloud', 'admin', *words],
        env={**os.environ, 'no_proxy': '*', 'OS_CLIENT_CONFIG_FILE': str(
            cloud.sandbox.paths.clouds_yaml)},
        capture_output=True, text=True)
    if done.returncode:
        raise errors.SandboxError(
            f'openstack {" ".join(words)}: {done.stdout}{done.stderr}')
    return done.stdout


class Tenant:
    """A project with one of everything."""

    def __init__(self, cloud: servers.Cloud, name: str, number: int) -> None:
        self.cloud, self.name = cloud, f'{name}-{uuid.uuid4().hex[:6]}'
        self.id = provision.account(
            cloud.admin, cloud.settings, self.name, ['member'])
        self.api = cloud.sandbox.client(self.name)
        self._number = number

    def make(self, kind: str, **fields: object) -> str:
        api, path, key = KINDS[kind]
        made = self.api.create(api, path, **{key[:-1]: fields})['id']
        if api == 'cinder':
            servers.wait_for(f'a {kind}', lambda: self.api.get(
                api, f'{path}/{made}')[kind]['status'] == 'available')
        return str(made)

    def network(self, octet: int) -> tuple[str, str]:
        network = self.make('network')
        return network, self.make(
            'subnet', network_id=network, ip_version=4, enable_dhcp=False,
            cidr=f'10.{self._number}.{octet}.0/24')

    def share(self, network: str, other: 'Tenant') -> None:
        self.cloud.admin.create('neutron', '/v2.0/rbac-policies', rbac_policy={
            'object_type': 'network', 'object_id': network,
            'action': 'access_as_shared', 'target_tenant': other.id})

    def image(self, **fields: object) -> str:
        made = self.api.call('glance', 'POST', '/v2/images', {
            'disk_format': 'raw', 'container_format': 'bare', **fields})['id']
        self.api.call('glance', 'PUT', f'/v2/images/{made}/file', bytes(1024))
        return str(made)

    def furnish(self) -> None:
        admin = self.cloud.admin
        (public,) = admin.get(
            'neutron', '/v2.0/networks?router:external=true')['networks']
        network, subnet = self.network(0)
        router = self.make(
            'router', external_gateway_info={'network_id': public['id']})
        path = f'/v2.0/routers/{router}'
        self.api.call('neutron', 'PUT', f'{path}/add_router_interface',
                      {'subnet_id': subnet})
        self.api.call('neutron', 'PUT', path, {'router': {'routes': [{
            'destination': '10.200.0.0/24',
            'nexthop': f'10.{self._number}.0.9'}]}})
        self.security_group = self.make('security_group', name='web')
        port = self.make(
            'port', network_id=network, security_groups=[self.security_group])
        self.make(
            'floating_ip', floating_network_id=public['id'], port_id=port)
        self.make('trunk', port_id=self.make('port', network_id=network))
        group = self.make('server_group', name='g', policy='soft-affinity')
        server = self.api.call('nova', 'POST', '/servers', {
            'server': {
                'name': 'web', 'flavorRef': self.cloud.flavor_id,
                'imageRef': self.cloud.image_id,
                'networks': [{'port': port}, {'uuid': network}]},
            'os:scheduler_hints': {'group': group}})['server']
        self.volume = self.make('volume', size=1)
        self.make('backup', volume_id=self.volume)
        self.make('backup', volume_id=self.volume, incremental=True)
        self.make('snapshot', volume_id=self.volume)
        self.image()
        self.image(os_hidden=True)
        for api, path, body in (
            ('nova', '/os-quota-sets', {'quota_set': {'ram': 7777}}),
            ('cinder', '/os-quota-sets', {'quota_set': {'backups': 77}}),
            ('neutron', '/v2.0/quotas', {'quota': {'subnet': 77}}),
            ('nova', '/os-lifecycle/retentions',
             {'retention': {'seconds': 7777}}),
        ):
            admin.call(api, 'PUT', f'{path}/{self.id}', body)
        servers.Server(self.cloud, self.api, server['id'], 'web').reach(
            'ACTIVE')

    def delete(self) -> None:
        self.cloud.admin.call('keystone', 'DELETE', f'/projects/{self.id}')

    def order(self, verb: str, *words: str) -> str:
        return openstack(
            self.cloud, 'project', 'orphan', verb, self.id, '--yes', *words)

    def shown(self) -> Json:
        return dict(json.loads(openstack(
            self.cloud, 'project', 'orphan', 'show', self.id, '-f', 'json')))


def share(leaver: Tenant, stayer: Tenant) -> set[str]:
    """Entangle two projects. Return what of the first must therefore stay."""
    network, subnet = leaver.network(1)
    leaver.share(network, stayer)
    stayer.make('port', network_id=network)
    leaver.make('port', network_id=network)
    theirs, _subnet = stayer.network(1)
    stayer.share(theirs, leaver)
    leaver.make('port', network_id=theirs)
    unused, _subnet = leaver.network(2)
    leaver.share(unused, stayer)

    image = leaver.image()
    leaver.api.call(
        'glance', 'POST', f'/v2/images/{image}/members', {'member': stayer.id})
    named = leaver.make('security_group', name='named')
    admin = leaver.cloud.admin
    admin.create('neutron', '/v2.0/security-group-rules', security_group_rule={
        'security_group_id': stayer.security_group, 'direction': 'ingress',
        'remote_group_id': named, 'project_id': stayer.id})

    volume = leaver.make('volume', size=1)
    (server,) = stayer.api.get('nova', '/servers')['servers']
    admin.create('nova', f'/servers/{server["id"]}/os-volume_attachments',
                 volumeAttachment={'volumeId': volume})
    servers.wait_for('the volume to be attached', lambda: admin.get(
        'cinder', f'/volumes/{volume}')['volume']['status'] == 'in-use')
    return {network, subnet, image, named, volume,
            leaver.image(visibility='community')}


@contextlib.contextmanager
def short_pages(cloud: servers.Cloud) -> abc.Iterator[None]:
    """Have each service cut its lists at two, whatever is asked for."""
    def restart(texts: abc.Mapping[str, str]) -> None:
        for service, file, _option in _CAPS:
            cloud.sandbox.paths.conf(file).write_text(texts[file])
            cloud.sandbox.kill_service(service)
            cloud.sandbox.start_service(service)

    before = {file: cloud.sandbox.paths.conf(file).read_text()
              for _service, file, _option in _CAPS}
    try:
        restart({file: f'{before[file]}\n[DEFAULT]\n{option} = 2\n'
                 for _service, file, option in _CAPS})
        yield
    finally:
        restart(before)


def _ids(project: Json, *fates: str) -> set[str]:
    return {each['id'] for each in project['resources']
            if each['fate'] in fates}


def _scan(cloud: servers.Cloud) -> Json:
    return dict(json.loads(
        openstack(cloud, 'server', 'orphan', 'scan', '-f', 'json')))


def purge(
    cloud: servers.Cloud, report: harness.Report, stayer: Tenant,
) -> None:
    admin = cloud.admin
    report.heading('Two projects with one of everything, some of it shared')
    leaver = Tenant(cloud, 'leaver', 101)
    defaults = limits_of(admin, leaver.id)
    leaver.furnish()
    stayer.furnish()
    shared = share(leaver, stayer)
    had = owned_by(admin, leaver.id)
    report.step(f'The first has {len(had)} resources, and is deleted')
    leaver.delete()

    with short_pages(cloud):
        report.check('a page of each service', [
            len(admin.get(api, f'{path}{query}limit=500')[key])
            for kind, query in (('volume', '/detail?all_tenants=1&'),
                                ('port', '?'), ('image', '?'))
            for api, path, key in [KINDS[kind]]], [2, 2, 2])
        report.check('kinds unread', _scan(cloud)['projects']['unread'], {})
        plan = leaver.shown()
    report.check('missing from the plan, or too many',
                 _ids(plan, 'delete', 'keep') ^ {*had, leaver.id}, set())
    report.check('kinds in the plan', len(plan['counts']), len(KINDS) + 4)
    report.check('planned to stay, but not shared, or the reverse',
                 _ids(plan, 'keep') ^ shared, set())
    for each in plan['resources']:
        if each['fate'] == 'keep':
            report.note(f'{each["kind"]}: {each["reason"]}')
    theirs = owned_by(admin, stayer.id), limits_of(admin, stayer.id)

    report.heading('An approval is released once the server is in the trash')
    (server,) = (servers.Server(cloud, admin, each['id'], 'web')
                 for each in plan['resources'] if each['kind'] == 'server')
    leaver.order('approve', '--grace-period', '0')
    server.reach('SOFT_DELETED')
    leaver.order('release', '--wait')
    report.check('the server', server.reach('ACTIVE')['locked'], False)
    report.check('resources lost',
                 had.keys() - owned_by(admin, leaver.id).keys(), set())

    report.heading('It is approved again, with no wait')
    leaver.order(
        'approve', '--grace-period', '0', '--trash-retention', '0', '--wait')
    done = leaver.shown()
    report.check('status', done['status'], 'purged')
    report.check('left, but not planned to stay, or the reverse',
                 owned_by(admin, leaver.id).keys() ^ shared, set())
    report.check('on record as kept', _ids(done, 'keep') ^ shared, set())
    now = owned_by(admin, stayer.id)
    report.check(f"fields that changed in the other's {len(now)} resources", [
        (id, name) for id in {*now, *theirs[0]}
        for old, new in [(theirs[0].get(id, {}), now.get(id, {}))]
        for name in {*old, *new} if old.get(name) != new.get(name)], [])
    report.check("the other's limits", limits_of(admin, stayer.id), theirs[1])
    events = admin.call(
        'nova', 'GET', f'/os-lifecycle/events?project_id={leaver.id}', None,
        dict.fromkeys(servers.VERSION_HEADER, '1.6'))['events']
    report.check(
        'the last event', events[0]['action'], 'orphan_project.purged')

    # Nova shows a quota only for a project that exists.
    report.heading('Its id is re-created, as the runbook has it')
    for name, status in ((stayer.name, 404), (leaver.name, None)):
        cloud.services.manage('keystone', [
            'project_setup', '--project-id', leaver.id,
            '--project-name', name])
        cloud.sandbox.processes.finish('keystone-setup')
        refused = servers.refusal(
            lambda: admin.get('keystone', f'/projects/{leaver.id}'))
        report.check(f'refusal to show it, after a setup as {name}',
                     refused and refused.status, status)
    report.check('its limits', limits_of(admin, leaver.id), defaults)


def transfer(
    cloud: servers.Cloud, report: harness.Report, heir: Tenant,
) -> None:
    admin = cloud.admin
    report.heading('Another deleted project is given to the living one')
    giver = Tenant(cloud, 'giver', 103)
    network, _subnet = giver.network(0)
    server = cloud.create(
        'db', giver.api, on_volume=True, networks=[{'uuid': network}])
    volume = giver.make('volume', size=1)
    free = {volume, giver.make('snapshot', volume_id=volume), giver.image()}
    first, addresses = server.next_boot(), server.addresses()
    giver.delete()
    _scan(cloud)
    command = ('transfer', '--to-project', heir.name, '--to-user', heir.name,
               '--wait')
    had = owned_by(admin, giver.id).keys()
    try:
        refusal = giver.order(*command)
    except errors.SandboxError as error:
        refusal = str(error)
    report.check('refused for its network', 'blocked port' in refusal, True)
    report.check('moved', had - owned_by(admin, giver.id).keys(), set())

    giver.share(network, heir)
    giver.order(*command)
    report.check('not moved', {server.id, *free} - owned_by(
        admin, heir.id).keys(), set())
    server = servers.Server(cloud, heir.api, server.id, server.name)
    report.check('its disk', server.next_boot(first).disk, first.disk)
    report.check('its addresses', server.addresses(), addresses)
    report.check('the network, which it uses, would stay',
                 network in _ids(giver.shown(), 'keep'), True)


def run(cloud: servers.Cloud, report: harness.Report) -> None:
    stayer = Tenant(cloud, 'stayer', 102)
    purge(cloud, report, stayer)
    transfer(cloud, report, stayer)


def main() -> int:
    args = harness.parser(f'python -m {__spec__.name}', __doc__).parse_args()
    shape = dataclasses.replace(shapes.from_options(args), full=True)
    return harness.run(run, args.sandbox, shape, args.cells)


if __name__ == '__main__':
    sys.exit(main())
