# SPDX-License-Identifier: Apache-2.0
"""What Nova keeps for a project: servers, server groups and quotas."""

import collections
from collections import abc
import contextlib
import dataclasses
import datetime
import typing as ty

from nova.db.api import models as api_models
from nova import exception
from nova import objects
import sqlalchemy as sa

from nova_lifecycle.adapters import neutron
from nova_lifecycle.adapters.nova import rows
from nova_lifecycle.adapters import types
from nova_lifecycle.db import base

_SERVER = rows.INSTANCES.c
_DEVICE = rows.DEVICES.c
_GROUP = api_models.InstanceGroup.__table__.c
_MEMBER = api_models.InstanceGroupMember.__table__.c
_IMAGES = (_SERVER.image_ref, _SERVER.kernel_id, _SERVER.ramdisk_id)


class Named(ty.NamedTuple):
    id: str
    project_id: str
    name: str | None


@dataclasses.dataclass(frozen=True)
class Server:
    id: str
    project_id: str
    name: str | None
    vm_state: str
    task_state: str | None
    deleted_at: datetime.datetime | None
    protected: bool
    launched: bool
    #: Its images, volumes and ports.
    uses: set[str]
    #: Those of them that Nova deletes with it.
    takes: set[str]


@rows.reader
def server_counts(context: types.Context) -> dict[str, int]:
    """Count each project's servers in one cell, with those in the trash."""
    return dict(context.session.execute(
        sa.select(_SERVER.project_id, sa.func.count())
        .where(rows.EXISTS_UNINDEXED).group_by(_SERVER.project_id)).all())


@rows.reader
def server_names(
    context: types.Context, project_ids: abc.Collection[str],
) -> list[Named]:
    return [Named(*row) for row in context.session.execute(
        sa.select(_SERVER.uuid, _SERVER.project_id, _SERVER.display_name)
        .where(rows.EXISTS_UNINDEXED, _SERVER.project_id.in_(project_ids)))]


@rows.reader
def _servers(context: types.Context, condition: ty.Any) -> list[Server]:
    volumes: dict[str, dict[str, bool]] = collections.defaultdict(dict)
    for server_id, volume_id, goes_too in context.session.execute(
        sa.select(_SERVER.uuid, _DEVICE.volume_id,
                  _DEVICE.delete_on_termination)
        .join(rows.DEVICES, _DEVICE.instance_uuid == _SERVER.uuid)
        .where(rows.EXISTS_UNINDEXED, condition, _DEVICE.deleted == 0),
    ):
        volumes[server_id][volume_id] = goes_too
    caches = rows.INFO_CACHES
    return [_server(row, volumes[row.uuid]) for row in context.session.execute(
        sa.select(
            _SERVER.uuid, _SERVER.project_id, _SERVER.display_name,
            _SERVER.vm_state, _SERVER.task_state, _SERVER.deleted_at,
            _SERVER.disable_terminate, _SERVER.launched_at, *_IMAGES,
            rows.key_value('shelved_image_id').label('snapshot'),
            caches.c.network_info)
        .outerjoin(caches, caches.c.instance_uuid == _SERVER.uuid)
        .where(rows.EXISTS_UNINDEXED, condition))]


def _server(row: ty.Any, volumes: dict[str, bool]) -> Server:
    attached = {**volumes, row.snapshot: True, **{
        port['id']: not port['preserve_on_delete']
        for port in neutron.parse_cache(row.network_info)}}
    return Server(
        row.uuid, row.project_id, row.display_name, row.vm_state,
        row.task_state, row.deleted_at, bool(row.disable_terminate),
        bool(row.launched_at),
        uses=set(filter(None, (
            row.image_ref, row.kernel_id, row.ramdisk_id, *attached))),
        takes={key for key, goes_too in attached.items() if key and goes_too})


def servers_of(context: types.Context, project_id: str) -> list[Server]:
    return _servers(context, _SERVER.project_id == project_id)


def servers_with(
    context: types.Context, ids: abc.Collection[str],
) -> list[Server]:
    """Return those of any project that have, or use, one of the ids."""
    devices = rows.DEVICES.alias().c
    return _servers(context, sa.or_(
        *(column.in_(ids) for column in (_SERVER.uuid, *_IMAGES)),
        _SERVER.uuid.in_(sa.select(devices.instance_uuid).where(
            devices.deleted == 0, devices.volume_id.in_(ids)))))


@base.reader
def groups(context: types.Context, **filters: str) -> list[Named]:
    return [Named(*row) for row in context.session.execute(
        sa.select(_GROUP.uuid, _GROUP.project_id, _GROUP.name)
        .filter_by(**filters))]


@base.reader
def memberships(
    context: types.Context, ids: abc.Collection[str],
) -> dict[str, str]:
    """Return each server's group, where the id of either is given."""
    return dict(context.session.execute(
        sa.select(_MEMBER.instance_uuid, _GROUP.uuid).where(
            _MEMBER.group_id == _GROUP.id,
            sa.or_(_MEMBER.instance_uuid.in_(ids), _GROUP.uuid.in_(ids)),
        )).all())


def delete_group(context: types.Context, group_id: str) -> None:
    with contextlib.suppress(exception.InstanceGroupNotFound):
        objects.InstanceGroup.get_by_uuid(context, group_id).destroy()


@base.reader
def with_quotas(context: types.Context, **filters: str) -> set[str]:
    """Return the projects that have a limit of their own, or a user's."""
    return {
        project_id
        for model in (api_models.Quota, api_models.ProjectUserQuota)
        for project_id in context.session.scalars(
            sa.select(model.project_id).filter_by(**filters).distinct())}


def delete_quotas(context: types.Context, project_id: str) -> None:
    objects.Quotas.destroy_all_by_project(context, project_id)
