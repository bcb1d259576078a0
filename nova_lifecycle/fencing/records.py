# SPDX-License-Identifier: Apache-2.0
"""What is stored about a host that is silent, or is being fenced."""

import dataclasses
import datetime

UP, SUSPECT, FENCING, DOWN = STATES = ('up', 'suspect', 'fencing', 'down')

# Why a suspect host has not been fenced.
UNEXAMINED = 'unexamined'
HOST_ANSWERS = 'host_answers'
DRAINED = 'drained'
MANY_SILENT = 'many_silent'
SETTLING = 'settling'
NO_WITNESS = 'no_witness'
NO_DEVICE = 'no_device'
FENCE_FAILED = 'fence_failed'
# Who marked a host that is down: we, or someone else.
FENCED, MARKED = 'fenced', 'marked'

# How far a fence has got.
REQUESTED, RUNNING, DONE, FAILED = 'requested', 'running', 'done', 'failed'
OPEN = (REQUESTED, RUNNING)


@dataclasses.dataclass(frozen=True)
class Case:
    """A healthy host has none."""

    host: str
    cell_id: str
    cause: str | None = None
    reason: str | None = None
    #: The heartbeat after which it fell silent.
    heartbeat: datetime.datetime | None = None
    #: When a conductor is to examine or fence it; None if none is.
    look_at: datetime.datetime | None = None
    #: Its power is not cut before this, as it may be about to return.
    spare_until: datetime.datetime | None = None
    fence_status: str | None = None
    fence_reason: str | None = None
    #: None if the fence is automatic.
    fence_user_id: str | None = None
    fence_at: datetime.datetime | None = None
    #: Every write changes it, and compares it.
    token: str = ''
    claimed_until: datetime.datetime | None = None

    @property
    def is_fencing(self) -> bool:
        return self.fence_status in OPEN

    @property
    def is_requested(self) -> bool:
        return self.is_fencing and self.fence_user_id is not None
