# SPDX-License-Identifier: Apache-2.0
"""Migrate one server with Nova's conductor tasks, to room that is claimed.

The tasks' requests go to our own endpoint on each host, where
``migrate_on_host`` hands them to Nova's manager. So a host with an earlier
plugin, which would boot a trashed server, never sees one.
"""

from collections import abc
import contextlib
import dataclasses
import typing as ty

from nova.compute import api as compute_api
from nova.compute import instance_actions
from nova.compute import vm_states
from nova.conductor.tasks import live_migrate
from nova.conductor.tasks import migrate
from nova import exception
from nova import objects
from nova.objects import base as objects_base
from nova.scheduler.client import report
from oslo_log import log as logging
from oslo_serialization import jsonutils

from nova_lifecycle.adapters.nova import actions as action_log
from nova_lifecycle.adapters.nova import attachments
from nova_lifecycle.adapters.nova import evacuate
from nova_lifecycle.adapters.nova import migrations
from nova_lifecycle.adapters.nova import rpc
from nova_lifecycle.adapters.nova import scheduler
from nova_lifecycle.adapters.nova import servers
from nova_lifecycle.adapters import types
from nova_lifecycle import conf
from nova_lifecycle import states

LOG = logging.getLogger(__name__)

#: What one consumer holds in Placement, by provider.
Room: ty.TypeAlias = dict[str, dict[str, ty.Any]]

_PLACEMENT_TRIES = 4


@dataclasses.dataclass(frozen=True)
class Terms:
    """How a server moves. Each step of the move carries them."""

    #: Its guest may be shut down, if it is found running.
    may_stop: bool = False
    boots: bool = False
    #: Its affinity group follows it, so Nova's own check would refuse.
    with_group: bool = False
    lacks_root: bool = False


def call_host(
    context: types.Context, host: str, method: str, **args: object,
) -> ty.Any:
    """Wait for as long as the host shows that it is at work."""
    return rpc.compute(
        context, host, timeout=conf.CONF.long_rpc_timeout,
        call_monitor_timeout=conf.CONF.rpc_response_timeout,
    ).call(context, method, **args)


class Steps:
    """Stands in for the compute RPC API, in the requests that make a move."""

    def __init__(self, terms: Terms) -> None:
        self._terms = dataclasses.asdict(terms)

    def __getattr__(self, name: str) -> ty.Any:
        return getattr(servers.compute_api().compute_rpcapi, name)

    def _cast(
        self, context: types.Context, host: str, step: str, /, **args: object,
    ) -> None:
        rpc.compute(context, host).cast(
            context, 'take_drain_step', step=step, terms=self._terms,
            args=args)

    def check_can_live_migrate_destination(
        self, context: types.Context, instance: types.Instance, host: str,
        *args: object,
    ) -> ty.Any:
        return call_host(context, host, 'check_live_move', terms=self._terms,
                         args=[instance, *args])

    def pre_live_migration(
        self, context: types.Context, instance: types.Instance,
        block_migration: object, disks: object, host: str, data: object,
    ) -> ty.Any:
        return call_host(context, host, 'prepare_live_move', terms=self._terms,
                         args=[instance, disks, data])

    def live_migration(
        self, context: types.Context, host: str, **args: object,
    ) -> None:
        self._cast(context, host, 'live_migration', **args)

    def prep_resize(
        self, context: types.Context, instance: types.Instance, image: ty.Any,
        flavor: ty.Any, host: str, migration: ty.Any, **args: object,
    ) -> None:
        self._cast(
            context, host, 'prep_resize', instance=instance, flavor=flavor,
            image=objects_base.obj_to_primitive(image), migration=migration,
            **args)

    def resize_instance(
        self, context: types.Context, instance: types.Instance,
        migration: ty.Any, image: ty.Any, flavor: ty.Any,
        request_spec: ty.Any, clean_shutdown: bool,
    ) -> None:
        self._cast(
            context, instance.host, 'resize_instance', instance=instance,
            migration=migration, image=image, flavor=flavor,
            request_spec=request_spec, clean_shutdown=clean_shutdown)

    def finish_resize(
        self, context: types.Context, instance: types.Instance,
        migration: ty.Any, image: ty.Any, disk_info: str | None, host: str,
        request_spec: ty.Any,
    ) -> None:
        self._cast(
            context, host, 'finish_resize', instance=instance,
            migration=migration, image=image, disk_info=disk_info,
            request_spec=request_spec)


