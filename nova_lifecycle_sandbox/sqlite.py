# SPDX-License-Identifier: Apache-2.0
"""Let concurrent requests share a SQLite database."""

import sqlite3
import typing as ty

import sqlalchemy

_HOLDS_LOCK = 'sandbox_holds_write_lock'
_POOL_SIZE = 32


def _before_statement(
    connection: sqlalchemy.Connection,
    cursor: ty.Any,
    statement: str,
    parameters: ty.Any,
    context: ty.Any,
    executemany: bool,
) -> None:
    if not isinstance(cursor, sqlite3.Cursor):
        return
    verb = statement.lstrip()[:6].upper()
    if verb == 'BEGIN':
        connection.info[_HOLDS_LOCK] = False
    elif not connection.info.get(_HOLDS_LOCK, True):
        query = getattr(context.compiled, 'statement', None)
        locks = getattr(query, '_for_update_arg', None) is not None
        writes = verb in ('INSERT', 'UPDATE', 'DELETE', 'SAVEPO')
        if (writes or locks) and cursor.connection.in_transaction:
            cursor.execute('COMMIT')  # Nothing but reads so far.
            cursor.execute('BEGIN IMMEDIATE')
            connection.info[_HOLDS_LOCK] = True


def queue_writers() -> None:
    """Make a transaction wait its turn at its first write.

    SQLite refuses a write at once, whatever the busy timeout, if another
    has committed since the transaction's first read. InnoDB, which
    OpenStack is written for, waits and then writes to the current rows. So
    trade the read snapshot for the write lock at that point.
    """
    sqlalchemy.event.listen(
        sqlalchemy.Engine, 'before_cursor_execute', _before_statement)


def keep_connections() -> None:
    """Pool connections, which oslo.db does not do for a SQLite file.

    Each new connection parses the whole schema again. Call this before any
    engine is made.
    """
    create_engine = sqlalchemy.create_engine

    def create_pooled_engine(url: ty.Any, **options: ty.Any) -> ty.Any:
        if options.get('poolclass') is sqlalchemy.NullPool:
            options.update(
                poolclass=sqlalchemy.QueuePool, pool_size=_POOL_SIZE,
                max_overflow=-1, pool_use_lifo=True)
        return create_engine(url, **options)

    sqlalchemy.create_engine = create_pooled_engine
