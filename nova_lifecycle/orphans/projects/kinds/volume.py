# SPDX-License-Identifier: Apache-2.0
"""Cinder's backups, snapshots, volumes and quotas."""

import typing as ty

from nova_lifecycle.adapters import listings
from nova_lifecycle.adapters import sdk
from nova_lifecycle.orphans.projects.kinds import base

# Cinder ends these by itself.
_PASSING = ('creating', 'deleting', 'backing-up', 'restoring', 'uploading',
            'restoring-backup', 'downloading', 'extending', 'retyping',
            'reverting')


def _busy(fields: sdk.Json) -> str | None:
    return fields['status'] if fields['status'] in _PASSING else None


class Backup(base.Listed):
    order = 50
    collection = listings.BACKUPS
    owner_field = 'os-backup-project-attr:project_id'
    delete_with = 'delete_backup'
    immovable = 'Cinder cannot give a backup to another project.'

    def describe(self, fields: sdk.Json) -> dict[str, ty.Any]:
        return {'busy': _busy(fields)}


class Snapshot(base.Listed):
    order = 60
    collection = listings.SNAPSHOTS
    owner_field = 'os-extended-snapshot-attributes:project_id'
    delete_with = 'delete_snapshot'
    immovable = 'Its volume stays.'

    def describe(self, fields: sdk.Json) -> dict[str, ty.Any]:
        return {'needs': base.ids(fields['volume_id']), 'busy': _busy(fields)}

    def users_of(self, wanted: base.Ids) -> base.Resources:
        # Cinder's filter takes one id, so this is cheaper than a call each.
        return self.list() if wanted.get('volume') else ()


class Volume(base.Listed):
    order = 70
    collection = listings.VOLUMES
    owner_field = 'os-vol-tenant-attr:tenant_id'
    delete_with = 'delete_volume'

    def describe(self, fields: sdk.Json) -> dict[str, ty.Any]:
        # Glance's Cinder store may keep an image in its owner's project.
        image = fields.get('metadata', {}).get('glance_image_id')
        return {
            'serves': base.ids(image, *(
                each['server_id'] or f'host {each.get("host_name")}'
                for each in fields['attachments'])),
            'busy': _busy(fields)}

    def users_of(self, wanted: base.Ids) -> base.Resources:
        return filter(None, map(self.get, wanted.get(base.TAKEN, ())))


class Quota(base.Setting):
    order = 210
    scanned = False

    def get(self, resource_id: str) -> base.Resource | None:
        own, default = (
            self.services.get(
                'block-storage', f'/os-quota-sets/{resource_id}{suffix}',
            )['quota_set'] for suffix in ('', '/defaults'))
        differs = any(default.get(name, limit) != limit
                      for name, limit in own.items())
        return self.resource(resource_id) if differs else None

    def delete(self, resource: base.Resource) -> None:
        with self.services.changing('block-storage') as proxy:
            proxy.revert_quota_set(resource.id)
