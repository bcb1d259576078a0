# SPDX-License-Identifier: Apache-2.0
"""Evacuate one server with Nova's own code, through stand-ins."""

from collections import abc
import copy
import dataclasses
import functools
import typing as ty

from nova.compute import vm_states
from nova.conductor.tasks import base as tasks
from nova.db.main import models
from nova import exception
from nova import objects
from nova.virt import hardware
import sqlalchemy as sa

from nova_lifecycle.adapters.nova import groups
from nova_lifecycle.adapters.nova import migrations
from nova_lifecycle.adapters.nova import rows
from nova_lifecycle.adapters.nova import scheduler
from nova_lifecycle.adapters.nova import servers
from nova_lifecycle.adapters.nova import storage
from nova_lifecycle.adapters import types
from nova_lifecycle import states

TaskBase = tasks.TaskBase

#: Nova's ways to say that it will never evacuate this server.
REFUSALS = (
    exception.OperationNotSupportedForVTPM,
    exception.ForbiddenWithShare,
    exception.ForbiddenPortsWithAccelerator,
    exception.ForbiddenWithAccelerators,
    exception.ExtendedResourceRequestOldCompute,
)

PRIORITY = 'lifecycle:priority'

_BY_JOB = 'lifecycle:by_job'

#: All that a move reads, here or on the destination.
ATTRS = (
    'system_metadata', 'metadata', 'flavor', 'info_cache', 'security_groups',
    'trusted_certs', 'numa_topology', 'pci_requests', 'pci_devices',
    'resources', 'migration_context')


class Claimed:
    """Stands in for the scheduler, which has already chosen and claimed."""

    def __init__(self, selection: scheduler.Selection) -> None:
        self._selection = selection

    def select_destinations(self, *args: object, **kwargs: object) -> ty.Any:
        return [[self._selection]]


class _ClaimedByJob(Claimed):
    """Also tells the destination that the move is a job's."""

    def select_destinations(self, *args: ty.Any, **kwargs: object) -> ty.Any:
        # Nova sends this copy of the spec on, and stores it no more.
        _context, spec, *_rest = args
        spec.scheduler_hints = {**(spec.scheduler_hints or {}), _BY_JOB: ['1']}
        return super().select_destinations()


class _Asked:
    """Stands in for Neutron, whose answer the claim was made for."""

    def __init__(self, needs: scheduler.PortNeeds) -> None:
        self._needs = needs

    def get_requested_resource_for_instance(
        self, *args: object,
    ) -> scheduler.PortNeeds:
        return self._needs


class _InThisConductor:
    """Stands in for the API's cast to a conductor, as we are in one."""

    def __init__(
        self,
        service: types.Service,
        selection: scheduler.Selection,
        port_needs: scheduler.PortNeeds | None,
        last_check: abc.Callable[[int], None],
    ) -> None:
        self._manager = copy.copy(service.manager.compute_task_mgr)
        self._manager.query_client = _ClaimedByJob(selection)
        if port_needs is not None:
            self._manager.network_api = _Asked(port_needs)
        self._last_check = last_check

    def rebuild_instance(self, context: types.Context, **args: ty.Any) -> None:
        self._last_check(objects.Migration.get_by_instance_and_status(
            context, args['instance'].uuid, states.ACCEPTED).id)
        self._manager.rebuild_instance(context, **args)


def launch(
    service: types.Service,
    context: types.Context,
    instance: types.Instance,
    selection: scheduler.Selection,
    *,
    power_on: bool,
    needs_disk: bool,
    last_check: abc.Callable[[int], None],
    port_needs: scheduler.PortNeeds | None = None,
) -> None:
    """Take Nova's steps in the API and the conductor, up to the cast.

    :param needs_disk: make the destination refuse if it cannot see the disk.
    :param last_check: gets the migration's id once the server has its task,
        and its object refreshed. It raises to call the move off.
    :param port_needs: spares asking Neutron for them again.
    """
    api = copy.copy(servers.compute_api())
    api.compute_task_api = _InThisConductor(
        service, selection, port_needs, last_check)
    # The destination can build a guest for any state. Only the API's check
    # is narrower, and it looks at the object; the row keeps its state.
    servers.mirror(instance, {'vm_state': vm_states.ACTIVE})
    api.evacuate(
        context, instance, selection.service_host,
        on_shared_storage=needs_disk or None, force=False,
        target_state=None if power_on else vm_states.STOPPED)


@rows.reader
def last_fault(
    context: types.Context, server_id: str, since: ty.Any,
) -> str | None:
    """Return the gist of what a destination raised."""
    fault = models.InstanceFault.__table__.c
    return context.session.scalar(
        sa.select(fault.message)
        .where(fault.instance_uuid == server_id, fault.created_at >= since)
        .order_by(fault.id.desc()).limit(1))


@dataclasses.dataclass(frozen=True)
class Listed:
    """As much of a server as it takes to rank it."""

    instance: types.Instance
    flavor_priority: str | None
    own_priority: str | None
    affinity_group: str | None


