# SPDX-License-Identifier: Apache-2.0
"""Schedules, in the API database."""

import dataclasses
import datetime
import typing as ty

from oslo_utils import uuidutils
import sqlalchemy as sa

from nova_lifecycle.db import base
from nova_lifecycle.runtime import leases
from nova_lifecycle.schedules import rules

SCHEDULES = sa.Table(
    'lifecycle_schedules', base.METADATA,
    sa.Column('server_id', sa.String(36), primary_key=True),
    *base.optional(sa.String(255), 'stop', 'start'),
    *base.required(sa.String(255), 'timezone', 'user_id', 'project_id'),
    *base.required(sa.JSON, 'roles'),
    *base.required(sa.DateTime, 'done_until'),
    *base.optional(sa.DateTime, 'due_at'),
    *base.optional(sa.String(36), 'token'),
    *base.optional(sa.String(16), 'pending'),
    *base.optional(sa.String(64), 'request_id'),
    *base.optional(sa.Integer, 'last_action'),
    *base.optional(sa.JSON, 'message'),
    sa.Index('lifecycle_schedules_due_at_idx', 'due_at'))

#: A claim puts the due time off, so what a crash leaves comes due again.
CLAIMS = leases.Columns(SCHEDULES, 'server_id', 'token', 'due_at')


@dataclasses.dataclass
class Schedule:
    server_id: str
    stop: str | None
    start: str | None
    timezone: str
    #: Who set it, with the project and the roles of their token.
    user_id: str
    project_id: str
    roles: list[str]
    #: No time up to this one is still to be taken up.
    done_until: datetime.datetime
    due_at: datetime.datetime | None = None
    token: str | None = None
    #: The action of a time that has been taken up, but has not ended.
    pending: str | None = None
    #: Its latest try, and the server's newest action before that.
    request_id: str | None = None
    last_action: int | None = None
    #: Why the latest time has not had its effect.
    message: str | None = None

    @property
    def times(self) -> rules.Times:
        return rules.Times(self.stop, self.start, self.timezone)

    def next_at(self) -> datetime.datetime:
        return next((time.at for time in self.times.after(self.done_until)),
                    datetime.datetime(9000, 1, 1))


def get(context: ty.Any, server_id: str) -> Schedule | None:
    return next(iter(base.read(context, Schedule, sa.select(
        SCHEDULES).filter_by(server_id=server_id))), None)


@base.inserter
def put(context: ty.Any, schedule: Schedule) -> None:
    """Replace it. A conductor that is at work on the old one loses it."""
    values = {**vars(schedule), 'due_at': schedule.next_at(),
              'token': uuidutils.generate_uuid()}
    if not base.write(context, sa.update(SCHEDULES).filter_by(
            server_id=schedule.server_id).values(values)):
        base.write(context, sa.insert(SCHEDULES).values(values))


def skip(
    context: ty.Any, schedule: Schedule, until: datetime.datetime,
) -> bool:
    """Return False if it has been changed or taken up since it was read."""
    skipped = dataclasses.replace(schedule, done_until=until)
    return bool(base.write(context, sa.update(SCHEDULES).filter_by(
        server_id=schedule.server_id, token=schedule.token,
        done_until=schedule.done_until,
    ).values(done_until=until, due_at=skipped.next_at(), pending=None,
             message=None, token=uuidutils.generate_uuid())))


def remove(context: ty.Any, server_id: str) -> bool:
    return bool(base.write(
        context, sa.delete(SCHEDULES).filter_by(server_id=server_id)))


@base.reader
def due(context: ty.Any, now: datetime.datetime, length: int) -> list[str]:
    column = SCHEDULES.c
    return list(context.session.scalars(
        sa.select(column.server_id).where(column.due_at <= now)
        .order_by(column.due_at).limit(length)))
