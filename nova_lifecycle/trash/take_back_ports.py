# SPDX-License-Identifier: Apache-2.0
"""Give a server back its ports, with their addresses, groups and names."""

import contextlib

from nova_lifecycle.adapters import neutron
from nova_lifecycle.adapters.nova import attachments
from nova_lifecycle.trash import store
from nova_lifecycle.trash import take_back

_AS_IT_WAS = (
    'name', 'description', 'network_id', 'mac_address', 'admin_state_up',
    'port_security_enabled', 'allowed_address_pairs', 'extra_dhcp_opts',
    'binding:vnic_type')
#: What a binding says of devices and bandwidth holds for one host only.
_OF_ONE_HOST = {'pci_slot', 'allocation'}
_ATTEMPTS = 3


def ports(attempt: take_back.Attempt, contents: store.Contents) -> None:
    context, instance = attempt.context, attempt.instance
    back = []
    for was in contents['ports']:
        port = None
        with attempt.step('port', was['id']):
            profile = was.get('binding:profile') or {}
            if 'arq_uuid' in profile or (
                    profile.keys() & _OF_ONE_HOST and
                    contents['host'] != instance.host):
                raise take_back.Missing(
                    'the server no longer has the device or the bandwidth')
            port = _take(attempt, was)
            back.append((port, was))
        _dress(attempt, port, was)
    if contents['ports'] and not attempt.dry_run:
        attachments.record_ports(
            context, instance, [(port, was['tag']) for port, was in back])
        neutron.cache_ports(
            context, instance, [port for port, _was in back],
            [port['id'] for port, was in back if not was['made_by_nova']])


def _take(
    attempt: take_back.Attempt, was: neutron.Resource,
) -> neutron.Resource:
    for _ in range(_ATTEMPTS):
        with contextlib.suppress(neutron.Changed):
            port = _find(attempt, was) or _make(attempt, was)
            if port.get('device_id') not in ('', None, attempt.instance.uuid):
                raise take_back.Missing('it is in use elsewhere')
            if not attempt.dry_run:
                _bind(attempt, port, was)
            return port
    raise take_back.Missing('someone else is changing it')


def _find(
    attempt: take_back.Attempt, was: neutron.Resource,
) -> neutron.Resource | None:
    """Return the port itself, or the one that an earlier try has made."""
    if port := neutron.get(attempt.context, 'ports', was['id']):
        return port
    if not was['made_by_nova']:
        raise take_back.Missing('it has been deleted')
    for port in neutron.find(
        attempt.context, 'ports', network_id=was['network_id'],
        mac_address=was['mac_address'],
    ):
        if port['device_id'] != attempt.instance.uuid:
            raise take_back.Missing('another port has its MAC address')
        return port
    return None


def _make(
    attempt: take_back.Attempt, was: neutron.Resource,
) -> neutron.Resource:
    context, instance = attempt.context, attempt.instance

    def usable(kind: str, id: str) -> bool:
        found = neutron.get(context, kind, id)
        return bool(
            found and neutron.may_use(context, instance.project_id, found))

    if not usable('networks', was['network_id']):
        raise take_back.Missing(
            f'network {was["network_id"]} is gone, or no longer shared')
    values = {
        **{name: was[name] for name in _AS_IT_WAS if name in was},
        'project_id': instance.project_id, 'device_id': instance.uuid,
        'fixed_ips': [
            each for fixed in was['fixed_ips']
            if (each := _address_to_ask(attempt, was['network_id'], fixed))]}
    if 'security_groups' in was:
        # Never the default group in place of a lost one: it may be wider.
        values['security_groups'] = [
            each for each in was['security_groups']
            if usable('security_groups', each)]
    return values if attempt.dry_run else neutron.create_port(context, values)


def _address_to_ask(
    attempt: take_back.Attempt, network_id: str, fixed: neutron.Resource,
) -> neutron.Resource | None:
    """The same address if it is free, or else any of the same subnet."""
    subnet = neutron.get(attempt.context, 'subnets', fixed['subnet_id'])
    if subnet is None:
        return None
    any_address = {'subnet_id': fixed['subnet_id']}
    if subnet.get('ipv6_address_mode') in ('slaac', 'dhcpv6-stateless'):
        # It follows from the MAC address, and may not be asked for.
        return any_address if not attempt.dry_run else fixed
    return any_address if neutron.find(
        attempt.context, 'ports', network_id=network_id,
        fixed_ips=f'ip_address={fixed["ip_address"]}') else fixed


def _bind(
    attempt: take_back.Attempt, port: neutron.Resource, was: neutron.Resource,
) -> None:
    instance = attempt.instance
    values = {'device_id': instance.uuid,
              'device_owner': f'compute:{instance.availability_zone}'}
    if instance.host:
        values['binding:host_id'] = instance.host
    if was.get('binding:profile'):
        values['binding:profile'] = was['binding:profile']
    neutron.update(attempt.context, 'port', port, values, admin=True,
                   if_unchanged=True)


def _dress(
    attempt: take_back.Attempt, port: neutron.Resource | None,
    was: neutron.Resource,
) -> None:
    """Put back, or account for, each thing that hangs on a port."""
    def here() -> neutron.Resource:
        if port is None:
            raise take_back.Missing('its port is missing')
        return port

    def put(name: str, admin: bool) -> None:
        if not here().get(name) and not attempt.dry_run:
            neutron.update(attempt.context, 'port', here(), {
                each: was[each] for each in (name, 'dns_domain')
                if was.get(each)}, admin=admin)

    for fixed in was['fixed_ips']:
        with attempt.step('address', fixed['ip_address']):
            if fixed['ip_address'] not in _addresses(here()):
                raise take_back.Missing('it is taken, or no longer exists')
    # A user's port has been the user's to change.
    for group in was.get('security_groups', ()) if was['made_by_nova'] else ():
        with attempt.step('security_group', group):
            if group not in here().get('security_groups', ()):
                raise take_back.Missing('it is gone, or no longer shared')
    if was['made_by_nova'] and was.get('qos_policy_id'):
        with attempt.step('qos_policy', was['qos_policy_id']):
            put('qos_policy_id', admin=True)
    if was.get('dns_name'):
        with attempt.step('dns_name', was['dns_name']):
            put('dns_name', admin=False)
    for floating in was['floating']:
        with attempt.step('floating_address', floating['floating_ip_address']):
            _associate(attempt, here(), floating)


def _addresses(port: neutron.Resource) -> list[str | None]:
    return [each.get('ip_address') for each in port['fixed_ips']]


def _associate(
    attempt: take_back.Attempt, port: neutron.Resource, was: neutron.Resource,
) -> None:
    floating = neutron.get(attempt.context, 'floatingips', was['id'])
    if floating is None:
        raise take_back.Missing('it has been deleted')
    if floating['port_id'] not in (None, port.get('id')):
        raise take_back.Missing('it is in use elsewhere')
    if not floating['port_id'] and not attempt.dry_run:
        values = {'port_id': port['id']}
        if was['fixed_ip_address'] in _addresses(port):
            values['fixed_ip_address'] = was['fixed_ip_address']
        neutron.update(attempt.context, 'floatingip', floating, values,
                       admin=False, if_unchanged=True)
