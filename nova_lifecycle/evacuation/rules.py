# SPDX-License-Identifier: Apache-2.0
"""What becomes of a server, a move and a job. Pure."""

from __future__ import annotations

from collections import abc
import dataclasses
import enum
import typing as ty

from nova.compute import power_state
from nova.compute import task_states
from nova.compute import vm_states

from nova_lifecycle.evacuation import records
from nova_lifecycle import states

if ty.TYPE_CHECKING:
    from nova_lifecycle.adapters.nova import evacuate
    from nova_lifecycle.adapters.nova import migrations
    from nova_lifecycle.adapters import types

MAX_RETRY_DELAY = 3600

#: States that a server keeps all through its move.
KEPT = (vm_states.SOFT_DELETED, vm_states.SHELVED)

# Its owner last asked for the server not to run.
_STOPPING = frozenset({
    task_states.POWERING_OFF, task_states.PAUSING, task_states.SUSPENDING,
    task_states.RESCUING, task_states.SHELVING,
    task_states.SHELVING_IMAGE_PENDING_UPLOAD,
    task_states.SHELVING_IMAGE_UPLOADING, task_states.SHELVING_OFFLOADING,
})
TWO_HOST_TASKS = frozenset({
    task_states.MIGRATING, task_states.RESIZE_PREP,
    task_states.RESIZE_MIGRATING, task_states.RESIZE_MIGRATED,
    task_states.RESIZE_FINISH, task_states.RESIZE_REVERTING,
})


def stays_in_trash(server: ty.Any) -> bool:
    """Count one on its way into the trash, and not one on its way out."""
    return states.is_trashed_or_entering(server) and (
        server.task_state not in (
            task_states.RESTORING, task_states.SCHEDULING))


def arrival_state(instance: types.Instance, all_stopped: bool) -> str:
    """Boot only what is known to have been running its own system."""
    if instance.vm_state in KEPT:
        return instance.vm_state
    if instance.task_state == task_states.SOFT_DELETING:
        return vm_states.SOFT_DELETED
    was_running = instance.vm_state == vm_states.ACTIVE or (
        instance.vm_state in (vm_states.ERROR, vm_states.RESIZED) and
        instance.power_state == power_state.RUNNING)
    if was_running and not all_stopped and (
            instance.task_state not in _STOPPING):
        return vm_states.ACTIVE
    return vm_states.STOPPED


def arrival_note(
    vm_state: str, arrives: str, loses: abc.Sequence[str],
    encrypted: bool = False, as_chosen: bool = False,
) -> str | None:
    """Say what the owner of a moved server has to know.

    :param as_chosen: its ``recovery`` is ``stopped``.
    """
    notes = []
    if loses:
        notes.append(
            f'Rebuilt without the contents of its {" and ".join(loses)} disk.')
    if vm_state in (vm_states.PAUSED, vm_states.SUSPENDED):
        notes.append(f'It was {vm_state}, and its memory is lost.')
    elif vm_state == vm_states.RESCUED:
        notes.append('It is no longer in rescue.')
    elif vm_state == vm_states.ERROR and arrives == vm_states.STOPPED:
        notes.append('It was in error.')
    if encrypted and arrives == vm_states.STOPPED:
        notes.append('It arrives stopped, for its owner to start: a job '
                     'cannot read the key of an encrypted volume.')
    elif as_chosen and arrives == vm_states.STOPPED:
        notes.append('It arrives stopped, as its recovery setting asks.')
    elif notes and arrives == vm_states.STOPPED:
        notes.append('It arrives stopped: start it when it is wanted.')
    return ' '.join(notes) or None


class Action(enum.Enum):
    MOVE = enum.auto()
    SKIP = enum.auto()
    #: Skip it, but it is not left behind.
    FORGET = enum.auto()
    WAIT = enum.auto()
    #: Follow an evacuation that someone else began.
    ADOPT = enum.auto()
    # Steps that come before a move.
    FINISH_TRASH = enum.auto()
    CONFIRM_RESIZE = enum.auto()
    ABANDON_RESIZE = enum.auto()


@dataclasses.dataclass(frozen=True)
class Verdict:
    action: Action
    reason: str | None = None


