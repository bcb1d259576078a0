# SPDX-License-Identifier: Apache-2.0
"""Nova's steps of a rebuild, and what a rebuild changes besides the disk."""

from collections import abc
import contextlib
import copy
import typing as ty

from nova.compute import vm_states
from nova import exception
from nova import objects
from nova import utils as nova_utils

from nova_lifecycle.adapters import glance
from nova_lifecycle.adapters.nova import contexts
from nova_lifecycle.adapters.nova import hostless
from nova_lifecycle.adapters.nova import rows
from nova_lifecycle.adapters.nova import servers
from nova_lifecycle.adapters.nova import shelve
from nova_lifecycle.adapters import types
from nova_lifecycle import exceptions

#: A server's image, key pair, user data and so on, in plain types.
Settings: ty.TypeAlias = dict[str, ty.Any]

_OF_THE_DISK = (
    'image_ref', 'kernel_id', 'ramdisk_id', 'key_name', 'key_data',
    'user_data', 'os_type', 'architecture', 'vm_mode', 'auto_disk_config',
    'config_drive')
# An undo leaves these, as other things may have come to rely on the new ones.
_NAMES = ('display_name', 'display_description', 'hostname', 'access_ip_v4',
          'access_ip_v6')
_KEY_PAIR = ('name', 'user_id', 'fingerprint', 'public_key', 'type')


def load(context: types.Context, uuid: str) -> types.Instance:
    """Find a server as Nova's rebuild does, past the hooks that may refuse."""
    contexts.note_action(context, 'rebuild')
    return servers.compute_api().get(context, uuid, expected_attrs=[
        'flavor', 'numa_topology', 'trusted_certs', 'pci_requests',
        'pci_devices', 'resources', 'migration_context'])


def settings_of(instance: types.Instance) -> Settings:
    certs = instance.trusted_certs
    return {
        'columns': {name: instance[name] for name in _OF_THE_DISK},
        'names': {name: instance[name] and str(instance[name])
                  for name in _NAMES},
        'keys': {**_image_keys(instance), **(
            {'image_base_image_ref': instance.image_ref}
            if instance.image_ref else {})},
        'metadata': dict(instance.metadata),
        'key_pairs': [
            {name: getattr(each, name) for name in _KEY_PAIR if name in each}
            for each in instance.keypairs],
        'certs': list(certs.ids) if certs else None,
    }


def image_of(settings: Settings) -> str | None:
    return settings['columns']['image_ref'] or None


def _image_keys(instance: types.Instance) -> dict[str, str]:
    return {key: value for key, value in instance.system_metadata.items()
            if key.startswith(nova_utils.SM_IMAGE_PROP_PREFIX)}


def changes_for(
    instance: types.Instance, settings: Settings, with_names: bool,
) -> tuple[rows.Keys, dict[str, ty.Any]]:
    """Return the keys and the columns that put settings back."""
    names = settings['names'] if with_names else {}
    return ({**dict.fromkeys(_image_keys(instance)), **settings['keys']},
            {**settings['columns'], **names})


def put_back_rest(
    context: types.Context, uuid: str, settings: Settings,
) -> None:
    """Write what is outside the server's row. Safe to repeat."""
    # Read without its system_metadata, which a save might write whole.
    if instance := servers.load(context, uuid, ['metadata']):
        instance.metadata = settings['metadata']
        instance.keypairs = objects.KeyPairList(objects=[
            objects.KeyPair(**each) for each in settings['key_pairs']])
        instance.trusted_certs = settings['certs'] and objects.TrustedCerts(
            ids=settings['certs'])
        instance.save()


def tell_scheduler(context: types.Context, instance: types.Instance) -> None:
    """Have the server's later moves ask for the image that it has now."""
    spec = objects.RequestSpec.get_by_instance_uuid(context, instance.uuid)
    spec.image = objects.ImageMeta.from_instance(instance)
    spec.save()


def casting_with(api: ty.Any, cast: abc.Callable[..., object]) -> ty.Any:
    """Return a compute API whose rebuild ends in this function."""
    return hostless.api_with(
        api, compute_task_api=hostless.doing(rebuild_instance=cast))


@contextlib.contextmanager
def refusals(copy_id: str) -> abc.Iterator[None]:
    """Do for an undo what Nova's controller does for a rebuild."""
    try:
        with glance.answering():
            yield
    except exception.CinderConnectionFailed as error:
        raise exceptions.Unavailable(
            'The volume service is not answering. Try again later.') from error
    except exception.ImageNotFound as error:
        raise exceptions.NoUndo(
            f'The image of copy {copy_id} has been deleted from Glance.',
        ) from error
    except (exception.InstanceIsLocked, exception.InstanceInvalidState):
        raise
    except (exception.Invalid, exception.NotSupported) as error:
        raise exceptions.Conflict(error.format_message()) from error


def without_host(api: ty.Any, instance: types.Instance) -> ty.Any:
    """Return a compute API that rebuilds an offloaded server."""
    def record(*args: ty.Any) -> None:
        api._record_action_start(*args)
        # Nova goes on to name its host for the scheduler, which is not asked.
        servers.mirror(instance, {'host': '', 'node': ''})

    def cast(context: types.Context, **args: ty.Any) -> None:
        servers.mirror(instance, {'host': None, 'node': None})
        api.compute_task_api.rebuild_instance(context, **args)

    return hostless.api_with(
        casting_with(api, cast), _record_action_start=record,
        _check_volume_status=hostless.check_volumes)


def for_a_copy(api: ty.Any) -> ty.Any:
    """Return a compute API that takes the image of a disk that is full."""
    def get_image(context: types.Context, image_id: str) -> ty.Any:
        # With its own tables, a qcow2 file can be larger than its disk.
        return image_id, {**api._get_image(context, image_id)[1], 'size': 0}

    return hostless.api_with(api, _get_image=get_image)


def keep_root_disk(
    manager: types.ComputeManager, context: types.Context,
    instance: types.Instance, before: Settings, image_id: str, name: str,
) -> None:
    """Copy the local disk of a guest that is off, and save nothing of it."""
    old = instance.obj_clone()
    keys, columns = changes_for(old, before, with_names=False)
    servers.mirror(old, columns, keys)
    shelve.snapshot(manager, context, old, image_id, lambda task: None, name)


class _FromCopy:
    """Stands in for the driver, to make a disk as an unshelve does.

    That disk does not depend on the copy, which is deleted at its deadline.
    """

    def __init__(self, driver: ty.Any) -> None:
        self._driver = driver

    def __getattr__(self, name: str) -> ty.Any:
        return getattr(self._driver, name)

    def spawn(
        self, context: types.Context, instance: types.Instance,
        image: objects.ImageMeta, *args: ty.Any, **kwargs: ty.Any,
    ) -> None:
        stand_ins = {'vm_state': vm_states.SHELVED_OFFLOADED,
                     'image_ref': image.id, 'trusted_certs': None}
        true = {name: instance[name] for name in stand_ins}
        servers.mirror(instance, stand_ins)
        try:
            self._driver.spawn(context, instance, image, *args, **kwargs)
        finally:
            servers.mirror(instance, true)


def from_copy(manager: types.ComputeManager) -> types.ComputeManager:
    manager = copy.copy(manager)
    manager.driver = _FromCopy(manager.driver)
    return manager
