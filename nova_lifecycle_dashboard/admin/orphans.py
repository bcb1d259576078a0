# SPDX-License-Identifier: Apache-2.0
"""Servers whose user or project was deleted."""

import typing as ty

from django import http
from django.utils.translation import gettext_lazy as _
from django.utils.translation import ngettext_lazy
from django.utils.translation import pgettext_lazy
from horizon import tables as horizon_tables

from nova_lifecycle.osc import client as rest
from nova_lifecycle.policies import orphans as rules
from nova_lifecycle_dashboard.admin import kinds
from nova_lifecycle_dashboard.admin import pages
from nova_lifecycle_dashboard.admin import scans
from nova_lifecycle_dashboard.admin import tables
from nova_lifecycle_dashboard.admin import tabs
from nova_lifecycle_dashboard.admin import transfers
from nova_lifecycle_dashboard import api
from nova_lifecycle_dashboard import dialogs
from nova_lifecycle_dashboard import names
from nova_lifecycle_dashboard import tables as base_tables
from nova_lifecycle_dashboard import times
from nova_lifecycle_dashboard.trash import entries

_REASONS = {
    'user_deleted': _('User deleted'), 'project_deleted': _('Project deleted')}
_STATUSES = {
    'found': pgettext_lazy('Status of an orphan', 'Found'),
    'quarantined': pgettext_lazy('Status of an orphan', 'Quarantined'),
    'approved': pgettext_lazy('Status of an orphan', 'Approved'),
    'trashed': pgettext_lazy('Status of an orphan', 'In the Trash'),
}
_PENDING = {
    'lock': _('Being locked'), 'stop': _('Being stopped'),
    'lift': _('Being released')}


def with_id(finding: rest.Json) -> rest.Json:
    return {**finding, 'id': finding['server_id']}


def _is_changing(page: pages.Page, finding: rest.Json) -> bool:
    return bool(finding['pending']) or (
        finding['status'] == 'approved' and page.is_near(finding['trash_at']))


def _reason(finding: api.Item) -> tables.Noted:
    return tables.Noted(
        tables.words(_REASONS, finding.reason),
        finding.reachable and _('Others in its project may still use it'))


def _status(request: http.HttpRequest, finding: api.Item) -> tables.Noted:
    return tables.Noted(
        tables.words(_STATUSES, finding.status),
        finding.pending and tables.words(_PENDING, finding.pending),
        finding.status == 'approved' and finding.trash_at and
        _('Goes to the trash: %s') % times.text(request, finding.trash_at),
        finding.note)


class _Step(base_tables.DialogAction):
    #: The statuses from which it can be taken.
    statuses: tuple[str, ...]

    def applies(self, request: http.HttpRequest, finding: ty.Any) -> bool:
        return not finding or finding.status in self.statuses


class Quarantine(_Step):
    name = 'quarantine'
    url = tabs.url_name('quarantine')
    rules = (rules.ACTIONS['quarantine'],)
    statuses = ('found', 'quarantined')

    @staticmethod
    def action_present(count: int) -> str:
        return ngettext_lazy(
            'Quarantine Instance', 'Quarantine Instances', count)


class Approve(_Step):
    name = 'approve'
    url = tabs.url_name('approve')
    rules = (rules.ACTIONS['approve'],)
    statuses = ('quarantined',)

    @staticmethod
    def action_present(count: int) -> str:
        return _('Approve for the Trash')


class Release(_Step):
    name = 'release'
    url = tabs.url_name('release')
    rules = (rules.ACTIONS['release'],)
    statuses = ('quarantined', 'approved')

    @staticmethod
    def action_present(count: int) -> str:
        return ngettext_lazy('Release Instance', 'Release Instances', count)


class Reassign(_Step):
    name = 'reassign'
    url = tabs.url_name('reassign')
    rules = (rules.ACTIONS['reassign'],)
    statuses = ('found', 'quarantined', 'approved')

    @staticmethod
    def action_present(count: int) -> str:
        return ngettext_lazy('Reassign Instance', 'Reassign Instances', count)

    def applies(self, request: http.HttpRequest, finding: ty.Any) -> bool:
        return super().applies(request, finding) and (
            not finding or finding.reason == 'user_deleted')


