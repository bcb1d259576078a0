# SPDX-License-Identifier: Apache-2.0
"""Transfers, and the roles borrowed for them, in the API database."""

import dataclasses
import datetime
import typing as ty

from oslo_db import exception as db_exception
import sqlalchemy as sa

from nova_lifecycle import clock
from nova_lifecycle.db import base
from nova_lifecycle import exceptions
from nova_lifecycle.runtime import leases
from nova_lifecycle.transfer import records

TRANSFERS = sa.Table(
    'lifecycle_transfers', base.METADATA,
    sa.Column('number', sa.BigInteger().with_variant(sa.Integer, 'sqlite'),
              primary_key=True),
    *base.required(sa.String(36), 'id'),
    *base.required(sa.String(16), 'status'),
    *base.required(sa.String(255), 'from_project_id', 'project_id'),
    *base.optional(sa.String(255), 'requested_by'),
    *base.optional(sa.String(36), 'token'),
    *base.required(sa.DateTime, 'created_at', 'updated_at'),
    *base.optional(sa.DateTime, 'claimed_until'),
    *base.required(sa.JSON, 'server_ids', 'plan', 'progress'),
    *base.optional(sa.JSON, 'message'),
    sa.UniqueConstraint('id', name='uniq_lifecycle_transfers0id'),
    sa.Index('lifecycle_transfers_status_idx', 'status', 'updated_at'))

SERVERS = sa.Table(
    'lifecycle_transfer_servers', base.METADATA,
    sa.Column('server_id', sa.String(36), primary_key=True),
    sa.Column('transfer_id', sa.String(36), primary_key=True),
    # The server's id until the transfer ends: it can be in one at a time.
    *base.optional(sa.String(36), 'under_way'),
    sa.UniqueConstraint(
        'under_way', name='uniq_lifecycle_transfer_servers0under_way'),
    sa.Index('lifecycle_transfer_servers_transfer_id_idx', 'transfer_id'))

#: A row is written before the role is granted, and removed after it is not.
ROLES = sa.Table(
    'lifecycle_borrowed_roles', base.METADATA,
    sa.Column('project_id', sa.String(255), primary_key=True),
    *base.required(sa.String(36), 'token'),
    *base.required(sa.DateTime, 'ends_at'))

CLAIMS = leases.Columns(TRANSFERS, 'id', 'token', 'claimed_until')
ROLE_CLAIMS = leases.Columns(ROLES, 'project_id', 'token', 'ends_at')

_COLUMN = TRANSFERS.c
_UNDER_WAY = _COLUMN.status.in_(records.UNDER_WAY)


def _transfer(
    plan: records.Json, progress: records.Json, **columns: ty.Any,
) -> records.Transfer:
    return records.Transfer(plan=records.Plan.from_json(plan),
                            progress=records.Progress(**progress), **columns)


def _read(
    context: ty.Any, *conditions: ty.Any, limit: int | None = None,
) -> list[records.Transfer]:
    return base.read(context, _transfer, sa.select(*(
        _COLUMN[field.name] for field in dataclasses.fields(records.Transfer)
    )).where(*conditions).order_by(_COLUMN.number.desc()).limit(limit))


@base.writer
def _insert(context: ty.Any, transfer: records.Transfer) -> None:
    base.write(context, sa.insert(TRANSFERS).values(
        from_project_id=transfer.plan.from_project_id,
        project_id=transfer.plan.project_id, **dataclasses.asdict(transfer)))
    base.write(context, sa.insert(SERVERS).values([
        {'server_id': each, 'transfer_id': transfer.id, 'under_way': each}
        for each in sorted(transfer.server_ids)]))


def add(context: ty.Any, transfer: records.Transfer) -> None:
    try:
        _insert(context, transfer)
    except db_exception.DBDuplicateEntry as error:
        raise exceptions.Busy(
            'Another transfer of this server has just begun. Try again when '
            'it has ended.') from error


@base.writer
def save(
    context: ty.Any, lease: leases.Lease, transfer: records.Transfer,
) -> None:
    transfer.updated_at = clock.now()
    values = dataclasses.asdict(transfer)
    lease.renew(context, **{name: values[name] for name in (
        'status', 'plan', 'progress', 'message', 'updated_at')})
    if transfer.has_ended:
        base.write(context, sa.update(SERVERS).filter_by(
            transfer_id=transfer.id).values(under_way=None))


def get(context: ty.Any, transfer_id: str) -> records.Transfer | None:
    return next(iter(_read(context, _COLUMN.id == transfer_id)), None)


def of_server(context: ty.Any, server_id: str) -> records.Transfer | None:
    """Return the one that is under way."""
    return next(iter(_read(context, _COLUMN.id.in_(
        sa.select(SERVERS.c.transfer_id).filter_by(under_way=server_id)))),
        None)


def under_way(context: ty.Any, **columns: str) -> list[records.Transfer]:
    return _read(context, _UNDER_WAY, *(
        _COLUMN[name] == value for name, value in columns.items()))


@base.reader
def page(
    context: ty.Any, length: int, marker: str | None = None,
    server_id: str | None = None, status: str | None = None,
) -> list[records.Transfer]:
    """Return them newest first."""
    conditions = [_COLUMN.status == status] if status else []
    if server_id:
        conditions.append(_COLUMN.id.in_(
            sa.select(SERVERS.c.transfer_id).filter_by(server_id=server_id)))
    if marker:
        number = context.session.scalar(
            sa.select(_COLUMN.number).filter_by(id=marker))
        if number is None:
            raise exceptions.BadRequest(f'marker {marker} is not a transfer.')
        conditions.append(_COLUMN.number < number)
    return _read(context, *conditions, limit=length)


@base.writer
def forget_ended(context: ty.Any, before: datetime.datetime) -> None:
    if ids := list(context.session.scalars(sa.select(_COLUMN.id).where(
        _COLUMN.status.in_([records.DONE, records.UNDONE]),
        _COLUMN.updated_at < before,
    ).limit(500))):
        base.write(context, sa.delete(TRANSFERS).where(_COLUMN.id.in_(ids)))
        base.write(
            context, sa.delete(SERVERS).where(SERVERS.c.transfer_id.in_(ids)))


@base.reader
def projects_with_borrowed_role(context: ty.Any) -> list[str]:
    return list(context.session.scalars(sa.select(ROLES.c.project_id)))
