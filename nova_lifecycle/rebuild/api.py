# SPDX-License-Identifier: Apache-2.0
"""A server's disk copies."""

import webob

from nova_lifecycle.adapters.nova import locks
from nova_lifecycle.adapters.nova import rebuild as nova_rebuild
from nova_lifecycle.adapters import types
from nova_lifecycle.api import routing
from nova_lifecycle.api import server_lookup
from nova_lifecycle import clock
from nova_lifecycle import exceptions
from nova_lifecycle.policies import servers as policies
from nova_lifecycle.rebuild import copies
from nova_lifecycle.rebuild import store
from nova_lifecycle.runtime import workers as runtime

_PATH = '/servers/{server_id}/disk-copies'


def _view(copy: store.Copy) -> routing.Body:
    return {
        'id': copy.id,
        'created_at': clock.to_text(copy.created_at),
        'expires_at': clock.to_text(copy.expires_at),
        'user_id': copy.user_id,
        'image_id': nova_rebuild.image_of(copy.before),
        'key_name': copy.before['columns']['key_name'],
    }


def index(
    req: webob.Request, context: types.Context, server_id: str,
) -> routing.Body:
    return {'disk_copies': list(map(_view, copies.kept(
        *server_lookup.find(context, server_id, policies.SHOW))))}


def delete(
    req: webob.Request, context: types.Context, server_id: str, copy_id: str,
) -> None:
    context, instance = server_lookup.find_live(
        context, server_id, policies.DELETE_COPY)
    locks.check_lock(context, instance)
    copy = copies.find(context, instance, copy_id)
    if instance.disable_terminate:
        raise exceptions.Protected(instance.uuid)
    # Once it is marked, the sweep finishes what fails here.
    with runtime.sparing(copy.id):
        copies.delete(context, copy)
    if copy.status != store.DELETING:
        raise exceptions.Unavailable(
            f'Disk copy {copy.id} could not be deleted. Try again.')


ROUTES = [
    routing.Route('GET', _PATH, index, since=(1, 4)),
    routing.Route('DELETE', f'{_PATH}/{{copy_id}}', delete, 204, since=(1, 4)),
]
