# SPDX-License-Identifier: Apache-2.0
"""What all our tables share."""

from collections import abc
import functools
import typing as ty

from nova.db.api import api as api_db
from oslo_db import api as oslo_db_api
from oslo_db import exception as db_exception
import sqlalchemy as sa

#: Tables are named ``lifecycle_*``, and have no key into Nova's.
METADATA = sa.MetaData()

Function = ty.TypeVar('Function', bound=abc.Callable[..., ty.Any])


def retrying(
    transaction: ty.Any, *also: type[Exception],
) -> abc.Callable[[Function], Function]:
    """Make a decorator that runs a whole transaction again on a deadlock."""
    def decorate(function: Function) -> ty.Any:
        once = transaction(function)
        again = oslo_db_api.wrap_db_retry(
            max_retries=5, retry_on_deadlock=True,
            exception_checker=lambda error: isinstance(error, also))(once)

        @functools.wraps(function)
        def run(context: ty.Any, *args: ty.Any, **kwargs: ty.Any) -> ty.Any:
            # A deadlock undoes all of it, so only the outermost may retry.
            nested = hasattr(context, 'session')
            return (once if nested else again)(context, *args, **kwargs)

        return run
    return decorate


# Decorators that give a function a transaction in ``context.session``.
reader = api_db.context_manager.reader
writer = retrying(api_db.context_manager.writer)
#: For a function that inserts a row if it finds none.
inserter = retrying(
    api_db.context_manager.writer, db_exception.DBDuplicateEntry)


def required(kind: ty.Any, *names: str) -> list[sa.Column[ty.Any]]:
    return [sa.Column(name, kind, nullable=False) for name in names]


def optional(kind: ty.Any, *names: str) -> list[sa.Column[ty.Any]]:
    return [sa.Column(name, kind) for name in names]


@reader
def read(context: ty.Any, record: ty.Any, query: ty.Any) -> list[ty.Any]:
    """Return a record for each row, whose fields are the columns."""
    return [record(**row) for row in context.session.execute(query).mappings()]


@writer
def write(context: ty.Any, statement: ty.Any) -> int:
    """Return how many rows a statement changed."""
    return context.session.execute(statement).rowcount


def get_engine() -> sa.Engine:
    return api_db.get_engine()
