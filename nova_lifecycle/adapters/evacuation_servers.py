# SPDX-License-Identifier: Apache-2.0
"""Read the servers of a dead host, and close what it left half done."""

from collections import abc
import dataclasses
import functools
import typing as ty

from nova.compute import instance_actions
from nova.compute import power_state
from nova.compute import vm_states
from nova.db.api import api as api_db
from nova.db.api import models as api_models
from nova.db.main import api as db
from nova.db.main import models
from nova import exception
from nova import objects
from nova.scheduler.client import report
from nova.virt import hardware
from oslo_serialization import jsonutils
import sqlalchemy as sa

from nova_lifecycle.adapters.nova import hosts
from nova_lifecycle.adapters.nova import rows
from nova_lifecycle.adapters.nova import servers
from nova_lifecycle.adapters import types

#: A block device mapping.
Mapping: ty.TypeAlias = ty.Any

PRIORITY = 'lifecycle:priority'

#: All that a move reads, here or on the destination.
ATTRS = (
    'system_metadata', 'metadata', 'flavor', 'info_cache', 'security_groups',
    'trusted_certs', 'numa_topology', 'pci_requests', 'pci_devices',
    'resources', 'migration_context')

_ENDED = (
    'confirmed', 'reverted', 'error', 'failed', 'completed', 'cancelled',
    'done')


@dataclasses.dataclass(frozen=True)
class Listed:
    """As much of a server as it takes to rank it."""

    instance: types.Instance
    flavor_priority: str | None
    own_priority: str | None
    affinity_group: str | None


@dataclasses.dataclass(frozen=True)
class Unfinished:
    """A migration that has not ended."""

    id: int
    kind: str
    status: str
    source: str | None
    destination: str | None

    @property
    def awaits_confirmation(self) -> bool:
        return self.status in ('finished', 'confirming')


@dataclasses.dataclass(frozen=True)
class Server:
    instance: types.Instance
    #: Those of ``root`` and ``ephemeral`` that are not volumes.
    own_disks: list[str]
    #: What the server has that Nova cannot evacuate.
    unsupported: str | None
    migration: Unfinished | None
    #: Whether it has a volume whose key a job cannot read.
    encrypted: bool = False


def ids_on(context: types.Context, host: str) -> list[str]:
    return objects.InstanceList.get_uuids_by_host(context, host)


def list_on(context: types.Context, host: str) -> list[Listed]:
    """List a host's servers, trashed ones too, oldest first."""
    instances = sorted(
        objects.InstanceList.get_by_host(
            context, host, expected_attrs=['flavor', 'metadata']),
        key=lambda instance: instance.id)
    groups = _affinity_groups(context, [each.uuid for each in instances])

    @functools.cache
    def current_priority(flavor_id: str) -> str | None:
        # A server keeps a copy of its flavor as it was at creation.
        try:
            return objects.Flavor.get_by_flavor_id(
                context, flavor_id).extra_specs.get(PRIORITY)
        except exception.FlavorNotFound:
            return None

    return [
        Listed(
            each,
            current_priority(each.flavor.flavorid) or
            each.flavor.extra_specs.get(PRIORITY),
            each.metadata.get(PRIORITY), groups.get(each.uuid))
        for each in instances]


@api_db.context_manager.reader
def _affinity_groups(
    context: types.Context, server_ids: abc.Sequence[str],
) -> dict[str, str]:
    group = api_models.InstanceGroup
    member = api_models.InstanceGroupMember
    policy = api_models.InstanceGroupPolicy
    return dict(context.session.execute(
        sa.select(member.instance_uuid, group.uuid)
        .join(group, group.id == member.group_id)
        .join(policy, policy.group_id == group.id)
        .where(policy.policy == 'affinity',
               member.instance_uuid.in_(server_ids))).all())


def inspect(context: types.Context, server_id: str) -> Server | None:
    instance = servers.load(context, server_id, ATTRS)
    if instance is None:
        return None
    migrations = _unfinished(context, server_id)
    mappings = instance.get_bdms()
    return Server(
        instance, own_disks(instance, mappings),
        _unsupported(context, instance),
        migrations[0] if migrations else None,
        has_encrypted_volume(mappings))


def is_encrypted(connection_info: abc.Mapping[str, ty.Any] | None) -> bool:
    """Cinder sets this, and os-brick looks for a key only if it is set."""
    return bool(((connection_info or {}).get('data') or {}).get('encrypted'))


