# SPDX-License-Identifier: Apache-2.0
"""One scan: see who owns what, ask Keystone, then record.

Nothing is written until Keystone has answered for every owner and the brake
has been passed. The writes can be repeated, so a conductor that takes over a
dead one's scan starts it again.
"""

from collections import abc
import dataclasses
import functools
import time
import typing as ty

from oslo_log import log as logging

from nova_lifecycle.adapters import keystone
from nova_lifecycle.adapters.nova import cells
from nova_lifecycle.adapters import types
from nova_lifecycle import clock
from nova_lifecycle import conf
from nova_lifecycle import exceptions
from nova_lifecycle.orphans import cases
from nova_lifecycle.orphans import notifications
from nova_lifecycle.orphans import owners
from nova_lifecycle.orphans.projects import scan as project_scan
from nova_lifecycle.orphans import queries
from nova_lifecycle.orphans import records
from nova_lifecycle.orphans import rules
from nova_lifecycle.orphans import scan_store
from nova_lifecycle.orphans import steps
from nova_lifecycle.orphans import store
from nova_lifecycle.runtime import leases
from nova_lifecycle.runtime import workers as runtime

LOG = logging.getLogger(__name__)

T = ty.TypeVar('T')
Kind = keystone.Kind
Owner = queries.Owner

#: Longer than a cell or Keystone is waited for.
LEASE_SECONDS = 180
#: A scan that kills its conductor must not go on to kill them all.
MAX_CLAIMS = 5
#: How many of the vanished users, and of the projects, a report names.
MAX_NAMED = 100


@dataclasses.dataclass
class Report:
    servers: int = 0
    owners: int = 0
    owners_checked: int = 0
    #: Deleted owners that had no finding before.
    vanished: int = 0
    vanished_users: list[str] = dataclasses.field(default_factory=list)
    vanished_projects: list[str] = dataclasses.field(default_factory=list)
    orphans: int = 0
    new_orphans: int = 0
    unavailable_cells: list[str] = dataclasses.field(default_factory=list)
    projects: project_scan.Report = dataclasses.field(
        default_factory=project_scan.Report)


def run(
    context: types.Context, scan: scan_store.Scan, lease: leases.Lease,
) -> bool:
    """Run a claimed scan; False if it was left for another conductor."""
    scanner = _Scanner(context, scan, lease)
    error = None
    try:
        scanner.run()
    except leases.Lost:
        lease.release(context)
        return False
    except exceptions.LifecycleError as failure:
        error = str(failure)
        LOG.warning('Orphan scan %s failed: %s', scan.uuid, error)
    except Exception as failure:
        error = (f'The scan failed with {type(failure).__name__}. See the '
                 f"conductor's log.")
        LOG.exception('Orphan scan %s failed', scan.uuid)
    values: dict[str, ty.Any] = {
        'phase': 'finished', 'finished_at': clock.now(), 'error': error,
        'status': scan_store.Status('failed' if error else 'done'),
        'report': dataclasses.asdict(scanner.report), 'lease_until': None}
    lease.renew(context, **values)
    notifications.send_scan(context, dataclasses.replace(scan, **values))
    return True


def _batches(items: abc.Sequence[T]) -> abc.Iterator[abc.Sequence[T]]:
    for start in range(0, len(items), steps.BATCH):
        yield items[start:start + steps.BATCH]


