# SPDX-License-Identifier: Apache-2.0
"""The places where Nova records a server's user."""

from nova import exception
from nova import objects

from nova_lifecycle.adapters import placement
from nova_lifecycle.adapters import types


def write_records(
    context: types.Context, server_id: str, user_id: str,
) -> None:
    """Name the user everywhere but in the server's row. Safe to repeat."""
    mapping = objects.InstanceMapping.get_by_instance_uuid(context, server_id)
    mapping.user_id = user_id
    mapping.save()
    _write_request_spec(context, server_id, user_id)
    placement.write_user(context, server_id, user_id)


def _write_request_spec(
    context: types.Context, server_id: str, user_id: str,
) -> None:
    try:
        spec = objects.RequestSpec.get_by_instance_uuid(context, server_id)
    except exception.RequestSpecNotFound:
        return
    spec.user_id = user_id
    spec.save()
