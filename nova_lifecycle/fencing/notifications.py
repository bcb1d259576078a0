# SPDX-License-Identifier: Apache-2.0
"""The ``lifecycle.fencing.*`` notifications, which the audit trail keeps."""

from oslo_log import log as logging
from oslo_versionedobjects import fields

from nova_lifecycle.adapters import types
from nova_lifecycle.runtime import audit
from nova_lifecycle.runtime import notifications as notify

LOG = logging.getLogger(__name__)

_ERRORS = ('blocked', 'failed')


@notify.versioned
class FencingPayload(notify.LifecycleObject):
    # Version 1.0: Initial version
    VERSION = '1.0'

    fields = {
        'host': fields.StringField(),
        'cause': fields.StringField(nullable=True),
        'reason': fields.StringField(),
        'user_id': fields.StringField(nullable=True),
    }


@notify.versioned
class FencingHeldPayload(notify.LifecycleObject):
    # Version 1.0: Initial version
    VERSION = '1.0'

    fields = {
        'cell_uuid': fields.UUIDField(),
        'reason': fields.StringField(),
    }


def about_host(
    context: types.Context, event: str, host: str, cause: str | None,
    reason: str, user_id: str | None = None,
) -> None:
    (LOG.error if event in _ERRORS else LOG.warning)(
        'Fencing of host %s, %s: %s', host, event, reason)
    notify.emit(
        context, f'fencing.{event}',
        FencingPayload(host=host, cause=cause, reason=reason, user_id=user_id),
        error=event in _ERRORS, subject=audit.Subject(user_id))


def about_brake(context: types.Context, cell_id: str, reason: str) -> None:
    notify.emit(
        context, 'fencing.held',
        FencingHeldPayload(cell_uuid=cell_id, reason=reason), error=True,
        subject=audit.Subject(None))
