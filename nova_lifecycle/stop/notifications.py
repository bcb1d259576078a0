# SPDX-License-Identifier: Apache-2.0
"""``lifecycle.power.*``: how an offload, or the start after it, ended."""

from oslo_versionedobjects import fields

from nova_lifecycle.adapters import types
from nova_lifecycle.runtime import audit
from nova_lifecycle.runtime import notifications as notify


@notify.versioned
class PowerPayload(notify.LifecycleObject):
    # Version 1.0: Initial version
    VERSION = '1.0'

    fields = {
        'uuid': fields.UUIDField(),
        'name': fields.StringField(nullable=True),
        'project_id': fields.StringField(),
        'user_id': fields.StringField(nullable=True),
        'cause': fields.StringField(),
        'error': fields.StringField(nullable=True),
    }


def send(
    context: types.Context,
    event: str,
    instance: types.Instance,
    cause: str,
    error: str | None = None,
) -> None:
    payload = PowerPayload(
        uuid=instance.uuid, name=instance.display_name,
        project_id=instance.project_id, user_id=instance.user_id, cause=cause,
        error=error)
    notify.emit(
        context, f'power.{event}', payload, error=error is not None,
        subject=audit.Subject(
            context.user_id, instance.uuid, instance.project_id))
