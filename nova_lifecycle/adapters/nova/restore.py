# SPDX-License-Identifier: Apache-2.0
"""Nova's checks and steps for restoring a server, taken one at a time."""

import dataclasses
import typing as ty

from nova.compute import instance_actions
from nova.compute import task_states
from nova.compute import utils as compute_utils
from nova.compute import vm_states
from nova.db.main import api as db
from nova import exception
from nova.limit import placement as placement_limits
from nova.limit import utils as limit_utils
from nova import objects
from oslo_log import log as logging
import sqlalchemy as sa

from nova_lifecycle.adapters.nova import cells
from nova_lifecycle.adapters.nova import delete as nova_delete
from nova_lifecycle.adapters.nova import rows
from nova_lifecycle.adapters.nova import rpc
from nova_lifecycle.adapters.nova import servers
from nova_lifecycle.adapters import types
from nova_lifecycle import conf
from nova_lifecycle import exceptions
from nova_lifecycle.trash import queries

LOG = logging.getLogger(__name__)


@dataclasses.dataclass(frozen=True)
class Group:
    uuid: str
    policy: str
    max_per_host: int
    members: list[str]


def _flavor(vcpus: int = 0, memory_mb: int = 0) -> objects.Flavor:
    return objects.Flavor(vcpus=vcpus, memory_mb=memory_mb, root_gb=0,
                          ephemeral_gb=0, swap=0, extra_specs={})


def check_quota(
    context: types.Context,
    instance: types.Instance,
    group: Group | None,
    reserved: str,
) -> None:
    """Check for this restore and all others under way, which Nova can't see.

    :param reserved: the task state of this server, and of any other whose
        mapping may still say that it is deleted.
    """
    found, _down = cells.gather(
        context, lambda cell: queries.being_restored(
            cell, instance.project_id, [reserved, task_states.RESTORING]))
    coming = [instance, *(row for cell in found.values() for row in cell
                          if row.uuid != instance.uuid)]
    unmapped = [each for each in coming if each.task_state == reserved]
    if (conf.CONF.quota.count_usage_from_placement or
            limit_utils.use_unified_limits()):
        # Placement counts the allocation, which the server has kept or will
        # only get when it is unshelved. Just the server itself is new.
        _check_servers(context, instance, _flavor(), len(unmapped))
    else:
        if len(coming) > 1:
            _check_servers(context, instance, _flavor(), len(coming))
        _check_servers(context, instance, _flavor(
            sum(each.vcpus for each in coming),
            sum(each.memory_mb for each in coming)), 1)
    if group:
        _check_members(context, instance, group, unmapped)


def _check_servers(
    context: types.Context,
    instance: types.Instance,
    flavor: objects.Flavor,
    count: int,
) -> None:
    compute_utils.check_num_instances_quota(
        context, flavor, count, count,
        project_id=instance.project_id, user_id=instance.user_id)
    if hasattr(placement_limits, 'enforce_num_instances_and_resources'):
        placement_limits.enforce_num_instances_and_resources(
            context, instance.project_id,
            objects.RequestSpec(flavor=flavor, is_bfv=True), count, count)
    else:  # Nova 33
        placement_limits.enforce_num_instances_and_flavor(
            context, instance.project_id, flavor, True, count, count)


def _check_members(
    context: types.Context,
    instance: types.Instance,
    group: Group,
    coming: list[ty.Any],
) -> None:
    # Unified limits need no check: they count trashed members all along.
    count = sum(each.uuid in group.members and each.user_id == instance.user_id
                for each in coming)
    try:
        objects.Quotas.check_deltas(
            context, {'server_group_members': count}, group, instance.user_id,
            check_project_id=instance.project_id,
            check_user_id=instance.user_id)
    except exception.OverQuota as error:
        raise exceptions.Forbidden(
            f'Quota exceeded: server group {group.uuid} would have too many '
            f'servers. Delete another member, or ask an administrator to '
            f'raise the server_group_members quota.') from error


@db.pick_context_manager_reader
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
        raise exceptions.Conflict(
            f'Another server now has the hostname {hostname}, and hostnames '
            f'must be unique in this cloud. Delete that server or change its '
            f'hostname, then restore this one.')


def group_of(context: types.Context, instance: types.Instance) -> Group | None:
    try:
        group = objects.InstanceGroup.get_by_instance_uuid(
            context.elevated(), instance.uuid)
    except exception.InstanceGroupNotFound:
        return None
    return Group(
        group.uuid, group.policy,
        int(group.rules.get('max_server_per_host', 1)), group.members)


def hosts_of_other_members(
    context: types.Context, instance: types.Instance, group: Group,
) -> list[str]:
    """List the hosts of members that are live, or on their way back."""
    others = [uuid for uuid in group.members if uuid != instance.uuid]
    found, unavailable = cells.gather(
        context, lambda cell: servers.load_many(cell, others, ()))
    if unavailable:
        raise exceptions.Conflict(
            f'A cell is not answering, so the policy of server group '
            f'{group.uuid} cannot be checked. Try again later.')
    return [
        member.host for members in found.values() for member in members
        if member.host and (
            member.vm_state != vm_states.SOFT_DELETED or
            (member.task_state and not member.terminated_at))]


def record_restore(context: types.Context, instance: types.Instance) -> None:
    servers.start_action(context, instance, instance_actions.RESTORE)


def cast_restore(context: types.Context, instance: types.Instance) -> None:
    with servers.cast_may_be_lost(instance):
        servers.compute_api().compute_rpcapi.restore_instance(
            context, instance)


def record_failed_restore(
    context: types.Context, instance: types.Instance,
) -> None:
    """Stop counting the server against quota, where the API database does."""
    try:
        if rpc.has_database():
            nova_delete.mark_mapping(context, instance.uuid, deleted=True)
        else:
            rpc.conductor().call(
                context, 'mark_mapping_deleted', server_id=instance.uuid)
    except Exception as error:
        # A cell's conductor may have no way to the API database. The top
        # conductor's sweep then mends the mapping.
        LOG.warning('Could not mark the mapping as deleted: %s', error,
                    instance=instance)
