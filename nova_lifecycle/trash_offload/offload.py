# SPDX-License-Identifier: Apache-2.0
"""Begin offloads, from the API or a conductor, and see them to their end."""

import collections
import functools

from nova.compute import task_states
from oslo_log import log as logging
import oslo_messaging as messaging
from oslo_utils import uuidutils

from nova_lifecycle.adapters.nova import contexts
from nova_lifecycle.adapters.nova import equipment
from nova_lifecycle.adapters.nova import hosts
from nova_lifecycle.adapters.nova import rpc
from nova_lifecycle.adapters.nova import servers
from nova_lifecycle.adapters.nova import shelve
from nova_lifecycle.adapters import types
from nova_lifecycle import exceptions
from nova_lifecycle import states
from nova_lifecycle.stop import service as stop
from nova_lifecycle.trash import service as trash
from nova_lifecycle.trash_offload import queries
from nova_lifecycle.trash_offload import rules
from nova_lifecycle.trash_offload import state

LOG = logging.getLogger(__name__)

Standing = rules.Standing


class Cell:
    """One pass or request's view of a cell. It asks each host only once.

    :param context: the cloud's own, not a user's.
    """

    def __init__(self, context: types.Context) -> None:
        self.context = context
        self._state_of = functools.cache(
            functools.partial(hosts.state_of, context))
        self._can_offload = functools.cache(lambda host: rpc.ask_host(
            context, host, 'can_offload_trash') is True)

    @functools.cached_property
    def _offloads(self) -> collections.Counter[str]:
        return queries.offloads_by_host(self.context)

    def has_turn(self, host: str) -> bool:
        return self._offloads[host] < rules.PER_HOST

    def offload(self, row: queries.Row) -> Standing:
        """Begin if it can be done now, and say how the server then stands."""
        host = row.host
        if self._state_of(host) is not states.HostState.UP:
            return Standing.STAYS
        instance = servers.load(self.context, row.uuid, equipment.SERVER_ATTRS)
        if not (instance and instance.host == host and
                states.is_trashed_or_entering(instance)):
            return Standing.LEAVING
        has = equipment.of_servers(self.context, [instance])[row.uuid]
        standing = rules.standing(_candidate(instance, has))
        if standing is not Standing.READY:
            return standing
        if not self._can_offload(host):
            return Standing.STAYS
        try:
            self._begin(instance, has)
        except exceptions.ServerChanged:
            # Most likely by another create, which chose the same server.
            return Standing.LEAVING
        self._offloads[host] += 1
        return Standing.LEAVING

    def _begin(
        self, instance: types.Instance, has: equipment.Equipment,
    ) -> None:
        servers.swap(self.context, instance, {
            state.SNAPSHOT:
                None if has.root_on_volume else uuidutils.generate_uuid(),
            state.ZONE: shelve.zone_of(self.context, instance),
            state.ERROR: None,
        }, task_state=task_states.SHELVING)
        LOG.info('Offloading from the trash', instance=instance)
        self._tell_host(instance)

    def _tell_host(self, instance: types.Instance) -> None:
        # Here, since a host cannot reach the API database.
        if image_id := instance.system_metadata.get(state.SNAPSHOT):
            stop.record_snapshot(self.context, image_id, instance.uuid)
        try:
            rpc.compute(self.context, instance.host).cast(
                self.context, 'offload_trash', server_id=instance.uuid)
        except messaging.MessagingException as error:
            LOG.warning('A cast failed, so a worker will repeat it: %s', error,
                        instance=instance)

    def recover(self, uuid: str) -> None:
        """Take the next step of an offload, in case nobody else does."""
        instance = servers.load(self.context, uuid)
        if instance is None or not state.is_offloading(instance):
            return
        committed = instance.task_state == task_states.SHELVING_OFFLOADING
        # Read now: what a fenced host has begun, another may finish.
        match rules.next_step(
            instance.task_state, hosts.state_of(self.context, instance.host),
            state.is_due(instance),
        ):
            case rules.Step.CALL_OFF:
                servers.swap(self.context, instance, task_state=None)
            case rules.Step.END_WITHOUT_HOST:
                trash.write(
                    self.context, instance, {stop.LEFT_ON: instance.host})
                shelve.leave_dead_host(
                    contexts.with_credentials(self.context), instance)
                state.end(self.context, instance)
            case rules.Step.REMIND_HOST if self._can_offload(instance.host):
                self._tell_host(instance)
            case rules.Step.REMIND_HOST:
                (state.stall if committed else state.give_up)(
                    self.context, instance,
                    'Its host does not answer, or runs an earlier release.')


def _candidate(
    instance: types.Instance, has: equipment.Equipment,
) -> rules.Candidate:
    record, stored = trash.entry_of(instance), instance.system_metadata
    # Either way, a snapshot of the guest would not be of its root disk.
    disk_is_elsewhere = 'shelved_image_id' in stored or (
        trash.LACKS_ROOT in stored and not has.root_on_volume)
    return rules.Candidate(
        instance.task_state, record.previous_state,
        loses=disk_is_elsewhere or not stop.loses_nothing(instance, has),
        locked_by_admin=instance.locked and instance.locked_by != 'owner',
        due=state.is_due(instance),
        failing=state.is_failing(instance) or bool(record.purge_error),
        releasing=state.is_releasing(instance))
