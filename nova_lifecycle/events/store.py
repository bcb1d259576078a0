# SPDX-License-Identifier: Apache-2.0
"""Read and prune the audit trail."""

from collections import abc
import dataclasses
import datetime
import typing as ty

import sqlalchemy as sa

from nova_lifecycle.db import base
from nova_lifecycle import exceptions
from nova_lifecycle.runtime import audit

_EVENT = audit.EVENTS.c


@dataclasses.dataclass(frozen=True)
class Event:
    number: int
    id: str
    at: datetime.datetime
    action: str
    user_id: str | None
    project_id: str | None
    server_id: str | None
    detail: dict[str, ty.Any]


def page(
    context: ty.Any,
    filters: abc.Mapping[str, str],
    length: int,
    marker: str | None,
    since: datetime.datetime | None = None,
    before: datetime.datetime | None = None,
) -> list[Event]:
    """List events, newest first. An index gives the order, for any filter."""
    query = sa.select(audit.EVENTS).filter_by(**filters)
    if marker:
        found = base.read(context, Event, query.filter_by(id=marker))
        if not found:
            raise exceptions.BadRequest(
                f'Marker {marker} could not be found. Use the id of the last '
                f'event on the page before.')
        at, number = found[0].at, found[0].number
        query = query.where(
            _EVENT.at <= at, sa.or_(_EVENT.at < at, _EVENT.number < number))
    if since:
        query = query.where(_EVENT.at >= since)
    if before:
        query = query.where(_EVENT.at < before)
    return base.read(context, Event, query.order_by(
        _EVENT.at.desc(), _EVENT.number.desc()).limit(length))


@base.writer
def prune(context: ty.Any, before: datetime.datetime, limit: int) -> int:
    numbers = context.session.scalars(
        sa.select(_EVENT.number).where(_EVENT.at < before).limit(limit)).all()
    if numbers:
        base.write(context, sa.delete(audit.EVENTS).where(
            _EVENT.number.in_(numbers)))
    return len(numbers)
