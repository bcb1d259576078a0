# SPDX-License-Identifier: Apache-2.0
"""Fill a new cloud with its users, endpoints, image, flavor and network."""

from collections import abc
import contextlib

from nova_lifecycle_sandbox import layout
from nova_lifecycle_sandbox import rest

# Each user has a project of the same name.
_ROLES = {'service': ('admin', 'service'), 'demo': ('member',),
          'alt_demo': ('member',)}


def grant(admin: rest.Client, user: str, project_id: str, role: str) -> None:
    (holder,) = admin.get('keystone', f'/users?name={user}')['users']
    (granted,) = admin.get('keystone', f'/roles?name={role}')['roles']
    admin.call('keystone', 'PUT', f'/projects/{project_id}/users/'
               f'{holder["id"]}/roles/{granted["id"]}')


def account(
    admin: rest.Client, settings: layout.Settings, name: str,
    roles: abc.Iterable[str],
) -> str:
    """Make a user and a project of one name, and return the project's id."""
    project = admin.create('keystone', '/projects', project={
        'name': name, 'domain_id': 'default'})
    admin.create('keystone', '/users', user={
        'name': name, 'domain_id': 'default', 'password': settings.password})
    for role in roles:
        grant(admin, name, project['id'], role)
    return str(project['id'])


def _register(admin: rest.Client, name: str, kind: str, url: str) -> str:
    service = admin.create('keystone', '/services', service={
        'name': name, 'type': kind})
    for interface in ('public', 'internal'):
        admin.create('keystone', '/endpoints', endpoint={
            'service_id': service['id'], 'interface': interface,
            'url': url, 'region_id': layout.REGION})
    return str(service['id'])


@contextlib.contextmanager
def in_catalog(admin: rest.Client, kind: str, url: str) -> abc.Iterator[None]:
    service_id = _register(admin, kind, kind, url)
    try:
        yield
    finally:
        admin.call('keystone', 'DELETE', f'/services/{service_id}')


def identity(admin: rest.Client, settings: layout.Settings) -> None:
    for name, roles in _ROLES.items():
        account(admin, settings, name, roles)
    for api in settings.apis:
        if api != 'keystone':  # Its bootstrap has registered it.
            _register(admin, api, layout.APIS[api][0], settings.url(api))


def image(
    admin: rest.Client, data: bytes, disk_format: str, **properties: str,
) -> str:
    created = admin.call('glance', 'POST', '/v2/images', {
        'name': 'tiny', 'visibility': 'public', 'disk_format': disk_format,
        'container_format': 'bare', **properties})
    admin.call('glance', 'PUT', f'/v2/images/{created["id"]}/file', data)
    return str(created['id'])


def network(admin: rest.Client) -> None:
    created = admin.create('neutron', '/v2.0/networks', network={
        'name': 'private', 'shared': True})
    admin.create('neutron', '/v2.0/subnets', subnet={
        'name': 'private', 'network_id': created['id'], 'ip_version': 4,
        'cidr': '10.0.0.0/20', 'enable_dhcp': False})


def public_network(admin: rest.Client) -> None:
    """Add what is missing of ``public``, and of the router to ``private``.

    The project ``service`` owns them. Nova takes a project's own networks
    as candidates for a server that names none, and refuses to choose.
    """
    (owner,) = admin.get('keystone', '/projects?name=service')['projects']

    def find_or_create(kind: str, **fields: object) -> str:
        path = f'/v2.0/{kind}s'
        found = admin.get(
            'neutron', f'{path}?name=public&project_id={owner["id"]}')
        (resource,) = found[f'{kind}s'] or [admin.create('neutron', path, **{
            kind: {'name': 'public', 'project_id': owner['id'], **fields}})]
        return str(resource['id'])

    network_id = find_or_create('network', **{'router:external': True})
    find_or_create('subnet', network_id=network_id, ip_version=4,
                   cidr='203.0.113.0/24', enable_dhcp=False)
    router_id = find_or_create(
        'router', external_gateway_info={'network_id': network_id})
    for subnet in admin.get(
        'neutron', '/v2.0/subnets?name=private&shared=true',
    )['subnets']:
        gateway = f'fixed_ips=ip_address={subnet["gateway_ip"]}'
        if not admin.get(
            'neutron',
            f'/v2.0/ports?network_id={subnet["network_id"]}&{gateway}',
        )['ports']:
            admin.call(
                'neutron', 'PUT',
                f'/v2.0/routers/{router_id}/add_router_interface',
                {'subnet_id': subnet['id']})


def flavor(admin: rest.Client) -> None:
    admin.create('nova', '/flavors', flavor={
        'name': 'tiny', 'vcpus': 1, 'ram': 128, 'disk': 1})
