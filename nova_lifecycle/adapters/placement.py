# SPDX-License-Identifier: Apache-2.0
"""The room that Placement holds for servers."""

import collections
import typing as ty

from keystoneauth1 import exceptions as ks_exceptions
from nova import exception
from nova import objects
from nova.scheduler.client import report

from nova_lifecycle.adapters import types
from nova_lifecycle import exceptions


def release_host(context: types.Context, server_id: str, host: str) -> None:
    for node_id in _nodes_of(context, host):
        release(context, server_id, node_id)


def write_user(
    context: types.Context, server_id: str, user_id: str,
    project_id: str | None = None,
) -> None:
    """:param project_id: None to leave it as it is."""
    owner = {'user_id': user_id}
    if project_id:
        owner['project_id'] = project_id
    try:
        client = report.report_client_singleton()
        consumer = client.get_allocs_for_consumer(context, server_id)
        if not consumer['allocations'] or owner.items() <= consumer.items():
            return
        written = client.put_allocations(
            context, server_id, {**consumer, **owner})
    except (ks_exceptions.ClientException, exception.NovaException,
            ValueError) as error:
        raise exceptions.Unavailable(
            f'Placement could not record the user of server {server_id}: '
            f'{str(error)[:300]} Try again when it can.') from error
    if not written:
        raise exceptions.Conflict(
            f'Placement refused to record the user of server {server_id}, as '
            f'it does when a host holds more than its inventory allows. See '
            f"the API's log, then try again.")


def release(context: types.Context, server_id: str, node_id: str) -> None:
    """Give back what a server holds on one compute node."""
    if not (report.report_client_singleton()
            .remove_provider_tree_from_instance_allocation(
                context, server_id, node_id)
            ) and _providers(context, server_id):
        raise exception.AllocationUpdateFailed(
            consumer_uuid=server_id, error=f'It still holds node {node_id}.')


def _providers(context: types.Context, server_id: str) -> list[str]:
    return list(report.report_client_singleton().get_allocs_for_consumer(
        context, server_id)['allocations'])


def held_by(context: types.Context, server_id: str) -> dict[str, int]:
    """Return a server's room by class, on all providers."""
    held: collections.Counter[str] = collections.Counter()
    for each in report.report_client_singleton().get_allocs_for_consumer(
            context, server_id)['allocations'].values():
        held.update(each['resources'])
    return dict(held)


def release_all_but(
    context: types.Context, server_id: str, host: str | None,
) -> None:
    """Give back what a server holds on any other host."""
    for node in objects.ComputeNodeList.get_all_by_uuids(
        context, _providers(context, server_id),
    ):
        if node.host != host:
            release(context, server_id, node.uuid)


def _nodes_of(context: types.Context, host: str) -> list[str]:
    try:
        return [node.uuid for node in
                objects.ComputeNodeList.get_all_by_host(context, host)]
    except exception.ComputeHostNotFound:
        return []


def free_on(context: types.Context, node_id: str) -> dict[str, int]:
    """Return the room on a node, by class. Shared providers are left out."""
    client = report.report_client_singleton()

    def read(provider: str, what: str) -> dict[str, ty.Any]:
        response = client.get(f'/resource_providers/{provider}/{what}')
        if not response:
            raise exception.ResourceProviderRetrievalFailed(uuid=provider)
        return response.json()[what]

    free: collections.Counter[str] = collections.Counter()
    for provider in client.get_providers_in_tree(context, node_id):
        used = read(provider['uuid'], 'usages')
        for name, stock in read(provider['uuid'], 'inventories').items():
            free[name] += int(
                (stock['total'] - stock['reserved']) *
                stock['allocation_ratio']) - used.get(name, 0)
    return dict(free)


def release_all(
    context: types.Context, uuid: str, consumer_type: str = 'instance',
) -> None:
    """Free whatever the scheduler claimed for a server, or a migration."""
    # Nova's client gives None when it cannot connect.
    if report.report_client_singleton().delete_allocation_for_instance(
            context, uuid, consumer_type, force=True) is None:
        raise exception.PlacementAPIConnectFailure()


def claimed_host(context: types.Context, uuid: str) -> str | None:
    """Return the host that the scheduler has picked for a server, if any."""
    providers = _providers(context, uuid)
    nodes = providers and objects.ComputeNodeList.get_all_by_uuids(
        context.elevated(), providers)
    return nodes[0].host if nodes else None
