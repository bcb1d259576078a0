# SPDX-License-Identifier: Apache-2.0
"""Guests and disks on the hypervisor, for the hosts at each end of a move."""

from collections import abc
import typing as ty

from nova.compute import task_states
from nova import exception
from nova.network import model as network_model
from nova import objects

from nova_lifecycle.adapters import evacuation_servers
from nova_lifecycle.adapters import servers
from nova_lifecycle.adapters import types
from nova_lifecycle import conf

Migration: ty.TypeAlias = ty.Any

_IMAGE_NAMES = {'root': ('disk',), 'ephemeral': ('disk.local', 'disk.eph0')}


def sees_disks(
    manager: types.ComputeManager, instance: types.Instance,
) -> bool:
    driver = manager.driver
    if not driver.instance_on_disk(instance):
        return False
    backend = getattr(driver, 'image_backend', None)
    if backend is None or conf.CONF.libvirt.images_type not in ('rbd', 'lvm'):
        return True
    # libvirt says yes on any rbd host, whatever its cluster, and for LVM
    # whenever the folder of the instance is shared.
    return all(
        any(backend.by_name(instance, name).exists()
            for name in _IMAGE_NAMES[disk])
        for disk in evacuation_servers.own_disks(instance))


def evacuations(
    context: types.Context, host: str, statuses: abc.Sequence[str],
) -> list[Migration]:
    """List the evacuations from a host and to it."""
    return list(objects.MigrationList.get_by_filters(context, {
        'host': host, 'migration_type': 'evacuation', 'status': statuses}))


def was_evacuated(
    context: types.Context, host: str, instance: types.Instance,
) -> bool:
    """Whether the server has left a host that way, or is leaving it."""
    found = objects.MigrationList.get_by_filters(context, {
        'instance_uuid': instance.uuid, 'source_compute': host,
        'migration_type': 'evacuation'})
    now = servers.load(context, instance.uuid, ()) if found else None
    return now is not None and (now.host != host or (
        now.task_state in task_states.rebuild_states and
        any(each.status in ('accepted', 'pre-migrating') for each in found)))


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
    with_disks: bool = False,
) -> None:
    if manager.driver.instance_exists(instance):
        manager.driver.destroy(
            context, instance,
            instance.get_network_info() or network_model.NetworkInfo(),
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