DELETED = 'It has been deleted, or has no host any more.'
LACKS_ROOT = ('It gave up its root volume in the trash, so it has no disk to '
              'be rebuilt from.')
MANUAL = ('Its recovery is set to manual, so it stays on its host. Repair the '
          'host, or have the setting changed and start another job.')
MOVED_BY_OTHERS = 'It was moved by another request.'
GIVES_WAY = 'Live servers get room first, and some are still on '
NO_ROOM_FOR_TRASH = 'No host can take it.'
_TRASH_HOLDS = ' The trash holds '


def trash_stays(cause: str | None) -> str:
    """Say why a trashed server is skipped where a live one would wait."""
    return (f'{cause} A job does not wait for the trash: start another later, '
            f'or restore the server and then start one.')


def not_placed(error: str, trashed: bool) -> str:
    if trashed:
        return trash_stays(f'It could not be placed: {error}.')
    return f'It could not be placed, and will be tried again: {error}.'


def judge_server(
    server: evacuate.Server, lacks_root: bool = False,
    live_on: abc.Collection[str] = (), leaving: bool = False,
    manual: bool = False,
) -> Verdict:
    """Say what a job does with a server.

    :param live_on: the dead hosts whose live servers it gives way to.
    :param leaving: a stop has put its disk where it needs no host.
    :param manual: its owner does not want it recovered.
    """
    instance, migration = server.instance, server.migration
    vm_state, task = instance.vm_state, instance.task_state
    trashed = vm_state == vm_states.SOFT_DELETED
    if trashed and (instance.terminated_at or task == task_states.DELETING):
        return Verdict(Action.FORGET, 'It is being purged from the trash.')
    if task == task_states.DELETING or vm_state == vm_states.DELETED:
        return Verdict(
            Action.SKIP, 'It was being deleted when its host died. Delete it '
            'again to finish that.')
    if not instance.launched_at or vm_state == vm_states.BUILDING:
        return Verdict(
            Action.SKIP, 'It never finished building, so there is nothing to '
            'recover. Delete it, and create it again.')
    if states.is_in_transfer(instance):
        return Verdict(Action.WAIT, 'It is being transferred.')
    if leaving:
        return Verdict(
            Action.WAIT, 'It was being offloaded or started, and is about to '
            'be left offloaded.')
    if vm_state == vm_states.SHELVED_OFFLOADED:
        return Verdict(
            Action.SKIP, 'It was being offloaded or unshelved, and has no '
            'guest to move. Unshelve it once the host is back.')
    if server.unsupported:
        return Verdict(Action.SKIP, unsupported(server.unsupported))
    if migration and migration.kind == 'evacuation':
        return Verdict(Action.ADOPT)
    if task in (task_states.SOFT_DELETING, task_states.RESTORING):
        return Verdict(Action.FINISH_TRASH)
    if trashed and task == task_states.SCHEDULING:
        return Verdict(Action.WAIT, 'It is being restored from the trash.')
    if manual and not trashed:
        return Verdict(Action.SKIP, MANUAL)
    if lacks_root:
        return Verdict(Action.SKIP, LACKS_ROOT)
    if trashed and task in states.SHELVE_TASKS:
        # Its disk may be half destroyed, and its snapshot the only whole copy.
        return Verdict(Action.SKIP, trash_stays(
            'It was being offloaded in the trash, which has to end first.'))
    if live_on:
        return Verdict(
            Action.SKIP, trash_stays(f'{GIVES_WAY}{_some(live_on)}.'))
    if migration and task in TWO_HOST_TASKS:
        if (task, migration.status) == (task_states.RESIZE_PREP, states.BEGUN):
            return Verdict(Action.ABANDON_RESIZE)
        ends = {migration.source, migration.destination} - {instance.host}
        return Verdict(
            Action.SKIP,
            f'A {migration.kind} was under way ({migration.status}), so its '
            f'guest or disks may be on '
            f'{next(filter(None, ends), "another host")}. Once you have made '
            f'sure that it does not run there, use "openstack server set '
            f'--state error" on it and start another job.')
    if (migration and migration.awaits_confirmation and
            migration.destination == instance.host):
        return Verdict(Action.CONFIRM_RESIZE)
    return Verdict(Action.MOVE)


