# SPDX-License-Identifier: Apache-2.0
"""Servers' images in Ceph."""

import contextlib
import os
import re
import typing as ty

from nova.storage import rbd_utils
from oslo_log import log as logging
from oslo_utils import uuidutils

from nova_lifecycle.adapters import glance
from nova_lifecycle.adapters import types
from nova_lifecycle import conf

LOG = logging.getLogger(__name__)

# Nova's name for the snapshot from which it clones an image for Glance.
_DIRECT_SNAPSHOT = re.compile('[0-9a-f]{32}')
_NOTE = 'nova_lifecycle.snapshot.'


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


def note_snapshot(
    manager: types.ComputeManager, context: types.Context,
    instance: types.Instance, image_id: str,
) -> None:
    """Write on a disk which image is about to be cloned from it.

    Once the clone is flat, nothing else leads to it until Glance is told.
    """
    disk = f'{instance.uuid}_disk'
    if disk in (images(manager.driver) or ()):
        clear_unfinished_snapshots(manager, context, instance)
        with rbd_utils.RBDVolumeProxy(rbd_utils.RBDDriver(), disk) as volume:
            volume.metadata_set(_NOTE + image_id, instance.uuid)


def clear_unfinished_snapshots(
    manager: types.ComputeManager, context: types.Context,
    instance: types.Instance, keep: str | None = None,
) -> None:
    """Let a disk that is about to be destroyed go, and leave nothing.

    A host that dies during a direct snapshot leaves a clone, and perhaps a
    protected snapshot. Nova then fails to remove the disk, and says nothing.

    :param keep: an image that is about to be the server's only copy.
    """
    disk = f'{instance.uuid}_disk'
    try:
        if disk in (images(manager.driver) or ()):
            _clear_snapshots(disk)
            _clear_clones(context, instance, disk, keep)
    except Exception:
        LOG.exception('Could not clear the snapshots of %s', disk)


def _clear_clones(
    context: types.Context, instance: types.Instance, disk: str,
    keep: str | None,
) -> None:
    ceph = rbd_utils.RBDDriver()
    with rbd_utils.RBDVolumeProxy(ceph, disk) as volume:
        # Clones inherit the notes, so some may be another server's.
        noted = {key.removeprefix(_NOTE) for key, value
                 in volume.metadata_list()
                 if key.startswith(_NOTE) and value == instance.uuid}
        for image_id in noted - {keep, glance.snapshot_id(instance)}:
            pools = _pools_with(ceph, image_id)
            if pools and glance.exists(context, image_id):
                continue
            for pool in pools:
                LOG.warning('Removing the lost clone %s/%s', pool, image_id)
                # Ceph refuses this while any disk is a clone of it.
                ceph.remove_snap(image_id, 'snap', ignore_errors=True,
                                 pool=pool, force=True)
                ceph.destroy_volume(image_id, pool)
            volume.metadata_remove(_NOTE + image_id)


def _pools_with(ceph: ty.Any, image: str) -> list[str]:
    """Look in each pool that we may read: Nova is not told Glance's."""
    found = []
    absent_or_closed = rbd_utils.rbd.Error, rbd_utils.rados.Error
    with rbd_utils.RADOSClient(ceph) as client:
        for pool in client.cluster.list_pools():
            with (contextlib.suppress(*absent_or_closed),
                  client.cluster.open_ioctx(pool) as ioctx,
                  rbd_utils.rbd.Image(ioctx, image, read_only=True)):
                found.append(pool)
    return found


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
