# SPDX-License-Identifier: Apache-2.0
"""Queue scans, and run them one at a time across all conductors."""

import datetime
import threading

from nova_lifecycle.adapters import keystone
from nova_lifecycle.adapters import owner_queries
from nova_lifecycle.adapters import types
from nova_lifecycle import clock
from nova_lifecycle import conf
from nova_lifecycle.db import orphan_scans
from nova_lifecycle.db import orphans
from nova_lifecycle import exceptions
from nova_lifecycle.orphans import scanning

Origin = orphan_scans.Origin

MAX_QUEUED = 10


def request(
    context: types.Context,
    origin: Origin,
    dry_run: bool = False,
    accept_vanished: int = 0,
) -> orphan_scans.Scan:
    """Return a scan that will start after this moment.

    One that has begun will not do: it may be past the owner in question.
    """
    if not conf.has_credentials():
        raise exceptions.Conflict(
            'Scans are off: [lifecycle_auth] in nova.conf has no credentials '
            'for Keystone. Set them for the API and the conductors.')
    unfinished = orphan_scans.unfinished(context)
    for scan in unfinished:
        if (scan.generation, scan.dry_run, scan.accept_vanished) == (
                0, dry_run, accept_vanished):
            return scan
    if len(unfinished) >= MAX_QUEUED:
        raise exceptions.Conflict(
            f'{MAX_QUEUED} scans are waiting already. Let them finish; if '
            f'none does, check that a conductor runs the workers.')
    return orphan_scans.create(context, origin, dry_run, accept_vanished)


def request_if_due(context: types.Context) -> None:
    seconds = conf.CONF.lifecycle.orphan_scan_interval
    if not seconds or not conf.has_credentials():
        return
    for last in orphan_scans.page(context, 1, dry_run=False):
        if last.finished_at is None or (
            clock.now() - last.finished_at < datetime.timedelta(0, seconds)
        ):
            return
    request(context, Origin.PERIODIC)


def on_keystone_event(
    context: types.Context, kind: str, operation: str, entity_id: str,
) -> None:
    """A notification is only a hint: the scan asks Keystone for itself."""
    owner = {f'{kind}_id': entity_id}
    if kind == keystone.Kind.DOMAIN:
        # No event is sent for each of its LDAP users.
        matters = operation == 'deleted'
    elif operation == 'deleted':
        matters = owner_queries.has_servers(context, **owner)
    else:
        matters = bool(orphans.page(context, 1, None, **owner))
    if matters:
        request(context, Origin.NOTIFICATION)


def run_queue(context: types.Context, stopping: threading.Event) -> None:
    for scan in orphan_scans.unfinished(context):
        if stopping.is_set() or (
                scan.lease_until and scan.lease_until > clock.now()):
            return
        claimed = orphan_scans.swap(
            context, scan, generation=scan.generation + 1,
            lease_until=clock.after(scanning.LEASE_SECONDS))
        if claimed is None or not scanning.run(context, claimed, stopping):
            return
