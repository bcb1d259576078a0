# SPDX-License-Identifier: Apache-2.0
"""A deleted project, and the resources that it left."""

from collections import abc
import dataclasses
import datetime
import enum
import typing as ty

#: A resource's kind and id. The id of a quota or a rule is its project's.
Key: ty.TypeAlias = tuple[str, str]

SERVER = 'server'


class Status(enum.StrEnum):
    FOUND = 'found'
    APPROVED = 'approved'
    PURGING = 'purging'
    PURGED = 'purged'


UNDER_WAY = (Status.APPROVED, Status.PURGING)


class Pending(enum.StrEnum):
    """What a conductor is to finish. It is written down first."""

    RELEASE = 'release'
    TRANSFER = 'transfer'


class Fate(enum.StrEnum):
    DELETE = 'delete'
    KEEP = 'keep'
    DELETED = 'deleted'
    #: A service could not be read. It is shown, and never stored.
    UNKNOWN = 'unknown'
    # In a transfer.
    MOVE = 'move'
    STAY = 'stay'
    BLOCKED = 'blocked'


@dataclasses.dataclass(frozen=True)
class Resource:
    """A resource as its service shows it now."""

    kind: str
    id: str
    project_id: str
    name: str | None = None
    #: Ids of what must stay for as long as this does.
    needs: abc.Set[str] = frozenset()
    #: Ids of what this stays for, unless that is the project's and goes too.
    serves: abc.Set[str] = frozenset()
    #: Ids of what its service deletes with it.
    takes: abc.Set[str] = frozenset()
    #: Why it is never deleted, as a sentence.
    stays: str | None = None
    #: A passing status in which its service would not delete it.
    busy: str | None = None
    #: The service's own reply, for the kind's use.
    fields: abc.Mapping[str, ty.Any] = dataclasses.field(
        default_factory=dict, compare=False)

    @property
    def key(self) -> Key:
        return self.kind, self.id

    def __str__(self) -> str:
        return f'{self.kind.replace("_", " ")} {self.id}'


@dataclasses.dataclass(frozen=True, slots=True)
class Entry:
    """A line of a project's list: what a scan saw, and what was decided."""

    kind: str
    id: str
    name: str | None = None
    #: None until something is decided.
    fate: str | None = None
    reason: str | None = None
    #: How often, and since when, its service has been asked to delete it.
    attempts: int = 0
    tried_at: datetime.datetime | None = None
    #: What the approval has done to a server, for a release to undo.
    undo: dict[str, ty.Any] | None = None

    @property
    def key(self) -> Key:
        return self.kind, self.id


@dataclasses.dataclass(frozen=True)
class Project:
    id: str
    first_seen_at: datetime.datetime
    scanned_at: datetime.datetime
    status: str = Status.FOUND
    #: By each kind that could not be read, why.
    unread: dict[str, str] = dataclasses.field(default_factory=dict)
    approved_at: datetime.datetime | None = None
    approved_by: str | None = None
    #: The end of the grace period.
    purge_at: datetime.datetime | None = None
    #: Seconds that its servers stay in the trash at most.
    trash_retention: int | None = None
    purged_at: datetime.datetime | None = None
    released_at: datetime.datetime | None = None
    released_by: str | None = None
    pending: str | None = None
    #: The last transfer that was asked for.
    transfer: dict[str, ty.Any] | None = None
    note: str | None = None
    due_at: datetime.datetime | None = None
    #: Passes since the last that changed anything.
    attempts: int = 0
    lease: str | None = None
    lease_until: datetime.datetime | None = None
