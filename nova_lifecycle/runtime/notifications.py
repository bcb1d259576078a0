# SPDX-License-Identifier: Apache-2.0
"""Send a versioned notification on Nova's topic, and keep it as an event."""

from oslo_log import log as logging
from oslo_versionedobjects import base
from oslo_versionedobjects import fields

from nova_lifecycle.adapters.nova import rpc
from nova_lifecycle.adapters import types
from nova_lifecycle.runtime import audit

LOG = logging.getLogger(__name__)

# The column of an event that makes a payload's field needless.
_COLUMNS = {'uuid': 'server_id'}

# Gives a class its fields without adding it to the registry, which is global:
# Nova would take a registered class for one of its own.
versioned = base.VersionedObjectRegistry.objectify


@versioned
class LifecycleObject(base.VersionedObject):
    # The envelope that consumers of Nova's notifications already parse.
    OBJ_SERIAL_NAMESPACE = 'nova_object'
    OBJ_PROJECT_NAMESPACE = 'nova_lifecycle'


@versioned
class ServerPayload(LifecycleObject):
    # Version 1.0: Initial version
    VERSION = '1.0'

    fields = {
        'uuid': fields.UUIDField(),
        'name': fields.StringField(nullable=True),
        'project_id': fields.StringField(),
        'detail': fields.DictOfNullableStringsField(),
    }


def about_server(
    context: types.Context, event: str, instance: types.Instance,
    **detail: str | None,
) -> None:
    """Send an event that needs no payload of its own."""
    emit(context, event, ServerPayload(
        uuid=instance.uuid, name=instance.display_name,
        project_id=instance.project_id, detail=detail,
    ), error='message' in detail, subject=audit.Subject(
        context.user_id, instance.uuid, instance.project_id))


def emit(
    context: types.Context,
    event: str,
    payload: LifecycleObject,
    *,
    error: bool = False,
    subject: audit.Subject | None = None,
) -> None:
    """Send ``lifecycle.<event>``. A failure never undoes what it reports.

    :param subject: puts it in the audit trail too.
    """
    payload.obj_reset_changes(recursive=True)
    primitive = payload.obj_to_primitive()
    try:
        if subject:
            data = dict(primitive['nova_object.data'])
            data.update(data.pop('detail', {}))
            audit.record(context, event, subject, {
                name: value for name, value in data.items()
                if value is not None and
                vars(subject).get(_COLUMNS.get(name, name)) != value})
    except Exception:
        LOG.exception('Could not record the event %s for %s', event, subject)
    try:
        rpc.notify(context, f'lifecycle.{event}', primitive, error=error)
    except Exception:
        LOG.exception('Could not send the notification lifecycle.%s', event)
