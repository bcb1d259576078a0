# SPDX-License-Identifier: Apache-2.0
"""Deleted projects: what each has left, and what is to become of it."""

import typing as ty

from django import http
from django.utils.translation import gettext_lazy as _
from django.utils.translation import pgettext_lazy
from horizon import tables as horizon_tables

from nova_lifecycle.osc import client as rest
from nova_lifecycle.policies import orphan_projects as rules
from nova_lifecycle_dashboard.admin import kinds
from nova_lifecycle_dashboard.admin import pages
from nova_lifecycle_dashboard.admin import scans
from nova_lifecycle_dashboard.admin import tables
from nova_lifecycle_dashboard.admin import tabs
from nova_lifecycle_dashboard import api
from nova_lifecycle_dashboard import dialogs
from nova_lifecycle_dashboard import names
from nova_lifecycle_dashboard import tables as base_tables
from nova_lifecycle_dashboard import times

_STATUSES = {
    'found': pgettext_lazy('Status of a deleted project', 'Found'),
    'approved': pgettext_lazy('Status of a deleted project', 'Approved'),
    'purging': pgettext_lazy('Status of a deleted project', 'Purging'),
    'purged': pgettext_lazy('Status of a deleted project', 'Purged'),
}
_PENDING = {'release': _('Being released'), 'transfer': _('Being transferred')}
#: In the order in which a dialog lists them.
FATES = {
    'blocked': _('In the way'),
    'unknown': _('Not known'),
    'delete': _('To be deleted'),
    'move': _('To be moved'),
    'keep': _('To be kept'),
    'stay': _('To stay'),
    'deleted': _('Deleted'),
}


def _is_changing(page: pages.Page, project: api.Item) -> bool:
    return bool(project.pending) or project.status == 'purging' or (
        project.status == 'approved' and page.is_near(project.purge_at))


def _status(request: http.HttpRequest, project: api.Item) -> tables.Noted:
    return tables.Noted(
        tables.words(_STATUSES, project.status),
        project.pending and tables.words(_PENDING, project.pending),
        project.status == 'approved' and project.purge_at and
        _('The purge begins: %s') % times.text(request, project.purge_at),
        project.note)


def _counts(project: api.Item) -> tables.Noted:
    return tables.Noted(
        ', '.join(sorted(f'{kinds.name(kind)}: {count}'
                         for kind, count in project.counts.items())) or
        _('Nothing'),
        project.unread and _('Not read: %s') % ', '.join(
            map(kinds.name, project.unread)))


def _known_by(project: api.Item) -> str | None:
    """Its own name went with it, so what it left has to say which it was."""
    named = [api.Item(**each) for each in project.resources
             if each['kind'] == 'server']
    return dialogs.some_names(named) if named else None


class ShowPlan(horizon_tables.LinkAction):
    name = 'plan'
    verbose_name = _('View Plan')
    url = tabs.url_name('project')
    policy_rules = (('compute', rules.SHOW),)

    def allowed(self, request: http.HttpRequest, project: ty.Any) -> bool:
        return request.path != tabs.url('project', project.id)


class Approve(tables.Link):
    name = 'approve'
    verbose_name = _('Approve Purge')
    action_type = 'danger'
    url = tabs.url_name('approve_project')
    rules = (rules.ACTIONS['approve'],)
    tab = tabs.PROJECTS

    def applies(self, request: http.HttpRequest, project: ty.Any) -> bool:
        return not project.pending and (project.status == 'found' or (
            project.status == 'purged' and bool(project.counts)))


class Shorten(Approve):
    name = 'shorten'
    verbose_name = _('Shorten the Wait')
    url = tabs.url_name('shorten_wait')

    def applies(self, request: http.HttpRequest, project: ty.Any) -> bool:
        return bool(project.status == 'approved')


class Release(tables.Link):
    name = 'release'
    verbose_name = _('Release Project')
    url = tabs.url_name('release_project')
    rules = (rules.ACTIONS['release'],)
    tab = tabs.PROJECTS

    def applies(self, request: http.HttpRequest, project: ty.Any) -> bool:
        return project.status in ('approved', 'purging')


