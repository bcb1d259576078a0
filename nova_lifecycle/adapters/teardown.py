# SPDX-License-Identifier: Apache-2.0
"""Destroy a server with Nova's own code, but let nothing leak.

Nova logs and ignores a volume, a port or a snapshot that it cannot release,
and then deletes the row that knew of it. So those go first, strictly.
"""

from collections import abc
import contextlib
import typing as ty

from nova.accelerator import cyborg
from nova.compute import utils as compute_utils
from nova import exception
from nova.network import model as network_model
from nova.network import neutron
from nova import objects
from oslo_log import log as logging

from nova_lifecycle.adapters import cinder
from nova_lifecycle.adapters import glance
from nova_lifecycle.adapters.nova import contexts
from nova_lifecycle.adapters.nova import servers
from nova_lifecycle.adapters import types

LOG = logging.getLogger(__name__)

SERVER_ATTRS = [*objects.instance.INSTANCE_DEFAULT_FIELDS, 'flavor']

BlockDevices: ty.TypeAlias = objects.BlockDeviceMappingList


class Failed(Exception):
    """A step failed. The message is ``<what it waits for>: <details>``."""


@contextlib.contextmanager
def _waiting_for(what: str) -> abc.Iterator[None]:
    try:
        yield
    except Failed:
        raise
    except Exception as error:
        LOG.debug('A purge step failed', exc_info=True)
        details = ascii(f'{type(error).__name__}: {error}')[1:-1]
        raise Failed(f'Waiting for {what}: {details}') from error


_NEUTRON = 'the network service (Neutron) to release its ports'


_CINDER = ('the volume service (Cinder) to release its volumes, which needs '
           'credentials in [cinder]')
_GLANCE = ('the image service (Glance) to delete its snapshot, which needs '
           'credentials in [lifecycle_auth]')
_CYBORG = ('the accelerator service (Cyborg) to release its devices, which '
           'needs credentials in [lifecycle_auth]')
_REST = 'its host, Neutron or Placement to release it'

# Cinder ends these by itself, and will then delete the volume.
_BUSY = ('backing-up', 'restoring-backup', 'creating', 'downloading',
         'uploading', 'extending', 'retyping', 'reverting')


def block_devices(
    context: types.Context, instances: abc.Sequence[types.Instance],
) -> dict[str, BlockDevices]:
    uuids = [instance.uuid for instance in instances]
    found = BlockDevices.bdms_by_instance_uuid(context, uuids) if uuids else {}
    return {uuid: BlockDevices(context, objects=list(found.get(uuid, ())))
            for uuid in uuids}


def _volumes(disks: BlockDevices) -> list[objects.BlockDeviceMapping]:
    return [disk for disk in disks if disk.is_volume and disk.volume_id]


def has_volumes(disks: BlockDevices) -> bool:
    return bool(_volumes(disks))


def _ports(context: types.Context, instance: types.Instance) -> list[str]:
    return [port['id'] for port in servers.compute_api().network_api
            .list_ports(context, device_id=instance.uuid)['ports']]


def check_services(
    context: types.Context, instance: types.Instance, disks: BlockDevices,
) -> None:
    """Raise if a service that the purge needs is away. Changes nothing."""
    with _waiting_for(_NEUTRON):
        _ports(context, instance)
    for volume in _volumes(disks):
        with (_waiting_for(_CINDER),
              contextlib.suppress(exception.VolumeNotFound)):
            servers.compute_api().volume_api.get(context, volume.volume_id)
    if image_id := glance.snapshot_id(instance):
        with _waiting_for(_GLANCE):
            glance.ensure_reachable(context, image_id)


def release_unfinished_moves(
    context: types.Context, instance: types.Instance,
) -> None:
    """Free the source host's space, which the move holds, not the server."""
    with _waiting_for('Placement to free the host that it moved from'):
        for migration in objects.MigrationList.get_by_filters(
            context.elevated(), {'instance_uuid': instance.uuid},
        ):
            (servers.compute_api().placementclient
             .delete_allocation_for_instance(
                 context, migration.uuid, 'migration', force=True))


