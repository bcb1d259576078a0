# SPDX-License-Identifier: Apache-2.0
"""The trash's decisions, as pure functions."""

from __future__ import annotations

from collections import abc
import datetime
import enum
import typing as ty

from nova.compute import power_state
from nova.compute import task_states
from nova.compute import vm_states

from nova_lifecycle import states
from nova_lifecycle.trash import entry

if ty.TYPE_CHECKING:
    from nova_lifecycle.trash import queries

#: How long a step may stay unfinished before a conductor takes it over.
PATIENCE = datetime.timedelta(seconds=120)

#: How long a restore that has begun waits for Neutron or Cinder.
OUTAGE = datetime.timedelta(hours=1)

#: How long a task may show no progress before it counts as abandoned: if no
#: service ever took it up, and if one did.
NEVER_BEGUN_AFTER = datetime.timedelta(hours=1)
ABANDONED_AFTER = datetime.timedelta(hours=12)

# Tasks that leave the disks where they are.
_INTERRUPTIBLE = frozenset({
    None,
    task_states.POWERING_ON, task_states.POWERING_OFF,
    task_states.PAUSING, task_states.UNPAUSING,
    task_states.SUSPENDING, task_states.RESUMING,
    task_states.IMAGE_SNAPSHOT, task_states.IMAGE_SNAPSHOT_PENDING,
    task_states.IMAGE_PENDING_UPLOAD, task_states.IMAGE_UPLOADING,
    task_states.IMAGE_BACKUP,
})
# Tasks that only the server's own host works on, and that die with it.
_DIES_WITH_HOST = frozenset({
    *task_states.soft_reboot_states, *task_states.hard_reboot_states,
    task_states.RESCUING, task_states.UNRESCUING,
    task_states.UPDATING_PASSWORD,
})
# Tasks that, cut short, leave a guest which should not be booted unseen.
_HALF_DONE = frozenset({
    task_states.REBUILD_BLOCK_DEVICE_MAPPING, task_states.REBUILD_SPAWNING,
    task_states.RESIZE_MIGRATING, task_states.RESIZE_MIGRATED,
    task_states.RESIZE_FINISH, task_states.RESIZE_REVERTING,
})
#: The tasks that the trash itself gives a server.
OWN_TASKS = (task_states.SOFT_DELETING, task_states.RESTORING,
             task_states.DELETING, entry.RESERVED)
_STOPPING = (
    task_states.POWERING_OFF, task_states.PAUSING, task_states.SUSPENDING)

_AT_REST = (vm_states.STOPPED, vm_states.SHELVED, vm_states.SHELVED_OFFLOADED)


def can_interrupt(task_state: str | None, host_up: bool) -> bool:
    return task_state in _INTERRUPTIBLE or (
        not host_up and task_state in _DIES_WITH_HOST)


def is_abandoned(quiet_for: datetime.timedelta, begun: bool) -> bool:
    return quiet_for >= (ABANDONED_AFTER if begun else NEVER_BEGUN_AFTER)


def state_to_remember(vm_state: str, task_state: str | None) -> str:
    if task_state in _HALF_DONE:
        return vm_states.ERROR
    return vm_states.STOPPED if task_state in _STOPPING else vm_state


def state_after_late_task(remembered: str, written: str) -> str:
    """Return the state to remember, once a task has outrun the delete."""
    moved = {vm_states.RESIZED, vm_states.SHELVED, vm_states.SHELVED_OFFLOADED}
    if written != vm_states.ERROR and moved & {remembered, written}:
        return written
    return remembered


def counts_as_deleted(vm_state: str, task_state: str | None) -> bool:
    """Return what ``queued_for_delete`` should say of a server."""
    if task_state in (task_states.SOFT_DELETING, task_states.DELETING):
        return True
    return (vm_state in (vm_states.SOFT_DELETED, vm_states.DELETED) and
            task_state not in (task_states.RESTORING, entry.RESERVED))


def needs_power_off(
    vm_state: str, task_state: str | None, power: int | None,
) -> bool:
    if task_state is not None:
        return True
    if vm_state == vm_states.ERROR:
        return states.may_be_running(power)
    return vm_state not in _AT_REST


