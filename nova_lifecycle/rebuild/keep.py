# SPDX-License-Identifier: Apache-2.0
"""Keep the old disk before a rebuild, or call the rebuild off.

Nova's API has changed the server's settings by then. While the server has the
key ``KEEPING`` its disk is whole, and a failure puts those settings back.
"""

from collections import abc
import dataclasses

from nova.compute import power_state
from nova.compute import task_states
from nova.compute import vm_states
from oslo_log import log as logging

from nova_lifecycle.adapters import glance
from nova_lifecycle.adapters.nova import actions as action_log
from nova_lifecycle.adapters.nova import guests
from nova_lifecycle.adapters.nova import rbd
from nova_lifecycle.adapters.nova import rebuild as nova_rebuild
from nova_lifecycle.adapters.nova import root_volume
from nova_lifecycle.adapters.nova import servers
from nova_lifecycle.adapters.nova import storage
from nova_lifecycle.adapters import types
from nova_lifecycle import exceptions
from nova_lifecycle.runtime import notifications
from nova_lifecycle.runtime import workers as runtime
from nova_lifecycle.stop import service as stop

LOG = logging.getLogger(__name__)

#: The id of the copy that is being made.
KEEPING = 'lifecycle_rebuild_keeping'
#: The old disk has been kept, and the new one may be half made.
REPLACING = 'lifecycle_rebuild_replacing'

INTERRUPTED = 'A service restarted, or a message was lost. Try again.'


def image_name(copy_id: str) -> str:
    return f'before-rebuild-{copy_id}'


@dataclasses.dataclass(frozen=True)
class Plan:
    """What the API sends along with a rebuild, in plain types."""

    before: nova_rebuild.Settings
    #: None if no copy is to be made.
    copy_id: str | None
    #: For an undo: the copy's id, and the settings that go with it.
    undoes: str | None = None
    after: nova_rebuild.Settings | None = None


@dataclasses.dataclass(frozen=True)
class Rebuild:
    context: types.Context
    instance: types.Instance
    plan: Plan
    #: None in a conductor, or in the API.
    manager: types.ComputeManager = None

    def reload(self) -> types.Instance | None:
        """Read the server; None if it no longer waits for this rebuild."""
        now = servers.load(self.context, self.instance.uuid)
        copy_id = self.plan.copy_id
        return now if now and (now.host, now.task_state) == (
            self.instance.host, task_states.REBUILDING,
        ) and now.system_metadata.get(KEEPING, copy_id) == copy_id else None

    def keep_disk(self) -> bool:
        """Return whether the old disk may be destroyed."""
        if self.plan.copy_id is None:
            return True
        image_id = None
        try:
            image_id = self._copy(self.plan.copy_id)
            if self.reload() is None:
                raise exceptions.ServerChanged(self.instance.uuid)
            stop.write(self.context, self.instance,
                       {KEEPING: None, REPLACING: 'True'})
        except Exception as error:
            LOG.exception('Could not keep its disk', instance=self.instance)
            # The write may have been made all the same.
            now = self.reload()
            if now and KEEPING in now.system_metadata:
                self._delete_unfinished(self.plan.copy_id)
                dataclasses.replace(self, instance=now).call_off(
                    f'Its disk could not be kept. '
                    f'{action_log.describe(error)}')
            if not now or KEEPING in now.system_metadata or (
                    REPLACING not in now.system_metadata):
                return False
        if image_id:
            self.announce('disk_kept', copy_id=self.plan.copy_id)
        return True

    def _copy(self, copy_id: str) -> str | None:
        """Return the image; None if the server has no disk to keep."""
        context, instance, manager = self.context, self.instance, self.manager
        name = image_name(copy_id)
        if root := root_volume.of(instance):
            if manager:
                guests.shut_down(manager, context, instance)
            image_id = root_volume.upload(
                manager, context, instance, root, name, self.pulse())
            root_volume.take_back(manager, context, instance)
        elif not guests.has_guest(manager, instance):
            if storage.has_files(manager, instance) and not (
                    instance.vm_state == vm_states.ERROR and
                    REPLACING in instance.system_metadata):
                raise exceptions.NotKept(
                    'Its host has no guest to copy it from. Give the server a '
                    'hard reboot first.')
            return None
        else:
            image_id = copy_id
            guests.shut_down(manager, context, instance)
            rbd.note_snapshot(manager, context, instance, image_id)
            nova_rebuild.keep_root_disk(
                manager, context, instance, self.plan.before, image_id, name)
        glance.check_snapshot(context, image_id)
        if manager and not root:
            rbd.clear_unfinished_snapshots(
                manager, context, instance, keep=image_id)
        return image_id

    def pulse(self) -> abc.Callable[[], None]:
        return stop.pulse(self.context, self.instance)

    def _delete_unfinished(self, copy_id: str) -> None:
        """As the user, and at once. Else the sweep does it."""
        with runtime.sparing(copy_id):
            for image_id in glance.statuses(
                    self.context, name=image_name(copy_id)):
                glance.delete(self.context, image_id)

    def call_off(self, reason: str, end_task: bool = True) -> None:
        """Leave the server as it was. Safe to repeat."""
        context, instance, manager = self.context, self.instance, self.manager
        root_volume.take_back(manager, context, instance)
        nova_rebuild.put_back_rest(context, instance.uuid, self.plan.before)
        keys, values = nova_rebuild.changes_for(
            instance, self.plan.before, with_names=True)
        if instance.task_state == task_states.REBUILDING:
            message = f'Not rebuilt; the server is as it was. {reason}'
            action_log.fail_latest(context, instance.uuid, 'rebuild', message)
            self.announce('called_off', message=message)
            if end_task:
                values['task_state'] = None
        if manager:
            values.update(self._run_again(keys, values))
        stop.write(context, instance, {**keys, KEEPING: None}, **values)

    def _run_again(
        self, keys: abc.Mapping[str, str | None], values: dict[str, object],
    ) -> dict[str, object]:
        """Boot a guest that was shut down for the copy."""
        instance, manager = self.instance, self.manager
        if (instance.vm_state, instance.task_state) != (
                vm_states.ACTIVE, task_states.REBUILDING):
            return {}
        if guests.power_of(manager, instance) != power_state.RUNNING:
            old = instance.obj_clone()
            servers.mirror(old, {**values, 'task_state': None}, keys)
            with runtime.sparing(instance.uuid):
                guests.power_on(manager, self.context, old)
        power = guests.power_of(manager, instance)
        return {'power_state': power, 'vm_state': (
            vm_states.ACTIVE if power == power_state.RUNNING
            else vm_states.STOPPED)}

    def announce(self, event: str, **detail: str | None) -> None:
        notifications.about_server(
            self.context, f'rebuild.{event}', self.instance, **detail)

    def finish_undo(self) -> None:
        if not (self.plan.undoes and self.plan.after):
            return
        if names := self.plan.after.get('volume_image'):
            with runtime.sparing(self.instance.uuid):
                root_volume.name_image(
                    self.context, root_volume.of(self.instance), names)
        self.announce('undone', copy_id=self.plan.undoes)
