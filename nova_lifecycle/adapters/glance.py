# SPDX-License-Identifier: Apache-2.0
"""Snapshots of shelved servers, and the list of every image."""

from collections import abc
import contextlib
import time
import typing as ty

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
