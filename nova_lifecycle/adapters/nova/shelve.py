# SPDX-License-Identifier: Apache-2.0
"""Ask Nova to shelve and unshelve, and look after the snapshot."""

from collections import abc
import copy
import time
import typing as ty

from nova import availability_zones
from nova.compute import instance_actions
from nova import exception
from nova.image import glance
from nova.policies import shelve as shelve_policies

from nova_lifecycle.adapters.nova import contexts
from nova_lifecycle.adapters.nova import equipment
from nova_lifecycle.adapters.nova import servers
from nova_lifecycle.adapters import types
from nova_lifecycle import conf
from nova_lifecycle import exceptions

#: What Nova keeps in the system_metadata of a shelved server.
NOVA_KEYS = ('shelved_at', 'shelved_image_id', 'shelved_host')

_MAX_NAME_LENGTH = 255

# Glance answers a request to add an RBD snapshot's location at once, and
# leaves the image queued until a task has run. That may wait behind others
# that each hash a whole disk. One that fails leaves it queued for good.
_NOT_YET_ACTIVE = ('queued', 'saving', 'uploading', 'importing')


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
        return super().create(with_credentials(context), image_info, data)


def with_credentials(context: types.Context) -> types.Context:
    """Return a context that Glance accepts: the user's own, if any."""
    return context if context.auth_token else (
        contexts.with_service_auth(context))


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


def stop(context: types.Context, instance: types.Instance) -> None:
    servers.compute_api().stop(context, instance)


def repeat_offload(context: types.Context, instance: types.Instance) -> None:
    """Have the host try a stalled offload again, with this user's token."""
    servers.start_action(context, instance, instance_actions.SHELVE_OFFLOAD)
    with servers.cast_may_be_lost(instance):
        servers.compute_api().compute_rpcapi.shelve_offload_instance(
            context, instance=instance, clean_shutdown=False, accel_uuids=[])


def check_volumes(
    context: types.Context, volume_ids: abc.Iterable[str],
) -> None:
    """Raise unless Cinder answers this context about each volume."""
    for volume_id in volume_ids:
        servers.compute_api().volume_api.get(context, volume_id)


def check_snapshot(context: types.Context, image_id: str) -> None:
    """Raise unless Glance has the snapshot's data, and it could be booted."""
    # The API refuses these too, but the option may be set on computes alone.
    if equipment.images_must_be_signed():
        raise exceptions.Conflict(
            'Hosts boot only signed images, and a snapshot is not signed.')
    deadline = time.monotonic() + conf.CONF.lifecycle.offload_cast_timeout
    while (status := glance.API().get(
        with_credentials(context), image_id, show_deleted=False,
    )['status']) != 'active':
        if status not in _NOT_YET_ACTIVE or time.monotonic() >= deadline:
            raise exceptions.Unavailable(
                f'Its snapshot is {status} in Glance, not active.')
        time.sleep(1)
