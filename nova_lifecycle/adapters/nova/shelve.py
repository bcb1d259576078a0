# SPDX-License-Identifier: Apache-2.0
"""Nova's steps of a shelve and an unshelve, taken one at a time."""

from collections import abc
import copy
import typing as ty

from nova.accelerator import cyborg
from nova import availability_zones
from nova.compute import instance_actions
from nova import exception
from nova.image import glance
from nova.policies import shelve as shelve_policies
from nova.virt import configdrive

from nova_lifecycle.adapters.nova import actions as action_log
from nova_lifecycle.adapters.nova import contexts
from nova_lifecycle.adapters.nova import locks
from nova_lifecycle.adapters.nova import servers
from nova_lifecycle.adapters import types
from nova_lifecycle import exceptions

#: What Nova keeps in the system_metadata of a shelved server.
NOVA_KEYS = ('shelved_at', 'shelved_image_id', 'shelved_host')

_MAX_NAME_LENGTH = 255

#: The columns of a server that is on no host.
NO_HOST: abc.Mapping[str, None] = dict.fromkeys(
    ('host', 'node', 'compute_id', 'launched_on', 'availability_zone'))


class _SafeImages(glance.API):
    """Makes the snapshot of a shelve protected and hidden from the start."""

    def __init__(
        self,
        instance: types.Instance,
        image_id: str,
        before_create: abc.Callable[[], object],
    ) -> None:
        super().__init__()
        self._project_id = instance.project_id
        self._image_id = image_id
        self._before_create = before_create

    def create(
        self,
        context: types.Context,
        image_info: dict[str, ty.Any],
        data: ty.Any = None,
    ) -> dict[str, ty.Any]:
        image_info.update(
            id=self._image_id, name=image_info['name'][-_MAX_NAME_LENGTH:],
            protected=True, os_hidden=True)
        if context.is_admin and context.project_id != self._project_id:
            # Nova would share it from the admin's project, and it would not
            # outlive that. The owner's start could not delete it either.
            image_info.update(owner=self._project_id, visibility='private')
            image_info['properties'].pop('instance_owner', None)
        self._before_create()
        return super().create(
            contexts.with_credentials(context), image_info, data)


def can(
    context: types.Context, instance: types.Instance, action: str, fatal: bool,
) -> bool:
    """Check Nova's policy for ``shelve`` or ``unshelve``."""
    return bool(context.can(
        shelve_policies.POLICY_ROOT % action,
        {'user_id': instance.user_id, 'project_id': instance.project_id},
        fatal=fatal))


def zone_of(context: types.Context, instance: types.Instance) -> str:
    return availability_zones.get_host_availability_zone(
        context.elevated(), instance.host)


def shelve(
    context: types.Context,
    instance: types.Instance,
    image_id: str,
    before_create: abc.Callable[[], object],
) -> None:
    """Shelve, saving the object's system_metadata with the task state.

    :param image_id: the id to give the snapshot, if there is to be one.
    :param before_create: called before that snapshot is made.
    """
    api = copy.copy(servers.compute_api())
    api.image_api = _SafeImages(instance, image_id, before_create)
    api.shelve(context, instance)


def unshelve(context: types.Context, instance: types.Instance) -> None:
    """Unshelve, saving the object's system_metadata with the task state."""
    try:
        servers.compute_api().unshelve(context, instance)
    except exception.ExtendedResourceRequestOldCompute as error:
        raise exceptions.Conflict(error.format_message()) from error


def repeat_offload(context: types.Context, instance: types.Instance) -> None:
    """Have the host try a stalled offload again, with this user's token."""
    action_log.start(context, instance, instance_actions.SHELVE_OFFLOAD)
    servers.cast(context, instance, 'shelve_offload_instance',
                 clean_shutdown=False, accel_uuids=[])


def tear_down(
    manager: types.ComputeManager,
    context: types.Context,
    instance: types.Instance,
) -> None:
    """Destroy the guest and its disks, and free all that it holds here."""
    accel_uuids = []
    if instance.flavor.extra_specs.get('accel:device_profile'):
        context = contexts.with_credentials(context)
        accel_uuids = cyborg.get_client(context).get_arq_uuids_for_instance(
            instance)
    with locks.host_lock(instance.uuid):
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
    instance.save()
    manager._update_scheduler_instance_info(context, instance)
