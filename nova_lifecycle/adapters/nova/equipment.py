# SPDX-License-Identifier: Apache-2.0
"""What a server has that an offload would free, lose or be refused for."""

import collections
from collections import abc
import dataclasses
import math
import re

from nova import block_device
from nova.db.main import models
from nova.network import model as network_model
from nova import objects
from nova.objects import fields
from nova.virt import hardware
import sqlalchemy as sa

from nova_lifecycle.adapters import glance
from nova_lifecycle.adapters.nova import cells
from nova_lifecycle.adapters.nova import rows
from nova_lifecycle.adapters.nova import storage
from nova_lifecycle.adapters import types

SERVER_ATTRS = (*cells.SERVER_ATTRS, 'pci_requests', 'trusted_certs')

_ACCELERATOR_PORTS = (
    network_model.VNIC_TYPE_ACCELERATOR_DIRECT,
    network_model.VNIC_TYPE_ACCELERATOR_DIRECT_PHYSICAL)
_RESOURCE_SPEC = re.compile(r'resources[^:]*:(\w+)')
_NOT_DEVICES = ('VCPU', 'PCPU', 'MEMORY_MB', 'DISK_GB')


@dataclasses.dataclass(frozen=True)
class Equipment:
    ephemeral_disk: bool = False
    uefi_variables: bool = False
    persistent_memory: bool = False
    vtpm: bool = False
    shares: bool = False
    accelerator_port: bool = False
    #: Its image must be signed, and a snapshot is not.
    signed_image: bool = False
    root_on_volume: bool = False
    #: On the host: root, ephemeral and swap.
    disk_gb: int = 0
    volume_ids: tuple[str, ...] = ()


def of_servers(
    context: types.Context, instances: abc.Sequence[types.Instance],
) -> dict[str, Equipment]:
    """Describe servers of one cell, in two queries."""
    if not instances:
        return {}
    disks = storage.block_devices(context, instances)
    shared = _with_shares(context, disks)
    return {
        instance.uuid: _equipment(
            instance, disks[instance.uuid], instance.uuid in shared)
        for instance in instances}


def _equipment(
    instance: types.Instance, disks: storage.BlockDevices, shares: bool,
) -> Equipment:
    flavor, image = instance.flavor, instance.image_meta
    root = disks.root_bdm()
    on_volume = root.is_volume if root else not instance.image_ref
    return Equipment(
        ephemeral_disk=bool(flavor.ephemeral_gb) or any(
            map(block_device.new_format_is_ephemeral, disks)),
        uefi_variables=_has_uefi_variables(image),
        persistent_memory=bool(hardware.get_vpmems(flavor)),
        vtpm=bool(flavor.extra_specs.get('hw:tpm_version') or
                  image.properties.get('hw_tpm_version')),
        shares=shares,
        accelerator_port=any(
            vif['vnic_type'] in _ACCELERATOR_PORTS
            for vif in instance.get_network_info()),
        signed_image=not on_volume and bool(
            glance.images_must_be_signed() or instance.trusted_certs),
        root_on_volume=on_volume,
        disk_gb=(
            (0 if on_volume else flavor.root_gb) + flavor.ephemeral_gb +
            math.ceil((flavor.swap or 0) / 1024)),
        volume_ids=tuple(disk.volume_id for disk in disks if disk.volume_id))


def _has_uefi_variables(image: objects.ImageMeta) -> bool:
    properties = image.properties
    if firmware := properties.get('hw_firmware_type'):
        return (firmware == fields.FirmwareType.UEFI and
                not properties.get('hw_firmware_stateless'))
    # libvirt gives AArch64 guests UEFI unasked. Where the image names no
    # architecture, the machine type that the host recorded gives it away.
    return (
        fields.Architecture.AARCH64 in (
            properties.get('hw_architecture'),
            properties.get('hw_emulation_architecture')) or
        (properties.get('hw_machine_type') or '').startswith('virt'))


def devices(instance: types.Instance) -> dict[str, int]:
    """Count devices by PCI alias, resource class or device profile."""
    counts: collections.Counter[str] = collections.Counter()
    pci = instance.pci_requests
    for request in pci.requests if pci else ():
        counts[f'pci:{request.alias_name or "port"}'] += request.count
    specs = instance.flavor.extra_specs
    for name, value in specs.items():
        match = _RESOURCE_SPEC.fullmatch(name)
        if match and match[1] not in _NOT_DEVICES and value.isdecimal():
            counts[match[1]] += int(value)
    if profile := specs.get('accel:device_profile'):
        counts[f'accel:{profile}'] += 1
    return dict(+counts)


@rows.reader
def _with_shares(
    context: types.Context, uuids: abc.Collection[str],
) -> set[str]:
    column = models.ShareMapping.__table__.c.instance_uuid
    return set(context.session.scalars(
        sa.select(column).where(column.in_(list(uuids)))))
