# SPDX-License-Identifier: Apache-2.0
"""The places where Nova and Placement record a server's user."""

from keystoneauth1 import exceptions as ks_exceptions
from nova import exception
from nova import objects
from nova.scheduler.client import report

from nova_lifecycle.adapters import types
from nova_lifecycle import exceptions


def check_quota(
    context: types.Context, instance: types.Instance, user_id: str,
) -> None:
    """Check the user's own limits. The project's usage does not change."""
    project_id = instance.project_id
    limits = objects.Quotas.get_all_by_project_and_user(
        context, project_id, user_id)
    needs = {
        name: amount for name, amount in (
            ('instances', 1), ('cores', instance.vcpus),
            ('ram', instance.memory_mb))
        if limits.get(name, -1) >= 0}
    if not needs:
        return
    used = objects.Quotas.count_as_dict(
        context, 'instances', project_id, user_id=user_id).get('user', {})
    for name, amount in needs.items():
        if used.get(name, 0) + amount > limits[name]:
            raise exceptions.Forbidden(
                f'Quota exceeded for {name}: user {user_id} has used '
                f'{used.get(name, 0)} of {limits[name]} in project '
                f'{project_id}, and the server needs {amount}. Raise that '
                f"user's quota, or choose another user.")


def write_records(
    context: types.Context, server_id: str, user_id: str,
) -> None:
    """Name the user everywhere but in the server's row. Safe to repeat."""
    mapping = objects.InstanceMapping.get_by_instance_uuid(context, server_id)
    mapping.user_id = user_id
    mapping.save()
    _write_request_spec(context, server_id, user_id)
    _write_consumer(context, server_id, user_id)


def _write_request_spec(
    context: types.Context, server_id: str, user_id: str,
) -> None:
    try:
        spec = objects.RequestSpec.get_by_instance_uuid(context, server_id)
    except exception.RequestSpecNotFound:
        return
    spec.user_id = user_id
    spec.save()


def _write_consumer(
    context: types.Context, server_id: str, user_id: str,
) -> None:
    try:
        placement = report.report_client_singleton()
        consumer = placement.get_allocs_for_consumer(context, server_id)
        if not consumer['allocations'] or consumer['user_id'] == user_id:
            return
        written = placement.put_allocations(
            context, server_id, {**consumer, 'user_id': user_id})
    except (ks_exceptions.ClientException, exception.NovaException,
            ValueError) as error:
        raise exceptions.Unavailable(
            f'Placement could not record the user of server {server_id}: '
            f'{str(error)[:300]} Repeat the reassign when it can.') from error
    if not written:
        raise exceptions.Conflict(
            f'Placement refused to record the user of server {server_id}, as '
            f'it does when a host holds more than its inventory allows. See '
            f"the API's log, then repeat the reassign.")