def state_after_restore(
    previous_state: str, host_up: bool, has_host: bool = True,
) -> str:
    """Only a server that was running is booted: the others' memory is gone."""
    if not has_host and previous_state != vm_states.ERROR:
        return vm_states.SHELVED_OFFLOADED
    if previous_state in (*_AT_REST, vm_states.ERROR, vm_states.RESIZED):
        return previous_state
    if previous_state == vm_states.ACTIVE and host_up:
        return vm_states.ACTIVE
    return vm_states.STOPPED


def way_to_start(vm_state: str) -> str:
    """Nova starts only a server that is stopped."""
    if vm_state in (vm_states.ERROR, vm_states.ACTIVE):
        return 'stop it, and then start it'
    if vm_state == vm_states.RESIZED:
        return 'confirm its resize, and then start it'
    if vm_state in (vm_states.SHELVED, vm_states.SHELVED_OFFLOADED):
        return 'unshelve it'
    return 'start it'


def power_after_restore(power: int | None) -> int | None:
    """Keep a returning host from resuming a guest that is to stay off."""
    return power_state.SHUTDOWN if states.may_be_running(power) else power


def keeps_group_policy(
    policy: str,
    max_per_host: int,
    host: str,
    other_hosts: abc.Sequence[str],
) -> bool:
    """:param other_hosts: the host of each other member that counts."""
    if policy == 'affinity':
        return not other_hosts or host in other_hosts
    if policy == 'anti-affinity':
        return other_hosts.count(host) < max_per_host
    return True


def what_remains(volumes: abc.Sequence[str], disks: bool) -> str | None:
    """Say what a purge that has ended could not remove."""
    left = ['its disks may remain on its host or on shared storage'] * disks
    if volumes:
        left.append(
            f'Cinder would not delete these volumes: {", ".join(volumes)}')
    return f'Purged, but {"; and ".join(left)}' if left else None


class Step(enum.Enum):
    """What a worker should do next for one server. The values cross RPC."""

    #: A soft delete or a restore is unfinished, or the guest may be running.
    FINISH_TASK = 'settle'
    PURGE = 'purge'
    #: A purge was claimed, and whoever claimed it may have died.
    FINISH_PURGE = 'finish-purge'
    #: A restore's reservation, or an evacuation's task, was never let go.
    UNRESERVE = 'unreserve'
    #: It is due, and only its owner's lock is in the way.
    UNLOCK = 'unlock'
    #: The same, but its owner may be counting on the lock to keep it.
    RENEW = 'renew'
    WARN = 'warn'


def next_step(
    row: queries.Row,
    now: datetime.datetime,
    reclaim_interval: int,
    warning_period: int,
) -> Step | None:
    seen = row.seen
    if seen.task_state in (task_states.SOFT_DELETING, task_states.RESTORING):
        return Step.FINISH_TASK
    if seen.vm_state != vm_states.SOFT_DELETED:
        return None
    if seen.task_state == task_states.DELETING:
        return Step.FINISH_PURGE
    if seen.task_state == entry.RESERVED:
        return Step.UNRESERVE if is_stale(row, now) else None
    if seen.task_state == task_states.SHELVING_OFFLOADING:
        # Its disk may be gone, so only the end of the offload clears this.
        return None
    if states.is_in_transfer(seen):
        return None
    if seen.task_state is not None:
        return Step.UNRESERVE if is_stale(row, now, ABANDONED_AFTER) else None
    if seen.locked and row.locked_by != 'owner':
        return None
    deadline = entry.Deadline.read(
        seen.deleted_at, row.purge_at, reclaim_interval)
    soon = now + datetime.timedelta(seconds=warning_period)
    if seen.locked and deadline.falls_by(soon) and not (
            seen.terminated_at or (deadline.ours and row.ignores_lock)):
        return Step.RENEW
    if seen.terminated_at is not None or deadline.falls_by(now):
        return Step.UNLOCK if seen.locked else Step.PURGE
    if deadline.falls_by(soon) and row.warned_of != deadline.purge_at:
        return Step.WARN
    return None


def is_stale(
    row: queries.Row,
    now: datetime.datetime,
    after: datetime.timedelta = PATIENCE,
) -> bool:
    return row.updated_at is None or now - row.updated_at >= after
