# SPDX-License-Identifier: Apache-2.0
"""What is stored with a trashed server, and what it means.

Whatever decides between life and death is in a column, where one
compare-and-swap covers it:

``deleted_at``
    The deadline, or :data:`HELD`. Nova's own reclaim task adds its interval to
    this column, so it is never early, however that interval is set.
``terminated_at``
    Set once the purge has begun. From then on there is no restore.

The rest is in system_metadata, which Nova saves whole, so any key may be lost
or left over. They count only while they agree with ``deleted_at``.
"""

from __future__ import annotations

from collections import abc
import dataclasses
import datetime
import typing as ty

from nova.compute import task_states
from nova.compute import vm_states

from nova_lifecycle import clock

if ty.TYPE_CHECKING:
    from nova_lifecycle.adapters import types

HELD = datetime.datetime(9000, 1, 1)

#: Ten years: the longest retention, and the furthest purge time.
MAX_RETENTION = 3650 * 86400
#: A reclaim_instance_interval beyond this would overflow a date.
MAX_INTERVAL = 100 * MAX_RETENTION

DELETED_AT = 'lifecycle_trash_deleted_at'
DELETED_BY = 'lifecycle_trash_deleted_by'
PURGE_AT = 'lifecycle_trash_purge_at'
PREVIOUS_STATE = 'lifecycle_trash_previous_state'
HOSTNAME = 'lifecycle_trash_hostname'
WARNED_OF = 'lifecycle_trash_warned_of'
PURGE_ERROR = 'lifecycle_trash_purge_error'
#: What DELETE cut short, which may yet write a state over the trash's.
INTERRUPTED = 'lifecycle_trash_interrupted'
#: Missing if the deadline was set while an owner's lock still stopped a purge.
IGNORES_LOCK = 'lifecycle_trash_ignores_lock'
#: How far it is with giving up its attachments. Missing if it keeps them.
RELEASE = 'lifecycle_trash_release'
#: Who asked for the restore or the purge that is under way.
ASKED_BY = 'lifecycle_trash_asked_by'
#: The vm_state in which the restore that is under way is to leave it.
RESTORES_TO = 'lifecycle_trash_restores_to'
KEYS = (DELETED_AT, DELETED_BY, PURGE_AT, PREVIOUS_STATE, HOSTNAME, WARNED_OF,
        PURGE_ERROR, INTERRUPTED, IGNORES_LOCK, RELEASE, ASKED_BY, RESTORES_TO)

NO_KEYS: abc.Mapping[str, None] = dict.fromkeys(KEYS)

#: The values of RELEASE, in their order.
WANTED, LISTED, RELEASED, RETURNING = 'wanted', 'listed', 'done', 'returning'

#: These outlast the trash. The id of the root volume that it gave up.
LACKS_ROOT = 'lifecycle_trash_lacks_root'
#: Its host has yet to connect the ports and volumes that it got back.
TO_CONNECT = 'lifecycle_trash_to_connect'

#: The tasks of an offload in the trash while the disk is still whole. Whoever
#: clears one calls the offload off.
UPLOADING = (task_states.SHELVING, task_states.SHELVING_IMAGE_PENDING_UPLOAD,
             task_states.SHELVING_IMAGE_UPLOADING)

#: The task state that keeps a server's place while a restore is checked.
RESERVED = task_states.SCHEDULING


@dataclasses.dataclass(frozen=True)
class Deadline:
    #: None if nothing was promised, in which case the server is kept.
    purge_at: datetime.datetime | None
    held: bool
    #: False for a server that Nova soft-deleted without us.
    ours: bool

    @classmethod
    def read(
        cls,
        deleted_at: datetime.datetime | None,
        stored_purge_at: str | None,
        reclaim_interval: int,
    ) -> Deadline:
        if deleted_at is None:
            return cls(None, held=False, ours=False)
        deleted_at = clock.normalize(deleted_at)
        purge_at = clock.from_text(stored_purge_at)
        if deleted_at == HELD:
            return cls(purge_at, held=True, ours=True)
        if deleted_at == purge_at:
            return cls(purge_at, held=False, ours=True)
        if reclaim_interval <= 0:
            return cls(None, held=False, ours=False)
        kept_for = datetime.timedelta(0, min(reclaim_interval, MAX_INTERVAL))
        return cls(deleted_at + kept_for, held=False, ours=False)

    def falls_by(self, moment: datetime.datetime) -> bool:
        return (not self.held and self.purge_at is not None and
                self.purge_at <= moment)


@dataclasses.dataclass(frozen=True)
class Entry:
    deadline: Deadline
    deleted_at: datetime.datetime | None
    deleted_by: str | None
    previous_state: str
    #: Set if the server gave up its hostname for another to take.
    hostname: str | None
    purge_begun: bool
    purge_error: str | None
    release: str | None = None
    asked_by: str | None = None

    @classmethod
    def read(cls, instance: types.Instance, reclaim_interval: int) -> Entry:
        stored = instance.system_metadata
        deadline = Deadline.read(
            instance.deleted_at, stored.get(PURGE_AT), reclaim_interval)
        keys = stored if deadline.ours else {}
        return cls(
            deadline=deadline,
            deleted_at=(
                clock.from_text(keys.get(DELETED_AT)) if deadline.ours else
                instance.deleted_at and clock.normalize(instance.deleted_at)),
            deleted_by=keys.get(DELETED_BY),
            previous_state=keys.get(PREVIOUS_STATE) or _likely_state(instance),
            hostname=(
                stored.get(HOSTNAME) if instance.hostname == instance.uuid
                else None),
            purge_begun=(
                instance.terminated_at is not None or
                instance.task_state == task_states.DELETING),
            purge_error=stored.get(PURGE_ERROR),
            release=stored.get(RELEASE),
            asked_by=stored.get(ASKED_BY))

    def with_deadline(
        self, purge_at: datetime.datetime | None, held: bool,
    ) -> Entry:
        return dataclasses.replace(
            self, deadline=Deadline(purge_at, held, ours=True))

    def kept_until(self, moment: datetime.datetime) -> Entry:
        """Move the deadline, but never nearer."""
        purge_at = self.deadline.purge_at
        return self.with_deadline(
            purge_at and max(purge_at, moment), self.deadline.held)

    @property
    def has_released(self) -> bool:
        return self.release in (RELEASED, RETURNING)

    @property
    def deleted_at_column(self) -> datetime.datetime | None:
        return HELD if self.deadline.held else self.deadline.purge_at

    @property
    def keys(self) -> dict[str, str | None]:
        """The keys that store this entry, with no word of a failed purge."""
        return {
            DELETED_AT: clock.optional_text(self.deleted_at),
            DELETED_BY: self.deleted_by,
            PURGE_AT: clock.optional_text(self.deadline.purge_at),
            PREVIOUS_STATE: self.previous_state,
            HOSTNAME: self.hostname,
            PURGE_ERROR: None,
        }


def _likely_state(instance: types.Instance) -> str:
    if not instance.host:
        return vm_states.SHELVED_OFFLOADED
    if 'shelved_image_id' in instance.system_metadata:
        return vm_states.SHELVED
    return vm_states.ACTIVE
