# SPDX-License-Identifier: Apache-2.0
"""The snapshots that offloads made."""

import typing as ty

import sqlalchemy as sa

from nova_lifecycle.db import base

#: A row is written before its image is made, and removed after it is deleted.
SNAPSHOTS = sa.Table(
    'lifecycle_snapshots', base.METADATA,
    sa.Column('image_id', sa.String(36), primary_key=True),
    *base.required(sa.String(36), 'server_id'),
    sa.Index('lifecycle_snapshots_server_id_idx', 'server_id'))


@base.inserter
def add_snapshot(context: ty.Any, image_id: str, server_id: str) -> None:
    if not snapshots(context, 1, image_id=image_id):
        base.write(context, sa.insert(SNAPSHOTS).values(
            image_id=image_id, server_id=server_id))


@base.reader
def snapshots(
    context: ty.Any, length: int, marker: str = '', **filters: str,
) -> dict[str, str]:
    """Return a page of image ids, in order, each with its server's id."""
    key = SNAPSHOTS.c.image_id
    return dict(context.session.execute(
        sa.select(SNAPSHOTS).filter_by(**filters).where(key > marker)
        .order_by(key).limit(length)).all())


def forget_snapshot(context: ty.Any, image_id: str) -> None:
    base.write(context, sa.delete(SNAPSHOTS).filter_by(image_id=image_id))
