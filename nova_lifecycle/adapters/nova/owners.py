# SPDX-License-Identifier: Apache-2.0
"""The places where Nova records a server's user and project."""

from nova.compute import utils as compute_utils
from nova.db.api import models as api_models
from nova import exception
from nova.limit import local as local_limits
from nova.limit import placement as placement_limits
from nova.limit import utils as limit_utils
from nova import objects
from nova import rpc
from oslo_limit import exception as limit_exceptions
import sqlalchemy as sa

from nova_lifecycle.adapters.nova import cells
from nova_lifecycle.adapters.nova import servers
from nova_lifecycle.adapters import placement
from nova_lifecycle.adapters import types
from nova_lifecycle import conf
from nova_lifecycle.db import base
from nova_lifecycle import exceptions

#: Keys of system_metadata, which go into libvirt's XML and into snapshots.
USER_NAME, PROJECT_NAME = 'owner_user_name', 'owner_project_name'


def write_records(
    context: types.Context, server_id: str, user_id: str,
    project_id: str | None = None,
) -> None:
    """Name the owner everywhere but in the server's row. Safe to repeat.

    :param project_id: None to leave it as it is.
    """
    owner = {'user_id': user_id}
    if project_id:
        owner['project_id'] = project_id
    mapping = objects.InstanceMapping.get_by_instance_uuid(context, server_id)
    for name, value in owner.items():
        setattr(mapping, name, value)
    mapping.save()
    _write_request_spec(context, server_id, owner)
    placement.write_user(context, server_id, user_id, project_id)


def _write_request_spec(
    context: types.Context, server_id: str, owner: dict[str, str],
) -> None:
    try:
        spec = objects.RequestSpec.get_by_instance_uuid(context, server_id)
    except exception.RequestSpecNotFound:
        return
    for name, value in owner.items():
        setattr(spec, name, value)
    spec.save()


def forget_key_pair(instance: types.Instance) -> None:
    """Keep the metadata service and a rebuild from handing out the key."""
    instance.key_name = instance.key_data = None
    instance.keypairs = objects.KeyPairList(objects=[])
    instance.save()


def end_consoles(context: types.Context, instance: types.Instance) -> None:
    objects.ConsoleAuthToken.clean_console_auths_for_instance(
        context, instance.uuid)


def report_usage(context: types.Context, instance: types.Instance) -> None:
    """Send ``instance.exists`` for the period so far, as a resize does."""
    compute_utils.notify_usage_exists(
        rpc.get_notifier('compute', conf.CONF.host), context, instance,
        conf.CONF.host, current_period=True)


def host_takes(context: types.Context, host: str, project_id: str) -> bool:
    """Return False if its aggregates keep it for other projects."""
    kept_for = {
        project.strip()
        for each in objects.AggregateList.get_by_host(context, host)
        for key, value in each.metadata.items()
        if key.startswith('filter_tenant_id') for project in value.split(',')}
    return not kept_for or project_id in kept_for


def members(
    context: types.Context, server_ids: list[str],
) -> list[types.Instance]:
    """Return those of a group's members that still exist."""
    found, down = cells.gather(
        context, lambda cell: servers.load_many(cell, server_ids, ()))
    if down:
        raise exceptions.Unavailable(
            "A cell is not answering, so a server group's members are not "
            'known. Try again later.')
    return [each for in_cell in found.values() for each in in_cell]


def write_group(
    context: types.Context, group_id: str, user_id: str, project_id: str,
) -> None:
    table = api_models.InstanceGroup.__table__
    base.write(context, sa.update(table).filter_by(uuid=group_id).values(
        user_id=user_id, project_id=project_id))


def needs(
    context: types.Context, instance: types.Instance, trashed: bool,
) -> dict[str, int]:
    """Return what a server counts for, by the names of its project's quota."""
    if limit_utils.use_unified_limits():
        return {'servers': int(not trashed), **{
            f'class:{name}': amount for name, amount
            in placement.held_by(context, instance.uuid).items()}}
    has_room = (bool(instance.host) if conf.CONF.quota
                .count_usage_from_placement else not trashed)
    return {'instances': int(not trashed),
            'cores': instance.vcpus * has_room,
            'ram': instance.memory_mb * has_room}


def over_quota(
    context: types.Context, user_id: str, project_id: str,
    coming: dict[str, int], groups: int,
) -> list[str]:
    """Name the quotas in which another project's servers would not fit.

    :param coming: the sum of their :func:`needs`.
    """
    over = []
    try:
        if coming and limit_utils.use_unified_limits():
            placement_limits._get_enforcer(context, project_id).enforce(
                project_id, coming)
    except limit_exceptions.ProjectOverLimit as error:
        if limit_utils.should_enforce(error):
            over += [each.resource_name for each in error.over_limit_info_list]
    for deltas in filter(None, (coming, groups and {'server_groups': groups})):
        try:
            if not limit_utils.use_unified_limits():
                objects.Quotas.check_deltas(
                    context, deltas, project_id, user_id=user_id,
                    check_project_id=project_id, check_user_id=user_id)
            elif deltas is not coming:
                local_limits.enforce_db_limit(
                    context, local_limits.SERVER_GROUPS, project_id, groups)
        except exception.OverQuota as error:
            over += error.kwargs.get('overs', deltas)
    return over
