# SPDX-License-Identifier: Apache-2.0
"""The host's part: copy a trashed server's disk to Glance, then free it."""

import contextlib

from nova.compute import task_states
from oslo_log import log as logging

from nova_lifecycle.adapters import cinder
from nova_lifecycle.adapters import glance
from nova_lifecycle.adapters.nova import actions as action_log
from nova_lifecycle.adapters.nova import contexts
from nova_lifecycle.adapters.nova import delete as nova_delete
from nova_lifecycle.adapters.nova import guests
from nova_lifecycle.adapters.nova import hosts
from nova_lifecycle.adapters.nova import locks
from nova_lifecycle.adapters.nova import rbd
from nova_lifecycle.adapters.nova import rpc
from nova_lifecycle.adapters.nova import servers
from nova_lifecycle.adapters.nova import shelve
from nova_lifecycle.adapters.nova import storage
from nova_lifecycle.adapters import types
from nova_lifecycle import exceptions
from nova_lifecycle.runtime import workers as runtime
from nova_lifecycle import states
from nova_lifecycle.stop import service as stop
from nova_lifecycle.trash import service as trash
from nova_lifecycle.trash_offload import state

LOG = logging.getLogger(__name__)


class Endpoint:
    target = rpc.ENDPOINT_TARGET

    def __init__(self, service: types.Service) -> None:
        self._manager = service.manager
        self._context = contexts.admin()

    def can_offload_trash(self, context: types.Context) -> bool:
        return True

    def offload_trash(self, context: types.Context, server_id: str) -> None:
        """Do what the server's row asks for now, however late the cast is."""
        with (runtime.sparing(server_id),
              locks.offload_lock(server_id, blocking=False)):
            _Offload(self._manager, contexts.with_credentials(
                contexts.renewed(self._context)), server_id).run()


class _Offload:
    """Runs under the offload lock, so no other is past ``shelving``."""

    def __init__(
        self, manager: types.ComputeManager, context: types.Context, uuid: str,
    ) -> None:
        self._manager, self._context, self._uuid = manager, context, uuid

    def _load(self, *tasks: str) -> types.Instance | None:
        """Return the server, if it is here with such a task."""
        instance = servers.load(self._context, self._uuid)
        return instance if (
            instance and states.is_trashed(instance) and
            instance.host == self._manager.host and
            instance.task_state in tasks) else None

    def run(self) -> None:
        context = self._context
        instance = self._load(*states.SHELVE_TASKS)
        # A conductor ends the offloads of a host that is forced down.
        if instance is None or hosts.state_of(
                context, instance.host) is states.HostState.FENCED:
            return
        if instance.task_state == task_states.SHELVING:
            trash.write(context, instance,
                        task_state=task_states.SHELVING_IMAGE_PENDING_UPLOAD)
            # Only now is it certain which try this is.
            if instance := self._load(*states.UPLOAD_TASKS):
                self._save(instance)
        elif instance.task_state in states.UPLOAD_TASKS:
            self._undo(instance, 'Its host restarted during the upload.')
        else:
            cinder.mend_attachments(instance)
        if instance := self._load(task_states.SHELVING_OFFLOADING):
            self._tear_down(instance)

    def _save(self, instance: types.Instance) -> None:
        context = self._context
        image_id = instance.system_metadata.get(state.SNAPSHOT)
        try:
            disks = storage.block_devices(context, [instance])[self._uuid]
            if state.is_releasing(instance) or storage.own_disks(
                    instance, disks) != ['root'] * bool(image_id):
                raise exceptions.Conflict('Its disks or ports have changed.')
            # A restore boots the guest under this lock, and a purge destroys
            # it. Neither may meet a disk that is being read.
            with locks.host_lock(self._uuid):
                self._copy(instance, image_id)
            if image_id:
                glance.check_snapshot(context, image_id)
            # Past the commit, an outage would hold up its restore.
            nova_delete.check_services(context, instance, disks)
            state.commit(context, instance)
        except exceptions.ServerChanged:
            LOG.info('Its offload was called off', instance=instance)
            self._undo(instance, 'It changed during the upload.')
        except Exception as error:
            LOG.exception('The offload failed', instance=instance)
            self._undo(instance, _describe(error))

    def _copy(self, instance: types.Instance, image_id: str | None) -> None:
        def go_on(task_state: str) -> None:
            trash.write(self._context, instance, task_state=task_state)

        # It may have been restored, and be running, since it was loaded.
        go_on(instance.task_state)
        if states.may_be_running(
                guests.shut_down(self._manager, self._context, instance)):
            raise exceptions.Conflict('It could not be powered off.')
        if image_id:
            rbd.note_snapshot(self._manager, self._context, instance, image_id)
            shelve.snapshot(
                self._manager, self._context, instance, image_id, go_on)

    def _undo(self, instance: types.Instance, reason: str) -> None:
        context = self._context
        image_id = instance.system_metadata.get(state.SNAPSHOT)
        if current := self._load(*states.UPLOAD_TASKS):
            with contextlib.suppress(exceptions.ServerChanged):
                state.give_up(context, current, reason)
        # A commit that raised may have been written all the same.
        current = servers.load(context, self._uuid)
        if current is None or not (
                current.task_state in states.UPLOAD_TASKS or
                glance.snapshot_id(current) == image_id):
            stop.delete_snapshot(context, image_id)

    def _tear_down(self, instance: types.Instance) -> None:
        try:
            rbd.clear_unfinished_snapshots(
                self._manager, self._context, instance)
            shelve.tear_down_trashed(self._manager, self._context, instance)
        except Exception as error:
            LOG.exception('Could not free its host', instance=instance)
            state.stall(self._context, instance, (
                f'Its host is not yet free, and will try again. '
                f'{_describe(error)}'))
        else:
            state.end(self._context, instance)


def _describe(error: Exception) -> str:
    if isinstance(error, nova_delete.Failed):
        return str(error)
    return action_log.describe(error)
