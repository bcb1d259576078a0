# SPDX-License-Identifier: Apache-2.0
"""Copy a server's root volume to an image, and write an image over it.

Cinder uploads only a volume that is free, and not every backend clones one
that is in use. So the server lets go of the volume for the upload.
"""

from collections import abc
import time

from nova import exception
from nova.volume import cinder as nova_cinder

from nova_lifecycle.adapters import cinder
from nova_lifecycle.adapters import glance
from nova_lifecycle.adapters.nova import attachments
from nova_lifecycle.adapters.nova import servers
from nova_lifecycle.adapters.nova import storage
from nova_lifecycle.adapters import types
from nova_lifecycle import exceptions

_POLL_SECONDS = 1
_AT_WORK = ('uploading', 'downloading')
_IMAGE_KEYS = ('image_id', 'image_name')


def of(instance: types.Instance) -> storage.Mapping | None:
    root = instance.get_bdms().root_bdm()
    return root if root and root.is_volume else None


def _status(root: storage.Mapping) -> str:
    return servers.compute_api().volume_api.get(
        root.obj_context, root.volume_id)['status']


def is_at_work(root: storage.Mapping) -> bool:
    return _status(root) in _AT_WORK


def _wait(root: storage.Mapping, go_on: abc.Callable[[], object]) -> str:
    while (status := _status(root)) in _AT_WORK:
        go_on()
        time.sleep(_POLL_SECONDS)
    return status


def upload(
    manager: types.ComputeManager | None, context: types.Context,
    instance: types.Instance, root: storage.Mapping, name: str,
    go_on: abc.Callable[[], object],
) -> str:
    """Return the image's id. :func:`take_back` has to follow, even a failure.

    :param go_on: called while it waits, and raises to give up.
    """
    volume_api = servers.compute_api().volume_api
    client = nova_cinder.cinderclient(context, '3.1')
    if not root.attachment_id or volume_api.get(
            context, root.volume_id)['multiattach']:
        raise exceptions.Conflict(
            f'Its root volume {root.volume_id} is multi-attach, or was '
            f'attached before Cinder had attachment records.')
    if manager and root.connection_info:
        attachments.disconnect(manager, context, instance, root)
    cinder.mend_attachments(instance, [root])
    volume_api.attachment_delete(context, root.attachment_id)
    _response, body = client.volumes.upload_to_image(
        root.volume_id, False, name, 'bare', 'raw', 'private', True)
    image_id: str = body['os-volume_upload_image']['image_id']
    glance.hide(context, image_id, instance.project_id)
    _wait(root, go_on)
    return image_id


def take_back(
    manager: types.ComputeManager | None, context: types.Context,
    instance: types.Instance,
) -> None:
    """Reserve the root volume, and connect it. Safe to repeat."""
    volume_api = servers.compute_api().volume_api
    root = of(instance)
    if root is None or not root.attachment_id:
        return
    try:
        volume_api.attachment_get(context, root.attachment_id)
        # One that a host has disconnected cannot be connected again.
        usable = root.connection_info or not instance.host
    except exception.VolumeAttachmentNotFound:
        usable = False
    if not usable:
        renew_attachment(context, instance, root)
    if manager:
        attachments.connect(manager, context, instance)


def renew_attachment(
    context: types.Context, instance: types.Instance, volume: storage.Mapping,
) -> None:
    """Reserve a volume anew, and only then end its earlier attachment."""
    volume.attachment_id = servers.compute_api().volume_api.attachment_create(
        context, volume.volume_id, instance.uuid)['id']
    volume.connection_info = None
    volume.save()
    cinder.mend_attachments(instance, [volume])


def reimage(
    context: types.Context, root: storage.Mapping, image_id: str,
    go_on: abc.Callable[[], object],
) -> None:
    """Write an image over a volume that no host has connected."""
    servers.compute_api().volume_api.reimage_volume(
        context, root.volume_id, image_id, reimage_reserved=True)
    if _wait(root, go_on) == 'error':
        raise exceptions.Unavailable(
            f'Cinder could not write the image to volume {root.volume_id}.')


def image_names(
    context: types.Context, root: storage.Mapping,
) -> dict[str, str]:
    """Return what Cinder says that the volume was made from."""
    found = servers.compute_api().volume_api.get(
        context, root.volume_id).get('volume_image_metadata', {})
    return {key: found[key] for key in _IMAGE_KEYS if key in found}


def name_image(
    context: types.Context, root: storage.Mapping, names: dict[str, str],
) -> None:
    nova_cinder.cinderclient(context).volumes.set_image_metadata(
        root.volume_id, names)
