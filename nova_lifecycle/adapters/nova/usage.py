# SPDX-License-Identifier: Apache-2.0
"""The servers of Nova's usage report, and its notifications' payloads."""

import collections
from collections import abc
import datetime
import itertools
import typing as ty

from nova.notifications import base as notifications
import sqlalchemy as sa

from nova_lifecycle.adapters.nova import rows
from nova_lifecycle.adapters import types


def load_keys(instances: abc.Iterable[types.Instance], prefix: str) -> None:
    """Give servers a part of their system_metadata, in one query a cell.

    They must never be saved.
    """
    for context, group in itertools.groupby(
            instances, lambda instance: instance.obj_context):
        in_cell = list(group)
        keys = _keys(context, [each.uuid for each in in_cell], prefix)
        for instance in in_cell:
            instance.system_metadata = keys[instance.uuid]
            instance.obj_reset_changes(['system_metadata'])


@rows.reader
def _keys(
    context: types.Context, server_ids: list[str], prefix: str,
) -> dict[str, dict[str, str]]:
    key = rows.KEYS.c
    found: dict[str, dict[str, str]] = collections.defaultdict(dict)
    # With the rows that are marked deleted, which a purged server's all are.
    for server_id, name, value in context.session.execute(
        sa.select(key.instance_uuid, key.key, key.value)
        .where(key.instance_uuid.in_(server_ids),
               key.key.startswith(prefix, autoescape=True))
        .order_by(key.id),
    ):
        found[server_id][name] = value
    return found


def correct_legacy(
    payload: dict[str, ty.Any], deleted_at: datetime.datetime | None,
) -> None:
    payload['deleted_at'] = notifications.null_safe_isotime(deleted_at)


def correct_versioned(
    payload: ty.Any, deleted_at: datetime.datetime | None,
) -> None:
    payload.deleted_at = deleted_at
    payload.obj_reset_changes(['deleted_at'])
