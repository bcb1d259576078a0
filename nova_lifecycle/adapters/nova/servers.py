# SPDX-License-Identifier: Apache-2.0
"""Load and change servers, from any service."""

from collections import abc
import dataclasses
import datetime
import functools
import typing as ty

from nova.api.openstack import common
from nova.compute import api as nova_compute_api
from nova.compute import vm_states
from nova import exception
from nova import notifications
from nova import objects
from nova.policies import servers as server_policies
from oslo_log import log as logging
import oslo_messaging as messaging
import sqlalchemy as sa

from nova_lifecycle.adapters.nova import cells
from nova_lifecycle.adapters.nova import rows
from nova_lifecycle.adapters.nova import rpc
from nova_lifecycle.adapters import types
from nova_lifecycle import clock
from nova_lifecycle import conf
from nova_lifecycle import exceptions

LOG = logging.getLogger(__name__)

#: Columns by name, in the plain types that cross RPC.
Wire: ty.TypeAlias = dict[str, ty.Any]
_TIME_COLUMNS = ('deleted_at', 'terminated_at', 'launched_at')


@functools.cache
def compute_api() -> nova_compute_api.API:
    return nova_compute_api.API()


def load(
    context: types.Context,
    uuid: str,
    attrs: abc.Iterable[str] = cells.SERVER_ATTRS,
) -> types.Instance | None:
    """Read a server from the context's cell; None if it is gone."""
    try:
        return objects.Instance.get_by_uuid(
            context, uuid, expected_attrs=list(attrs))
    except exception.InstanceNotFound:
        return None


def load_unchanged(
    context: types.Context, seen: rows.Seen,
) -> types.Instance:
    """:raises ServerChanged: if the server is no longer as it was seen."""
    instance = load(context, seen.uuid)
    if instance is None or rows.Seen.of(instance) != seen:
        raise exceptions.ServerChanged(seen.uuid)
    return instance


def load_many(
    context: types.Context,
    uuids: abc.Sequence[str],
    attrs: abc.Iterable[str] = cells.SERVER_ATTRS,
) -> list[types.Instance]:
    """Read the servers that still exist, trashed or not, in that order."""
    if not uuids:
        return []
    found = {
        instance.uuid: instance
        for instance in objects.InstanceList.get_by_filters(
            context.elevated(),
            {'uuid': list(uuids), 'deleted': False, 'soft_deleted': True},
            expected_attrs=list(attrs))}
    return [found[uuid] for uuid in uuids if uuid in found]


def with_task(
    context: types.Context, tasks: abc.Iterable[str], **filters: str,
) -> list[str]:
    """Return the servers, outside the trash, that have such a task."""
    return [
        instance.uuid for instance in objects.InstanceList.get_by_filters(
            context,
            {**filters, 'task_state': list(tasks), 'deleted': False},
            expected_attrs=[])]


def swap(
    context: types.Context,
    instance: types.Instance,
    keys: rows.Keys | None = None,
    **values: ty.Any,
) -> None:
    """Write columns and system_metadata keys in one step, or not at all.

    Keys that are not named are left alone. The object is updated to match.

    :raises ServerChanged: if any column of :class:`rows.Seen` has changed
        since the object was read.
    """
    _swap_one(swap_many, context, instance, keys, values)


def swap_unprotected(
    context: types.Context, instance: types.Instance, keys: rows.Keys,
    **values: ty.Any,
) -> None:
    """Do :func:`swap`, unless it is protected by now. Not from a compute."""
    _swap_one(functools.partial(rows.swap, unprotected=True),
              context, instance, keys, values)


def _swap_one(
    write: abc.Callable[..., int], context: types.Context,
    instance: types.Instance, keys: rows.Keys | None,
    values: abc.Mapping[str, ty.Any],
) -> None:
    old_states = instance.vm_state, instance.task_state
    if not write(context, [rows.Seen.of(instance)], values, keys):
        raise exceptions.ServerChanged(instance.uuid)
    mirror(instance, values, keys)
    if old_states != (instance.vm_state, instance.task_state):
        notifications.send_update_with_states(
            context, instance, old_states[0], instance.vm_state,
            old_states[1], instance.task_state, verify_states=True)


