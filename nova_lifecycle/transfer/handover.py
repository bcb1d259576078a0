# SPDX-License-Identifier: Apache-2.0
"""Write the new owner into Nova's records and ours. All safe to repeat."""

import typing as ty

from nova_lifecycle.adapters import keystone
from nova_lifecycle.adapters import keystone_roles
from nova_lifecycle.adapters.nova import groups
from nova_lifecycle.adapters.nova import owners
from nova_lifecycle.adapters.nova import servers
from nova_lifecycle.adapters import types
from nova_lifecycle import clock
from nova_lifecycle.schedules import service as schedules
from nova_lifecycle.stop import service as stop
from nova_lifecycle.transfer import planner
from nova_lifecycle.transfer import records
from nova_lifecycle.usage import service as usage

# Keystone does not know a federated user's roles between logins.
_LIKELY_ROLES = {'member', 'reader'}


def give_groups(context: types.Context, plan: records.Plan) -> None:
    for group_id in plan.server_groups:
        owners.write_group(context, group_id, plan.user_id, plan.project_id)
        group = groups.get(context, group_id)
        if not (group and plan.leaves_project):
            continue
        for late in owners.members(
            context, [id for id in group.members if id not in plan.servers],
        ):
            if late.project_id != plan.project_id:
                groups.forget(context, late)
                groups.leave(context, late, group_id)
                plan.warn(f'Server {late.uuid} joined group {group_id} during '
                          f'the transfer, and is now in no group.')


def give_server(plan: records.Plan, instance: types.Instance) -> None:
    cell = instance.obj_context
    owners.write_records(cell, instance.uuid, plan.user_id, plan.project_id)
    if (instance.user_id, instance.project_id) != (
            plan.user_id, plan.project_id):
        client = keystone_roles.Client()
        keys = {
            owners.USER_NAME: client.name_of(keystone.Kind.USER, plan.user_id),
            owners.PROJECT_NAME: client.name_of(
                keystone.Kind.PROJECT, plan.project_id)}
        values: dict[str, ty.Any] = {
            'user_id': plan.user_id, 'project_id': plan.project_id}
        if plan.leaves_project and instance.launched_at:
            owners.report_usage(cell, instance)
            usage.keep_hours(instance)
            # Nova's usage report would charge its whole life to the new one.
            values['launched_at'] = clock.now()
            keys.update(stop.keys_for_launch(instance, values['launched_at']))
        if planner.loses_key_pair(plan, instance):
            owners.forget_key_pair(instance)
        servers.swap(cell, instance, keys, **values)
    # After the row, as until then the old owner can ask for another.
    owners.end_consoles(cell, instance)


def give_schedules(context: types.Context, plan: records.Plan) -> None:
    if plan.schedules:
        roles = keystone.Client().roles_of(plan.user_id, plan.project_id)
        for server_id in plan.schedules:
            schedules.give(context, server_id, plan.user_id, plan.project_id,
                           sorted(roles or _LIKELY_ROLES))
