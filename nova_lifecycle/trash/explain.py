# SPDX-License-Identifier: Apache-2.0
"""Name the trashed server behind one of Nova's refusals, and the way out."""

from collections import abc
import contextlib
import re

from nova_lifecycle.adapters import cinder
from nova_lifecycle.adapters import neutron
from nova_lifecycle.adapters.nova import hosts
from nova_lifecycle.adapters.nova import rows
from nova_lifecycle.adapters import types
from nova_lifecycle.api import refusals
from nova_lifecycle import conf
from nova_lifecycle import exceptions
from nova_lifecycle.policies import trash as policies
from nova_lifecycle.trash import listing

_PORT = re.compile(r'Port (\S+) is still in use')
_ADDRESS = re.compile(r'Fixed IP address (\S+) is already in use')
_PURGE = '"openstack server trash purge"'
#: A request may name any number of volumes.
_VOLUMES_LOOKED_AT = 10


def explain(refusal: refusals.Refusal) -> str | None:
    context, message = refusal.context, refusal.message
    if refusal.call == 'DELETE os-services' and 'hosting instances' in message:
        if count := _on_hosts(context, rows.Filters(
                host=hosts.name_of_service(context, refusal.last))):
            return (f'{count} of them are in the trash ("openstack server '
                    f'trash list --all-projects --host"): move them with '
                    f'"openstack host drain create", or purge them.')
    if message.startswith('Maximum number of ports') or (
        re.search('Quota exceeded for .*(cores|ram)', message) and
        conf.CONF.quota.count_usage_from_placement
    ) or re.search('class:(VCPU|MEMORY_MB|DISK_GB).* is over limit', message):
        if count := _on_hosts(context, rows.Filters(context.project_id)):
            return (f"The project's trash has {count} servers, which may "
                    f'count against this limit until they are purged '
                    f'({_PURGE}).')
    sees_all = context.can(policies.ALL_PROJECTS, fatal=False)
    for server_id, detach in _holders(refusal):
        with contextlib.suppress(exceptions.NotFound):
            listing.find(context, server_id,
                         None if sees_all else context.project_id or '')
            return (f'Server {server_id}, which is in the trash, holds it. '
                    f'Detach it ({detach}), or purge that server ({_PURGE}).')
    return None


def _on_hosts(context: types.Context, filters: rows.Filters) -> int:
    usages, _down = listing.usage(context, filters)
    return sum(each.amounts['servers'] for each in usages if each.host)


def _holders(refusal: refusals.Refusal) -> abc.Iterator[tuple[str, str]]:
    """Yield each server that has what was asked for, and how to free that."""
    context, ports = refusal.context, []
    if found := _PORT.search(refusal.message):
        ports = neutron.find(context, 'ports', id=found[1])
    elif found := _ADDRESS.search(refusal.message):
        # Other networks may have the same address.
        ports = [
            port for port in neutron.find(
                context, 'ports', fixed_ips=f'ip_address={found[1]}')
            if port['network_id'] in str(refusal.body)]
    for port in ports:
        yield port['device_id'], (
            f'"openstack server trash detach {port["device_id"]} --port '
            f'{port["id"]}"')
    if 'volume' in refusal.message.lower():
        for volume_id in _volumes_asked_for(refusal)[:_VOLUMES_LOOKED_AT]:
            for server_id in cinder.servers_with(context, volume_id):
                yield server_id, (f'"openstack server remove volume '
                                  f'{server_id} {volume_id}"')


def _volumes_asked_for(refusal: refusals.Refusal) -> list[str]:
    if not refusal.message.startswith(('Invalid volume', 'Invalid input rec')):
        # Nova has not got as far as a valid body.
        return []
    if refusal.call == 'POST os-volume_attachments':
        return [refusal.body['volumeAttachment']['volumeId']]
    if refusal.call == 'POST servers':
        return [each['uuid'] for each in refusal.body['server'].get(
            'block_device_mapping_v2', ())
            if each.get('source_type') == 'volume']
    return []
