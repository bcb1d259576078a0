# SPDX-License-Identifier: Apache-2.0
"""Guests and disks on the hypervisor, for the hosts at each end of a move."""

from collections import abc
import copy
import os
import typing as ty

from nova import exception
from nova.network import model as network_model
from nova import objects
from nova.storage import rbd_utils
from oslo_log import log as logging

from nova_lifecycle.adapters import evacuation_servers
from nova_lifecycle.adapters.nova import servers
from nova_lifecycle.adapters import types
from nova_lifecycle import conf

LOG = logging.getLogger(__name__)

Migration: ty.TypeAlias = ty.Any
Mappings: ty.TypeAlias = abc.Sequence[evacuation_servers.Mapping]

_IMAGE_NAMES = {'root': ('disk',), 'ephemeral': ('disk.local', 'disk.eph0')}


def sees_disks(
    manager: types.ComputeManager, instance: types.Instance,
) -> bool:
    """Whether all of a server's own disks are here. Errors are raised."""
    return bool(_look(
        manager.driver, instance, evacuation_servers.own_disks(instance)))


def look_for_disks(
    manager: types.ComputeManager,
    context: types.Context,
    server_ids: abc.Sequence[str],
) -> dict[str, bool]:
    """Say whose disks this host sees, leaving out those it cannot tell of."""
    instances = servers.load_many(context, server_ids, ('flavor',))
    if not instances:
        return {}
    mappings = objects.BlockDeviceMappingList.bdms_by_instance_uuid(
        context, list(server_ids))
    disks = {each.uuid: evacuation_servers.own_disks(
        each, mappings.get(each.uuid, [])) for each in instances}
    seen = {uuid: True for uuid, own in disks.items() if not own}
    try:
        pool = _rbd_images(manager.driver)
    except Exception:
        LOG.exception('Could not list the images of the RBD pool')
        return seen
    for each in instances:
        answer = _try_to_look(manager, each, disks[each.uuid], pool)
        if answer is not None:
            seen[each.uuid] = answer
    return seen


def surely_sees_disks(
    manager: types.ComputeManager,
    instance: types.Instance,
    mappings: Mappings,
) -> bool:
    return bool(_try_to_look(
        manager, instance, evacuation_servers.own_disks(instance, mappings)))


def _try_to_look(
    manager: types.ComputeManager,
    instance: types.Instance,
    disks: abc.Sequence[str],
    pool: frozenset[str] | None = None,
) -> bool | None:
    try:
        return not disks or _look(manager.driver, instance, disks, pool)
    except Exception:
        LOG.exception('Could not look for its disks', instance=instance)
        return None


def _rbd_images(driver: ty.Any) -> frozenset[str] | None:
    """List the pool, as Nova connects anew for each image that it checks."""
    if not hasattr(driver, 'image_backend') or (
            conf.CONF.libvirt.images_type != 'rbd'):
        return None
    with rbd_utils.RADOSClient(rbd_utils.RBDDriver()) as client:
        return frozenset(rbd_utils.RbdProxy().list(client.ioctx))


def _look(
    driver: ty.Any,
    instance: types.Instance,
    disks: abc.Sequence[str],
    pool: frozenset[str] | None = None,
) -> bool | None:
    """Return None for a part, which a rebuild might destroy."""
    on_disk = bool(driver.instance_on_disk(instance))
    if not hasattr(driver, 'image_backend'):
        return on_disk
    # libvirt says yes on any rbd host, and for a folder with no disk in it.
    # It says no for a folder that it cannot reach, or write to.
    kind = conf.CONF.libvirt.images_type

    def exists(name: str) -> bool:
        image = driver.image_backend.by_name(instance, name)
        if pool is not None:
            return image.rbd_name in pool
        return image.exists() or (kind != 'rbd' and _is_there(image.path))

    if not on_disk and _is_there(
            os.path.join(conf.CONF.instances_path, instance.uuid)):
        LOG.warning('Cannot write to its folder', instance=instance)
        return None
    if not on_disk and kind != 'lvm':
        return False
    found = [any(map(exists, _IMAGE_NAMES[disk])) for disk in disks]
    if on_disk and all(found):
        return True
    if any(found):
        LOG.warning('Only a part of its files is here', instance=instance)
        return None
    return False