class Transfer(tables.Link):
    name = 'transfer'
    verbose_name = _('Transfer Project')
    url = tabs.url_name('transfer_project')
    rules = (rules.ACTIONS['transfer'],)
    tab = tabs.PROJECTS

    def applies(self, request: http.HttpRequest, project: ty.Any) -> bool:
        return project.status == 'found' and not project.pending


class ProjectsTable(tables.MarkerTable):
    project = horizon_tables.WrappingColumn(
        'id', verbose_name=_('Project ID'), link=tabs.url_name('project'))
    servers = horizon_tables.WrappingColumn(
        _known_by, verbose_name=_('Instances'))
    counts = horizon_tables.WrappingColumn(
        _counts, verbose_name=_('What Is Left'), sortable=False)
    status = base_tables.Column(_status, verbose_name=_('Status'))
    first_seen_at = tables.time_column('first_seen_at', _('First Seen'))

    class Meta:
        name = 'lifecycle_projects'
        verbose_name = _('Deleted Projects')
        no_data_message = _('No deleted project is known to own anything.')
        table_actions = (
            tables.filter_by(('status', _('Status ='))), scans.ScanLink)
        row_actions = (ShowPlan, Release, Transfer, Approve, Shorten)


class Projects(scans.Page):
    tab = tabs.PROJECTS
    table_class = ProjectsTable
    failure = _('Unable to list the deleted projects.')

    def load_rows(self) -> list[api.Item]:
        found = self.table.load_page(
            self.failure, 'orphan-projects', 'orphan_projects')
        self.is_changing |= any(_is_changing(self, each) for each in found)
        return list(found)


class PlanTable(tables.Table):
    kind = horizon_tables.Column(
        lambda each: kinds.name(each.kind), verbose_name=_('Kind'))
    name = horizon_tables.WrappingColumn(
        lambda each: tables.Noted(dialogs.label(each), each.name and each.id),
        verbose_name=_('Name'))
    fate = horizon_tables.Column(
        lambda each: tables.words(FATES, each.fate), verbose_name=_('Fate'))
    reason = horizon_tables.WrappingColumn('reason', verbose_name=_('Reason'))

    def get_object_id(self, resource: api.Item) -> str:
        # Its quotas all have the project's ID.
        return f'{resource.kind}-{resource.id}'

    class Meta:
        name = 'lifecycle_plan'
        verbose_name = _('The Plan of a Purge, in Order')
        hidden_title = False
        pagination_param = 'page'
        no_data_message = _('It has left nothing.')
        table_actions = (tables.filter_by(
            ('name', _('Name Contains')), ('kind', _('Kind')),
            ('fate', _('Fate'))),)


def unread(project: api.Item) -> list[str]:
    return [kinds.not_checked(kind, reason)
            for kind, reason in project.unread.items()]


class Project(pages.DetailPage):
    tab = tabs.PROJECTS
    table_class = PlanTable
    list_class = ProjectsTable
    failure = _('Unable to show the project.')
    gone = _('A project is not listed once it owns nothing, or exists again.')

    def read_subject(self, subject_id: str) -> rest.Json:
        return dict(self.client.get(
            rest.path('orphan-projects', subject_id))['orphan_project'])

    def parts(self) -> list[rest.Json]:
        self.is_changing = _is_changing(self, self.subject)
        self.warnings += unread(self.subject)
        return list(self.subject.resources)

    def title(self) -> str:
        return str(_('Deleted project %s') % self.subject.id)

    def facts(self) -> pages.Facts:
        request, project = self.request, self.subject
        return [
            (_('Status'), _status(request, project)),
            (_('What Is Left'), _counts(project)),
            (_('First Seen'), tables.when(request, project.first_seen_at)),
            (_('Approved'), tables.when(
                request, project.approved_at, project.approved_by)),
            (_('Time in the Trash'), project.trash_retention is not None and
             times.length(project.trash_retention)),
            (_('Released'), tables.when(
                request, project.released_at, project.released_by)),
            (_('Purged'), tables.when(request, project.purged_at)),
            (_('Transfer To'), project.transfer and names.project(
                request, project.transfer['project_id'])),
        ]
