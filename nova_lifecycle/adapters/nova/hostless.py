# SPDX-License-Identifier: Apache-2.0
"""Have Nova do for a server on no host what it does for a stopped one."""

from collections import abc
import contextlib
import copy
import types as builtin_types
import typing as ty

from nova import block_device
from nova.compute import manager as compute_manager
from nova.compute import utils as compute_utils
from nova.compute import vm_states
from nova import exception
from nova import objects
from nova.objects import fields
from nova.pci import request as pci_request
from nova.virt import hardware

from nova_lifecycle.adapters.nova import servers
from nova_lifecycle.adapters.nova import storage
from nova_lifecycle.adapters import types
from nova_lifecycle import conf
from nova_lifecycle import exceptions


def api_with(api: ty.Any, **stand_ins: ty.Any) -> ty.Any:
    """Copy the compute API, with some of its attributes replaced."""
    api = copy.copy(api)
    vars(api).update(stand_ins)
    return api


def doing(**methods: abc.Callable[..., ty.Any]) -> ty.Any:
    """Stand in for one of the API's clients."""
    return builtin_types.SimpleNamespace(**methods)


@contextlib.contextmanager
def as_stopped(instance: types.Instance) -> abc.Iterator[None]:
    """Pass Nova's check of the state, which looks only at the object."""
    vm_state = instance.vm_state
    servers.mirror(instance, {'vm_state': vm_states.STOPPED})
    try:
        yield
    finally:
        # A save has read the true state back.
        if instance.vm_state == vm_states.STOPPED:
            servers.mirror(instance, {'vm_state': vm_state})


def stopped_copy(
    context: types.Context, instance: types.Instance,
) -> types.Instance:
    """Return a stand-in, whose save gives the server its task and no more."""
    stand_in = instance.obj_clone()
    stand_in.vm_state = vm_states.STOPPED
    stand_in.delete_metadata_key = instance.delete_metadata_key
    stand_in.save = lambda **expected: servers.swap(
        context, instance, task_state=stand_in.task_state)
    return stand_in


def checked_resize(
    api: ty.Any, context: types.Context, instance: types.Instance,
    resize: abc.Callable[[ty.Any, types.Instance], object],
) -> objects.Flavor:
    """Take Nova's resize up to its cast, and return the flavor."""
    stand_in = stopped_copy(context, instance)
    stand_in.host = conf.CONF.host
    stand_in.services = objects.ServiceList(
        objects=[objects.Service(binary='nova-compute')])
    cast: dict[str, ty.Any] = {}

    def check_quota(*args: ty.Any, **kwargs: ty.Any) -> None:
        _check_fit(instance, flavor=args[3], on_volume=args[4])
        api._check_quota_for_upsize(*args, **kwargs)

    resize(api_with(
        api, _check_quota_for_upsize=check_quota,
        servicegroup_api=doing(service_is_up=lambda service: True),
        compute_task_api=doing(
            resize_instance=lambda *args, **kwargs: cast.update(kwargs)),
    ), stand_in)
    return cast['flavor']


def _check_fit(
    instance: types.Instance, flavor: objects.Flavor, on_volume: bool,
) -> None:
    """Refuse what a host would have, or could not start."""
    old = instance.flavor
    if flavor.ephemeral_gb < old.ephemeral_gb or (
            flavor.root_gb < old.root_gb and not on_volume):
        raise exception.CannotResizeDisk(
            reason=f'a disk cannot shrink. Choose a flavor with a root disk '
                   f'of {old.root_gb} GB and an ephemeral disk of '
                   f'{old.ephemeral_gb} GB, or more.')
    if hardware.get_vtpm_constraint(flavor, instance.image_meta):
        raise exceptions.NoHost(
            f'Server {instance.uuid} is offloaded, and Nova cannot bring back '
            f'a server that has a vTPM. Start it, then resize it.')


