# SPDX-License-Identifier: Apache-2.0
"""The servers of Nova's usage report, and its notifications' payloads."""

import collections
from collections import abc
import datetime
import itertools
import typing as ty
import uuid

from nova.compute import vm_states
from nova.db.main import models
from nova.notifications import base as notifications
from oslo_serialization import jsonutils
import sqlalchemy as sa

from nova_lifecycle.adapters.nova import rows
from nova_lifecycle.adapters import types
from nova_lifecycle import clock

_REPORTED = (
    'project_id', 'user_id', 'display_name', 'instance_type_id', 'vcpus',
    'memory_mb', 'root_gb', 'ephemeral_gb')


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


@rows.writer
def keep_hours(
    context: types.Context, instance: types.Instance,
    ended_at: datetime.datetime, keys: abc.Mapping[str, str],
) -> None:
    """Write a server's hours so far as a deleted server of their own.

    Nova then reports, pages and archives them as it does any other. The row is
    hidden from lists of servers. Safe to repeat.
    """
    launched_at = clock.normalize(instance.launched_at)
    id = str(uuid.uuid5(uuid.UUID(instance.uuid),
                        f'{instance.project_id} {launched_at}'))
    if context.session.scalar(
            sa.select(rows.INSTANCES.c.id).filter_by(uuid=id)):
        return
    row = models.Instance(
        uuid=id, hidden=True, vm_state=vm_states.DELETED,
        launched_at=launched_at, terminated_at=max(launched_at, ended_at),
        **{name: getattr(instance, name) for name in _REPORTED})
    parts = [
        models.InstanceExtra(instance_uuid=id, flavor=jsonutils.dumps({
            'cur': instance.flavor.obj_to_primitive(), 'old': None,
            'new': None})),
        *(models.InstanceSystemMetadata(instance_uuid=id, key=key, value=value)
          for key, value in keys.items())]
    for each in (row, *parts):
        each.save(context.session)
        each.soft_delete(context.session)


def correct_legacy(
    payload: dict[str, ty.Any], deleted_at: datetime.datetime | None,
) -> None:
    payload['deleted_at'] = notifications.null_safe_isotime(deleted_at)


def correct_versioned(
    payload: ty.Any, deleted_at: datetime.datetime | None,
) -> None:
    payload.deleted_at = deleted_at
    payload.obj_reset_changes(['deleted_at'])
