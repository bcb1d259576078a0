# SPDX-License-Identifier: Apache-2.0
"""The panel's pages and dialogs."""

from django import urls

from nova_lifecycle_dashboard.admin import hosts
from nova_lifecycle_dashboard.admin import job_dialogs
from nova_lifecycle_dashboard.admin import jobs
from nova_lifecycle_dashboard.admin import orphan_dialogs
from nova_lifecycle_dashboard.admin import orphans
from nova_lifecycle_dashboard.admin import pages
from nova_lifecycle_dashboard.admin import project_dialogs
from nova_lifecycle_dashboard.admin import projects
from nova_lifecycle_dashboard.admin import retention
from nova_lifecycle_dashboard.admin import scans
from nova_lifecycle_dashboard.admin import transfers
from nova_lifecycle_dashboard.admin import trash

_LISTS = (
    hosts.Hosts, jobs.Evacuations, jobs.Drains, trash.Trash, retention.Rules,
    orphans.Orphans, projects.Projects, transfers.Transfers)
_DETAILS = {
    'host': hosts.Host,
    'evacuation': jobs.Evacuation,
    'drain': jobs.Drain,
    'orphan': orphans.Orphan,
    'project': projects.Project,
    'transfer': transfers.Transfer,
}
DIALOGS = {
    'fence': hosts.Fence,
    'evacuate': job_dialogs.Evacuate,
    'cancel_evacuation': job_dialogs.CancelEvacuation,
    'start_drain': job_dialogs.Drain,
    'cancel_drain': job_dialogs.CancelDrain,
    'undo_drain': job_dialogs.UndoDrain,
    'hold': trash.Hold,
    'lift_hold': trash.LiftHold,
    'deadline': trash.Deadline,
    'create_rule': retention.Create,
    'edit_rule': retention.Edit,
    'delete_rule': retention.Delete,
    'scan': scans.Scan,
    'quarantine': orphan_dialogs.Quarantine,
    'approve': orphan_dialogs.Approve,
    'release': orphan_dialogs.Release,
    'reassign': orphan_dialogs.Reassign,
    'approve_project': project_dialogs.Approve,
    'shorten_wait': project_dialogs.Shorten,
    'release_project': project_dialogs.Release,
    'transfer_project': project_dialogs.Transfer,
    'start_transfer': transfers.Start,
    'call_off': transfers.CallOff,
}

urlpatterns = [
    urls.path('', pages.index, name='index'),
    *(urls.path(f'{page.tab.slug}/', page.as_view(), name=page.tab.slug)
      for page in _LISTS),
    *(urls.path(f'{page.tab.slug}/<str:id>/', page.as_view(), name=name)
      for name, page in _DETAILS.items()),
    *(urls.path(f'{name}/', dialog.as_view(), name=name)
      for name, dialog in DIALOGS.items()),
]
