# SPDX-License-Identifier: Apache-2.0
"""The disks that rebuilds have kept, in the API database."""

import dataclasses
import datetime
import typing as ty

import sqlalchemy as sa

from nova_lifecycle.db import base

#: Its image may not exist yet; has been seen whole; is being deleted.
MAKING, KEPT, DELETING = 'making', 'kept', 'deleting'

#: A row is written before its image is made, and removed after it is deleted.
COPIES = sa.Table(
    'lifecycle_disk_copies', base.METADATA,
    sa.Column('number', sa.BigInteger().with_variant(sa.Integer, 'sqlite'),
              primary_key=True),
    *base.required(sa.String(36), 'id', 'server_id'),
    *base.optional(sa.String(255), 'user_id'),
    *base.required(sa.String(16), 'status'),
    *base.optional(sa.String(36), 'image_id'),
    *base.required(sa.DateTime, 'created_at', 'expires_at'),
    *base.required(sa.JSON, 'before'),
    sa.UniqueConstraint('id', name='uniq_lifecycle_disk_copies0id'),
    sa.Index('lifecycle_disk_copies_server_id_idx', 'server_id'))


@dataclasses.dataclass
class Copy:
    id: str
    server_id: str
    user_id: str | None
    status: str
    #: None until it is found by its name, as Cinder picks the id.
    image_id: str | None
    created_at: datetime.datetime
    expires_at: datetime.datetime
    #: The server's settings when it had this disk.
    before: dict[str, ty.Any]


def add(context: ty.Any, copy: Copy) -> None:
    base.write(context, sa.insert(COPIES).values(vars(copy)))


def of_server(context: ty.Any, server_id: str) -> list[Copy]:
    """Return them newest first."""
    return base.read(context, Copy, sa.select(*(
        COPIES.c[field.name] for field in dataclasses.fields(Copy)
    )).filter_by(server_id=server_id).order_by(COPIES.c.number.desc()))


def change(context: ty.Any, copy: Copy, **values: ty.Any) -> bool:
    """Return False if its status has changed since it was read."""
    changed = base.write(context, sa.update(COPIES).filter_by(
        id=copy.id, status=copy.status).values(values))
    if changed:
        vars(copy).update(values)
    return bool(changed)


def remove(context: ty.Any, copy: Copy) -> None:
    base.write(context, sa.delete(COPIES).filter_by(id=copy.id))


@base.reader
def servers(
    context: ty.Any, now: datetime.datetime, length: int, after: str,
) -> dict[str, bool]:
    """Return a page of servers, and whether a copy of each needs a step."""
    column = COPIES.c
    return dict(context.session.execute(
        sa.select(column.server_id, sa.func.max(sa.case(
            (sa.or_(column.status != KEPT, column.expires_at <= now), 1),
            else_=0)))
        .where(column.server_id > after).group_by(column.server_id)
        .order_by(column.server_id).limit(length)).all())
