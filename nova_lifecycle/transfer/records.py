# SPDX-License-Identifier: Apache-2.0
"""A transfer, and its plan. Both are stored as they are here."""

from __future__ import annotations

import dataclasses
import datetime
import typing as ty

Json: ty.TypeAlias = dict[str, ty.Any]

PREPARING, MOVING, DONE = 'preparing', 'moving', 'done'
UNDOING, UNDONE = 'undoing', 'undone'
UNDER_WAY = (PREPARING, MOVING, UNDOING)
STATUSES = (*UNDER_WAY, DONE, UNDONE)

MAX_SERVERS = 200
QUOTA = 'quota'


class Item(ty.NamedTuple):
    """Something that changes, or that cannot move."""

    kind: str
    id: str
    detail: str

    def __str__(self) -> str:
        kind = self.kind.replace('_', ' ').capitalize()
        return f'{kind} {self.id}: {self.detail}'


def _empty(kind: type) -> ty.Any:
    return dataclasses.field(default_factory=kind)


@dataclasses.dataclass
class Plan:
    from_project_id: str
    project_id: str
    user_id: str
    network_id: str | None = None

    changes: list[Item] = _empty(list)
    blockers: list[Item] = _empty(list)
    warnings: list[str] = _empty(list)

    #: The user of each server.
    servers: dict[str, str] = _empty(dict)
    #: When each began to count for the old project's usage.
    launched: dict[str, str | None] = _empty(dict)
    #: What they add to the new project's quota in Nova.
    needs: dict[str, int] = _empty(dict)
    #: For each, its ``status``, and by server its ``attachments``.
    volumes: dict[str, Json] = _empty(dict)
    #: By server, in the guest's order, as ``trash.describe_ports`` has them.
    ports: dict[str, list[Json]] = _empty(dict)
    #: Those to copy: a ``name``, ``rules``, and any earlier ``copy``.
    security_groups: dict[str, Json] = _empty(dict)
    server_groups: list[str] = _empty(list)
    images: list[str] = _empty(list)
    #: The servers whose schedules follow.
    schedules: list[str] = _empty(list)

    @property
    def leaves_project(self) -> bool:
        return self.project_id != self.from_project_id

    def change(self, kind: str, id: str, detail: str) -> None:
        self.changes.append(Item(kind, id, detail))

    def block(self, kind: str, id: str, detail: str) -> None:
        self.blockers.append(Item(kind, id, detail))

    def warn(self, text: str) -> None:
        if text not in self.warnings:
            self.warnings.append(text)

    @classmethod
    def from_json(cls, stored: Json) -> Plan:
        return cls(**{**stored, **{
            name: [Item(*each) for each in stored[name]]
            for name in ('changes', 'blockers')}})


@dataclasses.dataclass
class Progress:
    """What has been done. Each step is safe to repeat, so it may lag."""

    steps: list[str] = _empty(list)
    #: The servers that were stopped for the transfer.
    stopped: list[str] = _empty(list)
    #: By the id of a port or a security group, that of its successor.
    successors: dict[str, str] = _empty(dict)


@dataclasses.dataclass
class Transfer:
    id: str
    status: str
    server_ids: list[str]
    requested_by: str | None
    created_at: datetime.datetime
    updated_at: datetime.datetime
    plan: Plan
    progress: Progress = _empty(Progress)
    #: Why it waits, or was undone.
    message: str | None = None

    @property
    def has_ended(self) -> bool:
        return self.status not in UNDER_WAY
