# SPDX-License-Identifier: Apache-2.0
"""One finding and its server, held by a lease while someone works on them."""

from collections import abc
import contextlib
import dataclasses
import time
import typing as ty

from oslo_log import log as logging

from nova_lifecycle.adapters.nova import actions as action_log
from nova_lifecycle.adapters.nova import cells
from nova_lifecycle.adapters.nova import hosts
from nova_lifecycle.adapters import types
from nova_lifecycle import clock
from nova_lifecycle import conf
from nova_lifecycle import exceptions
from nova_lifecycle.orphans import notifications
from nova_lifecycle.orphans import records
from nova_lifecycle.orphans import rules
from nova_lifecycle.orphans import store
from nova_lifecycle.runtime import leases
from nova_lifecycle import states

LOG = logging.getLogger(__name__)

LEASE_SECONDS = 120
#: How long a request waits for a worker to let go.
PATIENCE_SECONDS = 10.0


class Busy(exceptions.Overtaken):

    def __init__(self, server_id: str) -> None:
        super().__init__(
            f'Another step is being taken for server {server_id}. Try again '
            f'in a moment.')


class NoFinding(exceptions.NotFound):

    def __init__(self, server_id: str) -> None:
        super().__init__(
            f'Server {server_id} is not a known orphan. If its owner was '
            f'deleted since the last scan, run "openstack server orphan '
            f'scan".')


def policy() -> rules.Policy:
    options = conf.CONF.lifecycle
    return rules.Policy(
        {reason for reason in records.Reason
         if options[f'orphan_{reason}_policy'] == 'quarantine'},
        set(options.orphan_exempt_projects))


def find(context: types.Context, server_id: str) -> records.Finding:
    finding = store.get(context, server_id)
    if finding is None or finding.status == records.Status.CLEARED:
        raise NoFinding(server_id)
    return finding


@dataclasses.dataclass
class Case:
    #: Once loaded, reaches the server's cell.
    context: types.Context
    finding: records.Finding
    lease: leases.Lease | None
    instance: types.Instance = dataclasses.field(init=False)

    @property
    def dry_run(self) -> bool:
        """It changes the finding in memory, and the server not at all."""
        return self.lease is None

    def load(self) -> None:
        """Read the server; if it is gone for good, so is the finding."""
        try:
            self.context, self.instance = cells.find_server(
                self.context, self.finding.server_id)
        except exceptions.NotFound:
            self.save(status=records.Status.CLEARED, pending=None,
                      reassigning_to=None, note='The server is gone.')
            self.announce('cleared')
            raise

    def host_state(self) -> states.HostState | None:
        host = self.instance.host
        return hosts.state_of(self.context, host) if host else None

    def save(self, **values: ty.Any) -> None:
        """Write, and renew the lease. Call it before touching the server."""
        try:
            if self.lease:
                self.lease.renew(self.context, **values)
        except leases.Lost as error:
            raise Busy(self.finding.server_id) from error
        self.finding = dataclasses.replace(self.finding, **values)

    def note(self, text: str | None) -> None:
        if text != self.finding.note:
            self.save(note=text)

    def record(self, action: str) -> None:
        """Add who and when to the action log, which outlives the finding."""
        if not self.dry_run:
            action_log.start(self.context, self.instance, action)

    def announce(self, event: str) -> None:
        if not self.dry_run:
            LOG.info('Orphan %s: %s', self.finding.server_id, event)
            notifications.send(self.context, event, self.finding)


def tries(wait: bool) -> abc.Iterator[None]:
    """Pace the tries to take a lease: one, or those of a request's wait."""
    deadline = time.monotonic() + PATIENCE_SECONDS * wait
    yield
    while time.monotonic() < deadline:
        time.sleep(0.1)
        yield


def _claim(
    context: types.Context, server_id: str, wait: bool,
) -> tuple[records.Finding, leases.Lease]:
    for _try in tries(wait):
        # If its holder dies, a worker finds the row due.
        lease = leases.claim(context, store.LEASES, server_id, LEASE_SECONDS,
                             due_at=clock.now())
        finding = store.get(context, server_id)
        if finding is None:
            raise NoFinding(server_id)
        if lease:
            return finding, lease
    raise Busy(server_id)


def _let_go(
    context: types.Context, finding: records.Finding, lease: leases.Lease,
) -> None:
    due_at = rules.next_due(finding, policy(), clock.now())
    if finding.status == records.Status.CLEARED and due_at is None:
        store.delete(context, lease)
    else:
        lease.release(context, lease=None, due_at=due_at)


@contextlib.contextmanager
def held(
    context: types.Context,
    server_id: str,
    *,
    wait: bool,
    dry_run: bool = False,
) -> abc.Iterator[Case]:
    """Hold a finding. The caller has checked policy, and loads the server."""
    context = context.elevated()
    if dry_run:
        yield Case(context, find(context, server_id), None)
        return
    finding, lease = _claim(context, server_id, wait)
    case = Case(context, finding, lease)
    try:
        yield case
    finally:
        _let_go(context, case.finding, lease)
