# SPDX-License-Identifier: Apache-2.0
"""The trash of all projects, with holds and deadlines."""

import typing as ty

from django import forms
from django import http
from django.utils.translation import gettext_lazy as _
from django.utils.translation import ngettext
from django.utils.translation import ngettext_lazy
from horizon import tables as horizon_tables
from osc_lib import exceptions

from nova_lifecycle.osc import client as rest
from nova_lifecycle.policies import trash as rules
from nova_lifecycle_dashboard.admin import fields
from nova_lifecycle_dashboard.admin import pages
from nova_lifecycle_dashboard.admin import tables
from nova_lifecycle_dashboard.admin import tabs
from nova_lifecycle_dashboard.admin import transfers
from nova_lifecycle_dashboard import api
from nova_lifecycle_dashboard import dialogs
from nova_lifecycle_dashboard import policy
from nova_lifecycle_dashboard import tables as base_tables
from nova_lifecycle_dashboard import times
from nova_lifecycle_dashboard.trash import entries
from nova_lifecycle_dashboard.trash import filters
from nova_lifecycle_dashboard.trash import tables as trash_tables


class Filter(tables.Filter):
    filter_choices = (
        *filters.TrashFilter.filter_choices,
        ('project', _('Project ='), True, _('A name or an ID')),
        ('host', _('Host ='), True))


class HoldAction(base_tables.DialogAction):
    name = 'hold'
    url = tabs.url_name('hold')
    rules = (rules.UPDATE,)

    @staticmethod
    def action_present(count: int) -> str:
        return ngettext_lazy('Hold Instance', 'Hold Instances', count)

    def applies(self, request: http.HttpRequest, entry: ty.Any) -> bool:
        return not entry or (entry.restorable and not entry.held)


class LiftHoldAction(base_tables.DialogAction):
    name = 'lift_hold'
    url = tabs.url_name('lift_hold')
    rules = (rules.UPDATE,)

    @staticmethod
    def action_present(count: int) -> str:
        return ngettext_lazy('Lift Hold', 'Lift Holds', count)

    def applies(self, request: http.HttpRequest, entry: ty.Any) -> bool:
        return not entry or entry.held


class DeadlineAction(base_tables.DialogAction):
    name = 'deadline'
    url = tabs.url_name('deadline')
    rules = (rules.UPDATE,)

    @staticmethod
    def action_present(count: int) -> str:
        return ngettext_lazy('Move Deadline', 'Move Deadlines', count)

    def applies(self, request: http.HttpRequest, entry: ty.Any) -> bool:
        return not entry or entry.restorable


class TrashTable(tables.Table, trash_tables.TrashTable):
    project = tables.project_column()
    host = horizon_tables.WrappingColumn(
        lambda entry: getattr(entry, 'host', None), verbose_name=_('Host'))

    class Meta:
        name = 'lifecycle_all_trash'
        verbose_name = _('Trash')
        pagination_param = 'page'
        no_data_message = _('The trash of every project is empty.')
        columns = ('project', 'host', 'name', 'size', 'deleted_by',
                   'deleted_at', 'left', 'status')
        status_columns = ('status',)
        row_class = trash_tables.UpdateRow
        table_actions = (Filter, trash_tables.Restore)
        table_actions_menu = (
            HoldAction, LiftHoldAction, DeadlineAction, trash_tables.Purge)
        row_actions = (
            trash_tables.Restore, HoldAction, LiftHoldAction, DeadlineAction,
            transfers.TransferAction, trash_tables.Purge)


class Trash(pages.Page):
    tab = tabs.TRASH
    table_class = TrashTable
    summary_template = 'lifecycle/admin/_trash.html'
    failure = _('Unable to list the trash.')

    def load_rows(self) -> list[api.Item]:
        rows = self.table.load(self.failure, self.read)
        if rows and policy.allows(self.request, rules.USAGE):
            self._read_usage()
        return list(rows)

    def read(self) -> list[rest.Json]:
        chosen = self.get_filters()
        project = fields.Owner(self.request, 'projects', required=False)
        try:
            project_id = project.clean(chosen.pop('project', ''))
        except forms.ValidationError as error:
            raise exceptions.CommandError(error.messages[0])
        return filters.read(
            self.request, chosen, all_projects=True,
            project_id=project_id or None, host=chosen.pop('host', None))

    def _read_usage(self) -> None:
        reply = self.extra(
            _('Unable to tell what the trash holds.'), ['trash-usage'])
        if reply:
            total = api.Item(**{
                key: sum(each[key] for each in reply['usages'])
                for key in ('servers', 'vcpus', 'ram_mb', 'disk_gb')})
            self.usage = ngettext(
                'The whole trash has %(count)d instance. On hosts, it holds '
                '%(size)s.',
                'The whole trash has %(count)d instances. On hosts, they hold '
                '%(size)s.', total.servers,
            ) % {'count': total.servers, 'size': entries.size(total)}


class _Change(dialogs.Dialog):
    body_template = 'lifecycle/admin/_trash_change.html'
    home = tabs.url_name('trash')
    action: type[base_tables.DialogAction]
    #: Sentences: with ``%s`` for the names, and with ``%(name)s``.
    done: str
    failed: str

    def load(self) -> None:
        self.entries = entries.selected(self.request, self.ids)
        if not self.entries:
            raise dialogs.Refused(_('None of these is in the trash any more.'))
        self.gone = len(self.ids) - len(self.entries)
        self.page_title = self.submit_label = self.action.action_present(
            len(self.entries))

    def change(self, **values: object) -> None:
        dialogs.report(self.request, self.done, dialogs.for_selection(
            self.request, self.entries,
            lambda entry: api.client(self.request).put(
                rest.path('trash', entry.id), {'server': values}),
            self.failed))


class Hold(_Change):
    action = HoldAction
    explanation = _(
        'While an instance is held, neither its deadline nor anybody can '
        'purge it. It can still be restored.')
    done = _('Held: %s.')
    failed = _('Unable to hold %(name)s.')

    def submit(self, data: dict[str, ty.Any]) -> None:
        self.change(held=True)


class LiftHold(_Change):
    action = LiftHoldAction
    explanation = _('Without a hold, an instance is purged at its deadline.')
    done = _('No longer held: %s.')
    failed = _('Unable to lift the hold of %(name)s.')

    def load(self) -> None:
        super().load()
        now = api.client(self.request).cloud_time()
        self.overdue = [
            entry for entry in self.entries
            if entry.purge_at and times.parse(entry.purge_at) <= now]
        self.dangerous = bool(self.overdue)

    def submit(self, data: dict[str, ty.Any]) -> None:
        self.change(held=False)


class Deadline(_Change):
    action = DeadlineAction
    explanation = _(
        'At its deadline an instance is purged, unless it is held or locked.')
    done = _('Moved the deadline of: %s.')
    failed = _('Unable to move the deadline of %(name)s.')

    def get_fields(self) -> dict[str, forms.Field]:
        zone, (first, *others) = times.zone(self.request), self.entries
        return {'purge_at': forms.CharField(
            label=_('Deadline, in the time zone %s') % zone, max_length=100,
            initial=None if others or not first.purge_at else times.parse(
                first.purge_at).astimezone(zone).strftime('%Y-%m-%d %H:%M:%S'),
            widget=forms.TextInput({'placeholder': '2027-01-31 18:00'}))}

    def submit(self, data: dict[str, ty.Any]) -> None:
        self.change(purge_at=filters.moment(self.request, data['purge_at']))