class _Scanner:

    def __init__(
        self,
        context: types.Context,
        scan: scan_store.Scan,
        lease: leases.Lease,
    ) -> None:
        self.report = Report()
        self._context = context
        self._scan = scan
        self._lease = lease
        self._directory = owners.Directory(scan)
        self._cells: list[types.Cell] = []
        self._last_beat = 0.0
        self._projects = project_scan.Inventory(
            context, self.report.projects, self._beat)

    def run(self) -> None:
        if self._scan.generation > MAX_CLAIMS:
            raise exceptions.Unavailable(
                f'{MAX_CLAIMS} conductors in turn stopped while they ran this '
                f'scan. See their logs, then scan again.')
        self._beat('reading_cells')
        by_cell = self._count_servers()
        known = store.owners(self._context)
        everyone = {owner for counts in by_cell.values() for owner in counts}
        everyone.update(Owner(project, user) for project, user, _why in known)
        self._projects.read(self._cells, self.report.unavailable_cells)

        self._beat('checking_owners')
        reasons = self._check_owners(everyone)
        self._projects.check(self._directory)
        self.report.orphans = sum(
            count for counts in by_cell.values()
            for owner, count in counts.items() if owner in reasons)
        self._brake(everyone, reasons, known)
        if self._scan.dry_run:
            return
        for owner in reasons:
            self._directory.is_reachable(owner.project_id)
            self._beat()

        self._beat('recording')
        for cell in self._cells:
            self._record_cell(
                cells.target(self._context, cell), reasons,
                sorted(reasons.keys() & by_cell[cell.uuid].keys()))
        self._review_findings(reasons)
        self._projects.record()

    def _beat(self, phase: str | None = None) -> None:
        """Renew the lease and publish progress, about once a second."""
        if not runtime.may_go_on():
            raise leases.Lost('The service is stopping')
        if phase or time.monotonic() - self._last_beat >= 1:
            self._lease.renew(
                self._context, report=dataclasses.asdict(self.report),
                **({'phase': phase} if phase else {}))
            self._last_beat = time.monotonic()

    def _count_servers(self) -> dict[str, dict[Owner, int]]:
        every_cell = cells.all_cells(self._context)
        by_cell, self.report.unavailable_cells = cells.gather(
            self._context, queries.count_by_owner, every_cell)
        self._cells = [cell for cell in every_cell if cell.uuid in by_cell]
        if self.report.unavailable_cells and all(
                cell.is_cell0() for cell in self._cells):
            raise exceptions.Unavailable(
                "No cell's database answered. Scan again when one does.")
        self.report.servers = sum(
            sum(counts.values()) for counts in by_cell.values())
        return by_cell

    def _check_owners(self, everyone: set[Owner]) -> dict[Owner, str]:
        ids = _ids_by_kind(everyone)
        self.report.owners = sum(map(len, ids.values()))
        for kind, of_kind in ids.items():
            self._directory.preload(kind, of_kind, self._beat)
            for entity_id in of_kind:
                self._directory.look_up(kind, entity_id)
                self.report.owners_checked += 1
                self._beat()
        return {owner: reason for owner in everyone
                if (reason := self._directory.reason(*owner))}

    def _brake(
        self,
        everyone: set[Owner],
        reasons: abc.Mapping[Owner, str],
        known: list[tuple[str, str, str]],
    ) -> None:
        # Each kind is judged by itself: an LDAP outage takes only users.
        accounted = dict(zip(
            (Kind.PROJECT, Kind.USER), rules.accounted_for(reasons, known),
            strict=True))
        options = conf.CONF.lifecycle
        ids = _ids_by_kind(everyone)
        every_vanished: dict[Kind, set[str]] = {kind: set() for kind in ids}
        excesses: dict[Kind, str] = {}
        # So are the owners of other things, who would dilute those of servers.
        for kind, of_kind, no_news in (
            *((kind, ids[kind], accounted[kind]) for kind in ids),
            (Kind.PROJECT, self._projects.owners,
             accounted[Kind.PROJECT] | self._projects.known),
        ):
            missing = {each for each in of_kind
                       if not self._directory.look_up(kind, each)}
            vanished = missing - no_news
            before = len(of_kind) - len(missing) + len(vanished)
            every_vanished[kind] |= vanished
            if rules.too_many_vanished(
                len(vanished), before, options.orphan_brake_percent,
                options.orphan_brake_floor,
            ):
                excesses[kind] = f'{len(vanished)} of {before} {kind}s'
        for kind, vanished in every_vanished.items():
            self.report.vanished += len(vanished)
            setattr(self.report, f'vanished_{kind}s',
                    sorted(vanished)[:MAX_NAMED])
        if excesses and self.report.vanished > self._scan.accept_vanished:
            raise exceptions.Conflict(
                f'Too many owners have vanished at once: '
                f'{" and ".join(excesses.values())}, which is over '
                f'[lifecycle] orphan_brake_percent '
                f'({options.orphan_brake_percent}). An '
                f"outage of Keystone's LDAP looks like this, so nothing was "
                f'recorded. If they really were deleted, run "openstack '
                f'server orphan scan --accept-vanished '
                f'{self.report.vanished}".')

    def _record_cell(
        self,
        cell: types.Context,
        reasons: abc.Mapping[Owner, str],
        deleted: abc.Sequence[Owner],
    ) -> None:
        for some in _batches(deleted):
            for uuids in _batches(queries.servers_of(cell, set(some))):
                self._beat()
                self._record([
                    records.Finding(
                        holder.uuid, holder.name, holder.owner.project_id,
                        holder.owner.user_id, reason=reasons[holder.owner],
                        reachable=self._directory.is_reachable(
                            holder.owner.project_id),
                        holds=holder.holds, first_seen_at=clock.now())
                    for holder in queries.holders(cell, uuids)
                    if holder.owner in reasons])

    def _record(self, seen: abc.Sequence[records.Finding]) -> None:
        next_due = functools.partial(
            rules.next_due, policy=cases.policy(), now=clock.now())
        stored = store.get_many(
            self._context, [finding.server_id for finding in seen])
        for finding in store.add(self._context, [
            dataclasses.replace(finding, due_at=next_due(finding))
            for finding in seen if finding.server_id not in stored
        ]):
            self.report.new_orphans += 1
            notifications.send(self._context, 'found', finding)
        for finding in seen:
            old = stored.get(finding.server_id)
            if old is None:
                continue
            changes = {
                name: getattr(finding, name)
                for name in ('name', 'holds', 'reachable')
                if getattr(finding, name) != getattr(old, name)}
            if not old.due_at and next_due(
                    dataclasses.replace(old, **changes)):
                changes['due_at'] = clock.now()
            if changes:
                store.describe(self._context, old.server_id, **changes)
            if old.status == records.Status.CLEARED:
                steps.review(self._context, old.server_id, self._directory)

    def _review_findings(self, reasons: abc.Mapping[Owner, str]) -> None:
        marker = None
        while findings := store.page(self._context, steps.BATCH, marker):
            marker = findings[-1].server_id
            stale = [
                each for each in findings if each.reason !=
                reasons.get(Owner(each.project_id, each.user_id))]
            if not self.report.unavailable_cells:
                stale += steps.drifted(self._context, findings, self._cells)
            for server_id in {each.server_id for each in stale}:
                self._beat()
                steps.review(self._context, server_id, self._directory)
            self._beat()


def _ids_by_kind(everyone: abc.Set[Owner]) -> dict[Kind, set[str]]:
    return {Kind.PROJECT: {owner.project_id for owner in everyone},
            Kind.USER: {owner.user_id for owner in everyone}}
