# SPDX-License-Identifier: Apache-2.0
"""``lifecycle.trash.*``: what became of a deleted server."""

from __future__ import annotations

import typing as ty

from oslo_versionedobjects import fields

from nova_lifecycle.runtime import notifications as notify

if ty.TYPE_CHECKING:
    from nova_lifecycle.adapters import types


@notify.versioned
class TrashPayload(notify.LifecycleObject):
    # Version 1.0: Initial version
    VERSION = '1.0'

    fields = {
        'uuid': fields.UUIDField(),
        'name': fields.StringField(nullable=True),
        'project_id': fields.StringField(),
        'user_id': fields.StringField(nullable=True),
        'host': fields.StringField(nullable=True),
        'deleted_by': fields.StringField(nullable=True),
        'deleted_at': fields.DateTimeField(nullable=True),
        'purge_at': fields.DateTimeField(nullable=True),
        'held': fields.BooleanField(),
        'purge_error': fields.StringField(nullable=True),
    }


def send(context: types.Context, event: str, payload: TrashPayload) -> None:
    notify.emit(
        context, f'trash.{event}', payload, error=event == 'purge_failed')
