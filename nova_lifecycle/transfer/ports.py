# SPDX-License-Identifier: Apache-2.0
"""Replace ports and floating addresses, whose project Neutron cannot change.

A port's successor is made first, with no address, so that any refusal comes
while the old one is whole. It takes the addresses once that is deleted.
"""

from collections import abc
import contextlib

from nova_lifecycle.adapters import neutron
from nova_lifecycle.adapters import neutron_resources
from nova_lifecycle.adapters import types
from nova_lifecycle.transfer import records
from nova_lifecycle.transfer import released
from nova_lifecycle.transfer import rules
from nova_lifecycle.transfer import security_groups
from nova_lifecycle.trash import service as trash

_AS_IT_WAS = ('name', 'admin_state_up', 'port_security_enabled',
              'allowed_address_pairs', 'extra_dhcp_opts', 'qos_policy_id')
_BINDING = ('device_owner', 'binding:host_id', 'binding:profile')
_FROM_MAC = ('slaac', 'dhcpv6-stateless')


def plan(
    context: types.Context, new: records.Plan,
    instances: abc.Sequence[types.Instance],
) -> None:
    if new.network_id and not _may_use(
            context, new, 'networks', new.network_id):
        new.block('network', new.network_id, (
            f'It does not exist, or project {new.project_id} may not use it.'))
        return
    groups: set[str] = set()
    moving = []
    for instance in instances:
        new.ports[instance.uuid] = trash.describe_ports(
            instance.obj_context, instance)
        moving += [was for was in new.ports[instance.uuid]
                   if _plan_port(context, new, was)]
        for was in released.ports(context, instance):
            if _plan_released(context, new, was):
                groups.update(was.get('security_groups', ()))
    groups.update(*(was.get('security_groups', ()) for was in moving))
    needs = {
        **security_groups.plan(context, new, groups), 'port': len(moving),
        'floatingip': sum(len(was['floating']) for was in moving)}
    if any(needs.values()):
        for text in rules.shortages(
                needs, neutron_resources.room(context, new.project_id)):
            new.block(records.QUOTA, new.project_id, text)


def _may_use(
    context: types.Context, new: records.Plan, kind: str, id: str,
    action: str = 'access_as_shared',
) -> bool:
    found = neutron_resources.get(context, kind, id)
    return found is not None and neutron_resources.is_open_to(
        context, new.project_id, found, action)


def _plan_port(
    context: types.Context, new: records.Plan, was: records.Json,
) -> bool:
    """Add to a port's description what its move needs. Return if it moves."""
    port = neutron.get(context, 'ports', was['id'])
    if port is None or port['project_id'] == new.project_id:
        return False
    network = neutron.get(context, 'networks', port['network_id'])
    stays_on = _may_use(context, new, 'networks', port['network_id'])
    if problem := _why_not(context, new, port, stays_on):
        new.block('port', port['id'], problem)
        return False
    was.update({name: port.get(name) for name in (*_BINDING, 'tags')})
    was['to_network'] = port['network_id'] if stays_on else new.network_id
    addresses = ', '.join(each['ip_address'] for each in port['fixed_ips'])
    new.change('port', port['id'], 'Is made anew, with another id, ' + (
        f'and keeps {addresses or "its MAC address"}.' if stays_on else
        f'on network {new.network_id}. It loses {addresses or "no address"}.'))
    if stays_on and network and network['project_id'] == new.from_project_id:
        new.warn(f'Network {network["id"]} stays with the old project, which '
                 f'can see and delete the ports on it.')
    for floating in was['floating']:
        found = neutron.get(context, 'floatingips', floating['id']) or {}
        floating.update({name: found.get(name) for name in (
            'floating_network_id', 'description', 'tags')})
        address = floating['floating_ip_address']
        if found.get('qos_policy_id') or found.get('dns_name'):
            new.block('floating_address', address, (
                'It has a QoS policy or a DNS name of its own. Remove that, '
                'or take the address off the server.'))
        elif found and not _may_use(
            context, new, 'networks', found['floating_network_id'],
            'access_as_external',
        ):
            new.block('floating_address', address, (
                f'Project {new.project_id} may not use its network. Take the '
                f'address off the server.'))
        else:
            new.change('floating_address', address,
                       'Is made anew, with another id and the same address.')
    return True


