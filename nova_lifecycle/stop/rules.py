# SPDX-License-Identifier: Apache-2.0
"""The decisions of stop, offload and start, as pure functions."""

from __future__ import annotations

import collections
from collections import abc
import dataclasses
import enum
import re
import typing as ty

from nova.compute import task_states
from nova.compute import vm_states

from nova_lifecycle import states

if ty.TYPE_CHECKING:
    from nova_lifecycle.adapters.nova import equipment
    from nova_lifecycle.stop import queries

AUTO, OFFLOAD, RETAIN = MODES = ('auto', 'offload', 'retain')

FLAVOR_MODE = 'lifecycle:stop_mode'
FLAVOR_IDLE = 'lifecycle:idle_offload_after'

#: The states from which each action may offload.
OFFLOADS_FROM = {
    'stop': (vm_states.ACTIVE, vm_states.STOPPED, vm_states.PAUSED,
             vm_states.SUSPENDED),
    'suspend': (vm_states.ACTIVE, vm_states.SUSPENDED),
}

#: What an offload would lose, which the owner may accept.
LOSSES = {
    'ephemeral_disk': 'the data on its ephemeral disks',
    'uefi_variables': 'its UEFI variables',
    'persistent_memory': 'the data in its persistent memory',
    'memory': 'the contents of its memory',
}
#: What Nova cannot shelve.
OBSTACLES = {
    'vtpm': 'it has a vTPM',
    'shares': 'it has shares attached',
    'accelerator_port': 'it has a port with an accelerator',
    'signed_image': 'it may boot only a signed image, which a snapshot is not',
    'host_down': 'its host is down',
}


def auto_mode(extra_specs: abc.Mapping[str, str], default: str) -> str:
    """Say what ``auto`` means. A value that we don't know retains."""
    mode = extra_specs.get(FLAVOR_MODE, default)
    return OFFLOAD if mode == OFFLOAD else RETAIN


def idle_seconds(extra_specs: abc.Mapping[str, str], default: int) -> int:
    """Return the time before an idle offload; 0, as in doubt, for never."""
    value = extra_specs.get(FLAVOR_IDLE, str(default)).strip()
    return int(value) if re.fullmatch('[0-9]{1,9}', value) else 0


def blockers(
    has: equipment.Equipment, action: str, vm_state: str, host_up: bool,
) -> list[str]:
    """Name the losses and the obstacles that stand before an offload."""
    applies = {
        **dataclasses.asdict(has),
        'memory': action == 'suspend' or vm_state in (
            vm_states.SUSPENDED, vm_states.PAUSED),
        'host_down': not host_up,
    }
    return [name for name in (*LOSSES, *OBSTACLES) if applies[name]]


def refusal(
    server_id: str, found: abc.Sequence[str], accept_loss: bool,
) -> str | None:
    """Say why an explicit offload is refused; None if it is not."""
    if obstacles := [OBSTACLES[name] for name in found if name in OBSTACLES]:
        return (
            f'Server {server_id} cannot be offloaded: '
            f'{" and ".join(obstacles)}. Use the mode "retain" or "auto" to '
            f'leave it on its host.')
    if found and not accept_loss:
        return (
            f'Offloading server {server_id} would lose '
            f'{" and ".join(LOSSES[name] for name in found)}. To accept that, '
            f'send "lifecycle:accept_loss": true (--accept-loss). To keep '
            f'everything, use the mode "retain" or "auto".')
    return None


def wishes_to_stay(
    said_retain: bool, extra_specs: abc.Mapping[str, str], locked: bool,
) -> list[str]:
    """Name the choices that keep an idle server on its host."""
    return [name for name, applies in (
        ('owner_retains', said_retain),
        ('flavor_retains', auto_mode(extra_specs, OFFLOAD) == RETAIN),
        ('locked', locked)) if applies]


def full_hosts(hosts: abc.Iterable[str], max_per_host: int) -> list[str]:
    """:param hosts: the host of each member of an anti-affinity group."""
    return [host for host, members in collections.Counter(hosts).items()
            if members >= max_per_host]


def needs_snapshot(
    image_id: str, server: queries.Whereabouts | None,
) -> bool:
    """Return False only if the snapshot cannot be the only copy of a disk.

    :param server: None if every cell has said that it is gone.
    """
    if server is None:
        return False
    if (image_id in (server.shelved_image_id, server.image_ref) or
            server.task_state in states.SHELVE_TASKS):
        return True
    if server.shelved_image_id:
        return False
    return not server.host or server.vm_state in states.SHELVED_STATES


