# SPDX-License-Identifier: Apache-2.0
"""Take ports and volumes from a server that is off, and give them back."""

import typing as ty

from nova.compute import instance_actions
from nova import exception
from nova import objects
from nova.virt import block_device as driver_block_device
from os_brick.initiator import utils as brick_utils

from nova_lifecycle.adapters import cinder
from nova_lifecycle.adapters import neutron
from nova_lifecycle.adapters.nova import actions as action_log
from nova_lifecycle.adapters.nova import servers
from nova_lifecycle.adapters.nova import storage
from nova_lifecycle.adapters import types

#: The fields of a block device mapping that say what is attached, and where.
Volume: ty.TypeAlias = dict[str, ty.Any]
_VOLUME_FIELDS = (
    'volume_id', 'source_type', 'destination_type', 'guest_format',
    'device_type', 'disk_bus', 'boot_index', 'device_name', 'snapshot_id',
    'image_id', 'volume_size', 'volume_type', 'tag')


def volumes(instance: types.Instance) -> list[storage.Mapping]:
    return storage.volumes_of(instance.get_bdms())


def kept_volumes(instance: types.Instance) -> list[storage.Mapping]:
    """Return the volumes that a stock delete would leave available."""
    return [each for each in volumes(instance)
            if not each.delete_on_termination]


def describe(mapping: storage.Mapping) -> Volume:
    return {name: getattr(mapping, name) for name in _VOLUME_FIELDS}


def as_root(instance: types.Instance, volume_id: str) -> Volume:
    return {'volume_id': volume_id, 'source_type': 'volume',
            'destination_type': 'volume', 'device_type': 'disk',
            'boot_index': 0, 'device_name': instance.root_device_name}


def port_tags(
    context: types.Context, instance: types.Instance,
) -> dict[str, str | None]:
    return {vif.uuid: vif.tag for vif in objects.VirtualInterfaceList
            .get_by_instance_uuid(context, instance.uuid)}


def release(
    context: types.Context, instance: types.Instance,
    manager: types.ComputeManager | None,
) -> None:
    """Free what a stock delete would, but for the disks. Safe to repeat."""
    for mapping in kept_volumes(instance):
        if manager and mapping.connection_info:
            disconnect(manager, context, instance, mapping)
        # A move that was cut short may have left a second attachment.
        cinder.mend_attachments(instance, [mapping])
        cinder.release_volume(context, instance, mapping)
        mapping.destroy()
    bound = neutron.forget_lost_ports(context, instance)
    if manager and (cached := instance.get_network_info()):
        manager.driver.unplug_vifs(instance, cached)
    # First, as no other server can have a port while it has such a row.
    objects.VirtualInterface.delete_by_instance_uuid(context, instance.uuid)
    neutron.release_ports(context, instance, bound)


def disconnect(
    manager: types.ComputeManager, context: types.Context,
    instance: types.Instance, mapping: storage.Mapping,
) -> None:
    try:
        volume = manager.volume_api.get(
            context, mapping.volume_id, microversion='3.48')
    except exception.VolumeNotFound:
        return
    with brick_utils.guard_connection(volume):
        driver_block_device.convert_volume(mapping).driver_detach(
            context, instance, manager.volume_api, manager.driver)
    if mapping.attachment_id:
        # Once it is free, the same device may come to be another guest's.
        saved = mapping.obj_clone()
        saved.connection_info = None
        saved.save()


def is_whole(mapping: storage.Mapping) -> bool:
    return bool(mapping.attachment_id or mapping.connection_info)


def reserve(
    context: types.Context, instance: types.Instance, volume: Volume,
    begun: storage.Mapping | None,
) -> None:
    """Give a server a volume, for its host to connect.

    :param begun: the mapping of a try that was cut short.
    :raises cinder.Refused: and then the server has no mapping for it.
    """
    mapping = begun or objects.BlockDeviceMapping(
        context, instance_uuid=instance.uuid, delete_on_termination=False,
        **volume)
    if not begun:
        mapping.create()
    try:
        with cinder.refusals():
            mapping.attachment_id = (
                servers.compute_api().volume_api.attachment_create(
                    context, mapping.volume_id, instance.uuid)['id'])
    except cinder.Refused:
        mapping.destroy()
        raise
    mapping.save()
    cinder.mend_attachments(instance, [mapping])


def awaits_host(instance: types.Instance) -> bool:
    """Whether a guest made now would lack a volume."""
    return bool(instance.host) and not all(
        each.connection_info for each in volumes(instance))


def connect(
    manager: types.ComputeManager, context: types.Context,
    instance: types.Instance,
) -> None:
    """Make ready what the next boot will plug in. Safe to repeat."""
    manager.network_api.setup_instance_network_on_host(
        context, instance, manager.host)
    for mapping in volumes(instance):
        if not mapping.connection_info:
            driver_block_device.convert_volume(mapping).attach(
                context.elevated(), instance, manager.volume_api,
                manager.driver)
        elif manager.volume_api.get(
                context, mapping.volume_id)['status'] == 'attaching':
            manager._complete_volume_attachments(context, [mapping])


def record_ports(
    context: types.Context, instance: types.Instance,
    ports: list[tuple[neutron.Resource, str | None]],
) -> None:
    """Write the rows that keep the order of its ports, and their tags."""
    objects.VirtualInterface.delete_by_instance_uuid(context, instance.uuid)
    for port, tag in ports:
        objects.VirtualInterface(
            context, instance_uuid=instance.uuid, uuid=port['id'], tag=tag,
            address=f'{port["mac_address"]}/{port["id"]}').create()


def detach_port(
    context: types.Context, instance: types.Instance, port_id: str,
    by_host: bool,
) -> None:
    api = servers.compute_api()
    action_log.start(context, instance, instance_actions.DETACH_INTERFACE)
    if by_host:
        api.compute_rpcapi.detach_interface(
            context, instance=instance, port_id=port_id)
    else:
        api.network_api.deallocate_port_for_instance(
            context, instance, port_id)
