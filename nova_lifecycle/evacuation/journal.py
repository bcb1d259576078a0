# SPDX-License-Identifier: Apache-2.0
"""One job's stored state, as the conductor that holds the lease sees it."""

from collections import abc
import dataclasses
import typing as ty

from oslo_log import log as logging

from nova_lifecycle.adapters.nova import hosts
from nova_lifecycle.adapters import types
from nova_lifecycle import clock
from nova_lifecycle.evacuation import notices
from nova_lifecycle.evacuation import notifications
from nova_lifecycle.evacuation import records
from nova_lifecycle.evacuation import rules
from nova_lifecycle.evacuation import store
from nova_lifecycle.runtime import leases
from nova_lifecycle import states

LOG = logging.getLogger(__name__)


class Journal:
    """Writes raise ``Lost`` or ``Overtaken``, and then change nothing."""

    tables = store.EVACUATIONS
    #: An open evacuation bars the host's next one, which live servers need.
    waits_for_trash = False

    def __init__(
        self,
        context: types.Context,
        lease: leases.Lease,
        job: records.Job,
        moves: list[records.Move],
    ) -> None:
        #: Reaches the job's cell.
        self.context = context
        self.job = job
        #: The moves that were open when the pass began.
        self.moves = moves
        self._lease = lease

    def having(self, *statuses: str) -> list[ty.Any]:
        return [move for move in self.moves if move.status in statuses]

    def note(self, move: records.Move, **values: ty.Any) -> None:
        changes = {name: value for name, value in values.items()
                   if getattr(move, name) != value}
        if not changes:
            return
        if changes.keys() & {'status', 'reason'}:
            # First, as a move that has ended is not looked at again.
            self._tell_owner(dataclasses.replace(move, **changes))
        store.update_move(
            self.context, self._lease, move, changes, self.tables)
        vars(move).update(changes)
        if 'status' in changes:
            LOG.info('Job %s: server %s is %s. %s', self.job.id,
                     move.server_id, move.status, move.reason or '')
            notifications.about_server(self.context, self.job, move)

    def _tell_owner(self, move: records.Move) -> None:
        notices.about(self.context, self.job, [move])

    def skip(
        self, move: records.Move, reason: str | None, **values: ty.Any,
    ) -> None:
        self.note(move, status=records.SKIPPED, reason=reason,
                  destination=None, arrives=None, **values)

    def wait(self, move: records.Move, reason: str | None) -> None:
        if move.trashed and not self.waits_for_trash:
            self.skip(move, reason)
        else:
            self.note(move, status=records.WAITING, reason=reason)

    def add(self, moves: abc.Sequence[records.Move]) -> None:
        store.add_moves(self.context, self._lease, moves, self.tables)
        self.moves.extend(moves)

    def hold_lease(self) -> None:
        """Check the lease before a step that has no write of its own."""
        self._lease.renew(self.context)

    def host_is_back(self) -> str | None:
        """Say how the job's host has shown life; None if it is still dead."""
        state = hosts.state_of(self.context, self.job.host)
        if state is not states.HostState.FENCED:
            return 'is no longer forced down'
        return 'has started again' if self.host_has_started() else None

    def host_has_started(self) -> bool:
        start = hosts.last_start(self.context, self.job.host)
        return start not in (None, self.job.host_start_mark)

    def stop(self, reason: str, **values: ty.Any) -> None:
        LOG.warning('Job %s: %s', self.job.id, reason)
        self._update_job(reason=reason, **values)

    def every_move(self) -> list[ty.Any]:
        return store.moves_of(self.context, [self.job.id], self.tables)

    def conclude(self) -> None:
        """Bring the job's status into line with its servers'."""
        job = self.job
        if job.status not in records.ACTIVE or (
            self.having(*records.OPEN) and
            rules.job_status(self.moves) == job.status
        ):
            return
        every_move = self.every_move()
        status = self._status_for(every_move)
        if status != job.status:
            self._update_job(
                status=status,
                finished_at=None if status in records.ACTIVE else clock.now())
            LOG.info('Job %s for host %s is %s', job.id, job.host, status)
            notifications.about_job(self.context, job, every_move)

    def _status_for(self, every_move: list[records.Move]) -> str:
        return rules.job_status(every_move)

    def _update_job(self, **values: ty.Any) -> None:
        store.update_job(
            self.context, self._lease, self.job.id, values, self.tables)
        vars(self.job).update(values)
