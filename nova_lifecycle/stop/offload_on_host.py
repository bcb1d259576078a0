# SPDX-License-Identifier: Apache-2.0
"""The host's part of an offload.

Until the offload is committed the disk is whole, and a failure leaves the
server stopped. From then on the disk may be gone, so the server keeps its task
state until the host is free: powered on in place, it would get a blank disk.
"""

from collections import abc
import contextlib
import dataclasses
import typing as ty

from nova.compute import power_state
from nova.compute import task_states
from nova.compute import vm_states
from oslo_log import log as logging

from nova_lifecycle.adapters import cinder
from nova_lifecycle.adapters import glance
from nova_lifecycle.adapters.nova import actions as action_log
from nova_lifecycle.adapters.nova import guests
from nova_lifecycle.adapters.nova import locks
from nova_lifecycle.adapters.nova import rbd
from nova_lifecycle.adapters.nova import rows
from nova_lifecycle.adapters.nova import shelve
from nova_lifecycle import clock
from nova_lifecycle import exceptions
from nova_lifecycle import states
from nova_lifecycle.stop import snapshots
from nova_lifecycle.stop import state

LOG = logging.getLogger(__name__)

NOT_OFFLOADED = 'Not offloaded; still on its host.'


def run(offload: state.Offload, nova_method: abc.Callable[[], object]) -> None:
    """Wrap a cast to shelve or to offload a server."""
    instance = offload.instance
    with locks.offload_lock(instance.uuid):
        now = offload.reload()
        if now is None or (now.instance.host, now.instance.task_state) != (
                offload.manager.host, instance.task_state):
            LOG.info('Dropping a shelve that came too late', instance=instance)
            return
        if instance.task_state == task_states.SHELVING and (
                now.instance.vm_state != now.from_state):
            undo(now, f'It became {now.instance.vm_state} meanwhile.')
            return
        offload = dataclasses.replace(now, instance=instance)
        with _attempt(offload):
            if offload.snapshot and not offload.committed:
                rbd.note_snapshot(offload.manager, offload.context, instance,
                                  offload.snapshot)
            nova_method()
            if instance.vm_state == vm_states.SHELVED:
                _tear_down(offload)


def finish(offload: state.Offload) -> None:
    """Free the host of a server whose disk is in a snapshot or a volume."""
    cinder.mend_attachments(offload.instance)
    with _attempt(offload):
        _tear_down(offload)


def _tear_down(offload: state.Offload) -> None:
    if offload.instance.task_state is None:
        offload.write(task_state=task_states.SHELVING_OFFLOADING)
    shelve.tear_down(offload.manager, offload.context, offload.instance)


def commit(offload: state.Offload) -> None:
    """Pass the point of no return, just before Nova destroys the disk."""
    context, instance = offload.context, offload.instance
    if offload.committed or instance.vm_state == vm_states.SHELVED_OFFLOADED:
        return
    if offload.snapshot:
        shelve.check_root_disk(instance)
        glance.check_snapshot(context, offload.snapshot)
    power = guests.shut_down(offload.manager, context, instance)
    rbd.clear_unfinished_snapshots(
        offload.manager, context, instance, keep=offload.snapshot)
    offload.write(
        {state.COMMITTED: 'True', 'shelved_image_id': offload.snapshot,
         'shelved_at': clock.now().isoformat(timespec='microseconds')},
        vm_state=vm_states.SHELVED, power_state=power,
        task_state=task_states.SHELVING_OFFLOADING)


@contextlib.contextmanager
def _attempt(offload: state.Offload) -> abc.Iterator[None]:
    try:
        yield
    except Exception as error:
        LOG.exception('The offload failed', instance=offload.instance)
        now = offload.reload()
        if now and now.instance.task_state in states.SHELVE_TASKS:
            _after_failure(now, action_log.describe(error))
        return
    if not offload.destination:
        offload.announce('offloaded')
    if offload.stalled or offload.destination:
        # If it has changed, it is being started already.
        with contextlib.suppress(exceptions.ServerChanged):
            offload.write({state.STALLED: None, state.DESTINATION: None})


def _after_failure(offload: state.Offload, reason: str) -> None:
    instance = offload.instance
    if instance.vm_state not in states.SHELVED_STATES or (
        instance.vm_state == vm_states.SHELVED and not offload.committed and
        guests.has_guest(offload.manager, instance)
    ):
        undo(offload, reason)
        return
    message = f'Its host is not yet free, and will try again. {reason}'
    if offload.stalled != message[:rows.MAX_VALUE_LENGTH]:
        if not offload.destination:
            offload.failed('offload', message)
        offload.write({state.STALLED: message})


def undo(offload: state.Offload, reason: str) -> None:
    """Leave a server whose disk is whole stopped on its host."""
    context, instance = offload.context, offload.instance
    if instance.vm_state == vm_states.SHELVED:
        offload.write(
            dict.fromkeys(shelve.NOVA_KEYS), vm_state=vm_states.STOPPED,
            task_state=task_states.SHELVING)
    power = None
    if instance.vm_state == offload.from_state:
        try:
            with locks.host_lock(instance.uuid):
                power = guests.shut_down(offload.manager, context, instance)
        except Exception:
            LOG.exception('Could not power off', instance=instance)
            reason = f'It could not be powered off. {reason}'
    _end_on_host(
        offload, reason, power,
        snapshots.try_delete(context, offload.snapshot))


def undo_without_host(offload: state.Offload) -> None:
    """Leave a server stopped on a dead host, from where it is evacuated."""
    unchanged = offload.instance.vm_state == offload.from_state
    _end_on_host(
        offload, 'That host is down.',
        power_state.SHUTDOWN if unchanged else None, not offload.snapshot)


def _end_on_host(
    offload: state.Offload, reason: str, power: int | None, deleted: bool,
) -> None:
    """:param deleted: whether its snapshot is gone."""
    offload.failed('offload', f'{NOT_OFFLOADED} {reason}')
    stopped: dict[str, ty.Any] = {} if power is None else {
        'vm_state': vm_states.STOPPED, 'power_state': power}
    leftover = {} if deleted else {state.LEFTOVER: 'True'}
    offload.write({**state.NO_KEYS, **leftover}, task_state=None, **stopped)
