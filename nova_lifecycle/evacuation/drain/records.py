# SPDX-License-Identifier: Apache-2.0
"""A drain, and its record of each server."""

import dataclasses
import typing as ty

from nova_lifecycle.evacuation import records

# How a server moves.
LIVE = 'live'
COLD = 'cold'
#: Cold, though its guest runs or is suspended.
REBOOT = 'reboot'

#: A live migration's phases after ``launched``. Each begins at launched_at.
COPYING = 'copying'
ABORTING = 'aborting'

KEY = records.DRAIN_MOVE


@dataclasses.dataclass
class Drain(records.Job):
    KIND: ty.ClassVar[str] = 'drain'
    ONE: ty.ClassVar[str] = 'a drain'

    allow_reboot: bool = False
    confirm_resizes: bool = False
    live_timeout: int = 0
    #: If so, it carries on the drain before it, and an undo covers both.
    was_disabled: bool = False
    #: Set for a job that moves the servers of that drain back.
    undoes: str | None = None
    #: The job that took over when the host died.
    evacuation_id: str | None = None
    #: What the drain does to the cloud's margin.
    warning: str | None = None


@dataclasses.dataclass
class Move(records.Move):
    #: The host that it leaves.
    source: str | None = None
    method: str | None = None
    #: Stored before the record is made, so that it can always be found.
    migration_uuid: str | None = None