class OrphansTable(tables.Table):
    name = horizon_tables.WrappingColumn(
        dialogs.label, verbose_name=_('Instance Name'),
        link=tabs.url_name('orphan'))
    project_id = tables.project_column()
    user_id = base_tables.Column(
        lambda request, finding: names.user(request, finding.user_id),
        verbose_name=_('User'))
    reason = horizon_tables.Column(_reason, verbose_name=_('Reason'))
    status = base_tables.Column(_status, verbose_name=_('Status'))

    class Meta:
        name = 'lifecycle_orphans'
        verbose_name = _('Orphaned Instances')
        pagination_param = 'page'
        no_data_message = _('No instance is known to have lost its owner.')
        multi_select = True
        table_actions = (
            tables.filter_by(
                ('name', _('Instance Name Contains')),
                ('project_id', _('Project')), ('user_id', _('User')),
                ('reason', _('Reason')), ('status', _('Status'))),
            scans.ScanLink)
        table_actions_menu = (
            Quarantine, Approve, Release, Reassign, transfers.TransferAction)
        row_actions = (
            Approve, Release, Quarantine, Reassign, transfers.TransferAction)


class Orphans(scans.Page):
    tab = tabs.ORPHANS
    table_class = OrphansTable
    failure = _('Unable to list the orphaned instances.')

    def read(self) -> list[rest.Json]:
        findings = list(map(with_id, self.read_all('orphans', 'orphans')))
        self.is_changing |= any(_is_changing(self, each) for each in findings)
        return sorted(findings, key=lambda each: (
            each['project_id'], each['user_id'], each['name'] or ''))


class LeftoversTable(tables.Table):
    kind = horizon_tables.Column(
        lambda each: kinds.name(each.kind), verbose_name=_('Kind'))
    name = horizon_tables.WrappingColumn('name', verbose_name=_('Name'))
    key = horizon_tables.WrappingColumn('key', verbose_name=_('ID'))

    class Meta:
        name = 'lifecycle_leftovers'
        verbose_name = _('What Else the Owner Left')
        hidden_title = False
        pagination_param = 'page'
        no_data_message = _('Nothing else was found.')


class Orphan(pages.DetailPage):
    tab = tabs.ORPHANS
    table_class = LeftoversTable
    list_class = OrphansTable
    failure = _('Unable to show the instance.')
    gone = _('This instance is not an orphan, or is one no longer.')

    def read_subject(self, subject_id: str) -> rest.Json:
        finding = self.client.get(rest.path('orphans', subject_id))['orphan']
        self.is_changing = _is_changing(self, finding)
        return with_id(finding)

    def parts(self) -> list[rest.Json]:
        rows: list[rest.Json] = []
        if not hasattr(self.subject, 'leftovers'):
            self.table.explanation = _('You may not see this.')
        for plural, found in getattr(self.subject, 'leftovers', {}).items():
            kind = plural.removesuffix('s')
            if found['status'] != 'checked':
                self.warnings.append(kinds.not_checked(kind, found['reason']))
            elif found['truncated']:
                self.warnings.append(
                    _('There are more than are listed: %s.') %
                    kinds.name(kind))
            rows += [
                {'id': f'{kind}-{number}', 'kind': kind,
                 'name': item.get('name') or item.get('floating_ip_address'),
                 'key': item.get('id') or item.get('fingerprint')}
                for number, item in enumerate(found.get('items', ()))]
        return rows

    def title(self) -> str:
        return dialogs.label(self.subject)

    def facts(self) -> pages.Facts:
        request, finding = self.request, self.subject
        holds = api.Item(**finding.holds)
        project = str(names.project(request, finding.project_id))
        if finding.reason == 'project_deleted' and tabs.PROJECTS.is_offered(
                request):
            project = tables.link('project', finding.project_id, project)
        return [
            (_('ID'), finding.id),
            (_('Status'), _status(request, finding)),
            (_('Reason'), _reason(finding)),
            (_('Project'), project),
            (_('User'), names.user(request, finding.user_id)),
            (_('Host'), holds.host),
            (_('Size'), entries.size(holds)),
            (_('IP Addresses'),
             ', '.join(holds.addresses + holds.floating_addresses)),
            (_('Volumes'), ', '.join(holds.volumes)),
            (_('First Seen'), tables.when(request, finding.first_seen_at)),
            (_('Quarantined'), tables.when(
                request, finding.quarantined_at, finding.quarantined_by)),
            (_('Approved'), tables.when(
                request, finding.approved_at, finding.approved_by)),
            (_('Released'), tables.when(
                request, finding.released_at, finding.released_by)),
            (_('Trashed'), tables.when(request, finding.trashed_at)),
        ]
