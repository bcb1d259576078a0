# SPDX-License-Identifier: Apache-2.0
"""Find the server that one of our routes names, for a caller who may."""

import copy

from nova import exception
from oslo_utils import uuidutils

from nova_lifecycle.adapters.nova import cells
from nova_lifecycle.adapters.nova import servers
from nova_lifecycle.adapters import types
from nova_lifecycle import exceptions
from nova_lifecycle import states


def find(
    context: types.Context, server_id: str, rule: str,
) -> tuple[types.Context, types.Instance]:
    """Return it, with a context that reaches its cell."""
    try:
        cell, instance = cells.find_server(context, server_id)
    except exceptions.NotFound:
        if _awaits_cell(context, server_id):
            raise exceptions.Busy(
                f'Server {server_id} is still being scheduled. Try again in '
                f'a moment.') from None
        raise
    context.can(rule, servers.policy_target(instance))
    return cell, instance


def _awaits_cell(context: types.Context, server_id: str) -> bool:
    try:
        return uuidutils.is_uuid_like(server_id) and (
            context.project_id == servers.compute_api().get(
                copy.copy(context), server_id).project_id)
    except exception.InstanceNotFound:
        return False


def find_live(
    context: types.Context, server_id: str, rule: str,
) -> tuple[types.Context, types.Instance]:
    cell, instance = find(context, server_id, rule)
    if states.is_trashed_or_entering(instance):
        raise exceptions.InTrash(
            f'Server {instance.uuid} is in the trash. Restore it first.')
    return cell, instance
