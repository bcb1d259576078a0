# SPDX-License-Identifier: Apache-2.0
"""Deleted projects, and whether the work on them goes on."""

from collections import abc

from nova_lifecycle.adapters import types
from nova_lifecycle.orphans.projects import records
from nova_lifecycle.orphans.projects import rules
from nova_lifecycle.orphans.projects import store
from nova_lifecycle.orphans import scan_store
from nova_lifecycle.runtime import metrics


def _read(context: types.Context) -> abc.Iterator[metrics.Sample]:
    counts = store.count_by_status(context)
    for status in records.Status:
        yield 'orphan_projects', counts.get(status, 0), {'status': status}
    yield 'orphan_projects_stalled', store.count_stalled(
        context, rules.QUICK_TRIES), {}
    yield 'orphan_scan_unread_kinds', sum(
        len(scan.report.get('projects', {}).get('unread', ()))
        for scan in scan_store.page(
            context, 1, status=scan_store.Status.DONE, dry_run=False)), {}


GAUGES = metrics.Gauges({
    'orphan_projects': 'Deleted projects that own, or owned, something.',
    'orphan_projects_stalled':
        'Purges, releases and transfers of projects that make no progress.',
    'orphan_scan_unread_kinds':
        'Kinds of resource that the last scan could not read.',
}, in_cloud=_read)
