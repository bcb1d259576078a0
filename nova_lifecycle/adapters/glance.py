# SPDX-License-Identifier: Apache-2.0
"""The images that hold servers' disks, and the list of every image."""

from collections import abc
import contextlib
import time
import typing as ty

from glanceclient import exc as glance_exceptions
from keystoneauth1 import exceptions as ksa_exceptions
from nova import exception
from nova.image import glance
from nova.objects import fields
from nova import service_auth

from nova_lifecycle.adapters.nova import contexts
from nova_lifecycle.adapters import types
from nova_lifecycle import conf
from nova_lifecycle import exceptions

CONFIG_DRIVE_VALUES: tuple[str, ...] = fields.ConfigDrivePolicy.ALL

_PAGE_SIZE = 1000
_TIMEOUT_SECONDS = 60

# Glance answers a request to add an RBD snapshot's location at once, and
# leaves the image queued until a task has run. That may wait behind others
# that each hash a whole disk. One that fails leaves it queued for good.
_NOT_YET_ACTIVE = ('queued', 'saving', 'uploading', 'importing')


def snapshot_id(instance: types.Instance) -> str | None:
    return instance.system_metadata.get('shelved_image_id')


def ensure_reachable(context: types.Context, image_id: str) -> None:
    """Raise unless Glance answers about the image, if only that it is gone."""
    exists(context, image_id)


def exists(context: types.Context, image_id: str) -> bool:
    with contextlib.suppress(exception.ImageNotFound):
        glance.API().get(contexts.with_service_auth(context), image_id)
        return True
    return False


def delete(context: types.Context, image_id: str) -> None:
    """Delete a snapshot, protected or not. Raise if it may still be there."""
    context = contexts.with_service_auth(context)
    images = glance.API()
    with contextlib.suppress(exception.ImageNotFound):
        try:
            images.delete(context, image_id)
        except exception.ImageNotAuthorized:
            images.update(context, image_id, {'protected': False})
            images.delete(context, image_id)


def make_ordinary(context: types.Context, image_id: str) -> None:
    """Leave a snapshot as Nova's own shelve makes one."""
    glance.API().update(contexts.with_service_auth(context), image_id,
                        {'protected': False, 'os_hidden': False})


@contextlib.contextmanager
def answering() -> abc.Iterator[None]:
    try:
        yield
    except (exception.GlanceConnectionFailed, ksa_exceptions.ClientException,
            glance_exceptions.HTTPException) as error:
        raise exceptions.Unavailable(
            'The image service is not answering. Try again later.') from error


def hide(context: types.Context, image_id: str, project_id: str) -> None:
    """Make an image that Cinder has created like one of our snapshots."""
    values: dict[str, ty.Any] = {'os_hidden': True}
    if context.project_id != project_id:
        values['owner'] = project_id
    glance.API().update(context, image_id, values)


def give(context: types.Context, image_id: str, project_id: str) -> None:
    """Change an image's owner, and end any sharing by the earlier one."""
    with contextlib.suppress(exception.ImageNotFound):
        glance.API().update(contexts.with_service_auth(context), image_id,
                            {'owner': project_id, 'visibility': 'private'})


def is_open_to(context: types.Context, image_id: str, project_id: str) -> bool:
    """Whether it is a project's or anyone's. One that is gone passes."""
    try:
        image = glance.API().get(contexts.with_service_auth(context), image_id)
    except exception.ImageNotFound:
        return True
    return image.get('owner') == project_id or bool(image.get('is_public'))


def statuses(
    context: types.Context, image_id: str | None = None, name: str = '',
) -> dict[str, str]:
    """Find an image by id, or else those with a name. Hidden ones too."""
    context, images = contexts.with_service_auth(context), glance.API()
    if not image_id:
        return {
            image['id']: image['status'] for hidden in ('true', 'false')
            for image in images.get_all(
                context, filters={'name': name, 'os_hidden': hidden})
            if image['name'] == name}
    with contextlib.suppress(exception.ImageNotFound):
        return {image_id: images.get(context, image_id)['status']}
    return {}