def _is_there(path: str) -> bool:
    """Unlike ``os.path.exists``, raise for a stale or forbidden path."""
    try:
        os.stat(path)
    except FileNotFoundError:
        return False
    return True


class _Keyless:
    """Stands in for the driver, to define a stopped guest without its keys.

    That definition never runs: a start makes the guest anew from the stored
    connections, with the token of whoever starts it.
    """

    def __init__(self, driver: ty.Any) -> None:
        self._driver = driver

    def __getattr__(self, name: str) -> ty.Any:
        return getattr(self._driver, name)

    def spawn(self, *args: ty.Any, **kwargs: ty.Any) -> None:
        if not kwargs.get('power_on', True):
            info = kwargs['block_device_info']
            kwargs['block_device_info'] = {
                **info, 'block_device_mapping': list(
                    map(self._locked, info['block_device_mapping']))}
        self._driver.spawn(*args, **kwargs)

    @staticmethod
    def _locked(volume: ty.Any) -> ty.Any:
        if not evacuation_servers.is_encrypted(volume['connection_info']):
            return volume
        volume = copy.copy(volume)
        volume['connection_info'] = copy.deepcopy(volume['connection_info'])
        volume['connection_info']['data']['encrypted'] = False
        # The stored connection has to go on saying that it is encrypted.
        volume.save = lambda: None
        return volume


def without_keys(
    manager: types.ComputeManager, mappings: Mappings,
) -> types.ComputeManager:
    """Return a manager that needs no key to receive a server stopped."""
    if evacuation_servers.has_encrypted_volume(mappings):
        manager = copy.copy(manager)
        manager.driver = _Keyless(manager.driver)
    return manager


def mappings_of(context: types.Context, instance: types.Instance) -> Mappings:
    return objects.BlockDeviceMappingList.get_by_instance_uuid(
        context, instance.uuid)


def evacuations(
    context: types.Context, host: str, statuses: abc.Sequence[str],
) -> list[Migration]:
    """List the evacuations from a host and to it."""
    return list(objects.MigrationList.get_by_filters(context, {
        'host': host, 'migration_type': 'evacuation', 'status': statuses}))


def is_latest_here(
    context: types.Context, host: str, migration: Migration,
) -> bool:
    """Whether no later move of any kind has involved this host."""
    return migration.id == max(
        each.id for each in objects.MigrationList.get_by_filters(
            context, {'host': host, 'instance_uuid': migration.instance_uuid}))


def status_of(context: types.Context, migration_id: int) -> str | None:
    """Return None for the record of a deleted server."""
    try:
        migration = objects.Migration.get_by_id(context, migration_id)
    except exception.MigrationNotFound:
        return None
    return None if migration.deleted else migration.status


def remove_guest(
    manager: types.ComputeManager,
    context: types.Context,
    instance: types.Instance,
    mappings: Mappings | None = None,
    with_disks: bool = False,
) -> None:
    """Destroy a guest, and disconnect this host from its volumes.

    :param mappings: as this host attached them, if that is still known. The
        stored ones name the connections of the last host to be tried.
    """
    if manager.driver.instance_exists(instance):
        manager.driver.destroy(
            context, instance,
            instance.get_network_info() or network_model.NetworkInfo(),
            block_device_info=manager._get_instance_block_device_info(
                context, instance, bdms=mappings),
            destroy_disks=with_disks)


def release_room(
    manager: types.ComputeManager, context: types.Context, server_id: str,
) -> None:
    for node_id in manager._get_nodes(context):
        manager.reportclient.remove_provider_tree_from_instance_allocation(
            context, server_id, node_id)


def clean_up_as_at_start(
    manager: types.ComputeManager, context: types.Context,
) -> None:
    manager._destroy_evacuated_instances(context, manager._get_nodes(context))
