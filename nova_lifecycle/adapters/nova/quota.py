# SPDX-License-Identifier: Apache-2.0
"""Read quota, and check it where Nova has no call that does."""

from collections import abc
import functools
import typing as ty

from nova.compute import task_states
from nova.compute import utils as compute_utils
from nova.compute import vm_states
from nova import exception
from nova.limit import placement as placement_limits
from nova.limit import utils as limit_utils
from nova import objects
from nova import quota
from oslo_limit import limit as oslo_limit
import sqlalchemy as sa

from nova_lifecycle.adapters.nova import cells
from nova_lifecycle.adapters.nova import groups
from nova_lifecycle.adapters.nova import rows
from nova_lifecycle.adapters import types
from nova_lifecycle import conf
from nova_lifecycle import exceptions


class Limits:
    """Projects' limits of instances, cores and RAM, for one pass."""

    def __init__(self, context: types.Context) -> None:
        self._context = context

    @functools.cached_property
    def _keystone(self) -> oslo_limit.Enforcer:
        # Nova's driver would make one, in several calls, for each project.
        return oslo_limit.Enforcer(lambda project_id, names: {})

    def of(self, project_id: str) -> dict[str, int]:
        """Leave out what is unlimited."""
        names = placement_limits.LEGACY_LIMITS
        if limit_utils.use_unified_limits():
            # A limit that is not registered reads as 0, and Nova may ignore
            # it. With a true 0, the project cannot add to its trash.
            return {
                names[name]: limit for name, limit
                in self._keystone.get_project_limits(project_id, list(names))
                if limit > 0}
        found = quota.QUOTAS.get_project_quotas(
            self._context, project_id, usages=False)
        return {name: found[name]['limit'] for name in names.values()
                if found[name]['limit'] >= 0}


def cells_of(context: types.Context, project_id: str) -> list[types.Cell]:
    """Return the cells in which a project has had a server on a host."""
    return [cell for cell in objects.CellMappingList.get_by_project_id(
        context, project_id) if not cell.is_cell0()]


def check_user(
    context: types.Context, instance: types.Instance, user_id: str,
    others: abc.Iterable[types.Instance] = (),
) -> None:
    """Check the user's own limits. The project's usage does not change.

    :param others: more servers that the user is to get with this one.
    """
    coming = [instance, *others]
    project_id = instance.project_id
    limits = objects.Quotas.get_all_by_project_and_user(
        context, project_id, user_id)
    needs = {
        name: amount for name, amount in (
            ('instances', len(coming)),
            ('cores', sum(each.vcpus for each in coming)),
            ('ram', sum(each.memory_mb for each in coming)))
        if limits.get(name, -1) >= 0}
    if not needs:
        return
    used = objects.Quotas.count_as_dict(
        context, 'instances', project_id, user_id=user_id).get('user', {})
    for name, amount in needs.items():
        if used.get(name, 0) + amount > limits[name]:
            raise exceptions.OverQuota(
                f'Quota exceeded for {name}: user {user_id} has used '
                f'{used.get(name, 0)} of {limits[name]} in project '
                f'{project_id}, and the server needs {amount}. Raise that '
                f"user's quota, or choose another user.")


@rows.reader
def _being_restored(
    context: types.Context, project_id: str, tasks: list[str],
) -> list[ty.Any]:
    server = rows.INSTANCES.c
    return list(context.session.execute(
        sa.select(server.uuid, server.user_id, server.task_state,
                  server.vcpus, server.memory_mb)
        .where(rows.EXISTS, server.vm_state == vm_states.SOFT_DELETED,
               server.project_id == project_id, server.task_state.in_(tasks))))


def _flavor(vcpus: int = 0, memory_mb: int = 0) -> objects.Flavor:
    return objects.Flavor(vcpus=vcpus, memory_mb=memory_mb, root_gb=0,
                          ephemeral_gb=0, swap=0, extra_specs={})


def check_restore(
    context: types.Context,
    instance: types.Instance,
    group: groups.Group | None,
    reserved: str,
) -> None:
    """Check for this restore and all others under way, which Nova can't see.

    :param reserved: the task state of this server, and of any other whose
        mapping may still say that it is deleted.
    """
    found, _down = cells.gather(
        context, lambda cell: _being_restored(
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
    group: groups.Group,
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
        raise exceptions.OverQuota(
            f'Quota exceeded: server group {group.uuid} would have too many '
            f'servers. Delete another member, or ask an administrator to '
            f'raise the server_group_members quota.') from error
