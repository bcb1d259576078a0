# SPDX-License-Identifier: Apache-2.0
"""Findings, and whether scans work."""

from collections import abc

from nova_lifecycle.adapters import types
from nova_lifecycle.orphans import records
from nova_lifecycle.orphans import scan_store
from nova_lifecycle.orphans import store
from nova_lifecycle.runtime import metrics


def _read(context: types.Context) -> abc.Iterator[metrics.Sample]:
    counts = store.count_by_status(context)
    for status in records.Status:
        if status is not records.Status.CLEARED:
            yield 'orphan_findings', counts.get(status, 0), {'status': status}
    newest = {
        status: scan.id
        for status in (scan_store.Status.DONE, scan_store.Status.FAILED)
        for scan in scan_store.page(context, 1, status=status, dry_run=False)}
    yield 'orphan_scan_failing', int(
        newest.get(scan_store.Status.FAILED, 0) >
        newest.get(scan_store.Status.DONE, 0)), {}


GAUGES = metrics.Gauges({
    'orphan_findings': 'Servers of deleted owners.',
    'orphan_scan_failing':
        '1 if the last scan failed, as it does when its brake holds.',
}, in_cloud=_read)
