# SPDX-License-Identifier: Apache-2.0
"""Make and delete Neutron's resources in any project, and read its quota."""

import contextlib

from neutronclient.common import exceptions as neutron_exceptions
from nova.network import neutron as nova_neutron

from nova_lifecycle.adapters import neutron
from nova_lifecycle.adapters import types

# neutronclient has no call for the one, and lists the other by another name.
_PATHS = {'address_groups': ('/address-groups', 'address_groups'),
          'qos_policies': ('/qos/policies', 'policies')}


def get(
    context: types.Context, kinds: str, id: str,
) -> neutron.Resource | None:
    if kinds not in _PATHS:
        return neutron.get(context, kinds, id)
    path, key = _PATHS[kinds]
    return next(iter(nova_neutron.get_client(context, admin=True).get(
        path, params={'id': id})[key]), None)


def create(
    context: types.Context, kind: str, values: neutron.Resource,
) -> neutron.Resource:
    """:param kind: such as ``floatingip`` or ``security_group``."""
    client = nova_neutron.get_client(context, admin=True)
    with neutron.refusals():
        return getattr(client, f'create_{kind}')({kind: values})[kind]


def delete(context: types.Context, kind: str, id: str) -> None:
    client = nova_neutron.get_client(context, admin=True)
    with neutron.refusals(), contextlib.suppress(neutron_exceptions.NotFound):
        getattr(client, f'delete_{kind}')(id)


def copy_tags(
    context: types.Context, kinds: str, source: neutron.Resource, id: str,
) -> None:
    if source.get('tags'):
        with neutron.refusals():
            nova_neutron.get_client(context, admin=True).replace_tag(
                kinds, id, {'tags': source['tags']})


def is_open_to(
    context: types.Context, project_id: str, resource: neutron.Resource,
    action: str = 'access_as_shared',
) -> bool:
    """Whether a project may use it. Its flags say so only for the caller."""
    return resource['project_id'] == project_id or any(
        each['action'] == action and each['target_tenant'] in ('*', project_id)
        for each in neutron.find(
            context, 'rbac_policies', object_id=resource['id']))


def room(context: types.Context, project_id: str) -> dict[str, int]:
    """Return what is left of each quota that has a limit."""
    try:
        quotas = nova_neutron.get_client(
            context, admin=True).show_quota_details(project_id)['quota']
    except neutron_exceptions.NotFound:
        # The extension is off.
        return {}
    return {name: each['limit'] - each['used'] - each['reserved']
            for name, each in quotas.items() if each['limit'] >= 0}
