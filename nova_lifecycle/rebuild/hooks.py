# SPDX-License-Identifier: Apache-2.0
"""What a rebuild does in a host, and for a volume that is on no host."""

import typing as ty

from nova.compute import task_states
from oslo_log import log as logging
from oslo_serialization import jsonutils

from nova_lifecycle.adapters.nova import actions as action_log
from nova_lifecycle.adapters.nova import cells
from nova_lifecycle.adapters.nova import hosts
from nova_lifecycle.adapters.nova import locks
from nova_lifecycle.adapters.nova import rebuild as nova_rebuild
from nova_lifecycle.adapters.nova import root_volume
from nova_lifecycle.adapters.nova import rpc
from nova_lifecycle.adapters.nova import servers
from nova_lifecycle.adapters import types
from nova_lifecycle.rebuild import begin
from nova_lifecycle.rebuild import copies
from nova_lifecycle.rebuild import keep
from nova_lifecycle.rebuild import store
from nova_lifecycle.runtime import hooks
from nova_lifecycle.runtime import workers as runtime
from nova_lifecycle.stop import service as stop

LOG = logging.getLogger(__name__)


def _on_host(call: hooks.Call) -> None:
    sent = (call.kwargs.get('orig_sys_metadata') or {}).pop(begin.PLAN, None)
    if sent is None:
        call()
        return
    manager, instance = call.manager, call.instance
    rebuild = keep.Rebuild(
        call.context, instance, keep.Plan(**jsonutils.loads(sent)), manager)
    with locks.offload_lock(instance.uuid):
        if not (rebuild.reload() and rebuild.keep_disk()):
            return
        if rebuild.plan.undoes and instance.image_ref:
            manager = nova_rebuild.from_copy(manager)
        # A root volume has a new attachment by now.
        call(manager, bdms=instance.get_bdms())
        rebuild.finish_undo()


def _after_spawn(call: hooks.Call) -> None:
    call()
    stop.stage(call.instance, {keep.REPLACING: None})


def _init_instance(call: hooks.Call) -> None:
    # Nova would set it to ERROR, though nothing has been destroyed.
    if call.instance.task_state != task_states.REBUILDING or (
            keep.KEEPING not in call.instance.system_metadata):
        call()


def _evacuate(call: hooks.Call) -> ty.Any:
    context, instance = call.context, call.instance
    if keep.KEEPING in instance.system_metadata and not hosts.can_reach(
            context, instance):
        # The object may hold a stand-in for its state.
        if current := servers.load(context, instance.uuid):
            copies.end_earlier_rebuild(context, current, moving=True)
            vm_state = instance.vm_state
            instance.refresh()
            servers.mirror(instance, {'vm_state': vm_state})
    return call()


def _delete_copies(context: types.Context, instance: types.Instance) -> None:
    """As the user, and at once. Else the sweep does it."""
    runtime.for_each(store.of_server(context, instance.uuid),
                     lambda copy: copies.delete(context, copy, gone=True))


class HostEndpoint:
    target = rpc.ENDPOINT_TARGET

    def __init__(self, service: types.Service) -> None:
        self._manager = service.manager

    def keeps_disks(self, context: types.Context) -> bool:
        """A host without this method would rebuild, and keep nothing."""
        return True

    def call_off_rebuild(
        self, context: types.Context, server_id: str, copy_id: str,
        before: nova_rebuild.Settings,
    ) -> None:
        with (runtime.sparing(server_id),
              locks.offload_lock(server_id, blocking=False)):
            instance = servers.load(context, server_id)
            if instance and instance.host == self._manager.host and (
                    instance.system_metadata.get(keep.KEEPING) == copy_id):
                keep.Rebuild(
                    context, instance, keep.Plan(before, copy_id),
                    self._manager).call_off(keep.INTERRUPTED)


class ConductorEndpoint:
    """Runs with the token of the user who asked."""

    target = rpc.ENDPOINT_TARGET

    def __init__(self, service: types.Service) -> None:
        pass

    def reimage_offloaded(
        self, context: types.Context, server_id: str, image_id: str,
        plan: dict[str, ty.Any],
    ) -> None:
        context = cells.reach_server(context, server_id)
        instance = servers.load(context, server_id)
        if not (instance and stop.is_offloaded(instance) and
                action_log.is_latest(context, server_id)):
            return
        rebuild = keep.Rebuild(context, instance, keep.Plan(**plan))
        with locks.scheduling_lock(server_id):
            if not (rebuild.reload() and rebuild.keep_disk()):
                return
            try:
                root_volume.reimage(context, root_volume.of(instance),
                                    image_id, rebuild.pulse())
            except Exception as error:
                LOG.exception('The rebuild failed', instance=instance)
                action_log.fail_latest(
                    context, server_id, 'rebuild',
                    f'Its volume may be half written: rebuild it again, or '
                    f'undo that. {action_log.describe(error)}')
                if root_volume.is_at_work(root_volume.of(instance)):
                    return
            else:
                rebuild.finish_undo()
            stop.write(
                context, instance, {keep.REPLACING: None}, task_state=None)


AFTER: dict[str, hooks.Guard] = {hooks.DESTROY: _delete_copies}
METHODS: dict[str, hooks.MethodHook] = {
    'API.rebuild': hooks.answering(begin.rebuild),
    'API.evacuate': _evacuate,
    'ComputeManager.rebuild_instance': _on_host,
    'ComputeManager._update_instance_after_spawn': _after_spawn,
    'ComputeManager._init_instance': _init_instance,
}