def await_drain(instance: types.Instance) -> Verdict | None:
    """Only a drain knows where a server is that it was moving."""
    if instance.task_state not in TWO_HOST_TASKS or (
            records.DRAIN_MOVE not in instance.system_metadata):
        return None
    cause = ('A move by a drain was under way, which has to be settled first: '
             'see "openstack host drain show".')
    return Verdict(
        Action.WAIT, trash_stays(cause) if stays_in_trash(instance) else cause)


def is_moving(server: evacuate.Server) -> bool:
    """Whether Placement may rightly hold room for it on another host."""
    return server.migration is not None and (
        server.migration.kind == 'evacuation' or
        server.instance.task_state in TWO_HOST_TASKS)


def unsupported(what: str) -> str:
    return (f'Nova cannot evacuate a server that has {what}. Repair the host '
            f'to get it back.')


def refuse_loss(
    server: evacuate.Server, accepted: bool,
) -> str | None:
    """Say why a server whose disks no other host sees has to stay."""
    snapshot = server.instance.system_metadata.get('shelved_image_id')
    if snapshot:
        # Unshelving would start the blank disk, and then delete the snapshot.
        return (f'It is shelved, and its disk is local to the dead host. '
                f'Repair the host, or create a server from its snapshot, '
                f'image {snapshot}.')
    if server.instance.disable_terminate:
        return (f'It is protected, and its {" and ".join(server.own_disks)} '
                f'disk is local to the dead host. Repair the host, or lift '
                f'the protection and start a job with accept_disk_loss.')
    if accepted:
        return None
    return (f'Its {" and ".join(server.own_disks)} disk is local to the dead '
            f'host: no other host can see it, so a move would lose it. Repair '
            f'the host, or start a job with accept_disk_loss to rebuild the '
            f'server without that data.')


def _some(names: abc.Collection[str]) -> str:
    more = f' and {len(names) - 5} more' if len(names) > 5 else ''
    return ', '.join(sorted(names)[:5]) + more


def disks_unknown(
    unknown: abc.Set[str], outdated: abc.Set[str],
) -> str:
    """Say why a server waits whose disks only some hosts have ruled out."""
    reason = 'No host has seen its disks, but they are not known to be lost.'
    if mute := unknown - outdated:
        reason += (
            f' No answer came from {_some(mute)}: check that nova-compute '
            f'runs there with the plugin, and read its log for storage '
            f'errors. A host that is dead must be fenced and forced down.')
    if old := unknown & outdated:
        reason += (f' Only the current plugin can tell a missing disk from an '
                   f'error: install it on {_some(old)}.')
    return reason


def no_host(
    binding: abc.Sequence[str],
    unit_size: int,
    needs_sight: bool,
    silent: abc.Collection[str],
    outdated: abc.Collection[str],
) -> str:
    """Say why the scheduler has found no host."""
    whom = 'it' if unit_size == 1 else f'all {unit_size} members'
    sight = ' that can see its disks' if needs_sight else ''
    if binding:
        reason = (f'It must be {" and ".join(binding)}, and no such host'
                  f'{sight} can take {whom}. It moves when one can: add such '
                  f'a host or free capacity on one, or cancel the job.')
    else:
        reason = (f'No host{sight} has room for {whom}. It moves when one '
                  f'has: free or add capacity, or cancel the job.')
    if silent:
        reason += (f' No answer came from {_some(silent)}: check that '
                   f'nova-compute runs there, with the plugin.')
    if outdated:
        reason += (f' Only the current plugin can receive an encrypted '
                   f'volume: install it on {_some(outdated)}.')
    return reason


def with_trash(reason: str, held: abc.Sequence[int]) -> str:
    """Bring up to date what a reason for lack of room says of the trash."""
    reason = reason.partition(_TRASH_HOLDS)[0]
    servers, vcpus, ram_mb, disk_gb = held
    if not servers:
        return reason
    return (f'{reason}{_TRASH_HOLDS}{servers} server{"s" * (servers != 1)} on '
            f'the living hosts of its cell, with {vcpus} vCPU, {ram_mb} MB of '
            f'memory and {disk_gb} GB of disk: see "openstack server trash '
            f'usage".')


