# SPDX-License-Identifier: Apache-2.0
"""Servers' images in Ceph."""

import os
import re
import typing as ty

from nova.storage import rbd_utils
from oslo_log import log as logging
from oslo_utils import uuidutils

from nova_lifecycle.adapters import types
from nova_lifecycle import conf

LOG = logging.getLogger(__name__)

# Nova's name for the snapshot from which it clones an image for Glance.
_DIRECT_SNAPSHOT = re.compile('[0-9a-f]{32}')


def images(driver: ty.Any) -> frozenset[str] | None:
    """List the pool, as Nova connects anew for each image that it checks."""
    if not hasattr(driver, 'image_backend') or (
            conf.CONF.libvirt.images_type != 'rbd'):
        return None
    with rbd_utils.RADOSClient(rbd_utils.RBDDriver()) as client:
        return frozenset(rbd_utils.RbdProxy().list(client.ioctx))


def has_images(manager: types.ComputeManager, uuid: str) -> bool:
    return any(name.startswith(uuid) for name in images(manager.driver) or ())


def folders_without_guest(manager: types.ComputeManager) -> set[str]:
    """List them, where they hold no disk and no other host shares them."""
    if not (conf.CONF.libvirt.images_type == 'rbd' and
            conf.CONF.workarounds.ensure_libvirt_rbd_instance_dir_cleanup):
        return set()
    return set(filter(
        uuidutils.is_uuid_like, os.listdir(conf.CONF.instances_path),
    )) - set(manager.driver.list_instance_uuids())


def clear_unfinished_snapshots(
    manager: types.ComputeManager, uuid: str,
) -> None:
    """Let a disk that is about to be destroyed go.

    A host that dies during a direct snapshot leaves a protected snapshot and
    half a clone. Nova then fails to remove the disk, and says nothing.
    """
    disk = f'{uuid}_disk'
    try:
        if disk in (images(manager.driver) or ()):
            _clear_snapshots(disk)
    except Exception:
        LOG.exception('Could not clear the snapshots of %s', disk)


def _clear_snapshots(disk: str) -> None:
    ceph = rbd_utils.RBDDriver()
    for snapshot in filter(_DIRECT_SNAPSHOT.fullmatch, _snapshots(ceph, disk)):
        with rbd_utils.RBDVolumeProxy(
                ceph, disk, snapshot=snapshot, read_only=True) as parent:
            clones = parent.list_children()
        # A finished image has a snapshot, and is not ours to remove.
        if any(_snapshots(ceph, name, pool) for pool, name in clones):
            continue
        LOG.warning('Removing the unfinished snapshot %s@%s', disk, snapshot)
        for pool, name in clones:
            ceph.destroy_volume(name, pool)
        ceph.remove_snap(disk, snapshot, force=True)


def _snapshots(ceph: ty.Any, image: str, pool: str | None = None) -> list[str]:
    with rbd_utils.RBDVolumeProxy(ceph, image, pool, read_only=True) as volume:
        return [each['name'] for each in volume.list_snaps()]