def _why_not(
    context: types.Context, new: records.Plan, port: records.Json,
    stays_on: bool,
) -> str | None:
    if port.get('binding:vnic_type', 'normal') != 'normal' or (
            port.get('resource_request') or port.get('device_profile')):
        return ('It has a device or guaranteed bandwidth, which Nova holds by '
                'its id. Detach it.')
    if port.get('trunk_details'):
        return 'It is the parent of a trunk. Delete the trunk.'
    if not (stays_on or new.network_id):
        return (f'Project {new.project_id} may not use its network '
                f'{port["network_id"]}. Share that with "openstack network '
                f'rbac create", name another with --network, or detach it.')
    if port.get('qos_policy_id') and not _may_use(
            context, new, 'qos_policies', port['qos_policy_id']):
        return (f'Project {new.project_id} may not use its QoS policy '
                f'{port["qos_policy_id"]}. Share that, or remove it.')
    for floating in neutron.find(
            context, 'floatingips', project_id=port['project_id']):
        if any(each.get('internal_port_id') == port['id']
               for each in floating.get('port_forwardings') or ()):
            return (f'Floating address {floating["floating_ip_address"]} '
                    f'forwards ports to it. Delete those forwardings.')
    return None


def _plan_released(
    context: types.Context, new: records.Plan, was: records.Json,
) -> bool:
    """Return whether a restore will make the port again."""
    if was['floating'] or not was['made_by_nova']:
        new.warn('The ports that its users made, and its floating addresses, '
                 'were given up at the delete. They stay behind.')
    if not was['made_by_nova']:
        return False
    if not _may_use(context, new, 'networks', was['network_id']):
        new.warn(f'A restore will not bring back its port on network '
                 f'{was["network_id"]}, unless that is shared with project '
                 f'{new.project_id}.')
    return True


def _moving(plan: records.Plan) -> abc.Iterator[records.Json]:
    return (was for ports in plan.ports.values() for was in ports
            if 'to_network' in was)


def _mark(transfer: records.Transfer, was: records.Json) -> str:
    return f'Successor of port {was["id"]}, for transfer {transfer.id}'


def _waiting(
    context: types.Context, transfer: records.Transfer, was: records.Json,
) -> list[records.Json]:
    return [each for each in neutron.find(
        context, 'ports', project_id=transfer.plan.project_id,
        description=_mark(transfer, was)) if not each.get('device_id')]


def _successor(
    context: types.Context, transfer: records.Transfer, was: records.Json,
) -> records.Json:
    if found := _waiting(context, transfer, was):
        return found[0]
    copies = transfer.progress.successors
    values = {
        **{name: was[name] for name in _AS_IT_WAS
           if was.get(name) is not None},
        'project_id': transfer.plan.project_id,
        'network_id': was['to_network'], 'description': _mark(transfer, was)}
    if was['to_network'] == was['network_id']:
        values['fixed_ips'] = []
    if 'security_groups' in was:
        values['security_groups'] = [
            copies.get(each, each) for each in was['security_groups']]
    return neutron_resources.create(context, 'port', values)


def make_successors(
    context: types.Context, transfer: records.Transfer,
    save: abc.Callable[[], object],
) -> None:
    for was in _moving(transfer.plan):
        port = _successor(context, transfer, was)
        neutron_resources.copy_tags(context, 'ports', was, port['id'])
        save()


def delete_successors(
    context: types.Context, transfer: records.Transfer,
) -> None:
    for was in _moving(transfer.plan):
        for port in _waiting(context, transfer, was):
            neutron_resources.delete(context, 'port', port['id'])


def replace(
    context: types.Context, transfer: records.Transfer, server_id: str,
    save: abc.Callable[[], object],
) -> None:
    """Give a server the successors of its ports. Safe to repeat."""
    successors = transfer.progress.successors
    for was in transfer.plan.ports[server_id]:
        if 'to_network' not in was:
            continue
        port = was['id'] in successors and neutron.get(
            context, 'ports', successors[was['id']])
        if not port or port.get('device_id') != server_id:
            port = _successor(context, transfer, was)
            successors[was['id']] = port['id']
            save()
            for floating in was['floating']:
                _make_floating(context, transfer.plan, was, floating)
            _delete(context, was['id'], server_id)
            port = _take_over(context, port, was, server_id)
        _dress(context, transfer.plan, port, was)
        save()


def _delete(context: types.Context, port_id: str, server_id: str) -> None:
    port = neutron.get(context, 'ports', port_id)
    if port and port.get('device_id') == server_id:
        # Or Neutron would tell Nova, which would write a stale list of ports.
        neutron.update(context, 'port', port,
                       {'device_id': '', 'device_owner': ''}, admin=True)
    if port and port.get('device_id') in (server_id, '', None):
        neutron_resources.delete(context, 'port', port_id)