#: By words of a job's reason, what the owner is told: the reason itself names
#: hosts, and steps that only an administrator can take.
_FOR_OWNER = {
    MANUAL: 'Its recovery is set to manual, so it stays on its host.',
    'not known to be lost':
        'It is not yet known whether another host can reach its disks.',
    'local to the dead host':
        'Its disk is on the failed host, and is kept until that is repaired.',
    'no such host': 'No host that its zone, group or hints allow has room.',
    'has room for': 'No host has room for it.',
    'could not be placed': 'The scheduler or another service is away.',
    'Nova cannot evacuate': 'It has a device that cannot follow it.',
    'never finished building': 'It never finished building. Create it again.',
    'was being deleted': 'It was being deleted. Delete it again.',
    'being transferred': 'It is being transferred, which has to end first.',
    'being offloaded': 'It was being offloaded or started.',
    'was under way': 'It was being moved, which an administrator must settle.',
    'The move ': 'Its move to another host did not succeed.',
    'so the job stopped': 'Its host is no longer known to be down.',
    'was cancelled': 'An administrator has called off the recovery.',
}


def for_owner(reason: str | None) -> str:
    return next((told for words, told in _FOR_OWNER.items()
                 if words in (reason or '')), 'An administrator can see why.')


class Outcome(enum.Enum):
    UNDER_WAY = enum.auto()
    ARRIVED = enum.auto()
    GONE = enum.auto()
    #: Take the move back, so that the destination will not go on with it.
    REVOKE = enum.auto()
    FAILED = enum.auto()


def judge_move(
    progress: migrations.Progress,
    source: str,
    destination: states.HostState,
    overdue: bool,
) -> Outcome:
    """Read an attempt's fate from its migration record."""
    fenced = destination is states.HostState.FENCED
    # With no host and such a record, it has arrived and been offloaded since.
    if progress.host is None and progress.status not in (
            states.BEGUN, states.DONE, states.COMPLETED):
        return Outcome.GONE
    if progress.status == states.DONE:
        return Outcome.ARRIVED
    if progress.host != source:
        # The record is written just after the server's row.
        ending = progress.status == states.BEGUN and not fenced
        return Outcome.UNDER_WAY if ending else Outcome.ARRIVED
    if progress.status == states.ACCEPTED:
        # Safe whatever the destination does: it has to swap this status too.
        waiting = (destination is states.HostState.UP and not overdue and
                   progress.task_state in task_states.rebuild_states)
        return Outcome.UNDER_WAY if waiting else Outcome.REVOKE
    if progress.status in (states.BEGUN, states.COMPLETED):
        # A destination that is only silent may be running the guest.
        return Outcome.REVOKE if fenced else Outcome.UNDER_WAY
    return Outcome.FAILED


def state_to_put_back(before: str, now: str, guest_lost: bool) -> str:
    """Return the vm_state of a server whose move has failed."""
    if now in KEPT or (before in KEPT and now != vm_states.ERROR):
        # Any change was its owner's: a move leaves these states alone.
        return now
    if guest_lost and before == vm_states.ACTIVE:
        # It does not run, and a hard reboot brings it back.
        return vm_states.ERROR
    return before


def retry_delay(failures: int, base: int) -> int:
    if failures < 2:
        return 0
    return min(MAX_RETRY_DELAY, base * 2**min(failures - 2, 12))


def job_status(job_moves: abc.Collection[records.Move]) -> str:
    statuses = {move.status for move in job_moves}
    if statuses & {records.PENDING, records.MOVING}:
        return records.RUNNING
    if records.WAITING in statuses:
        return records.WAITING
    if any(move.left_behind for move in job_moves):
        return records.INCOMPLETE
    return records.DONE


def brake(down: int, total: int, max_percent: int) -> str | None:
    """Say why no job may start by itself; None if one may."""
    if down <= 1 or down * 100 <= total * max_percent:
        return None
    return (f'{down} of {total} compute hosts are down, which is more than '
            f'[lifecycle] evacuation_automatic_max_down_percent '
            f'({max_percent}). Recovery starts when fewer are down, or with '
            f'"openstack host evacuation create".')
