# SPDX-License-Identifier: Apache-2.0
"""The compute manager's steps of a shelve, taken one at a time."""

from collections import abc
import contextlib
import typing as ty

from nova.accelerator import cyborg
from nova.compute import power_state
from nova import exception
from nova.virt import configdrive
from oslo_concurrency import lockutils

from nova_lifecycle.adapters.nova import delete as nova_delete
from nova_lifecycle.adapters.nova import servers
from nova_lifecycle.adapters.nova import shelve
from nova_lifecycle.adapters import types
from nova_lifecycle import clock

Busy = lockutils.AcquireLockFailedException

#: The columns of a server that is on no host.
NO_HOST: abc.Mapping[str, None] = dict.fromkeys(
    ('host', 'node', 'compute_id', 'launched_on', 'availability_zone'))


def offload_lock(
    uuid: str, blocking: bool = True,
) -> contextlib.AbstractContextManager[ty.Any]:
    """Held for a whole offload or start, around Nova's own lock.

    :raises Busy: if it is taken, and ``blocking`` is false.
    """
    return lockutils.lock(f'lifecycle-offload-{uuid}', blocking=blocking)


def scheduling_lock(
    uuid: str, blocking: bool = True,
) -> contextlib.AbstractContextManager[ty.Any]:
    """Held by a conductor that schedules a start, against its own sweep."""
    return lockutils.lock(f'lifecycle-schedule-{uuid}', blocking=blocking)


def has_guest(manager: types.ComputeManager, instance: types.Instance) -> bool:
    return nova_delete.guest_power_state(manager, instance) != power_state.NOSTATE


def shut_down(
    manager: types.ComputeManager,
    context: types.Context,
    instance: types.Instance,
) -> int:
    """Give a guest its time to shut down, and return its power state."""
    power = nova_delete.guest_power_state(manager, instance)
    if power not in (power_state.SHUTDOWN, power_state.NOSTATE):
        with contextlib.suppress(exception.InstanceNotFound):
            manager._power_off_instance(
                context, instance, clean_shutdown=power != power_state.PAUSED)
        power = nova_delete.guest_power_state(manager, instance)
    return power


def tear_down(
    manager: types.ComputeManager,
    context: types.Context,
    instance: types.Instance,
) -> None:
    """Destroy the guest and its disks, and free all that it holds here."""
    accel_uuids = []
    if instance.flavor.extra_specs.get('accel:device_profile'):
        context = shelve.with_credentials(context)
        accel_uuids = cyborg.get_client(context).get_arq_uuids_for_instance(
            instance)
    with servers.host_lock(instance.uuid):
        manager._shelve_offload_instance(
            context, instance, clean_shutdown=False, accel_uuids=accel_uuids)


def free_devices(
    manager: types.ComputeManager,
    context: types.Context,
    instance: types.Instance,
) -> None:
    """Free PCI devices that a restart left to a server on no host."""
    manager.rt.free_pci_device_claims_for_instance(context, instance)
    manager.rt.free_pci_device_allocations_for_instance(context, instance)


def columns_before_spawn(instance: types.Instance) -> dict[str, ty.Any]:
    """Return what Nova overwrites for an unshelve, and puts back after it."""
    columns = {}
    if image_ref := instance.system_metadata.get('image_base_image_ref'):
        columns['image_ref'] = image_ref
    if instance.key_name and not instance.key_data and instance.keypairs:
        columns['key_data'] = instance.keypairs[0].public_key
    return columns


def record_spawn(
    manager: types.ComputeManager,
    context: types.Context,
    instance: types.Instance,
) -> None:
    """Record what is left to record of a guest that was found spawned."""
    configdrive.update_instance(instance)
    instance.launched_at = clock.now()
    instance.save()
    manager._update_scheduler_instance_info(context, instance)
