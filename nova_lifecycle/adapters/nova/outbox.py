# SPDX-License-Identifier: Apache-2.0
"""Notes that wait in a cell's database for the top conductor.

We have no table there, so they go in Nova's log of background tasks, in pieces
that fit its message column.
"""

import collections
import datetime
import typing as ty

from nova.db.main import models
from oslo_serialization import jsonutils
import sqlalchemy as sa

from nova_lifecycle.adapters.nova import rows
from nova_lifecycle.adapters import types

_LOG = models.TaskLog.__table__
_OURS = {'task_name': 'lifecycle_outbox',
         'period_beginning': datetime.datetime(1970, 1, 2)}


@rows.writer
def put(context: types.Context, key: str, note: ty.Any) -> None:
    text, size = jsonutils.dumps(note), rows.MAX_VALUE_LENGTH
    context.session.execute(sa.insert(_LOG), [
        # The end of the period orders the pieces, and keeps the rows unique.
        {**_OURS, 'host': key, 'state': 'DONE',
         'message': text[start:start + size],
         'period_ending':
            datetime.datetime(1970, 1, 2) + datetime.timedelta(seconds=start)}
        for start in range(0, len(text), size)])


@rows.reader
def waiting(context: types.Context, limit: int) -> dict[str, ty.Any]:
    """Return the oldest notes, by their keys."""
    keys = context.session.scalars(
        sa.select(_LOG.c.host).filter_by(**_OURS).group_by(_LOG.c.host)
        .order_by(sa.func.min(_LOG.c.id)).limit(limit)).all()
    texts: dict[str, str] = collections.defaultdict(str)
    for key, piece in context.session.execute(
        sa.select(_LOG.c.host, _LOG.c.message).filter_by(**_OURS)
        .where(_LOG.c.host.in_(keys)).order_by(_LOG.c.period_ending),
    ) if keys else ():
        texts[key] += piece
    return {key: jsonutils.loads(texts[key]) for key in keys if key in texts}


@rows.writer
def remove(context: types.Context, key: str) -> None:
    context.session.execute(sa.delete(_LOG).filter_by(host=key, **_OURS))
