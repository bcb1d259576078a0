# SPDX-License-Identifier: Apache-2.0
"""Nova's steps of a shelve and an unshelve, taken one at a time."""

from collections import abc
import contextlib
import copy
import os
import typing as ty

from nova.accelerator import cyborg
from nova import availability_zones
from nova.compute import instance_actions
from nova.compute import task_states
from nova.compute import utils as compute_utils
from nova.compute import vm_states
from nova import exception
from nova.image import glance
from nova.policies import shelve as shelve_policies
from nova.virt import configdrive

from nova_lifecycle.adapters import cinder
from nova_lifecycle.adapters.nova import actions as action_log
from nova_lifecycle.adapters.nova import contexts
from nova_lifecycle.adapters.nova import locks
from nova_lifecycle.adapters.nova import servers
from nova_lifecycle.adapters import placement
from nova_lifecycle.adapters import types
from nova_lifecycle import clock
from nova_lifecycle import conf
from nova_lifecycle import exceptions

#: What Nova keeps in the system_metadata of a shelved server.
NOVA_KEYS = ('shelved_at', 'shelved_image_id', 'shelved_host')

_MAX_NAME_LENGTH = 255

_SHELVING_TASKS = {
    task_states.IMAGE_PENDING_UPLOAD:
        task_states.SHELVING_IMAGE_PENDING_UPLOAD,
    task_states.IMAGE_UPLOADING: task_states.SHELVING_IMAGE_UPLOADING}

#: The columns of a server that is on no host.
NO_HOST: abc.Mapping[str, None] = dict.fromkeys(
    ('host', 'node', 'compute_id', 'launched_on', 'availability_zone'))


class _SafeImages(glance.API):
    """Makes the snapshot of a shelve protected and hidden from the start."""

    def __init__(
        self,
        instance: types.Instance,
        image_id: str,
        before_create: abc.Callable[[], object] = lambda: None,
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
        servers.policy_target(instance),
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


def check_root_disk(instance: types.Instance) -> None:
    """Raise if a snapshot would be of a rescue disk.

    libvirt copies the guest's first disk. If the server was deleted or reset
    while in rescue, that may still be the rescue disk.
    """
    if os.path.exists(os.path.join(
            conf.CONF.instances_path, instance.uuid, 'unrescue.xml')):
        raise exceptions.Conflict(
            'It never left a rescue. Rescue it, and unrescue it.')


def snapshot(
    manager: types.ComputeManager,
    context: types.Context,
    instance: types.Instance,
    image_id: str,
    set_task: abc.Callable[[str], object],
    name: str | None = None,
) -> None:
    """Copy the root disk of a guest that is off, and save nothing of it.

    :param set_task: gets each task state of the upload, and raises to end it.
    """
    check_root_disk(instance)
    compute_utils.create_image(
        context, instance, name or f'{instance.display_name}-shelved',
        'snapshot', _SafeImages(instance, image_id),
        {'user_id': str(instance.user_id)})
    manager.driver.snapshot(
        context, instance, image_id,
        lambda task_state, expected_state=None: set_task(
            _SHELVING_TASKS[task_state]))


def keys_of_shelved(
    instance: types.Instance, image_id: str | None,
) -> dict[str, str | None]:
    """Return the keys that Nova's own shelve would have written."""
    return {
        'shelved_at': clock.now().isoformat(timespec='microseconds'),
        'shelved_image_id': image_id,
        'shelved_host': instance.host,
        'image_base_image_ref': instance.image_ref or ''}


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


def tear_down_trashed(
    manager: types.ComputeManager,
    context: types.Context,
    instance: types.Instance,
) -> None:
    """Do :func:`tear_down`, but leave the server's row as it is."""
    stand_in = instance.obj_clone()

    def save(**expected: object) -> None:
        # The resource tracker had to see it offloaded. Notifications must not.
        if stand_in.host is None:
            stand_in.vm_state = vm_states.SOFT_DELETED

    stand_in.save = save
    tear_down(manager, context, stand_in)


def leave_dead_host(context: types.Context, instance: types.Instance) -> None:
    """Free what other services hold for a server on its host. Repeatable."""
    api = servers.compute_api()
    api.network_api.unbind_ports(
        context, [vif['id'] for vif in instance.get_network_info()],
        detach=False)
    disks = instance.get_bdms()
    cinder.mend_attachments(instance, disks)
    for disk in disks:
        if old := disk.attachment_id:
            # The new one first, which keeps the volume reserved.
            disk.attachment_id = api.volume_api.attachment_create(
                context, disk.volume_id, instance.uuid)['id']
            disk.save()
            with contextlib.suppress(exception.VolumeAttachmentNotFound):
                api.volume_api.attachment_delete(context, old)
    if instance.flavor.extra_specs.get('accel:device_profile'):
        cyborg.get_client(context).delete_arqs_for_instance(instance.uuid)
    placement.release_all(context, instance.uuid)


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