def why_still_protected(
    image_id: str, server: queries.Whereabouts,
) -> str | None:
    """Say why stock Nova cannot look after a snapshot that is needed."""
    if server.vm_state == vm_states.SOFT_DELETED:
        return 'its server is in the trash; restore or purge that'
    if server.task_state:
        return f'its server is {server.task_state}; wait for that to end'
    if image_id == server.image_ref or (
            image_id == server.shelved_image_id and
            server.vm_state in states.SHELVED_STATES):
        return None
    if server.host:
        return 'its server was reset half way, and may have no other disk'
    return 'stock Nova could not unshelve its server; start that'


def instead_of_reset(
    vm_state: str,
    task_state: str | None,
    by_stop: bool,
    on_volume: bool,
    overdue: bool,
) -> str | None:
    """Name the way out, if a reset of the server's state could strand it.

    :param by_stop: it was a stop that shelved it, so workers end its tasks.
    """
    shelved = vm_state in states.SHELVED_STATES
    wait = 'Wait for that to end.'
    if not shelved:
        # A reset ends an upload safely. With none, the host is being freed.
        unsafe = task_state in states.SHELVE_TASKS and (
            by_stop or on_volume)
        return wait if unsafe and not overdue else None
    if task_state is None:
        return f'{"Start or unshelve" if by_stop else "Unshelve"} it instead.'
    if by_stop:
        return (f'{wait} If it was cut short, it is ended for you once its '
                f'host is back or forced down; then start it.')
    if task_state == task_states.SHELVING_OFFLOADING and (
            vm_state == vm_states.SHELVED):
        return f'{wait} If it has stalled, an unshelve repeats the offload.'
    return None if overdue else (
        f'{wait} If it has not after [lifecycle] offload_cast_timeout, '
        f'unshelve it again.')


def no_host(binding: abc.Sequence[str]) -> str:
    """:param binding: where the rules say that the server must be."""
    if not binding:
        return ('No valid host was found: none has room for it. Try again '
                'later.')
    return (f'No valid host was found. It must be {" and ".join(binding)}, '
            f'and no such host can take it.')


class Step(enum.Enum):
    """What a worker should do for an offload that nobody works on."""

    #: The disk is whole on the host: leave the server stopped there.
    UNDO_OFFLOAD = 'undo-offload'
    #: Free the host.
    TEAR_DOWN = 'tear-down'
    #: The host is free, but the server still names it.
    FORGET_HOST = 'forget-host'
    #: Keep the guest if it was made, or else go back to the snapshot.
    END_SPAWN = 'end-spawn'
    #: No host has anything of it: free its claim, and leave it offloaded.
    UNDO_START = 'undo-start'
    #: Its host is fenced, and its disk is elsewhere: leave it offloaded.
    LEAVE_DEAD_HOST = 'leave-dead-host'


@dataclasses.dataclass(frozen=True)
class Progress:
    vm_state: str
    task_state: str | None
    host: str | None
    destination: str | None
    committed: bool = False

    @property
    def owner(self) -> str | None:
        """The host that has the next step; None if a conductor has."""
        if self.task_state == task_states.UNSHELVING:
            return None
        return self.destination or self.host

    @property
    def uploading(self) -> bool:
        return self.task_state in (
            task_states.SHELVING, *states.UPLOAD_TASKS)


def host_step(progress: Progress, overdue: bool) -> Step | None:
    """Choose a step for the host that has the next one.

    :param overdue: whether a cast would have arrived by now.
    """
    task = progress.task_state
    if progress.uploading:
        waiting = task == task_states.SHELVING and not overdue
        return None if waiting else Step.UNDO_OFFLOAD
    if progress.vm_state not in states.SHELVED_STATES:
        return None
    if task == task_states.SHELVING_OFFLOADING:
        return Step.TEAR_DOWN
    if task == task_states.SPAWNING:
        return Step.END_SPAWN
    if task is None and progress.vm_state == vm_states.SHELVED:
        return Step.TEAR_DOWN
    return Step.FORGET_HOST if task is None and progress.host else None


def conductor_step(
    progress: Progress, overdue: bool, owner_fenced: bool,
) -> Step | None:
    """Choose among the steps that need nothing of a host."""
    if progress.uploading:
        return Step.UNDO_OFFLOAD if owner_fenced else None
    if progress.task_state == task_states.UNSHELVING:
        return Step.UNDO_START if overdue else None
    if progress.task_state not in (
            None, task_states.SPAWNING, task_states.SHELVING_OFFLOADING):
        return None
    if progress.owner is None:
        return Step.UNDO_START if progress.task_state and overdue else None
    disk_is_elsewhere = progress.vm_state == vm_states.SHELVED_OFFLOADED or (
        progress.vm_state == vm_states.SHELVED and progress.committed)
    return Step.LEAVE_DEAD_HOST if owner_fenced and disk_is_elsewhere else None
