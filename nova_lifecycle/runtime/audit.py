# SPDX-License-Identifier: Apache-2.0
"""Write the audit trail, from any service."""

import contextlib
import dataclasses
import typing as ty

from oslo_db import exception as db_exception
from oslo_utils import uuidutils
import sqlalchemy as sa

from nova_lifecycle.adapters.nova import outbox
from nova_lifecycle.adapters.nova import rpc
from nova_lifecycle.adapters import types
from nova_lifecycle import clock
from nova_lifecycle.db import base

FILTERS = ('action', 'user_id', 'project_id', 'server_id')

EVENTS = sa.Table(
    'lifecycle_events', base.METADATA,
    sa.Column('number', sa.BigInteger().with_variant(sa.Integer, 'sqlite'),
              primary_key=True),
    *base.required(sa.String(36), 'id'),
    *base.required(sa.DateTime, 'at'),
    *base.required(sa.String(64), 'action'),
    *base.optional(sa.String(255), 'user_id', 'project_id'),
    *base.optional(sa.String(36), 'server_id'),
    *base.required(sa.JSON, 'detail'),
    sa.UniqueConstraint('id', name='uniq_lifecycle_events0id'),
    sa.Index('lifecycle_events_at_idx', 'at'),
    sa.Index('lifecycle_events_project_action_idx',
             'project_id', 'action', 'at'),
    *(sa.Index(f'lifecycle_events_{name}_idx', name, 'at')
      for name in FILTERS))


@dataclasses.dataclass(frozen=True)
class Subject:
    """Who acted, and on what. No user means that the cloud did."""

    user_id: str | None
    server_id: str | None = None
    project_id: str | None = None


def record(
    context: types.Context, action: str, subject: Subject,
    detail: dict[str, ty.Any],
) -> None:
    _record(context, {
        'id': uuidutils.generate_uuid(), 'at': clock.to_text(clock.now()),
        'action': action, 'detail': detail, **dataclasses.asdict(subject)})


@rpc.near_database('record_event')
def _record(context: types.Context, event: dict[str, ty.Any]) -> None:
    try:
        store(context, event)
    except (db_exception.CantStartEngineError, db_exception.DBError):
        # A cell's conductor has no API database. The top one collects it.
        outbox.put(context, event['id'], event)


def store(context: types.Context, event: dict[str, ty.Any]) -> None:
    """Add an event, unless it is there already."""
    with contextlib.suppress(db_exception.DBDuplicateEntry):
        base.write(context, sa.insert(EVENTS).values(
            {**event, 'at': clock.from_text(event['at'])}))
