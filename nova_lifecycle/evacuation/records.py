# SPDX-License-Identifier: Apache-2.0
"""A host evacuation job, and its record of each server."""

import dataclasses
import datetime
import typing as ty

# A job's status.
RUNNING = 'running'
WAITING = 'waiting'
DONE = 'done'
INCOMPLETE = 'incomplete'
CANCELLED = 'cancelled'
JOB_STATUSES = (RUNNING, WAITING, DONE, INCOMPLETE, CANCELLED)
ACTIVE = (RUNNING, WAITING)

# A server's status, with WAITING.
PENDING = 'pending'
MOVING = 'moving'
MOVED = 'moved'
SKIPPED = 'skipped'
FAILED = 'failed'
QUEUED = (PENDING, WAITING)
OPEN = (*QUEUED, MOVING)

# Each phase is stored before the step that it names, so that whoever finds it
# knows what a dead conductor may have left behind.
#: Placement may hold room for the server on some host.
CLAIMING = 'claiming'
#: The server may have a task state and a migration record.
LAUNCHING = 'launching'
#: The destination has been sent its cast.
LAUNCHED = 'launched'

#: In system_metadata, once a move has failed, until its host has seen to it.
TO_RECONNECT = 'lifecycle_evacuation_to_reconnect'
#: In system_metadata while a drain moves the server: the migration's UUID.
DRAIN_MOVE = 'lifecycle_drain_move'


@dataclasses.dataclass
class Job:
    #: Its name in routes, events and messages.
    KIND: ty.ClassVar[str] = 'evacuation'
    ONE: ty.ClassVar[str] = 'an evacuation'

    id: str
    host: str
    cell_id: str
    created_at: datetime.datetime
    status: str = RUNNING
    #: Why the job stopped early.
    reason: str | None = None
    finished_at: datetime.datetime | None = None
    user_id: str | None = None
    automatic: bool = False
    arrive_stopped: bool = False
    #: For all servers, or for those listed.
    accept_disk_loss: bool | list[str] = False
    #: Changes if the host's service starts while it is forced down.
    host_start_mark: str | None = None

    @property
    def goes_on(self) -> bool:
        """Whether more moves may begin."""
        return self.status in ACTIVE and self.reason is None

    def accepts_loss(self, server_id: str) -> bool:
        if isinstance(self.accept_disk_loss, bool):
            return self.accept_disk_loss
        return server_id in self.accept_disk_loss


@dataclasses.dataclass
class Move:
    job_id: str
    server_id: str
    name: str | None
    project_id: str
    #: The server's place in its job.
    position: int
    #: With ``trashed``, its rank against the servers of other jobs.
    priority: int = 0
    trashed: bool = False
    #: The affinity group that it moves with.
    unit: str | None = None
    status: str = PENDING
    reason: str | None = None
    #: Skipped, but not left behind: it was deleted, or is being purged.
    gone: bool = False
    destination: str | None = None
    #: The vm_state that it arrives in.
    arrives: str | None = None
    #: The disks that it loses: ``root``, ``ephemeral``.
    loses: list[str] = dataclasses.field(default_factory=list)
    #: The destination of each failed attempt.
    failed_on: list[str] = dataclasses.field(default_factory=list)
    last_error: str | None = None
    retry_at: datetime.datetime | None = None
    phase: str | None = None
    migration_id: int | None = None
    launched_at: datetime.datetime | None = None
    #: The columns to put back if the attempt fails.
    before: dict[str, ty.Any] = dataclasses.field(default_factory=dict)

    @property
    def is_under_way(self) -> bool:
        return self.status in (PENDING, MOVING)

    @property
    def left_behind(self) -> bool:
        return self.status in (SKIPPED, FAILED) and not self.gone
