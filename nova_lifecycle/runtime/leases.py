# SPDX-License-Identifier: Apache-2.0
"""Exclusion between processes: a named lease, and a claim on a due row.

Both are a row with a token and an end. Whoever takes one writes a new token,
and every later write compares it, so a holder that hung writes nothing.
"""

import dataclasses
import typing as ty

from oslo_log import log as logging
from oslo_utils import uuidutils
import sqlalchemy as sa

from nova_lifecycle import clock
from nova_lifecycle.db import base

LOG = logging.getLogger(__name__)


class Lost(Exception):
    """Another process has taken over."""


@dataclasses.dataclass(frozen=True)
class Columns:
    """Where a table keeps its leases."""

    table: sa.Table
    key: str
    #: A count of the holders, a random text, or the end itself.
    token: str
    until: str


NAMED = Columns(sa.Table(
    'lifecycle_turns', base.METADATA,
    sa.Column('name', sa.String(64), primary_key=True),
    *base.required(sa.DateTime, 'ends_at'),
), 'name', 'ends_at', 'ends_at')


@dataclasses.dataclass
class Lease:
    columns: Columns
    key: object
    token: ty.Any
    seconds: int

    @property
    def is_held(self) -> sa.ColumnElement[bool]:
        """Selects the row, for as long as nobody else has taken it."""
        column = self.columns.table.c
        return sa.and_(column[self.columns.key] == self.key,
                       column[self.columns.token] == self.token)

    def renew(self, context: ty.Any, /, **values: ty.Any) -> None:
        """Extend it, and write its row. In a transaction, bar a takeover."""
        values = {self.columns.until: clock.after(self.seconds), **values}
        if not base.write(context, sa.update(self.columns.table).where(
                self.is_held).values(values)):
            raise Lost(self.key)
        self.token = values.get(self.columns.token, self.token)

    def release(self, context: ty.Any, /, **values: ty.Any) -> None:
        table, until = self.columns.table, self.columns.until
        base.write(context, (
            sa.update(table).values({until: None, **values})
            if table.c[until].nullable else sa.delete(table)
        ).where(self.is_held))


@base.inserter
def claim(
    context: ty.Any, columns: Columns, key: object, seconds: int, /,
    create: bool = False, **values: ty.Any,
) -> Lease | None:
    """Take a row that is free or has lapsed, and write values with it.

    :param create: insert the row if there is none, as a named lease does.
    """
    table = columns.table
    token, until = table.c[columns.token], table.c[columns.until]
    old = context.session.execute(sa.select(token, until).where(
        table.c[columns.key] == key)).first()
    if (old is None and not create) or (
            old and old[1] and old[1] > clock.now()):
        return None
    values = {
        token.name: (old[0] if old else 0) + 1
        if isinstance(token.type, sa.Integer) else uuidutils.generate_uuid(),
        **values, until.name: clock.after(seconds)}
    statement = (
        sa.insert(table).values({columns.key: key}) if old is None
        else sa.update(table).where(
            Lease(columns, key, old[0], seconds).is_held, until == old[1]))
    if not base.write(context, statement.values(values)):
        return None
    return Lease(columns, key, values[token.name], seconds)


class Named:
    """One process's hold on a named lease, from pass to pass."""

    def __init__(
        self, name: str, columns: Columns = NAMED, /, **values: ty.Any,
    ) -> None:
        self._name, self._columns, self._values = name, columns, values
        self.lease: Lease | None = None

    def hold(self, context: ty.Any, seconds: int) -> Lease | None:
        """Renew it or take it. After a database error it is still held."""
        if self.lease:
            try:
                self.lease.renew(context)
                return self.lease
            except Lost:
                self.lease = None
        self.lease = claim(context, self._columns, self._name, seconds,
                           create=True, **self._values)
        return self.lease

    def release(self, context: ty.Any) -> None:
        lease, self.lease = self.lease, None
        try:
            if lease:
                lease.release(context)
        except Exception as error:
            LOG.warning('The lease %s is left to lapse: %s', self._name, error)