def _take_over(
    context: types.Context, port: records.Json, was: records.Json,
    server_id: str,
) -> records.Json:
    """Ask for all that it had, and then for less if some of that is taken."""
    values = {'device_id': server_id,
              'description': was.get('description') or '',
              **{name: was[name] for name in _BINDING if was.get(name)}}
    wishes: list[records.Json] = [{}]
    if was['to_network'] == was['network_id']:
        wishes = [{'fixed_ips': [_ask_for(context, each, exactly)
                                 for each in was['fixed_ips']]}
                  for exactly in (True, False)]
    *first, last = [{**values, **mac, **wish} for wish in wishes
                    for mac in ({'mac_address': was['mac_address']}, {})]
    for each in first:
        with contextlib.suppress(neutron.Refused):
            neutron.update(context, 'port', port, each, admin=True)
            break
    else:
        neutron.update(context, 'port', port, last, admin=True)
    return neutron.get(context, 'ports', port['id']) or port


def _ask_for(
    context: types.Context, fixed: records.Json, exactly: bool,
) -> records.Json:
    subnet = neutron.get(context, 'subnets', fixed['subnet_id']) or {}
    if exactly and subnet.get('ipv6_address_mode') not in _FROM_MAC:
        return fixed
    return {'subnet_id': fixed['subnet_id']}


def _floating_now(
    context: types.Context, was: records.Json,
) -> records.Json | None:
    return next(iter(neutron.find(
        context, 'floatingips', floating_ip_address=was['floating_ip_address'],
        floating_network_id=was['floating_network_id'])), None)


def _make_floating(
    context: types.Context, plan: records.Plan, port: records.Json,
    was: records.Json,
) -> None:
    now = _floating_now(context, was)
    if now and (now['id'], now['port_id']) != (was['id'], port['id']):
        # It has moved already, or its owner has other plans for it.
        return
    if now:
        neutron_resources.delete(context, 'floatingip', now['id'])
    # Rather back with the old project than lost to both.
    for project_id in (plan.project_id, plan.from_project_id):
        with contextlib.suppress(neutron.Refused):
            neutron_resources.create(context, 'floatingip', {
                'project_id': project_id, **{name: was[name] for name in (
                    'floating_ip_address', 'floating_network_id',
                    'description') if was[name]}})
            return


def _dress(
    context: types.Context, plan: records.Plan, port: records.Json,
    was: records.Json,
) -> None:
    """Put back, or account for, each thing that hung on a port."""
    @contextlib.contextmanager
    def or_warn(what: str) -> abc.Iterator[None]:
        try:
            yield
        except neutron.Refused as error:
            plan.warn(f'Port {port["id"]} did not get {what}: {error}.')

    has = [each['ip_address'] for each in port['fixed_ips']]
    had = [each['ip_address'] for each in was['fixed_ips']
           if was['to_network'] == was['network_id']]
    for lost in sorted({was['mac_address'], *had} - {port['mac_address'],
                                                     *has}):
        plan.warn(f'Port {port["id"]} did not get {lost}, which was taken.')
    if was.get('dns_name'):
        with or_warn(f'the DNS name {was["dns_name"]}'):
            neutron.update(context, 'port', port, {
                name: was[name] for name in ('dns_name', 'dns_domain')
                if was.get(name)}, admin=True)
    for floating in was['floating']:
        with or_warn(f'floating address {floating["floating_ip_address"]}'):
            now = _floating_now(context, floating)
            if not now or now['project_id'] != plan.project_id or (
                    now['port_id'] not in (None, port['id'])):
                raise neutron.Refused('the new project could not have it')
            neutron_resources.copy_tags(
                context, 'floatingips', floating, now['id'])
            values = {'port_id': port['id']}
            if floating['fixed_ip_address'] in has:
                values['fixed_ip_address'] = floating['fixed_ip_address']
            neutron.update(context, 'floatingip', now, values, admin=True)


def in_order(transfer: records.Transfer, server_id: str) -> list[records.Json]:
    """Describe a server's ports for :func:`on_host.record_ports`."""
    return [{'id': transfer.progress.successors.get(was['id'], was['id']),
             'tag': was['tag'], 'made_by_nova': was['made_by_nova']}
            for was in transfer.plan.ports[server_id]]
