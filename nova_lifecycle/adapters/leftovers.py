# SPDX-License-Identifier: Apache-2.0
"""List what a project has in other services, and a user's key pairs."""

import itertools

from nova import objects

from nova_lifecycle.adapters import listings
from nova_lifecycle.adapters import sdk
from nova_lifecycle.adapters import types

#: The most items of one kind that are listed.
LIMIT = 500

Json = sdk.Json

_KINDS = {
    'volumes': (listings.VOLUMES, ('name', 'size', 'status')),
    'ports': (listings.PORTS, ('name', 'device_id')),
    'floating_ips': (
        listings.FLOATING_IPS, ('floating_ip_address', 'port_id')),
    'networks': (listings.NETWORKS, ('name', 'shared')),
    'images': (listings.IMAGES, ('name', 'size', 'visibility')),
}


def _checked(items: list[Json]) -> Json:
    return {'status': 'checked', 'items': items[:LIMIT],
            'truncated': len(items) > LIMIT}


def not_checked(reason: str) -> Json:
    return {'status': 'not_checked', 'reason': reason}


def of_user(context: types.Context, user_id: str) -> dict[str, Json]:
    return {'key_pairs': _checked([
        {'name': key.name, 'fingerprint': key.fingerprint}
        for key in objects.KeyPairList.get_by_user(
            context, user_id, limit=LIMIT + 1)])}


def of_project(project_id: str) -> dict[str, Json]:
    services = sdk.Services()
    found = {}
    for name, (collection, fields) in _KINDS.items():
        items = services.list(
            collection, LIMIT + 1, **{collection.owner_filter: project_id})
        try:
            found[name] = _checked([
                {field: item.get(field) for field in ('id', *fields)}
                for item in itertools.islice(items, LIMIT + 1)])
        except sdk.Unread as error:
            found[name] = not_checked(str(error))
    return found
