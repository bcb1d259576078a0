# SPDX-License-Identifier: Apache-2.0
"""Keep Nova's own calls from stranding a shelved server; bring one back.

Nova unshelves only a server whose state says that it is shelved, and every
other way of starting one needs a host that has its disk.
"""

from nova.compute import task_states
from nova.compute import vm_states
from oslo_log import log as logging

from nova_lifecycle.adapters import glance
from nova_lifecycle.adapters.nova import actions as action_log
from nova_lifecycle.adapters.nova import equipment
from nova_lifecycle.adapters.nova import guests
from nova_lifecycle.adapters.nova import locks
from nova_lifecycle.adapters.nova import servers
from nova_lifecycle.adapters.nova import shelve
from nova_lifecycle.adapters.nova import storage
from nova_lifecycle.adapters import types
from nova_lifecycle import exceptions
from nova_lifecycle import states
from nova_lifecycle.stop import rules
from nova_lifecycle.stop import start
from nova_lifecycle.stop import state

LOG = logging.getLogger(__name__)

_DELETE_TASKS = (
    task_states.DELETING, task_states.SOFT_DELETING, task_states.RESTORING)


def _is_stranded(instance: types.Instance) -> bool:
    return (
        not instance.host and instance.launched_at is not None and
        instance.vm_state in (vm_states.ACTIVE, vm_states.ERROR) and
        instance.task_state not in _DELETE_TASKS)


def check_reset(context: types.Context, instance: types.Instance) -> None:
    if instance.task_state in _DELETE_TASKS:
        return
    check_has_host(context, instance)
    if way_out := rules.instead_of_reset(
        instance.vm_state, instance.task_state,
        by_stop=state.read(context, instance) is not None,
        on_volume=not instance.image_ref,
        overdue=bool(instance.host) and state.is_overdue(instance),
    ):
        raise exceptions.Conflict(
            f'Server {instance.uuid} is '
            f'{instance.task_state or instance.vm_state}, so a reset could '
            f'leave it with no host or no disk. {way_out}')


def check_has_host(context: types.Context, instance: types.Instance) -> None:
    if _is_stranded(instance):
        raise exceptions.NoHost(
            f'Server {instance.uuid} is on no host: it was offloaded, and its '
            f'state has changed since. Start or unshelve it to bring it back.')


def before_unshelve(context: types.Context, instance: types.Instance) -> None:
    if (instance.vm_state, instance.task_state) == (
        vm_states.SHELVED, task_states.SHELVING_OFFLOADING,
    ) and not state.read(context, instance) and state.is_overdue(instance):
        # No worker ends Nova's own offload, and a reset is refused.
        locks.check_lock(context, instance)
        shelve.repeat_offload(context, instance)
        raise exceptions.Busy(
            f'The offload of server {instance.uuid} had stalled, and its host '
            f'has been asked again. Unshelve it once it is offloaded.')
    if (instance.vm_state in states.SHELVED_STATES and instance.task_state and
            not state.read(context, instance) and state.is_overdue(instance)):
        _end_lost_unshelve(context, instance)
    make_offloaded(context, instance)


def _end_lost_unshelve(
    context: types.Context, instance: types.Instance,
) -> None:
    """No worker ends Nova's own unshelve either. This one replaces it."""
    locks.check_lock(context, instance)
    if instance.task_state in _DELETE_TASKS:
        return
    if instance.vm_state == vm_states.SHELVED:
        servers.swap(context, instance, task_state=None)
    elif not instance.host:
        start.release(context, instance)


def finish_offload(
    manager: types.ComputeManager,
    context: types.Context,
    instance: types.Instance,
) -> bool:
    """Offload a server that cannot be unshelved in place. False if it can.

    Nova's own offload stays ``shelved`` if it fails after destroying the disk.
    Nova would then boot a blank one, and delete the snapshot.
    """
    if (instance.vm_state != vm_states.SHELVED or
            not (image_id := glance.snapshot_id(instance)) or
            guests.has_guest(manager, instance) or
            storage.sees_disks(manager, instance)):
        return False
    glance.check_snapshot(context, image_id)
    state.write(
        context, instance, task_state=task_states.SHELVING_OFFLOADING)
    action_log.record_failure(
        context, instance.uuid, context.request_id, 'lifecycle_start',
        'Not started: an offload that failed had taken its disk off the host. '
        'Its snapshot is whole. Unshelve it again.', manager.host)
    shelve.tear_down(manager, context, instance)
    return True


def make_offloaded(context: types.Context, instance: types.Instance) -> bool:
    """Give a stranded server its true state back. False for any other."""
    if not _is_stranded(instance):
        return False
    shelve.can(context, instance, 'unshelve', fatal=True)
    locks.check_lock(context, instance)
    # A reboot cannot have reached any host. Another task may have.
    if instance.task_state not in task_states.ALLOW_REBOOT and (
            not state.is_overdue(instance)):
        raise exceptions.Busy(
            f'Server {instance.uuid} is on no host, and its task state is '
            f'{instance.task_state}. Try again in a few minutes.')
    found = state.read(context, instance)
    # An offload with no snapshot is of a volume, or has been rebuilt since.
    if not (glance.snapshot_id(instance) or found or
            equipment.of_servers(
                context, [instance])[instance.uuid].root_on_volume):
        raise exceptions.NoHost(
            f'Server {instance.uuid} is on no host, and no snapshot of its '
            f'disk is on record. If there is an image named '
            f'"{instance.display_name}-shelved", boot a server from that.')
    LOG.warning('Offloaded, though its state was %s', instance.vm_state,
                instance=instance)
    servers.swap(context, instance, vm_state=vm_states.SHELVED_OFFLOADED,
                 task_state=task_states.SHELVING_OFFLOADING)
    start.release(context, instance)
    return True
