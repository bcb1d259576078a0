# SPDX-License-Identifier: Apache-2.0
"""``lifecycle.trash.*``: what became of a deleted server."""

from oslo_versionedobjects import fields

from nova_lifecycle.adapters import types
from nova_lifecycle.runtime import audit
from nova_lifecycle.runtime import notifications as notify
from nova_lifecycle.trash import entry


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


def send(
    context: types.Context, event: str, instance: types.Instance,
    record: entry.Entry,
) -> None:
    notify.emit(context, f'trash.{event}', TrashPayload(
        uuid=instance.uuid, name=instance.display_name,
        project_id=instance.project_id, user_id=instance.user_id,
        host=instance.host, deleted_by=record.deleted_by,
        deleted_at=record.deleted_at, purge_at=record.deadline.purge_at,
        held=record.deadline.held, purge_error=record.purge_error,
    ), error=event.endswith('_failed'), subject=audit.Subject(
        context.user_id, instance.uuid, instance.project_id))
