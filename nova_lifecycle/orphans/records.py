# SPDX-License-Identifier: Apache-2.0
"""A finding: what is known and decided about one orphaned server."""

import dataclasses
import datetime
import enum
import typing as ty


class Reason(enum.StrEnum):
    USER_DELETED = 'user_deleted'
    #: Whatever became of the user.
    PROJECT_DELETED = 'project_deleted'


class Status(enum.StrEnum):
    FOUND = 'found'
    QUARANTINED = 'quarantined'
    APPROVED = 'approved'
    TRASHED = 'trashed'
    #: No orphan any more, and never shown. Kept until nothing is pending.
    CLEARED = 'cleared'


class Pending(enum.StrEnum):
    """What is yet to be done to the server. It is written down first."""

    LOCK = 'lock'
    STOP = 'stop'
    #: Unlock it, and start it if it was running.
    LIFT = 'lift'


@dataclasses.dataclass(frozen=True)
class Finding:
    server_id: str
    name: str | None
    project_id: str
    user_id: str
    reason: str
    reachable: bool
    holds: dict[str, ty.Any]
    first_seen_at: datetime.datetime
    status: str = Status.FOUND
    quarantined_at: datetime.datetime | None = None
    #: None if policy did it.
    quarantined_by: str | None = None
    approved_at: datetime.datetime | None = None
    approved_by: str | None = None
    trash_at: datetime.datetime | None = None
    trashed_at: datetime.datetime | None = None
    released_at: datetime.datetime | None = None
    released_by: str | None = None
    #: What the next step is waiting for, or why the last was undone.
    note: str | None = None
    pending: str | None = None
    #: Set while the records of the server's user may disagree.
    reassigning_to: str | None = None
    was_running: bool = False
    #: The reason of an owner's lock that ours replaced; '' if it gave none.
    owner_lock: str | None = None
    #: When a worker should next look at it.
    due_at: datetime.datetime | None = None
    attempts: int = 0
    lease: str | None = None
    lease_until: datetime.datetime | None = None
