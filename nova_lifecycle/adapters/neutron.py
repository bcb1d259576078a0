# SPDX-License-Identifier: Apache-2.0
"""A server's ports."""

from nova.network import model as network_model
from nova.network import neutron

from nova_lifecycle.adapters.nova import servers
from nova_lifecycle.adapters import types
from nova_lifecycle import exceptions


def ports(context: types.Context, instance: types.Instance) -> list[str]:
    return [port['id'] for port in servers.compute_api().network_api
            .list_ports(context, device_id=instance.uuid)['ports']]


def unbind_kept_ports(
    context: types.Context, instance: types.Instance,
) -> None:
    """Free the ports that the user made, before Nova forgets which those are.

    On a second try it would take them for its own, and delete them.
    """
    network_api = servers.compute_api().network_api
    kept = network_api._get_preexisting_port_ids(instance)
    bound = set(kept).intersection(ports(context, instance))
    network_api._unbind_ports(
        context, sorted(bound), neutron.get_client(context))
    if left := bound.intersection(ports(context, instance)):
        raise exceptions.Unavailable(f'port {min(left)} is still bound')


def parse_cache(text: str | None) -> network_model.NetworkInfo:
    return network_model.NetworkInfo.hydrate(text or '[]')