class _Passed(Exception):
    """Ends a call of the compute API at its first write."""


def _stop_here(**kwargs: object) -> ty.NoReturn:
    raise _Passed()


def why_not_live(
    context: types.Context, instance: types.Instance,
) -> str | None:
    """Run the API's checks of a live migration, and change nothing."""
    asked = instance.obj_clone()
    asked.vm_state, asked.task_state = vm_states.ACTIVE, None
    asked.save = _stop_here
    try:
        servers.compute_api().live_migrate(
            context.elevated(), asked, None, None, None)
    except _Passed:
        pass
    except exception.NovaException as error:
        if error.code >= 500:
            raise
        return error.format_message()
    return None


def has_accelerator(context: types.Context, instance: types.Instance) -> bool:
    """Nova migrates no such server, live or cold."""
    try:
        compute_api.block_port_accelerators()(compute_api.block_accelerators()(
            lambda *args: None))(servers.compute_api(), context, instance)
    except evacuate.REFUSALS:
        return True
    return False


# Placement


def _room_of(context: types.Context, consumer: str) -> dict[str, ty.Any]:
    found = report.report_client_singleton().get_allocs_for_consumer(
        context, consumer)
    found['allocations'] = {
        provider: {'resources': held['resources']}
        for provider, held in found['allocations'].items()}
    return found


def rooms(
    context: types.Context, instance: types.Instance,
    selection: scheduler.Selection,
) -> dict[str, Room]:
    """Tell apart, by host, what a server holds where it is and will be."""
    ahead = {
        each['uuid'] for each in report.report_client_singleton()
        .get_providers_in_tree(context, selection.compute_node_uuid)}
    held = _room_of(context, instance.uuid)['allocations']
    return {
        instance.host: {provider: amounts for provider, amounts in held.items()
                        if provider not in ahead},
        selection.service_host: jsonutils.loads(
            selection.allocation_request)['allocations']}


def hold(
    context: types.Context, instance: types.Instance,
    wanted: abc.Mapping[str, Room],
) -> bool:
    """Set what a server and its migration hold, in one step.

    :returns: False if there is no such room.
    """
    for _try in range(_PLACEMENT_TRIES):
        now = {consumer: _room_of(context, consumer) for consumer in wanted}
        changes = {
            consumer: {
                'allocations': room, 'project_id': instance.project_id,
                'user_id': instance.user_id,
                'consumer_generation':
                    now[consumer].get('consumer_generation')}
            for consumer, room in wanted.items()
            if room != now[consumer]['allocations']}
        if not changes:
            return True
        reply = report.report_client_singleton().post(
            '/allocations', changes,
            version=report.CONSUMER_GENERATION_VERSION,
            global_request_id=context.global_id)
        if reply.status_code == 204:
            return True
        if reply.status_code in (400, 409) and (
                'placement.concurrent_update' not in reply.text):
            LOG.warning('Placement refused its room: %s', reply.text,
                        instance=instance)
            return False
    raise exception.AllocationUpdateFailed(
        consumer_uuid=instance.uuid, error=reply.text)


class _Split(evacuate.Claimed):
    """A task has given the migration all that the server held, by now."""

    def __init__(
        self, selection: scheduler.Selection, split: abc.Callable[[], bool],
    ) -> None:
        super().__init__(selection)
        self._split = split

    def select_destinations(self, *args: object, **kwargs: object) -> ty.Any:
        if not self._split():
            raise exception.NoValidHost(reason='Placement refused the room.')
        return super().select_destinations()


# The move


