# SPDX-License-Identifier: Apache-2.0
"""Guests on this host's hypervisor."""

import contextlib

from nova.compute import power_state
from nova import exception
from nova.network import model as network_model
from nova import objects
from oslo_log import log as logging

from nova_lifecycle.adapters.nova import storage
from nova_lifecycle.adapters import types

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
