# SPDX-License-Identifier: Apache-2.0
"""One drain's stored state, as the conductor that holds the lease sees it."""

from nova_lifecycle.evacuation.drain import queries
from nova_lifecycle.evacuation.drain import records as drains
from nova_lifecycle.evacuation.drain import store
from nova_lifecycle.evacuation import journal
from nova_lifecycle.evacuation import records


class Journal(journal.Journal):
    job: drains.Drain

    tables = store.DRAINS
    waits_for_trash = True

    def _tell_owner(self, move: records.Move) -> None:
        """Its host has not failed, and its action log has the migration."""

    def _status_for(self, every_move: list[records.Move]) -> str:
        """Done means that the service can be deleted, whatever has come."""
        job, status = self.job, super()._status_for(every_move)
        if status == records.DONE and not job.undoes and queries.tied_to(
                self.context, job.host):
            return records.RUNNING if job.goes_on else records.INCOMPLETE
        return status
