# SPDX-License-Identifier: Apache-2.0
"""``lifecycle.orphan.*`` and ``lifecycle.orphan_scan.*``."""

from oslo_versionedobjects import fields

from nova_lifecycle.adapters import types
from nova_lifecycle.orphans import records
from nova_lifecycle.orphans import scan_store
from nova_lifecycle.runtime import audit
from nova_lifecycle.runtime import notifications as notify


@notify.versioned
class OrphanPayload(notify.LifecycleObject):
    # Version 1.0: Initial version
    VERSION = '1.0'

    fields = {
        'uuid': fields.UUIDField(),
        'name': fields.StringField(nullable=True),
        'project_id': fields.StringField(),
        'user_id': fields.StringField(),
        'reason': fields.StringField(),
        'status': fields.StringField(),
        'reachable': fields.BooleanField(),
        'first_seen_at': fields.DateTimeField(),
        'trash_at': fields.DateTimeField(nullable=True),
        'new_user_id': fields.StringField(nullable=True),
        'note': fields.StringField(nullable=True),
        'acted_by': fields.StringField(nullable=True),
    }


@notify.versioned
class OrphanScanPayload(notify.LifecycleObject):
    # Version 1.0: Initial version
    VERSION = '1.0'

    fields = {
        'uuid': fields.UUIDField(),
        'status': fields.StringField(),
        'origin': fields.StringField(),
        'requested_by': fields.StringField(nullable=True),
        'dry_run': fields.BooleanField(),
        'orphans': fields.IntegerField(),
        'error': fields.StringField(nullable=True),
    }


def send(context: types.Context, event: str, finding: records.Finding) -> None:
    notify.emit(context, f'orphan.{event}', OrphanPayload(
        uuid=finding.server_id, name=finding.name,
        project_id=finding.project_id, user_id=finding.user_id,
        reason=finding.reason, status=finding.status,
        reachable=finding.reachable, first_seen_at=finding.first_seen_at,
        trash_at=finding.trash_at, new_user_id=finding.reassigning_to,
        note=finding.note, acted_by=context.user_id,
    ), subject=audit.Subject(
        context.user_id, finding.server_id, finding.project_id))


def send_scan(context: types.Context, scan: scan_store.Scan) -> None:
    payload = OrphanScanPayload(
        uuid=scan.uuid, status=scan.status, origin=scan.origin,
        requested_by=scan.user_id, dry_run=scan.dry_run,
        orphans=scan.report.get('orphans', 0), error=scan.error)
    notify.emit(
        context, f'orphan_scan.{scan.status}', payload, error=bool(scan.error),
        subject=audit.Subject(scan.user_id))
