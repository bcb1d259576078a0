# SPDX-License-Identifier: Apache-2.0
"""A server's ports, and what they refer to."""

from collections import abc
import contextlib
import typing as ty

from neutronclient.common import exceptions as neutron_exceptions
from nova import exception
from nova.network import model as network_model
from nova.network import neutron

from nova_lifecycle.adapters.nova import servers
from nova_lifecycle.adapters import types
from nova_lifecycle import exceptions

#: A port, a network or the like, as Neutron shows it.
Resource: ty.TypeAlias = dict[str, ty.Any]


class Refused(Exception):
    """Neutron has answered no. Any other error means that we don't know."""


class Changed(Refused):
    """Someone else has written since our read."""


@contextlib.contextmanager
def refusals() -> abc.Iterator[None]:
    try:
        yield
    except exception.Forbidden as error:
        raise Refused('policy does not allow it') from error
    except neutron_exceptions.NeutronClientException as error:
        if error.status_code not in (400, 404, 409, 412):
            raise
        kind = Changed if error.status_code == 412 or isinstance(
            error, neutron_exceptions.IpAddressAlreadyAllocatedClient,
        ) else Refused
        raise kind(str(error).partition('\n')[0].rstrip('.')) from error


def find(context: types.Context, kind: str, **filters: str) -> list[Resource]:
    """List those of any project, such as ``ports`` or ``floatingips``."""
    client = neutron.get_client(context, admin=True)
    try:
        return getattr(client, f'list_{kind}')(**filters)[kind]
    except neutron_exceptions.NotFound:
        # The extension is off.
        return []


def get(context: types.Context, kind: str, id: str) -> Resource | None:
    return next((each for each in find(context, kind, id=id)
                 if each['id'] == id), None)


def may_use(
    context: types.Context, project_id: str, resource: Resource,
) -> bool:
    """Whether a network or a security group is open to a project."""
    return bool(
        resource['project_id'] == project_id or resource.get('shared') or
        resource.get('router:external') or find(
            context, 'rbac_policies', object_id=resource['id'],
            target_tenant=project_id))


def create_port(context: types.Context, values: Resource) -> Resource:
    with refusals():
        return neutron.get_client(context, admin=True).create_port(
            {'port': values})['port']


def update(
    context: types.Context, kind: str, resource: Resource, values: Resource,
    *, admin: bool, if_unchanged: bool = False,
) -> None:
    """Change a ``port`` or a ``floatingip``."""
    revision = resource.get('revision_number') if if_unchanged else None
    with refusals():
        getattr(neutron.get_client(context, admin=admin), f'update_{kind}')(
            resource['id'], {kind: values},
            **({'revision_number': revision} if revision else {}))


def ports(context: types.Context, instance: types.Instance) -> list[str]:
    return [port['id'] for port in servers.compute_api().network_api
            .list_ports(context, device_id=instance.uuid)['ports']]


def made_by_nova(instance: types.Instance) -> set[str]:
    """In doubt, a port is the user's."""
    return {vif['id'] for vif in instance.get_network_info()
            if not vif['preserve_on_delete']}


def _cache_only(
    context: types.Context, instance: types.Instance, port_ids: set[str],
) -> None:
    cached = instance.get_network_info()
    kept = [vif for vif in cached if vif['id'] in port_ids]
    if len(kept) < len(cached):
        neutron.update_instance_cache_with_nw_info(
            servers.compute_api().network_api, context, instance,
            network_model.NetworkInfo(kept))


def forget_lost_ports(
    context: types.Context, instance: types.Instance,
) -> list[str]:
    """Keep Nova from unplugging a user's port that another server has now.

    :returns: the ports that are still this server's.
    """
    bound = ports(context, instance)
    _cache_only(context, instance, {*bound, *made_by_nova(instance)})
    return bound


def _unbind(
    context: types.Context, instance: types.Instance, port_ids: set[str],
) -> None:
    if port_ids:
        servers.compute_api().network_api._unbind_ports(
            context, sorted(port_ids), neutron.get_client(context))
        if left := port_ids.intersection(forget_lost_ports(context, instance)):
            raise exceptions.Unavailable(f'port {min(left)} is still bound')


def unbind_kept_ports(
    context: types.Context, instance: types.Instance,
) -> None:
    """Free the ports that the user made, before Nova forgets which those are.

    On a second try it would take them for its own, and delete them.
    """
    kept = servers.compute_api().network_api._get_preexisting_port_ids(
        instance)
    _unbind(
        context, instance, set(kept).intersection(ports(context, instance)))


def release_ports(
    context: types.Context, instance: types.Instance, bound: list[str],
) -> None:
    """Delete the ports that Nova made, and unbind the others."""
    client, kept = neutron.get_client(context), set(bound)
    for port_id in kept & made_by_nova(instance):
        # One that is a trunk's parent, say, cannot be deleted.
        with contextlib.suppress(neutron_exceptions.Conflict):
            with contextlib.suppress(neutron_exceptions.NotFound):
                client.delete_port(port_id)
            kept.remove(port_id)
    _unbind(context, instance, kept)
    _cache_only(context, instance, set())


def cache_ports(
    context: types.Context, instance: types.Instance,
    in_order: abc.Sequence[Resource], users: abc.Collection[str],
) -> None:
    """Have Nova know these ports and no others.

    :param users: the ids of those that a delete is to keep.
    """
    _cache_only(context, instance, set())
    if in_order:
        servers.compute_api().network_api.get_instance_nw_info(
            context, instance, port_ids=[port['id'] for port in in_order],
            networks=[network for port in in_order for network in find(
                context, 'networks', id=port['network_id'])],
            preexisting_port_ids=list(users))


def parse_cache(text: str | None) -> network_model.NetworkInfo:
    return network_model.NetworkInfo.hydrate(text or '[]')
