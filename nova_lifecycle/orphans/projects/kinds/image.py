# SPDX-License-Identifier: Apache-2.0
"""Glance's images."""

import dataclasses
import typing as ty

from nova_lifecycle.adapters import listings
from nova_lifecycle.adapters import sdk
from nova_lifecycle.orphans.projects.kinds import base
from nova_lifecycle.stop import service as stop

PROTECTED = 'It is protected.'


class Image(base.Listed):
    order = 80
    collection = listings.IMAGES
    owner_field = 'owner'
    delete_with = 'delete_image'

    def describe(self, fields: sdk.Json) -> dict[str, ty.Any]:
        return {
            'needs': base.ids(
                fields.get('kernel_id'), fields.get('ramdisk_id')),
            'stays': {'public': 'It is public.',
                      'community': 'It is a community image.',
                      }.get(fields['visibility'])}

    def examine(self, resource: base.Resource) -> base.Resource:
        if resource.stays:
            return resource
        if stop.recorded_snapshots(self.context, 1, image_id=resource.id):
            # Its protection is ours, and its own sweep deletes it.
            return dataclasses.replace(
                resource, busy='the snapshot of an offloaded server')
        return dataclasses.replace(resource, stays=self._why_stay(resource))

    def _why_stay(self, image: base.Resource) -> str | None:
        # "shared" is Glance's default, and means nothing without a member.
        if image.fields['visibility'] == 'shared':
            for member in self.services.get(
                self.collection.service, f'/images/{image.id}/members',
            )['members']:
                if member['member_id'] != image.project_id:
                    return f'It is shared with project {member["member_id"]}.'
        return PROTECTED if image.fields.get('protected') else None
