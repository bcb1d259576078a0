# SPDX-License-Identifier: Apache-2.0
"""Server groups, and where their members are."""

from collections import abc
import contextlib
import dataclasses

from nova.compute import vm_states
from nova.db.api import models as api_models
from nova import exception
from nova import objects
import sqlalchemy as sa

from nova_lifecycle.adapters.nova import cells
from nova_lifecycle.adapters.nova import hints as hint_rules
from nova_lifecycle.adapters.nova import servers
from nova_lifecycle.adapters import types
from nova_lifecycle.db import base
from nova_lifecycle import exceptions


@dataclasses.dataclass(frozen=True)
class Group:
    uuid: str
    policy: str
    max_per_host: int
    members: list[str]


def strict_group(spec: hint_rules.RequestSpec) -> Group | None:
    group = spec.instance_group if 'instance_group' in spec else None
    if group is None or group.policy not in ('affinity', 'anti-affinity'):
        return None
    return Group(
        group.uuid, group.policy, group.rules.get('max_server_per_host', 1),
        [])


def other_members(
    context: types.Context, instance: types.Instance, group: Group,
) -> list[types.Instance]:
    members = objects.InstanceGroup.get_by_uuid(context, group.uuid).members
    return servers.load_many(
        context, [uuid for uuid in members if uuid != instance.uuid], attrs=())


def join_hosts(spec: hint_rules.RequestSpec, hosts: list[str]) -> None:
    """Tell the affinity filter where the group's other members are."""
    spec.instance_group.hosts = sorted(set(hosts))


def avoid_hosts(spec: hint_rules.RequestSpec, hosts: list[str]) -> None:
    spec.ignore_hosts = sorted({*(spec.ignore_hosts or ()), *hosts})


@base.reader
def affinity_groups(
    context: types.Context, server_ids: abc.Sequence[str],
) -> dict[str, str]:
    group = api_models.InstanceGroup
    member = api_models.InstanceGroupMember
    policy = api_models.InstanceGroupPolicy
    return dict(context.session.execute(
        sa.select(member.instance_uuid, group.uuid)
        .join(group, group.id == member.group_id)
        .join(policy, policy.group_id == group.id)
        .where(policy.policy == 'affinity',
               member.instance_uuid.in_(server_ids))).all())


def group_of(context: types.Context, instance: types.Instance) -> Group | None:
    try:
        group = objects.InstanceGroup.get_by_instance_uuid(
            context.elevated(), instance.uuid)
    except exception.InstanceGroupNotFound:
        return None
    return _group(group)


def _group(group: objects.InstanceGroup) -> Group:
    return Group(
        group.uuid, group.policy,
        int(group.rules.get('max_server_per_host', 1)), group.members)


def get(context: types.Context, group_id: str) -> Group | None:
    try:
        return _group(
            objects.InstanceGroup.get_by_uuid(context.elevated(), group_id))
    except exception.InstanceGroupNotFound:
        return None


def join(
    context: types.Context, instance: types.Instance, group_id: str,
) -> Group | None:
    with contextlib.suppress(exception.InstanceGroupNotFound):
        objects.InstanceGroup.add_members(
            context.elevated(), group_id, [instance.uuid])
    return get(context, group_id)


def leave(
    context: types.Context, instance: types.Instance, group_id: str,
) -> None:
    group, member = api_models.InstanceGroup, api_models.InstanceGroupMember
    base.write(context, sa.delete(member.__table__).where(
        member.instance_uuid == instance.uuid,
        member.group_id.in_(sa.select(group.id).filter_by(uuid=group_id))))


def forget(context: types.Context, instance: types.Instance) -> None:
    """Keep the policy of a group that it has left from its later moves."""
    spec = objects.RequestSpec.get_by_instance_uuid(context, instance.uuid)
    spec.instance_group = None
    if 'scheduler_hints' in spec and spec.scheduler_hints:
        spec.scheduler_hints = {
            name: value for name, value in spec.scheduler_hints.items()
            if name != 'group'}
    spec.save()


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
