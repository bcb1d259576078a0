# SPDX-License-Identifier: Apache-2.0
"""Have a deleted server give up its attachments, as in a stock delete.

First they are listed in a manifest. Then its host lets go of them, or the API
or a conductor does where no host will. Only then does the server read as gone.
"""

from collections import abc
import contextlib
import typing as ty

from nova.compute import power_state
from nova.compute import task_states
from nova.compute import vm_states

from nova_lifecycle.adapters import neutron
from nova_lifecycle.adapters.nova import attachments
from nova_lifecycle.adapters.nova import groups
from nova_lifecycle.adapters.nova import guests
from nova_lifecycle.adapters import types
from nova_lifecycle import exceptions
from nova_lifecycle.runtime import leases
from nova_lifecycle import states
from nova_lifecycle.trash import control
from nova_lifecycle.trash import entry
from nova_lifecycle.trash import rules
from nova_lifecycle.trash import store

_PORT_FIELDS = (
    'id', 'name', 'description', 'network_id', 'mac_address', 'fixed_ips',
    'admin_state_up', 'port_security_enabled', 'security_groups',
    'allowed_address_pairs', 'extra_dhcp_opts', 'qos_policy_id', 'dns_name',
    'dns_domain', 'binding:vnic_type', 'binding:profile')
_FLOATING_FIELDS = (
    'id', 'floating_ip_address', 'fixed_ip_address')


@contextlib.contextmanager
def alone(
    context: types.Context, instance: types.Instance,
) -> abc.Iterator[leases.Lease]:
    """Keep other APIs and conductors from a server's attachments."""
    lease = leases.claim(
        context, leases.NAMED, f'attachments-{instance.uuid}',
        int(rules.PATIENCE.total_seconds()), create=True)
    if lease is None:
        raise exceptions.ServerChanged(instance.uuid)
    try:
        task_state = instance.task_state
        instance.refresh()
        if instance.task_state != task_state:
            raise exceptions.ServerChanged(instance.uuid)
        yield lease
    finally:
        lease.release(context)


def is_under_way(instance: types.Instance) -> bool:
    return (instance.task_state == task_states.SOFT_DELETING and
            entry.RELEASE in instance.system_metadata)


def advance(
    context: types.Context, instance: types.Instance,
    host_state: states.HostState,
) -> None:
    """Take the steps that are not left to the server's host."""
    with alone(context, instance) as lease:
        if control.read(instance).release == entry.WANTED:
            _list(context, instance, lease)
        # A silent host's guest may still be writing to the volumes.
        if host_state is states.HostState.FENCED or (
            host_state is states.HostState.SILENT and
            not attachments.kept_volumes(instance)
        ):
            attachments.release(context, instance, None)
            control.write(
                context, instance, {entry.RELEASE: entry.RELEASED},
                vm_state=vm_states.SOFT_DELETED, task_state=None)


def manifest_of(
    context: types.Context, instance: types.Instance,
) -> store.Manifest | None:
    """Return what this delete listed, and not what an earlier one left."""
    found = store.manifest(context, instance.uuid)
    return found if found and control.read(instance).deleted_at in (
        None, found.deleted_at) else None


def _list(
    context: types.Context, instance: types.Instance, lease: leases.Lease,
) -> None:
    manifest = manifest_of(context, instance)
    if manifest is None:
        manifest = store.Manifest(
            instance.uuid, context.cell_uuid,
            control.read(instance).deleted_at, contents_now(context, instance))
        lease.renew(context)
        store.save_manifest(context, manifest)
    if group_id := manifest.contents['group']:
        groups.leave(context, instance, group_id)
    root = next((each['volume_id'] for each in manifest.contents['volumes']
                 if each['boot_index'] == 0), None)
    control.write(context, instance, {
        entry.RELEASE: entry.LISTED, entry.LACKS_ROOT: root})


def contents_now(
    context: types.Context, instance: types.Instance,
) -> store.Contents:
    volumes = list(map(
        attachments.describe, attachments.kept_volumes(instance)))
    if root := instance.system_metadata.get(entry.LACKS_ROOT):
        volumes = [attachments.as_root(instance, root),
                   *(each for each in volumes if each['volume_id'] != root)]
    group = groups.group_of(context, instance)
    return {'host': instance.host, 'ports': ports_now(context, instance),
            'volumes': volumes, 'group': group.uuid if group else None}


def _only(
    resource: neutron.Resource, fields: abc.Iterable[str],
) -> dict[str, ty.Any]:
    return {name: resource[name] for name in fields if name in resource}


def ports_now(
    context: types.Context, instance: types.Instance,
) -> list[neutron.Resource]:
    places = {vif['id']: place
              for place, vif in enumerate(instance.get_network_info())}
    ports = neutron.find(context, 'ports', device_id=instance.uuid)
    tags = attachments.port_tags(context, instance) if ports else {}
    return [
        {**_only(port, _PORT_FIELDS), 'tag': tags.get(port['id']),
         'made_by_nova': port['id'] in neutron.made_by_nova(instance),
         'floating': [_only(each, _FLOATING_FIELDS) for each in neutron.find(
             context, 'floatingips', port_id=port['id'])]}
        for port in sorted(
            ports, key=lambda port: places.get(port['id'], len(places)))]


def on_host(
    manager: types.ComputeManager, context: types.Context,
    instance: types.Instance,
) -> bool:
    """Power the guest off, and let go. Return False if it is too early."""
    power = guests.power_of(manager, instance)
    if power not in (power_state.SHUTDOWN, power_state.NOSTATE):
        guests.power_off(manager, context, instance)
        # Or a restart of the host would resume it, with half of what it had.
        control.write(
            context, instance, power_state=guests.power_of(manager, instance))
    if control.read(instance).release == entry.WANTED:
        return False
    attachments.release(context, instance, manager)
    control.write(context, instance, {entry.RELEASE: entry.RELEASED})
    return True
