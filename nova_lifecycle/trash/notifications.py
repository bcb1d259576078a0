# SPDX-License-Identifier: Apache-2.0
"""``lifecycle.trash.*`` and the like: what became of a deleted server."""

import dataclasses
import typing as ty

from oslo_versionedobjects import fields

from nova_lifecycle.adapters import types
from nova_lifecycle.runtime import audit
from nova_lifecycle.runtime import notifications as notify
from nova_lifecycle.trash import entry
from nova_lifecycle.trash import retention

_SERVER_FIELDS = {
    'uuid': fields.UUIDField(),
    'name': fields.StringField(nullable=True),
    'project_id': fields.StringField(),
    'user_id': fields.StringField(nullable=True),
    'host': fields.StringField(nullable=True),
}


@notify.versioned
class TrashPayload(notify.LifecycleObject):
    # Version 1.0: Initial version
    VERSION = '1.0'

    fields = {
        **_SERVER_FIELDS,
        'deleted_by': fields.StringField(nullable=True),
        'deleted_at': fields.DateTimeField(nullable=True),
        'purge_at': fields.DateTimeField(nullable=True),
        'held': fields.BooleanField(),
        'purge_error': fields.StringField(nullable=True),
    }


@notify.versioned
class TrashUpdatePayload(notify.LifecycleObject):
    # Version 1.0: Initial version
    VERSION = '1.0'

    fields = {
        **_SERVER_FIELDS,
        'purge_at': fields.DateTimeField(nullable=True),
        'held': fields.BooleanField(),
        'was_purge_at': fields.DateTimeField(nullable=True),
        'was_held': fields.BooleanField(),
    }


@notify.versioned
class TrashMissingPayload(notify.LifecycleObject):
    # Version 1.0: Initial version
    VERSION = '1.0'

    fields = {**_SERVER_FIELDS, 'missing': fields.ListOfStringsField()}


@notify.versioned
class TrashPortPayload(notify.LifecycleObject):
    # Version 1.0: Initial version
    VERSION = '1.0'

    fields = {**_SERVER_FIELDS, 'port_id': fields.StringField()}


@notify.versioned
class ServerDeletedPayload(notify.LifecycleObject):
    # Version 1.0: Initial version
    VERSION = '1.0'

    fields = {**_SERVER_FIELDS}


@notify.versioned
class RetentionPayload(notify.LifecycleObject):
    # Version 1.0: Initial version
    VERSION = '1.0'

    fields = {
        'project_id': fields.StringField(),
        'seconds': fields.IntegerField(),
        'max_servers': fields.IntegerField(nullable=True),
        'default': fields.BooleanField(),
        'attachments': fields.StringField(),
    }


def _emit(
    context: types.Context, event: str, instance: types.Instance,
    payload: type[notify.LifecycleObject], asked_by: str | None = None,
    **values: ty.Any,
) -> None:
    notify.emit(
        context, event, payload(
            uuid=instance.uuid, name=instance.display_name,
            project_id=instance.project_id, user_id=instance.user_id,
            host=instance.host, **values),
        error=event.endswith('_failed'), subject=audit.Subject(
            context.user_id or asked_by, instance.uuid, instance.project_id))


def send(
    context: types.Context, event: str, instance: types.Instance,
    record: entry.Entry,
) -> None:
    _emit(
        context, f'trash.{event}', instance, TrashPayload,
        record.asked_by if event in ('restored', 'purged') else None,
        deleted_by=record.deleted_by, deleted_at=record.deleted_at,
        purge_at=record.deadline.purge_at, held=record.deadline.held,
        purge_error=record.purge_error)


def about_update(
    context: types.Context, instance: types.Instance, was: entry.Deadline,
    now: entry.Deadline,
) -> None:
    _emit(context, 'trash.updated', instance, TrashUpdatePayload,
          purge_at=now.purge_at, held=now.held, was_purge_at=was.purge_at,
          was_held=was.held)


def about_missing(
    context: types.Context, instance: types.Instance, missing: list[str],
) -> None:
    _emit(context, 'trash.incomplete', instance, TrashMissingPayload,
          instance.system_metadata.get(entry.ASKED_BY), missing=missing)


def about_port(
    context: types.Context, instance: types.Instance, port_id: str,
) -> None:
    _emit(context, 'trash.port_detached', instance, TrashPortPayload,
          port_id=port_id)


def about_final_delete(
    context: types.Context, instance: types.Instance,
) -> None:
    _emit(context, 'server.deleted', instance, ServerDeletedPayload)


def about_retention(
    context: types.Context, event: str, now: retention.Retention,
) -> None:
    notify.emit(
        context, f'retention.{event}',
        RetentionPayload(**dataclasses.asdict(now)),
        subject=audit.Subject(context.user_id, project_id=now.project_id))