def open_record(
    context: types.Context, instance: types.Instance, uuid: str, live: bool,
) -> migrations.Migration:
    migration = objects.Migration(
        context.elevated(), uuid=uuid, instance_uuid=instance.uuid,
        migration_type='live-migration' if live else 'migration',
        status=states.ACCEPTED, source_compute=instance.host,
        source_node=instance.node, old_instance_type_id=instance.flavor.id,
        new_instance_type_id=instance.flavor.id)
    migration.create()
    return migration


def _raise_it(node_id: str) -> None:
    """A task that could not use its host would ask for another."""
    raise


def launch(
    context: types.Context,
    instance: types.Instance,
    migration: migrations.Migration,
    selection: scheduler.Selection,
    room: abc.Mapping[str, Room],
    terms: Terms,
) -> None:
    """Take the conductor's steps, up to the cast, for a server in its task."""
    api, host = servers.compute_api(), selection.service_host
    spec = objects.RequestSpec.get_by_instance_uuid(context, instance.uuid)
    # With a host named, a destination that fails asks for no other.
    spec.requested_destination = objects.Destination(
        host=host, node=selection.nodename)
    claimed = _Split(selection, lambda: hold(context, instance, {
        migration.uuid: room[instance.host], instance.uuid: room[host]}))
    client = report.report_client_singleton()
    if migration.is_live_migration:
        action_log.start(context, instance, instance_actions.LIVE_MIGRATION)
        # The hosts work out whether the disks have to be copied.
        task = live_migrate.LiveMigrationTask(
            context, instance, None, None, None, migration, Steps(terms),
            api.servicegroup_api, claimed, client, spec)
        task._remove_host_allocations = _raise_it
    else:
        action_log.start(context, instance, instance_actions.MIGRATE)
        task = migrate.MigrationTask(
            context, instance, instance.flavor, spec, True, Steps(terms),
            claimed, client, None, api.network_api)
    task.execute()


def abort(
    context: types.Context, instance: types.Instance, migration_id: int,
) -> None:
    with contextlib.suppress(
            exception.InvalidMigrationState, exception.InstanceInvalidState):
        servers.compute_api().live_migrate_abort(
            context, instance, migration_id)


def unrescue(context: types.Context, instance: types.Instance) -> None:
    servers.compute_api().unrescue(context, instance)


def place_on(
    context: types.Context, host: str, node: str,
) -> dict[str, ty.Any]:
    """Return the columns of a server that is on a node."""
    found = objects.ComputeNode.get_by_host_and_nodename(context, host, node)
    return {'host': host, 'node': node, 'compute_id': found.id}


def finish_live(
    context: types.Context, instance: types.Instance,
    migration: migrations.Migration,
) -> None:
    """Have the host that runs a guest record that, as its source should."""
    api = servers.compute_api()
    api.network_api.migrate_instance_start(context, instance, migration)
    # The destination takes this for the host to unbind its ports from.
    servers.mirror(instance, {'host': migration.source_compute})
    api.compute_rpcapi.post_live_migration_at_destination(
        context, instance, None, migration.dest_compute)


def attachments_of(instance: types.Instance) -> dict[str, str]:
    return {each.volume_id: each.attachment_id
            for each in attachments.volumes(instance) if each.attachment_id}


def undo_live(
    context: types.Context, instance: types.Instance, destination: str,
    attached: abc.Mapping[str, str],
) -> None:
    """Drop what a destination has made ready for a guest that never came.

    :param attached: :func:`attachments_of` it, before the move.
    """
    api = servers.compute_api()
    with contextlib.suppress(exception.PortBindingDeletionFailed):
        api.network_api.setup_networks_on_host(
            context, instance, host=destination, teardown=True)
    for mapping in attachments.volumes(instance):
        own, unused = attached.get(mapping.volume_id), mapping.attachment_id
        if own in (None, unused):
            continue
        try:
            found = api.volume_api.attachment_get(context, own)
        except exception.VolumeAttachmentNotFound:
            continue
        mapping.attachment_id = own
        mapping.connection_info = jsonutils.dumps({
            **jsonutils.loads(mapping.connection_info or '{}'),
            **found['connection_info']})
        mapping.save()
        with contextlib.suppress(exception.VolumeAttachmentNotFound):
            api.volume_api.attachment_delete(context, unused)
