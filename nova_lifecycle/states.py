# SPDX-License-Identifier: Apache-2.0
"""The states that features share, and what they mean. Pure."""

from __future__ import annotations

import enum
import typing as ty

from nova.compute import power_state
from nova.compute import task_states
from nova.compute import vm_states

if ty.TYPE_CHECKING:
    from nova_lifecycle.adapters import types

# The statuses of an evacuation's migration record.
ACCEPTED = 'accepted'
BEGUN = 'pre-migrating'
DONE = 'done'
COMPLETED = 'completed'
FAILED = 'failed'
REVOKED = 'error'

UPLOAD_TASKS = (
    task_states.SHELVING_IMAGE_PENDING_UPLOAD,
    task_states.SHELVING_IMAGE_UPLOADING)
SHELVE_TASKS = (
    task_states.SHELVING, *UPLOAD_TASKS, task_states.SHELVING_OFFLOADING)
UNSHELVE_TASKS = (task_states.UNSHELVING, task_states.SPAWNING)
SHELVED_STATES = (vm_states.SHELVED, vm_states.SHELVED_OFFLOADED)

#: What a transfer holds a server with. Nova's notifications take no name of
#: ours, and Nova gives this one only to a server that is being built.
TRANSFER_TASK = task_states.NETWORKING

RUNNING_STATES = (power_state.RUNNING, power_state.PAUSED)


class HostState(enum.Enum):
    UP = 'up'
    #: Not heard from. It may only be cut off, with its guests still running.
    SILENT = 'silent'
    #: Forced down, or removed: someone vouches that it runs nothing.
    FENCED = 'fenced'


def is_trashed(instance: types.Instance) -> bool:
    # A server in a cell that is down has no state at all.
    return ('vm_state' in instance and
            instance.vm_state == vm_states.SOFT_DELETED)


def is_trashed_or_entering(instance: ty.Any) -> bool:
    return (instance.vm_state == vm_states.SOFT_DELETED or
            instance.task_state == task_states.SOFT_DELETING)


def is_in_transfer(instance: ty.Any) -> bool:
    return (instance.task_state == TRANSFER_TASK and
            instance.vm_state != vm_states.BUILDING)


def may_be_running(state: int | None) -> bool:
    return state in RUNNING_STATES
