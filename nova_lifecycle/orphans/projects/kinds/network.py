# SPDX-License-Identifier: Apache-2.0
"""Neutron's resources."""

from collections import abc
import itertools
import typing as ty

from nova_lifecycle.adapters import listings
from nova_lifecycle.adapters import sdk
from nova_lifecycle.orphans.projects.kinds import base

_INTERFACES = (
    'network:router_interface', 'network:router_interface_distributed',
    'network:ha_router_replicated_interface')
# Neutron makes and deletes these with their network, router or address.
_NEUTRONS_OWN = (
    'network:dhcp', 'network:distributed', 'network:floatingip',
    'network:floatingip_agent_gateway', 'network:router_gateway',
    'network:router_centralized_snat', 'network:router_ha_interface')


class _Neutron(base.Listed):
    immovable = 'Neutron cannot give it to another project.'
    #: What it asks for, beside the id, name and project.
    fields: ty.ClassVar[tuple[str, ...]] = ()
    #: The extension that it comes with, if Neutron can run without.
    extension: ty.ClassVar[str | None] = None

    def list(self, **filters: ty.Any) -> base.Resources:
        try:
            yield from super().list(
                fields=('id', 'name', 'project_id', *self.fields), **filters)
        except sdk.Unread as error:
            if error.status == 404 and self.extension and not any(
                each['alias'] == self.extension for each
                in self.services.get('network', '/extensions')['extensions']
            ):
                raise sdk.Absent(
                    f'Neutron has no {self.extension} extension.') from error
            raise


class FloatingIp(_Neutron):
    order = 100
    collection = listings.FLOATING_IPS
    extension = 'router'
    delete_with = 'delete_ip'
    fields = ('floating_ip_address', 'floating_network_id', 'port_id',
              'router_id', 'port_forwardings')
    filters = {'port': 'port_id', 'router': 'router_id'}

    def describe(self, fields: sdk.Json) -> dict[str, ty.Any]:
        ports = base.ids(fields['port_id'], *(
            each.get('internal_port_id')
            for each in fields.get('port_forwardings') or ()))
        return {
            'name': fields['floating_ip_address'], 'serves': ports,
            'needs': ports | base.ids(
                fields['floating_network_id'], fields['router_id'])}


class Trunk(_Neutron):
    order = 110
    collection = listings.TRUNKS
    extension = 'trunk'
    delete_with = 'delete_trunk'
    fields = ('port_id', 'sub_ports')
    filters = {'port': 'port_id'}

    def describe(self, fields: sdk.Json) -> dict[str, ty.Any]:
        return {
            'serves': base.ids(fields['port_id']),
            'needs': base.ids(fields['port_id'], *(
                each['port_id'] for each in fields['sub_ports']))}


class Port(_Neutron):
    order = 120
    collection = listings.PORTS
    delete_with = 'delete_port'
    fields = ('network_id', 'fixed_ips', 'security_groups', 'device_id',
              'device_owner')
    filters = {'network': 'network_id', 'router': 'device_id',
               'security_group': 'security_groups'}

    def describe(self, fields: sdk.Json) -> dict[str, ty.Any] | None:
        if fields['device_owner'] in _NEUTRONS_OWN:
            return None
        needs = base.ids(
            fields['network_id'], *fields.get('security_groups') or (),
            *(each['subnet_id'] for each in fields['fixed_ips']))
        device = base.ids(fields['device_id'])
        if fields['device_owner'] in _INTERFACES:
            # A network that stays keeps its way out.
            return {'needs': needs | device,
                    'serves': device | {fields['network_id']}}
        return {'needs': needs, 'serves': device}

    def delete(self, resource: base.Resource) -> None:
        if resource.fields['device_owner'] not in _INTERFACES:
            super().delete(resource)
            return
        with self.services.changing('network') as proxy:
            router = proxy.get_router(resource.fields['device_id'])
            if router.project_id != resource.project_id:
                raise sdk.Refused("Its router is another project's.")
            if router.routes:  # Each keeps the interface of its next hop.
                proxy.update_router(router.id, routes=[])
            proxy.remove_interface_from_router(router, port_id=resource.id)


class Router(_Neutron):
    order = 130
    collection = listings.ROUTERS
    extension = 'router'
    delete_with = 'delete_router'
    fields = ('external_gateway_info',)

    def describe(self, fields: sdk.Json) -> dict[str, ty.Any]:
        gateway = fields['external_gateway_info'] or {}
        return {'needs': base.ids(gateway.get('network_id'))}


class Subnet(_Neutron):
    order = 140
    collection = listings.SUBNETS
    delete_with = 'delete_subnet'
    fields = ('network_id',)
    filters = {'network': 'network_id'}

    def describe(self, fields: sdk.Json) -> dict[str, ty.Any]:
        return dict.fromkeys(
            ('needs', 'serves'), base.ids(fields['network_id']))


class Network(_Neutron):
    order = 150
    collection = listings.NETWORKS
    delete_with = 'delete_network'
    fields = ('router:external',)

    def describe(self, fields: sdk.Json) -> dict[str, ty.Any]:
        return {'stays': 'It is an external network.'} if fields.get(
            'router:external') else {}


class SecurityGroup(_Neutron):
    order = 160
    collection = listings.SECURITY_GROUPS
    extension = 'security-group'
    delete_with = 'delete_security_group'

    def of_project(
        self, project_id: str, known: abc.Sequence[str],
    ) -> base.Resources:
        # Asked for a project's groups, Neutron makes it a default one anew.
        for some in base.batches(known):
            for group in self.list(id=some):
                if group.project_id == project_id:
                    yield group

    def users_of(self, wanted: base.Ids) -> base.Resources:
        """Deleting a group deletes the rules of other groups that name it."""
        for rule in itertools.chain.from_iterable(
            self.services.list(
                listings.SECURITY_GROUP_RULES, remote_group_id=some)
            for some in base.batches(wanted.get(self.name, ()))
        ):
            yield base.Resource(
                self.name, rule['security_group_id'], rule['project_id'],
                needs=base.ids(rule['remote_group_id']))


class Quota(base.Kind):
    order = 220
    immovable = base.Setting.immovable

    def of_all(self) -> base.Resources:
        return (
            base.Resource(self.name, each['project_id'], each['project_id'])
            for each in self.services.list(listings.NETWORK_QUOTAS))

    def get(self, resource_id: str) -> base.Resource | None:
        # Only the list tells a project's own limits from the defaults.
        return next(iter(self.of_project(resource_id, ())), None)

    def delete(self, resource: base.Resource) -> None:
        with self.services.changing('network') as proxy:
            proxy.delete_quota(resource.id)