@dataclasses.dataclass(frozen=True)
class Server:
    instance: types.Instance
    #: Those of ``root`` and ``ephemeral`` that are not volumes.
    own_disks: list[str]
    #: What the server has that Nova cannot evacuate.
    unsupported: str | None
    migration: migrations.Unfinished | None
    #: Whether it has a volume whose key a job cannot read.
    encrypted: bool = False


def list_on(context: types.Context, host: str) -> list[Listed]:
    """List a host's servers, trashed ones too, oldest first."""
    return _listed(context, objects.InstanceList.get_by_host(
        context, host, expected_attrs=['flavor', 'metadata']))


def list_these(
    context: types.Context, server_ids: abc.Sequence[str],
) -> list[Listed]:
    return _listed(context, servers.load_many(
        context, server_ids, ['flavor', 'metadata']))


def _listed(
    context: types.Context, found: abc.Iterable[types.Instance],
) -> list[Listed]:
    instances = sorted(found, key=lambda instance: instance.id)
    group_of = groups.affinity_groups(
        context, [each.uuid for each in instances])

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
            each.metadata.get(PRIORITY), group_of.get(each.uuid))
        for each in instances]


def inspect(context: types.Context, server_id: str) -> Server | None:
    instance = servers.load(context, server_id, ATTRS)
    if instance is None:
        return None
    found = migrations.unfinished(context, server_id)
    mappings = instance.get_bdms()
    return Server(
        instance, storage.own_disks(instance, mappings),
        _unsupported(context, instance),
        found[0] if found else None,
        storage.has_encrypted_volume(mappings))


def _unsupported(
    context: types.Context, instance: types.Instance,
) -> str | None:
    if hardware.get_vtpm_constraint(instance.flavor, instance.image_meta):
        return 'a vTPM'
    if objects.ShareMappingList.get_by_instance_uuid(context, instance.uuid):
        return 'a share attached'
    return None


class _Keyless:
    """Stands in for the driver, to define a stopped guest without its keys.

    That definition never runs: a start makes the guest anew from the stored
    connections, with the token of whoever starts it.
    """

    def __init__(self, driver: ty.Any) -> None:
        self._driver = driver

    def __getattr__(self, name: str) -> ty.Any:
        return getattr(self._driver, name)

    def spawn(self, *args: ty.Any, **kwargs: ty.Any) -> None:
        if not kwargs.get('power_on', True):
            kwargs['block_device_info'] = self._all_locked(
                kwargs['block_device_info'])
        self._driver.spawn(*args, **kwargs)

    def finish_migration(self, *args: ty.Any, **kwargs: ty.Any) -> None:
        *first, disks, power_on = args
        self._driver.finish_migration(
            *first, disks if power_on else self._all_locked(disks), power_on,
            **kwargs)

    def _all_locked(self, disks: dict[str, ty.Any]) -> dict[str, ty.Any]:
        return {**disks, 'block_device_mapping': list(
            map(self._locked, disks['block_device_mapping']))}

    @staticmethod
    def _locked(volume: ty.Any) -> ty.Any:
        if not storage.is_encrypted(volume['connection_info']):
            return volume
        volume = copy.copy(volume)
        volume['connection_info'] = copy.deepcopy(volume['connection_info'])
        volume['connection_info']['data']['encrypted'] = False
        # The stored connection has to go on saying that it is encrypted.
        volume.save = lambda: None
        return volume


def without_keys(
    manager: types.ComputeManager, mappings: storage.Mappings,
) -> types.ComputeManager:
    """Return a manager that needs no key to receive a server stopped."""
    if storage.has_encrypted_volume(mappings):
        manager = copy.copy(manager)
        manager.driver = _Keyless(manager.driver)
    return manager


class _BindingOnce:
    """Stands in for Neutron, to move a port in one write, as a resize does.

    Nova first marks each port as ``migrating_to``, which serves a live
    migration, and takes the mark off with its very next request. Each write
    also brings an event, for which the host reads all the ports anew.
    """

    def __init__(self, network_api: ty.Any) -> None:
        self._network_api = network_api

    def __getattr__(self, name: str) -> ty.Any:
        return getattr(self._network_api, name)

    def setup_networks_on_host(
        self, *args: ty.Any, teardown: bool = False, **kwargs: ty.Any,
    ) -> None:
        if teardown:
            self._network_api.setup_networks_on_host(
                *args, teardown=True, **kwargs)


def binding_once(
    manager: types.ComputeManager, spec: ty.Any,
) -> types.ComputeManager:
    """Return a manager for a job's move. Nova's own call stays as it is."""
    if spec and spec.get_scheduler_hint(_BY_JOB):
        manager = copy.copy(manager)
        manager.network_api = _BindingOnce(manager.network_api)
    return manager


def ending_task_with_move(
    manager: types.ComputeManager,
) -> types.ComputeManager:
    """Return a manager that clears the task in the write that names the host.

    The hook after the spawn has kept it through the write before.
    """
    manager = copy.copy(manager)
    tell_scheduler = manager._update_scheduler_instance_info

    def after_save(context: types.Context, instance: types.Instance) -> None:
        # Not saved yet, but rebuild.end is to say what it always has.
        instance.task_state = None
        tell_scheduler(context, instance)

    manager._update_scheduler_instance_info = after_save
    return manager
