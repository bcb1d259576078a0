# SPDX-License-Identifier: Apache-2.0
"""What has happened to a server since a request was made."""

from nova import objects

from nova_lifecycle.adapters import types

_MAX_ACTIONS = 100


def since_request(
    context: types.Context, server_id: str,
) -> tuple[str | None, frozenset[str]]:
    """Return the name of the context's own action, and of all later ones."""
    actions = objects.InstanceActionList.get_by_instance_uuid(
        context, server_id, limit=_MAX_ACTIONS)
    own = max(
        (each for each in actions if each.request_id == context.request_id),
        key=lambda each: each.id, default=None)
    if own is None:
        return None, frozenset()
    return own.action, frozenset(
        each.action for each in actions if each.id > own.id)


def is_being_evacuated(
    context: types.Context, server_id: str, host: str,
) -> bool:
    return bool(objects.MigrationList.get_by_filters(context, {
        'instance_uuid': server_id, 'source_compute': host,
        'migration_type': 'evacuation',
        'status': ['accepted', 'pre-migrating']}))
