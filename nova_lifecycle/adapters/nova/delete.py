# SPDX-License-Identifier: Apache-2.0
"""Nova's steps for deleting and restoring a server, taken one at a time.

Nova logs and ignores a volume, port, snapshot or allocation that it cannot
release, and then deletes the row that knew of it. So those go first.
"""

from collections import abc
import contextlib

from nova.accelerator import cyborg
from nova.compute import instance_actions
from nova.compute import utils as compute_utils
from nova import exception
from nova.network import model as network_model
from nova import objects
from nova.policies import deferred_delete
from oslo_log import log as logging

from nova_lifecycle.adapters import cinder
from nova_lifecycle.adapters import glance
from nova_lifecycle.adapters import neutron
from nova_lifecycle.adapters.nova import actions as action_log
from nova_lifecycle.adapters.nova import contexts
from nova_lifecycle.adapters.nova import protection
from nova_lifecycle.adapters.nova import rpc
from nova_lifecycle.adapters.nova import servers
from nova_lifecycle.adapters.nova import storage
from nova_lifecycle.adapters import placement
from nova_lifecycle.adapters import types

LOG = logging.getLogger(__name__)

SERVER_ATTRS = [*objects.instance.INSTANCE_DEFAULT_FIELDS, 'flavor']

_NEUTRON = 'the network service (Neutron) to release its ports'
_CINDER = ('the volume service (Cinder) to release its volumes, which needs '
           'credentials in [cinder]')
_GLANCE = ('the image service (Glance) to delete its snapshot, which needs '
           'credentials in [lifecycle_auth]')
_CYBORG = ('the accelerator service (Cyborg) to release its devices, which '
           'needs credentials in [lifecycle_auth]')
_REST = 'its host, Neutron or Placement to release it'


def delete_now(
    context: types.Context, instance: types.Instance, force: bool,
) -> None:
    api = servers.compute_api()
    with protection.deleting(context, instance):
        (api.force_delete if force else api.delete)(context, instance)


def may_force(context: types.Context, instance: types.Instance) -> bool:
    return bool(context.can(
        deferred_delete.BASE_POLICY_NAME % 'force',
        servers.policy_target(instance),
        fatal=False))


def write_mapping(context: types.Context, uuid: str, deleted: bool) -> None:
    """Tell the API database, which counts quota and stands in for a cell."""
    servers.compute_api()._update_queued_for_deletion(context, uuid, deleted)


def mappings_deleted(
    context: types.Context, uuids: list[str],
) -> dict[str, bool]:
    return {
        mapping.instance_uuid: mapping.queued_for_delete
        for mapping in objects.InstanceMappingList.get_by_instance_uuids(
            context, uuids)
        if 'queued_for_delete' in mapping}


def record_soft_delete(
    context: types.Context, instance: types.Instance, by_host: bool,
) -> None:
    action_log.start(context, instance, instance_actions.DELETE)
    write_mapping(context, instance.uuid, deleted=True)
    if not by_host:
        # Nova's own notifications, which the host would have sent.
        with compute_utils.notify_about_instance_delete(
            servers.compute_api().notifier, context, instance, 'soft_delete',
        ):
            LOG.info('Moved to the trash in the database', instance=instance)


def cast_terminate(context: types.Context, instance: types.Instance) -> None:
    if image_id := glance.snapshot_id(instance):
        # A compute without the plugin counts on the API for this.
        try:
            glance.delete(context, image_id)
        except Exception as error:
            LOG.warning('Left snapshot %s for the host to delete: %s',
                        image_id, error, instance=instance)
    servers.cast(
        context, instance, 'terminate_instance', bdms=instance.get_bdms())


class Failed(Exception):
    """A step failed. The message is ``<what it waits for>: <details>``."""


@contextlib.contextmanager
def _waiting_for(what: str) -> abc.Iterator[None]:
    try:
        yield
    except Exception as error:
        LOG.debug('A purge step failed', exc_info=True)
        details = ascii(f'{type(error).__name__}: {error}')[1:-1]
        raise Failed(f'Waiting for {what}: {details}') from error


def check_services(
    context: types.Context, instance: types.Instance,
    disks: storage.BlockDevices,
) -> None:
    """Raise if a service that the purge needs is away. Changes nothing."""
    with _waiting_for(_NEUTRON):
        neutron.ports(context, instance)
    for volume in storage.volumes_of(disks):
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
            placement.release_all(context, migration.uuid, 'migration')


def destroy(
    context: types.Context,
    instance: types.Instance,
    disks: storage.BlockDevices,
    manager: types.ComputeManager | None,
) -> list[str]:
    """Release everything and delete the row. Safe to repeat.

    :param manager: the server's host; None to do without one.
    :returns: the volumes that Cinder would not delete, each with its status.
    """
    api = servers.compute_api()
    volumes = storage.volumes_of(disks)
    keeps_ports = any(
        vif['preserve_on_delete'] for vif in instance.get_network_info())
    image_id = glance.snapshot_id(instance)
    accelerated = _has_accelerators(instance)
    if accelerated:
        # Nova has no credentials of its own for Cyborg.
        context = contexts.with_service_auth(context)
    if keeps_ports:
        with _waiting_for(_NEUTRON):
            neutron.forget_lost_ports(context, instance)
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
            neutron.unbind_kept_ports(context, instance)
    if accelerated:
        with _waiting_for(_CYBORG):
            cyborg.get_client(context).delete_arqs_for_instance(instance.uuid)
    cinder.mend_attachments(instance, volumes)
    with _waiting_for(_CINDER):
        left = [kept for volume in volumes
                if (kept := cinder.release_volume(context, instance, volume))]
    if image_id:
        with _waiting_for(_GLANCE):
            glance.delete(context, image_id)

    rest = storage.BlockDevices(
        context, objects=[disk for disk in disks if not disk.is_volume])
    with _waiting_for(_REST):
        placement.release_all(context, instance.uuid)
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


@rpc.near_database('mark_mapping_deleted')
def _write_mapping_deleted(context: types.Context, server_id: str) -> None:
    write_mapping(context, server_id, deleted=True)


def record_failed_restore(
    context: types.Context, instance: types.Instance,
) -> None:
    """Stop counting the server against quota, where the API database does."""
    try:
        _write_mapping_deleted(context, instance.uuid)
    except Exception as error:
        # A cell's conductor may have no way to the API database. The top
        # conductor's sweep then mends the mapping.
        LOG.warning('Could not write its mapping: %s', error,
                    instance=instance)