def mirror(
    instance: types.Instance,
    values: abc.Mapping[str, ty.Any],
    keys: rows.Keys | None = None,
) -> None:
    """Show in the object what was just written to its row."""
    instance.update(dict(values))
    for key, value in (keys or {}).items():
        if value is None:
            instance.system_metadata.pop(key, None)
        else:
            instance.system_metadata[key] = value[:rows.MAX_VALUE_LENGTH]
    written = [*values, *(['system_metadata'] if keys else [])]
    if written:
        instance.obj_reset_changes(written)


def swap_many(
    context: types.Context,
    servers: abc.Sequence[rows.Seen],
    values: abc.Mapping[str, ty.Any],
    keys: rows.Keys | None = None,
) -> int:
    """Do :func:`rows.swap`, from any service."""
    return _swap(context, list(map(seen_to_wire, servers)), _to_wire(values),
                 keys)


@rpc.near_database('swap_servers')
def _swap(
    context: types.Context, servers: list[Wire], values: Wire,
    keys: rows.Keys | None,
) -> int:
    return rows.swap(
        context, list(map(seen_from_wire, servers)), _from_wire(values), keys)


def _to_wire(columns: abc.Mapping[str, ty.Any]) -> Wire:
    return {
        name: clock.to_text(value) if isinstance(value, datetime.datetime)
        else value for name, value in columns.items()}


def _from_wire(columns: Wire) -> dict[str, ty.Any]:
    return {
        name: clock.from_text(value) if name in _TIME_COLUMNS else value
        for name, value in columns.items()}


def seen_to_wire(seen: rows.Seen) -> Wire:
    return _to_wire(dataclasses.asdict(seen))


def seen_from_wire(columns: Wire) -> rows.Seen:
    return rows.Seen(**_from_wire(columns))


def cast(
    context: types.Context, instance: types.Instance, method: str,
    **args: ty.Any,
) -> None:
    """Send a cast whose work a worker will find in the database anyway."""
    try:
        getattr(compute_api().compute_rpcapi, method)(
            context, instance, **args)
    except messaging.MessagingException as error:
        LOG.warning('A cast failed, so a worker will do it: %s', error,
                    instance=instance)


def ids_on(context: types.Context, host: str) -> list[str]:
    return objects.InstanceList.get_uuids_by_host(context, host)


@rows.reader
def whereabouts(
    context: types.Context, server_ids: abc.Collection[str],
) -> dict[str, tuple[str, bool]]:
    """Return the host of each server, and whether it is in the trash."""
    server = rows.INSTANCES.c
    return {
        row.uuid: (row.host, row.vm_state == vm_states.SOFT_DELETED)
        for row in context.session.execute(
            sa.select(server.uuid, server.host, server.vm_state)
            .where(server.deleted == 0, server.host.is_not(None),
                   server.uuid.in_(server_ids)))}


@rows.reader
def existing(context: types.Context, uuids: abc.Collection[str]) -> set[str]:
    column = rows.INSTANCES.c.uuid
    return set(context.session.scalars(
        sa.select(column).where(rows.EXISTS, column.in_(uuids))))


@rows.reader
def check_hostname(
    context: types.Context, instance: types.Instance, hostname: str,
) -> None:
    """Honour ``osapi_compute_unique_server_name_scope``."""
    scope = conf.CONF.osapi_compute_unique_server_name_scope
    server = rows.INSTANCES.c
    query = sa.select(server.uuid).where(
        server.deleted == 0,
        sa.func.lower(server.hostname) == hostname.lower())
    if scope == 'project':
        query = query.where(server.project_id == instance.project_id)
    if scope and context.session.scalar(query.limit(1)):
        raise exceptions.HostnameTaken(
            f'Another server now has the hostname {hostname}, and hostnames '
            f'must be unique in this cloud. Delete that server or change its '
            f'hostname, then restore this one.')


def policy_target(instance: types.Instance) -> dict[str, str]:
    return {'user_id': instance.user_id, 'project_id': instance.project_id}


def check_policy(
    context: types.Context, instance: types.Instance, action: str,
) -> None:
    """Check Nova's own rule, such as that for ``stop`` or ``rebuild``."""
    context.can(server_policies.SERVERS % action, policy_target(instance))


def status_of(vm_state: str) -> str:
    """Return the status that Nova's API shows for a vm_state."""
    return common.status_from_state(vm_state)