def set_flavor(
    context: types.Context, instance: types.Instance, flavor: objects.Flavor,
) -> None:
    """Write a flavor, and all that follows from it. Safe to repeat."""
    devices = pci_request.get_pci_requests_from_flavor(
        flavor, hardware.get_pci_numa_policy_constraint(
            flavor, instance.image_meta))
    devices.instance_uuid = instance.uuid
    devices.requests += [
        each for each in getattr(instance.pci_requests, 'requests', ())
        if each.source == objects.InstancePCIRequest.NEUTRON_PORT]
    compute_manager.ComputeManager._set_instance_info(instance, flavor)
    instance.pci_requests = devices
    instance.numa_topology = hardware.numa_get_constraints(
        flavor, instance.image_meta)
    instance.save()
    for swap in filter(block_device.new_format_is_swap, instance.get_bdms()):
        if flavor.swap:
            swap.volume_size = flavor.swap
            swap.save()
        else:
            swap.destroy()
    spec = objects.RequestSpec.get_by_instance_uuid(context, instance.uuid)
    spec.flavor, spec.pci_requests = flavor, devices
    spec.numa_topology = instance.numa_topology
    spec.save()


def _port_request(
    context: types.Context, instance: types.Instance, **request: str | None,
) -> objects.NetworkRequestList:
    """Refuse a port whose device or bandwidth has to be found on a host."""
    wanted = objects.NetworkRequestList(
        objects=[objects.NetworkRequest(**request)])
    devices = objects.InstancePCIRequests(requests=[])
    _networks, groups, _params = (
        servers.compute_api().network_api.create_resource_requests(
            context, wanted, devices))
    if groups or devices.requests:
        raise exceptions.NoHost(
            f'Server {instance.uuid} is offloaded, and that port needs a '
            f'device or bandwidth of a host. Start the server first.')
    return wanted


def attach_port(
    context: types.Context, instance: types.Instance, network_id: str | None,
    port_id: str | None, requested_ip: str | None, tag: str | None,
) -> ty.Any:
    """Give a server a port, which its next start binds."""
    wanted = _port_request(context, instance, network_id=network_id,
                           port_id=port_id, address=requested_ip, tag=tag)
    with _announced(
            context, instance, fields.NotificationAction.INTERFACE_ATTACH):
        found = servers.compute_api().network_api.allocate_for_instance(
            context, instance, wanted)
        if not found:
            raise exception.InterfaceAttachFailedNoNetwork(
                project_id=instance.project_id)
    return found[0]


def detach_port(
    context: types.Context, instance: types.Instance, port_id: str,
) -> None:
    if port_id not in [vif['id'] for vif in instance.get_network_info()]:
        raise exception.PortNotFound(port_id=port_id)
    with contextlib.suppress(exception.PortNotFound):
        _port_request(context, instance, port_id=port_id)
    with _announced(
            context, instance, fields.NotificationAction.INTERFACE_DETACH):
        servers.compute_api().network_api.deallocate_port_for_instance(
            context, instance, port_id)


@contextlib.contextmanager
def _announced(
    context: types.Context, instance: types.Instance, action: str,
) -> abc.Iterator[None]:
    """Send the notifications that a host would have."""
    def send(phase: str) -> None:
        compute_utils.notify_about_instance_action(
            context, instance, conf.CONF.host, action=action, phase=phase,
            source=fields.NotificationSource.API)

    send(fields.NotificationPhase.START)
    yield
    send(fields.NotificationPhase.END)


def check_volumes(context: types.Context, disks: storage.BlockDevices) -> None:
    """Nova wants them ``in-use``. With no host they are only reserved."""
    for disk in storage.volumes_of(disks):
        status = servers.compute_api().volume_api.get(
            context, disk.volume_id)['status']
        # A reimage is the way out of one that has failed.
        if status not in ('reserved', 'in-use', 'error'):
            raise exception.InvalidVolume(
                reason=f'volume {disk.volume_id} is {status}')


def rotate_backups(
    context: types.Context, instance: types.Instance, backup_type: str,
    rotation: int,
) -> None:
    compute_manager.ComputeManager._rotate_backups(
        servers.compute_api(), context, instance, backup_type, rotation)
