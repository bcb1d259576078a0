# SPDX-License-Identifier: Apache-2.0
"""Stacks and load balancers. They stay, and so does what they own."""

import dataclasses
import re
import typing as ty
from urllib import parse

from nova_lifecycle.adapters import listings
from nova_lifecycle.adapters import sdk
from nova_lifecycle.orphans.projects.kinds import base

# The id of a router's interface, for one, is made of two others.
_UUID = re.compile('[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}')
# Heat lowers it to its own max_nested_stack_depth.
_EVERY_DEPTH = 1000


class Stack(base.Listed):
    order = 10
    collection = listings.STACKS
    owner_field = 'project'

    def describe(self, fields: sdk.Json) -> dict[str, ty.Any]:
        return {
            'name': fields['stack_name'],
            'stays': 'A purge leaves stacks to Heat. Use "openstack stack '
                     'delete", then approve again.'}

    def examine(self, resource: base.Resource) -> base.Resource:
        name = parse.quote(resource.name or '', safe='')
        parts = self.services.get(
            self.collection.service, f'/stacks/{name}/{resource.id}/resources',
            nested_depth=_EVERY_DEPTH)['resources']
        return dataclasses.replace(resource, needs=base.ids(*(
            found for part in parts
            for found in _UUID.findall(part['physical_resource_id'] or ''))))

    def get(self, resource_id: str) -> base.Resource | None:
        # Only the list names the project.
        return next(iter(self.list(id=resource_id)), None)


class LoadBalancer(base.Listed):
    order = 20
    collection = listings.LOAD_BALANCERS

    def describe(self, fields: sdk.Json) -> dict[str, ty.Any]:
        return {
            'needs': base.ids(*(fields.get(f'vip_{part}_id')
                                for part in ('port', 'subnet', 'network')),
                              *fields.get('vip_sg_ids') or ()),
            'stays': 'A purge leaves load balancers to Octavia. Use '
                     '"openstack loadbalancer delete --cascade", then approve '
                     'again.'}