def has_encrypted_volume(mappings: abc.Iterable[Mapping]) -> bool:
    return any(is_encrypted(jsonutils.loads(each.connection_info))
               for each in mappings if each.connection_info)


def own_disks(
    instance: types.Instance, mappings: abc.Sequence[Mapping] | None = None,
) -> list[str]:
    if mappings is None:
        mappings = instance.get_bdms()
    root = next((each for each in mappings if each.is_root), None)
    disks = [] if (root.is_volume if root else not instance.image_ref) else [
        'root']
    if instance.flavor.ephemeral_gb or any(
        not each.is_volume and each.source_type == 'blank' and
        each.guest_format != 'swap' for each in mappings
    ):
        disks.append('ephemeral')
    return disks


def _unsupported(
    context: types.Context, instance: types.Instance,
) -> str | None:
    if hardware.get_vtpm_constraint(instance.flavor, instance.image_meta):
        return 'a vTPM'
    if objects.ShareMappingList.get_by_instance_uuid(context, instance.uuid):
        return 'a share attached'
    return None


@db.pick_context_manager_reader
def _unfinished(context: types.Context, server_id: str) -> list[Unfinished]:
    column = models.Migration.__table__.c
    return [Unfinished(*row) for row in context.session.execute(
        sa.select(column.id, column.migration_type, column.status,
                  column.source_compute, column.dest_compute)
        .where(column.deleted == 0, column.instance_uuid == server_id,
               column.status.not_in(_ENDED))
        .order_by(column.id.desc()))]


@db.pick_context_manager_reader
def whereabouts(
    context: types.Context, server_ids: abc.Collection[str],
) -> dict[str, tuple[str, bool]]:
    """Return the host of each server, and whether it is in the trash."""
    server = rows.INSTANCES.c
    return {
        row.uuid: (row.host, row.vm_state == vm_states.SOFT_DELETED)
        for row in context.session.execute(
            sa.select(server.uuid, server.host, server.vm_state)
            .where(server.deleted == 0, server.host.is_not(None),
                   server.uuid.in_(server_ids)))}


def _forget_resize(instance: types.Instance) -> None:
    instance.drop_migration_context()
    instance.old_flavor = instance.new_flavor = None
    instance.save()


def confirm_resize(
    context: types.Context, instance: types.Instance, pending: Unfinished,
) -> None:
    """Confirm a resize, in the database alone if its source is down too.

    The same for a trashed server, which the source would bring back to life.
    """
    migration = objects.Migration.get_by_id(context, pending.id)
    if instance.vm_state != vm_states.SOFT_DELETED and (
        migration.cross_cell_move or hosts.state_of(
            context, migration.source_compute) is hosts.HostState.UP
    ):
        migration.status = 'confirming'
        migration.save()
        # The one way that Nova has to confirm and wait for the result.
        servers.compute_api()._confirm_resize_on_deleting(context, instance)
        return
    # In an order that can be repeated after a crash: the record goes last.
    servers.start_action(context, instance, instance_actions.CONFIRM_RESIZE)
    report.report_client_singleton().delete_allocation_for_instance(
        context, migration.uuid, consumer_type='migration', force=False)
    _forget_resize(instance)
    vm_state = instance.vm_state
    if vm_state == vm_states.RESIZED:
        running = instance.power_state == power_state.RUNNING
        vm_state = vm_states.ACTIVE if running else vm_states.STOPPED
    servers.swap(context, instance, {'old_vm_state': None}, vm_state=vm_state)
    migration.status = 'confirmed'
    migration.save()


def abandon_resize(
    context: types.Context, instance: types.Instance, pending: Unfinished,
) -> None:
    """Undo a resize or cold migration that the dead host never began."""
    migration = objects.Migration.get_by_id(context, pending.id)
    report.report_client_singleton().move_allocations(
        context, migration.uuid, instance.uuid)
    spec = objects.RequestSpec.get_by_instance_uuid(context, instance.uuid)
    spec.flavor = instance.flavor
    spec.numa_topology = instance.numa_topology
    spec.pci_requests = instance.pci_requests
    spec.save()
    _forget_resize(instance)
    migration.status = 'error'
    migration.save()
    servers.swap(context, instance, {'old_vm_state': None}, task_state=None)
