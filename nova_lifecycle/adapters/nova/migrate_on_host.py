# SPDX-License-Identifier: Apache-2.0
"""A host's part in a migration: Nova's own methods, through stand-ins."""

import copy
import os
import typing as ty

from nova.compute import utils as compute_utils
from nova.compute import vm_states
from nova import exception
from nova.network import model as network_model

from nova_lifecycle.adapters.nova import guests
from nova_lifecycle.adapters.nova import migrate
from nova_lifecycle.adapters.nova import migrations
from nova_lifecycle.adapters.nova import servers
from nova_lifecycle.adapters.nova import storage
from nova_lifecycle.adapters import types
from nova_lifecycle import conf
from nova_lifecycle import states

# libvirt's names for the folder and the snapshot that a revert would need.
_ASIDE = '_resize'
_SNAPSHOT = 'nova-resize'


def _is_libvirt(manager: types.ComputeManager) -> bool:
    return hasattr(manager.driver, 'image_backend')


def _folder(instance: types.Instance) -> str:
    return os.path.join(conf.CONF.instances_path, instance.uuid)


def _leave_out_root(
    context: types.Context, instance: types.Instance,
    disks: dict[str, ty.Any], **kwargs: object,
) -> None:
    """libvirt would make a root disk for a server that has given up its own.

    Its other disks have been copied.
    """
    disks.pop('disk', None)


def on_terms(
    manager: types.ComputeManager, terms: migrate.Terms,
) -> types.ComputeManager:
    """Return a manager that sends the next step as a drain's."""
    manager = copy.copy(manager)
    manager.compute_rpcapi = migrate.Steps(terms)
    if terms.with_group:
        manager._validate_instance_group_policy = lambda *args: None
    if terms.lacks_root:
        manager.driver = copy.copy(manager.driver)
        manager.driver._create_image = _leave_out_root
    return manager


def keep_state(instance: types.Instance, boots: bool = False) -> None:
    """Have this object save no state, launch time or end of its task.

    Nova would take a server through VERIFY_RESIZE or ERROR, and so out of the
    trash, and would count its hours anew.
    """
    save = instance.save
    kept = {name: getattr(instance, name)
            for name in ('vm_state', 'launched_at', 'task_state')}

    def save_the_rest(expected_task_state: ty.Any = None) -> None:
        ends = instance.task_state is None
        if not ends:
            kept['task_state'] = instance.task_state
        servers.mirror(instance, {
            name: value for name, value in kept.items()
            if ends or name != 'task_state'})
        if 'old_vm_state' in instance.system_metadata:
            # Nova boots whatever was not stopped.
            instance.system_metadata['old_vm_state'] = (
                vm_states.ACTIVE if boots else vm_states.STOPPED)
        save(expected_task_state=(
            kept['task_state'] if ends and expected_task_state
            else expected_task_state))

    instance.save = save_the_rest


def keep_revoked(migration: migrations.Migration) -> None:
    """A claim writes ``pre-migrating`` again, even over a revocation."""
    save = migration.save

    def save_the_rest() -> None:
        if migration.status == states.BEGUN:
            migration.obj_reset_changes(['status'])
        save()

    migration.save = save_the_rest


def around_live_migration(
    manager: types.ComputeManager, decorator: ty.Any,
) -> None:
    """Decorate the part that the manager runs on a thread of its own."""
    manager._do_live_migration = decorator(manager._do_live_migration)


def is_queued(manager: types.ComputeManager, server_id: str) -> bool:
    _migration, future = manager._waiting_live_migrations.get(
        server_id, (None, None))
    return future is not None and not future.done()


def abort_job(manager: types.ComputeManager, instance: types.Instance) -> None:
    manager.driver.live_migration_abort(instance)


def why_not_cold(
    manager: types.ComputeManager, instance: types.Instance, may_stop: bool,
) -> str | None:
    if not guests.has_guest(manager, instance):
        return 'its host has no guest for it. Give it a hard reboot'
    if not may_stop and states.may_be_running(
            guests.power_of(manager, instance)):
        return 'its guest is running, and would be shut down'
    if _is_libvirt(manager) and os.path.lexists(_folder(instance) + _ASIDE):
        # Nova would delete it, and it may be the only whole copy.
        return (f'an earlier resize has left {instance.uuid}{_ASIDE} in the '
                f'instances folder. Remove that, if its disks are not needed')
    return None


def record_refusal(
    context: types.Context, instance: types.Instance, reason: str,
) -> None:
    compute_utils.add_instance_fault_from_exc(
        context, instance, exception.NovaException(reason))


def drop_old_copy(
    manager: types.ComputeManager, context: types.Context,
    instance: types.Instance, migration: migrations.Migration,
) -> None:
    """Confirm. Unlike Nova's own request, it can be repeated if it fails."""
    keep_state(instance)
    manager._confirm_resize(context, instance, migration)
    manager._delete_scheduler_instance_info(context, instance.uuid)


def put_disks_back(
    manager: types.ComputeManager, context: types.Context,
    instance: types.Instance, migration: migrations.Migration,
) -> None:
    """Undo the start of a cold migration, however far that had come."""
    driver = manager.driver
    if _is_libvirt(manager):
        # Its own revert fails for want of a snapshot that is made last.
        folder = _folder(instance)
        driver._cleanup_remote_migration(
            None, folder, folder + _ASIDE, shared_storage=True)
        root = driver.image_backend.by_name(instance, 'disk')
        if root.exists():
            root.remove_snap(_SNAPSHOT, ignore_errors=True)
    else:
        driver.finish_revert_migration(
            context, instance, instance.get_network_info(), migration,
            manager._get_instance_block_device_info(context, instance), False)
    if not storage.surely_sees_disks(manager, instance, instance.get_bdms()):
        raise exception.DiskNotFound(location=_folder(instance))


def remove_copy(
    manager: types.ComputeManager, context: types.Context,
    instance: types.Instance,
) -> None:
    """Remove what a move that failed has brought here."""
    manager.driver.destroy(
        context, instance, network_model.NetworkInfo(),
        destroy_disks=instance.deleted or (
            not manager._is_instance_storage_shared(context, instance)),
        destroy_secrets=False)