def destroy(
    context: types.Context,
    instance: types.Instance,
    disks: BlockDevices,
    manager: types.ComputeManager | None,
) -> list[str]:
    """Release everything and delete the row. Safe to repeat.

    :param manager: the server's host; None to do without one.
    :returns: the volumes that Cinder would not delete, each with its status.
    """
    api = servers.compute_api()
    volumes = _volumes(disks)
    keeps_ports = any(
        vif['preserve_on_delete'] for vif in instance.get_network_info())
    image_id = glance.snapshot_id(instance)
    accelerated = _has_accelerators(instance)
    if accelerated:
        # Nova has no credentials of its own for Cyborg.
        context = contexts.with_service_auth(context)
    if manager is not None and (
            volumes or keeps_ports or image_id or accelerated):
        # The host must let go of a volume before Cinder does, or the device
        # that it is left with may come to show another tenant's data. And
        # Glance keeps a snapshot for as long as a disk is a clone of it.
        with _waiting_for('its host to destroy the guest'):
            manager.driver.destroy(
                context, instance, instance.get_network_info(),
                manager._get_instance_block_device_info(
                    context, instance, bdms=disks))
    if keeps_ports:
        with _waiting_for(_NEUTRON):
            _unbind_kept_ports(context, instance)
    if accelerated:
        with _waiting_for(_CYBORG):
            cyborg.get_client(context).delete_arqs_for_instance(instance.uuid)
    cinder.mend_attachments(instance, volumes)
    with _waiting_for(_CINDER):
        left = [kept for volume in volumes
                if (kept := _release_volume(context, instance, volume))]
    if image_id:
        with _waiting_for(_GLANCE):
            glance.delete(context, image_id)

    rest = BlockDevices(
        context, objects=[disk for disk in disks if not disk.is_volume])
    with _waiting_for(_REST):
        if manager is not None:
            manager._delete_instance(context, instance, rest)
        else:
            api._local_delete(
                context, instance, rest, 'delete', api._do_delete)
    return left


def _has_accelerators(instance: types.Instance) -> bool:
    return 'accel:device_profile' in instance.flavor.extra_specs or any(
        vif['vnic_type'] in network_model.VNIC_TYPES_ACCELERATOR
        for vif in instance.get_network_info())


def _unbind_kept_ports(
    context: types.Context, instance: types.Instance,
) -> None:
    """Free the ports that the user made, before Nova forgets which those are.

    On a second try it would take them for its own, and delete them.
    """
    network_api = servers.compute_api().network_api
    kept = network_api._get_preexisting_port_ids(instance)
    bound = set(kept).intersection(_ports(context, instance))
    network_api._unbind_ports(
        context, sorted(bound), neutron.get_client(context))
    if left := bound.intersection(_ports(context, instance)):
        raise Failed(
            f'Waiting for {_NEUTRON}: port {min(left)} is still bound')


def _release_volume(
    context: types.Context,
    instance: types.Instance,
    volume: objects.BlockDeviceMapping,
) -> str | None:
    volume_api = servers.compute_api().volume_api
    with contextlib.suppress(exception.VolumeNotFound):
        if volume.attachment_id:
            with contextlib.suppress(exception.VolumeAttachmentNotFound):
                volume_api.attachment_delete(context, volume.attachment_id)
        elif instance.uuid in volume_api.get(
            context, volume.volume_id,
        ).get('attachments', {}):
            # Attached before Cinder had attachment records.
            if connector := compute_utils.get_stashed_volume_connector(
                    volume, instance):
                volume_api.terminate_connection(
                    context, volume.volume_id, connector)
            volume_api.detach(
                context.elevated(), volume.volume_id, instance.uuid)
        if volume.delete_on_termination:
            return _delete_volume(context, instance, volume.volume_id)
    return None


def _delete_volume(
    context: types.Context, instance: types.Instance, volume_id: str,
) -> str | None:
    volume_api = servers.compute_api().volume_api
    try:
        volume_api.delete(context, volume_id)
    except exception.InvalidInput as refusal:
        status = volume_api.get(context, volume_id)['status']
        if status in _BUSY:
            raise
        if status != 'deleting':
            # Snapshots, another attachment, a key that is not ours to delete:
            # no wait will end those.
            LOG.warning('Keeping volume %s, which Cinder will not delete: %s',
                        volume_id, refusal, instance=instance)
            return f'{volume_id} ({status})'
    return None
