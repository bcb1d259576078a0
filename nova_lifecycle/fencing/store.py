# SPDX-License-Identifier: Apache-2.0
"""The cases, in the API database."""

import dataclasses
import typing as ty

from oslo_db import exception as db_exception
from oslo_utils import uuidutils
import sqlalchemy as sa

from nova_lifecycle.adapters import types
from nova_lifecycle import clock
from nova_lifecycle.db import base
from nova_lifecycle.fencing import records
from nova_lifecycle.runtime import leases

CASES = sa.Table(
    'lifecycle_host_cases', base.METADATA,
    sa.Column('host', sa.String(255), primary_key=True),
    *base.required(sa.String(36), 'cell_id', 'token'),
    *base.optional(sa.String(16), 'cause', 'fence_status'),
    *base.optional(sa.JSON, 'reason', 'fence_reason'),
    *base.optional(sa.String(255), 'fence_user_id'),
    *base.optional(sa.DateTime, 'heartbeat', 'look_at', 'spare_until',
                   'fence_at', 'claimed_until'))

_CLAIMS = leases.Columns(CASES, 'host', 'token', 'claimed_until')


def _read(context: types.Context, *where: ty.Any) -> list[records.Case]:
    return base.read(context, records.Case, sa.select(CASES).where(*where))


def cases(context: types.Context) -> dict[str, records.Case]:
    return {case.host: case for case in _read(context)}


def get(context: types.Context, host: str) -> records.Case | None:
    return next(iter(_read(context, CASES.c.host == host)), None)


def due(context: types.Context) -> list[records.Case]:
    return _read(context, CASES.c.look_at <= clock.now(), sa.or_(
        CASES.c.claimed_until.is_(None), CASES.c.claimed_until <= clock.now()))


def save(context: types.Context, case: records.Case) -> bool:
    """Write a case, unless another has since it was read. It ends a claim."""
    values = dataclasses.asdict(case) | {
        'token': uuidutils.generate_uuid(), 'claimed_until': None}
    try:
        return bool(base.write(context, (
            sa.update(CASES).filter_by(host=case.host, token=case.token)
            if case.token else sa.insert(CASES)).values(values)))
    except db_exception.DBDuplicateEntry:
        return False


def close(context: types.Context, case: records.Case) -> bool:
    return bool(base.write(context, sa.delete(CASES).filter_by(
        host=case.host, token=case.token)))


class Claim:
    """One conductor's hold on a case."""

    def __init__(
        self, context: types.Context, lease: leases.Lease, case: records.Case,
    ) -> None:
        self._context, self._lease, self.case = context, lease, case
        self._until = clock.after(lease.seconds)

    def renew(self, **values: ty.Any) -> None:
        """Call it before each step. :raises leases.Lost: if it is too late."""
        # Even if nobody took over: what it has heard and read is stale.
        if clock.now() > self._until:
            raise leases.Lost(self.case.host)
        until = clock.after(self._lease.seconds)
        self._lease.renew(
            self._context, token=uuidutils.generate_uuid(), **values)
        self._until = until
        self.case = dataclasses.replace(self.case, **values)

    def release(self, **values: ty.Any) -> None:
        self.renew(**values, claimed_until=None)


@base.writer
def _take(
    context: types.Context, host: str, seconds: int,
) -> tuple[leases.Lease, records.Case] | None:
    case = get(context, host)
    if case and case.look_at and case.look_at <= clock.now() and (
            lease := leases.claim(context, _CLAIMS, host, seconds)):
        return lease, get(context, host) or case
    return None


def claim(context: types.Context, host: str, seconds: int) -> Claim | None:
    """Take a case that is due, and that no other conductor has."""
    taken = _take(context, host, seconds)
    return Claim(context, *taken) if taken else None
