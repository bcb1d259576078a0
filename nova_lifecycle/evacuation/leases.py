# SPDX-License-Identifier: Apache-2.0
"""The lease that lets one conductor at a time run a cell's jobs."""

import dataclasses
import typing as ty

from oslo_db import api as oslo_db_api
from oslo_db import exception as db_exception
import sqlalchemy as sa

from nova_lifecycle import clock
from nova_lifecycle.db import base
from nova_lifecycle.evacuation import models


class LeaseLost(Exception):
    """Another conductor has taken over."""


@dataclasses.dataclass(frozen=True)
class Lease:
    cell_id: str
    generation: int
    seconds: int


def _is(cell_id: str, generation: int) -> sa.ColumnElement[bool]:
    return sa.and_(
        models.Lease.cell_id == cell_id, models.Lease.generation == generation)


@oslo_db_api.wrap_db_retry(
    max_retries=5, retry_on_deadlock=True,
    exception_checker=lambda error: isinstance(
        error, db_exception.DBDuplicateEntry))
@base.writer
def acquire(
    context: ty.Any, cell_id: str, holder: str, seconds: int,
) -> Lease | None:
    """Take a lease that is free or has lapsed; None if it is held."""
    values = {'holder': holder, 'expires_at': clock.after(seconds)}
    generation = context.session.scalar(sa.select(models.Lease.generation)
                                        .filter_by(cell_id=cell_id))
    if generation is None:
        context.session.execute(sa.insert(models.Lease).values(
            cell_id=cell_id, generation=1, **values))
        return Lease(cell_id, 1, seconds)
    taken = context.session.execute(
        sa.update(models.Lease)
        .where(_is(cell_id, generation),
               sa.or_(models.Lease.expires_at.is_(None),
                      models.Lease.expires_at <= clock.now()))
        .values(generation=generation + 1, **values)).rowcount
    return Lease(cell_id, generation + 1, seconds) if taken else None


@oslo_db_api.wrap_db_retry(max_retries=5, retry_on_deadlock=True)
@base.writer
def renew(context: ty.Any, lease: Lease) -> None:
    """Extend a lease. In a transaction, this also bars a takeover."""
    if not context.session.execute(
        sa.update(models.Lease)
        .where(_is(lease.cell_id, lease.generation))
        .values(expires_at=clock.after(lease.seconds)),
    ).rowcount:
        raise LeaseLost(lease.cell_id)


@oslo_db_api.wrap_db_retry(max_retries=5, retry_on_deadlock=True)
@base.writer
def release(context: ty.Any, lease: Lease) -> None:
    context.session.execute(
        sa.update(models.Lease).where(_is(lease.cell_id, lease.generation))
        .values(generation=lease.generation + 1, expires_at=None))