class _Download:
    """Glance's client downloads to an iterator, and uploads from a file."""

    def __init__(self, chunks: abc.Iterator[bytes]) -> None:
        self._chunks = chunks

    def read(self, size: int = -1) -> bytes:
        return next(self._chunks, b'')


def copy_data(
    context: types.Context, source_id: str, target_id: str,
    go_on: abc.Callable[[], object],
) -> None:
    """Fill an empty image from another.

    :param go_on: called for each chunk.
    """
    def chunks() -> abc.Iterator[bytes]:
        for chunk in filter(None, images.download(context, source_id)):
            go_on()
            yield chunk

    images = glance.API()
    source = images.get(context, source_id)
    target = images.update(context, target_id, {
        'disk_format': source.get('disk_format'),
        'container_format': source.get('container_format'),
        'properties': {
            'image_location': 'snapshot', 'image_state': 'available'},
    }, _Download(chunks()))
    # Nova repeats an upload that breaks, with what is left of the stream.
    if target['size'] != source['size']:
        raise exceptions.Unavailable('The copy was cut short.')


class Unavailable(Exception):
    """Glance can't be read in full; the message says why."""


class NoCredentials(Exception):
    """nova.conf gives the plugin no user."""


def all_images() -> abc.Iterator[dict[str, ty.Any]]:
    """Yield the images of every project, hidden ones too."""
    group = f'[{contexts.AUTH_GROUP}]'
    try:
        context = contexts.with_service_auth(contexts.admin())
        auth = context.user_auth_plugin
        if auth is None:
            raise NoCredentials(f'nova.conf has no credentials in {group}')
        session = service_auth.get_service_auth_session('glance')
        # Glance answers anyone, with only the images that they may see.
        if 'admin' not in auth.get_access(session).role_names:
            raise Unavailable(f'the user in {group} lacks the admin role')
        endpoint = next(glance.get_api_servers(context))
        if not endpoint:
            raise Unavailable('the service catalog has no image endpoint')
        for hidden in ('false', 'true'):
            # Without "all", others' community images are left out.
            yield from _pages(
                session, auth, f'{endpoint.rstrip("/")}/v2/images',
                {'visibility': 'all', 'os_hidden': hidden})
    except (ksa_exceptions.ClientException, ValueError) as error:
        raise Unavailable(str(error)) from error


def _pages(
    session: ty.Any, auth: ty.Any, url: str, filters: dict[str, str],
) -> abc.Iterator[dict[str, ty.Any]]:
    query = {**filters, 'limit': _PAGE_SIZE}
    while True:
        page = session.get(
            url, auth=auth, params=query,
            timeout=session.timeout or _TIMEOUT_SECONDS).json()
        yield from page['images']
        if not page.get('next') or not page['images']:
            return
        query['marker'] = page['images'][-1]['id']


def images_must_be_signed() -> bool:
    options = conf.CONF.glance
    return bool(options.verify_glance_signatures or (
        options.enable_certificate_validation and
        options.default_trusted_certificate_ids))


def check_snapshot(context: types.Context, image_id: str) -> None:
    """Raise unless Glance has the snapshot's data, and it could be booted."""
    # The API refuses these too, but the option may be set on computes alone.
    if images_must_be_signed():
        raise exceptions.Conflict(
            'Hosts boot only signed images, and a snapshot is not signed.')
    deadline = time.monotonic() + conf.CONF.lifecycle.offload_cast_timeout
    while (status := glance.API().get(
        contexts.with_credentials(context), image_id, show_deleted=False,
    )['status']) != 'active':
        if status not in _NOT_YET_ACTIVE or time.monotonic() >= deadline:
            raise exceptions.Unavailable(
                f'Its snapshot is {status} in Glance, not active.')
        time.sleep(1)
