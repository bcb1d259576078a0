# SPDX-License-Identifier: Apache-2.0
"""``lifecycle.evacuation.*`` and ``lifecycle.drain.*``: a job's progress."""

import collections
from collections import abc

from oslo_versionedobjects import fields

from nova_lifecycle.adapters import types
from nova_lifecycle.evacuation import records
from nova_lifecycle.runtime import audit
from nova_lifecycle.runtime import notifications as notify


@notify.versioned
class EvacuationPayload(notify.LifecycleObject):
    # Version 1.0: Initial version
    VERSION = '1.0'

    fields = {
        'uuid': fields.UUIDField(),
        'host': fields.StringField(),
        'status': fields.StringField(),
        'reason': fields.StringField(nullable=True),
        'automatic': fields.BooleanField(),
        'user_id': fields.StringField(nullable=True),
        'server_counts': fields.DictOfIntegersField(),
    }


@notify.versioned
class EvacuationServerPayload(notify.LifecycleObject):
    # Version 1.0: Initial version
    VERSION = '1.0'

    fields = {
        'evacuation_uuid': fields.UUIDField(),
        'uuid': fields.UUIDField(),
        'name': fields.StringField(nullable=True),
        'project_id': fields.StringField(),
        'host': fields.StringField(),
        'destination': fields.StringField(nullable=True),
        'status': fields.StringField(),
        'reason': fields.StringField(nullable=True),
        'loses': fields.ListOfStringsField(),
        'failed_attempts': fields.IntegerField(),
    }


@notify.versioned
class EvacuationHeldPayload(notify.LifecycleObject):
    # Version 1.0: Initial version
    VERSION = '1.0'

    fields = {
        'host': fields.StringField(),
        'reason': fields.StringField(),
    }


def about_job(
    context: types.Context,
    job: records.Job,
    moves: abc.Iterable[records.Move],
    event: str | None = None,
) -> None:
    notify.emit(
        context, f'{job.KIND}.{event or job.status}',
        EvacuationPayload(
            uuid=job.id, host=job.host, status=job.status, reason=job.reason,
            automatic=job.automatic, user_id=job.user_id,
            server_counts=dict(
                collections.Counter(move.status for move in moves))),
        error=job.status == records.INCOMPLETE,
        subject=audit.Subject(context.user_id or job.user_id))


def about_server(
    context: types.Context, job: records.Job, move: records.Move,
) -> None:
    notify.emit(
        context, f'{job.KIND}.server.{move.status}',
        EvacuationServerPayload(
            evacuation_uuid=job.id, uuid=move.server_id, name=move.name,
            project_id=move.project_id, host=job.host,
            destination=move.destination, status=move.status,
            reason=move.reason, loses=move.loses,
            failed_attempts=len(move.failed_on)),
        error=move.status == records.FAILED,
        subject=None if move.status in (records.PENDING, records.MOVING) else
        audit.Subject(
            context.user_id or job.user_id, move.server_id, move.project_id))


def about_brake(context: types.Context, host: str, reason: str) -> None:
    notify.emit(
        context, 'evacuation.held',
        EvacuationHeldPayload(host=host, reason=reason), error=True,
        subject=audit.Subject(None))
