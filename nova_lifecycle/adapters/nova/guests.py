# SPDX-License-Identifier: Apache-2.0
"""Guests on this host's hypervisor."""

import contextlib

from nova.compute import power_state
from nova import exception
from nova.network import model as network_model
from nova import objects
from oslo_log import log as logging

from nova_lifecycle.adapters import cinder
from nova_lifecycle.adapters import glance
from nova_lifecycle.adapters.nova import rbd
from nova_lifecycle.adapters.nova import storage
from nova_lifecycle.adapters import types
from nova_lifecycle import states

LOG = logging.getLogger(__name__)


def remove_guest(
    manager: types.ComputeManager,
    context: types.Context,
    instance: types.Instance,
    mappings: storage.Mappings | None = None,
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


def clean_up_as_at_start(
    manager: types.ComputeManager, context: types.Context,
) -> None:
    manager._destroy_evacuated_instances(context, manager._get_nodes(context))


def handle(row_id: int, uuid: str) -> types.Instance:
    """Return as much of a server as a driver needs to find its guest."""
    return objects.Instance(id=row_id, uuid=uuid)


def power_of(
    manager: types.ComputeManager, instance: types.Instance,
) -> int:
    return manager._get_power_state(instance)


def power_off(
    manager: types.ComputeManager,
    context: types.Context,
    instance: types.Instance,
) -> None:
    manager._power_off_instance(context, instance, clean_shutdown=False)


def power_on(
    manager: types.ComputeManager, context: types.Context,
    instance: types.Instance,
) -> None:
    manager._power_on(context, instance)


def has_guest(manager: types.ComputeManager, instance: types.Instance) -> bool:
    return power_of(manager, instance) != power_state.NOSTATE


def shut_down(
    manager: types.ComputeManager,
    context: types.Context,
    instance: types.Instance,
) -> int:
    """Give a guest its time to shut down, and return its power state."""
    power = power_of(manager, instance)
    if power not in (power_state.SHUTDOWN, power_state.NOSTATE):
        with contextlib.suppress(exception.InstanceNotFound):
            manager._power_off_instance(
                context, instance, clean_shutdown=power != power_state.PAUSED)
        power = power_of(manager, instance)
    return power


def remove_files(
    manager: types.ComputeManager, context: types.Context,
    instance: types.Instance,
) -> None:
    """Remove the disks of a server that has no guest on this host."""
    rbd.clear_unfinished_snapshots(manager, context, instance)
    manager.driver.destroy(context, instance, network_model.NetworkInfo())


def remove_folder(
    manager: types.ComputeManager, instance: types.Instance,
) -> None:
    manager.driver.delete_instance_files(instance)


def remove_remains(
    manager: types.ComputeManager, context: types.Context,
    instance: types.Instance, with_disks: bool | None = None,
) -> None:
    """Remove what is here of a server that has left.

    :param with_disks: by default, unless its new host shares them.
    """
    if with_disks is None:
        with_disks = not manager._is_instance_storage_shared(context, instance)
    manager.driver.destroy(context, instance, network_model.NetworkInfo(),
                           destroy_disks=with_disks)


def remove_stale_disks(
    manager: types.ComputeManager, context: types.Context,
    instance: types.Instance, has_own_root: bool = False,
) -> None:
    """A spawn would boot an old copy that it finds, and not the snapshot.

    :param has_own_root: even without a snapshot, as after a rebuild.
    """
    if (has_own_root or glance.snapshot_id(instance)) and storage.sees_disks(
            manager, instance):
        LOG.warning('Removing an old copy of its disks', instance=instance)
        remove_files(manager, context, instance)


def reconnect(
    manager: types.ComputeManager, context: types.Context,
    instance: types.Instance,
) -> None:
    """Take back the ports and volumes of a server that did not leave."""
    manager.network_api.setup_instance_network_on_host(
        context, instance, manager.host)
    manager.network_api.get_instance_nw_info(context, instance)
    if not states.may_be_running(power_of(manager, instance)):
        disks = instance.get_bdms()
        cinder.mend_attachments(instance, disks)
        manager._terminate_volume_connections(context, instance, disks)
        manager._update_volume_attachments(context, instance, disks)
        manager._get_instance_block_device_info(
            context, instance, refresh_conn_info=True, bdms=disks)
        manager._complete_volume_attachments(context, disks)
