# SPDX-License-Identifier: Apache-2.0
"""``lifecycle.orphan_project.*``."""

from oslo_versionedobjects import fields

from nova_lifecycle.adapters import types
from nova_lifecycle.orphans.projects import records
from nova_lifecycle.runtime import audit
from nova_lifecycle.runtime import notifications as notify


@notify.versioned
class OrphanProjectPayload(notify.LifecycleObject):
    # Version 1.0: Initial version
    VERSION = '1.0'

    fields = {
        'project_id': fields.StringField(),
        'status': fields.StringField(),
        'purge_at': fields.DateTimeField(nullable=True),
        'detail': fields.DictOfNullableStringsField(),
    }


def send(
    context: types.Context, event: str, project: records.Project,
    **detail: object,
) -> None:
    notify.emit(context, f'orphan_project.{event}', OrphanProjectPayload(
        project_id=project.id, status=project.status,
        purge_at=project.purge_at,
        detail={name: None if value is None else str(value)
                for name, value in detail.items()},
    ), error='message' in detail, subject=audit.Subject(
        context.user_id, project_id=project.id))
