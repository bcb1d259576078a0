# SPDX-License-Identifier: Apache-2.0
"""What other features may ask of schedules."""

import dataclasses

from nova_lifecycle.adapters import types
from nova_lifecycle.schedules import store


def user_of(context: types.Context, server_id: str) -> str | None:
    """Return the user with whose rights a schedule runs, if there is one."""
    schedule = store.get(context, server_id)
    return schedule.user_id if schedule else None


def give(
    context: types.Context, server_id: str, user_id: str, project_id: str,
    roles: list[str],
) -> None:
    """Have it run with another user's rights, at the same times."""
    if schedule := store.get(context, server_id):
        store.put(context, dataclasses.replace(
            schedule, user_id=user_id, project_id=project_id, roles=roles,
            pending=None, request_id=None, message=None))
