# SPDX-License-Identifier: Apache-2.0
"""The steps that a conductor takes by itself."""

from collections import abc
import contextlib
import functools

from oslo_log import log as logging

from nova_lifecycle.adapters import keystone
from nova_lifecycle.adapters.nova import cells
from nova_lifecycle.adapters.nova import contexts
from nova_lifecycle.adapters import types
from nova_lifecycle import clock
from nova_lifecycle import exceptions
from nova_lifecycle.orphans import actions
from nova_lifecycle.orphans import cases
from nova_lifecycle.orphans import owners
from nova_lifecycle.orphans import quarantine
from nova_lifecycle.orphans import queries
from nova_lifecycle.orphans import reconcile
from nova_lifecycle.orphans import records
from nova_lifecycle.orphans import rules
from nova_lifecycle.orphans import store
from nova_lifecycle.runtime import workers as runtime
from nova_lifecycle.trash import service as trash

LOG = logging.getLogger(__name__)

#: The most findings that one pass works on.
BATCH = 500


def _work_on(
    context: types.Context, server_id: str,
    step: abc.Callable[[cases.Case], object], wait: bool,
) -> None:
    """Take a step, and put what went wrong where the API shows it."""
    # Another conductor has it, or has finished with it.
    with (contextlib.suppress(cases.Busy, exceptions.NotFound),
          cases.held(contexts.renewed(context), server_id, wait=wait) as case):
        try:
            step(case)
        except exceptions.NotFound:
            raise
        except exceptions.LifecycleError as error:
            case.note(str(error))
        except Exception as error:
            LOG.exception('A step failed for orphan %s', server_id)
            case.note(f'The last step failed with {type(error).__name__}, and '
                      f"will be tried again. See the conductor's log.")


class Pass:
    """Takes the steps that are due."""

    def __init__(self, context: types.Context) -> None:
        self._context = context
        self._outage: keystone.KeystoneError | None = None

    def run(self) -> None:
        runtime.for_each(store.due(self._context, BATCH), lambda server_id: (
            _work_on(self._context, server_id, self._advance, wait=False)))

    def _advance(self, case: cases.Case) -> None:
        case.save(attempts=min(case.finding.attempts, rules.QUICK_TRIES) + 1)
        reconcile.follow_server(case)
        reconcile.follow_reassign(case)
        quarantine.catch_up(case, self._still_missing)
        finding = case.finding
        if finding.status == records.Status.CLEARED:
            return
        if finding.user_id != case.instance.user_id:
            self._still_missing(case)
        elif cases.policy().quarantines(finding):
            quarantine.check(case)
            # Asking again also tells whether anyone has been given a role.
            if (self._still_missing(case) and
                    cases.policy().quarantines(case.finding)):
                quarantine.impose(case)
        elif (finding.status == records.Status.APPROVED and
              finding.trash_at and finding.trash_at <= clock.now()):
            self._hand_over(case)

    def _still_missing(self, case: cases.Case) -> bool:
        # One time-out is enough for a pass: other steps are waiting.
        if self._outage:
            raise self._outage
        try:
            return reconcile.follow_owner(case, owners.Directory(case.context))
        except keystone.KeystoneError as error:
            self._outage = error
            raise

    def _hand_over(self, case: cases.Case) -> None:
        if problem := rules.why_not_hand_over(
            case.finding, case.instance, case.host_state(),
        ):
            case.note(f'Waiting to move it to the trash: {problem}.')
            return
        seconds = actions.retention_for(case)
        if not self._still_missing(case):
            return
        case.context = contexts.acting_for(
            case.context, case.finding.approved_by)
        trash.move_to_trash(case.context, case.instance, seconds)
        reconcile.note_trashed(case)
        quarantine.catch_up(case)


def review(
    context: types.Context, server_id: str, directory: owners.Directory,
) -> None:
    """Bring one finding up to date with what a scan has learnt."""
    def step(case: cases.Case) -> None:
        reconcile.follow_server(case)
        reconcile.follow_reassign(case)
        reconcile.follow_owner(case, directory)

    _work_on(context, server_id, step, wait=True)


def follow_transfer(context: types.Context, instance: types.Instance) -> None:
    """End the finding, and any quarantine, of a server with a new owner."""
    if store.get(context, instance.uuid):
        review(context, instance.uuid, owners.Directory(contexts.admin()))


def drifted(
    context: types.Context,
    findings: abc.Sequence[records.Finding],
    cell_list: abc.Sequence[types.Cell],
) -> list[records.Finding]:
    """Return those whose servers were deleted, restored or the like."""
    by_cell, unavailable = cells.gather(
        context,
        functools.partial(
            queries.states_of, uuids=[each.server_id for each in findings]),
        cell_list)
    servers = {uuid: state for found in by_cell.values()
              for uuid, state in found.items()}
    return [
        finding for finding in findings
        if (finding.server_id in servers or not unavailable) and
        rules.has_drifted(finding, servers.get(finding.server_id))]


def watch(context: types.Context, marker: str | None) -> str | None:
    """Make the drifted among a page of findings due; return the next page."""
    findings = store.page(context, BATCH, marker)
    if findings:
        for finding in drifted(
            context, findings, cells.all_cells(context),
        ):
            store.describe(context, finding.server_id, due_at=clock.now())
    return findings[-1].server_id if len(findings) == BATCH else None
