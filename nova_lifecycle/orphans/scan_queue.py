# SPDX-License-Identifier: Apache-2.0
"""Queue scans, and run them one at a time across all conductors."""

import datetime

from nova_lifecycle.adapters import keystone
from nova_lifecycle.adapters import types
from nova_lifecycle import clock
from nova_lifecycle import conf
from nova_lifecycle import exceptions
from nova_lifecycle.orphans.projects import store as project_store
from nova_lifecycle.orphans import queries
from nova_lifecycle.orphans import scan as scanner
from nova_lifecycle.orphans import scan_store
from nova_lifecycle.orphans import store
from nova_lifecycle.runtime import leases
from nova_lifecycle.runtime import workers as runtime

Origin = scan_store.Origin

MAX_QUEUED = 10


def request(
    context: types.Context,
    origin: Origin,
    dry_run: bool = False,
    accept_vanished: int = 0,
) -> scan_store.Scan:
    """Return a scan that will start after this moment.

    One that has begun will not do: it may be past the owner in question.
    """
    if not conf.has_credentials():
        raise exceptions.FeatureOff(
            'Scans are off: [lifecycle_auth] in nova.conf has no credentials '
            'for Keystone. Set them for the API and the conductors.')
    unfinished = scan_store.unfinished(context)
    for scan in unfinished:
        if (scan.generation, scan.dry_run, scan.accept_vanished) == (
                0, dry_run, accept_vanished):
            return scan
    if len(unfinished) >= MAX_QUEUED:
        raise exceptions.TooManyScans(
            f'{MAX_QUEUED} scans are waiting already. Let them finish; if '
            f'none does, check that a conductor runs the workers.')
    return scan_store.create(context, origin, dry_run, accept_vanished)


def request_if_due(context: types.Context) -> None:
    seconds = conf.CONF.lifecycle.orphan_scan_interval
    if not seconds or not conf.has_credentials():
        return
    for last in scan_store.page(context, 1, dry_run=False):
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
        # Only a scan tells what a project has in other services.
        matters = kind == keystone.Kind.PROJECT or queries.has_servers(
            context, **owner)
    else:
        matters = bool(store.page(context, 1, None, **owner) or
                       project_store.get(context, entity_id))
    if matters:
        request(context, Origin.NOTIFICATION)


def run_queue(context: types.Context) -> None:
    for queued in scan_store.unfinished(context):
        lease = runtime.may_go_on() and leases.claim(
            context, scan_store.LEASES, queued.id, scanner.LEASE_SECONDS)
        if not lease:
            return
        scan = scan_store.get(context, queued.uuid)
        if scan is None or scan.status != scan_store.Status.RUNNING:
            lease.release(context)
        elif not scanner.run(context, scan, lease):
            return
