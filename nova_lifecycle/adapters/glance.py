# SPDX-License-Identifier: Apache-2.0
"""The snapshot that holds a shelved server's root disk."""

import contextlib

from nova import exception
from nova.image import glance

from nova_lifecycle.adapters.nova import contexts
from nova_lifecycle.adapters import types


def snapshot_id(instance: types.Instance) -> str | None:
    return instance.system_metadata.get('shelved_image_id')


def ensure_reachable(context: types.Context, image_id: str) -> None:
    """Raise unless Glance answers about the image, if only that it is gone."""
    with contextlib.suppress(exception.ImageNotFound):
        glance.API().get(contexts.with_service_auth(context), image_id)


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
