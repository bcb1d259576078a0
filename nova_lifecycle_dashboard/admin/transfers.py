# SPDX-License-Identifier: Apache-2.0
"""Hand servers to another user or project, and follow that."""

import typing as ty

from django import forms
from django import http
from django.utils.translation import gettext_lazy as _
from django.utils.translation import ngettext
from django.utils.translation import ngettext_lazy
from django.utils.translation import pgettext_lazy
from horizon import messages
from horizon import tables as horizon_tables

from nova_lifecycle.osc import client as rest
from nova_lifecycle.policies import transfer as rules
from nova_lifecycle_dashboard.admin import fields
from nova_lifecycle_dashboard.admin import kinds
from nova_lifecycle_dashboard.admin import pages
from nova_lifecycle_dashboard.admin import planned
from nova_lifecycle_dashboard.admin import tables
from nova_lifecycle_dashboard.admin import tabs
from nova_lifecycle_dashboard import api
from nova_lifecycle_dashboard import dialogs
from nova_lifecycle_dashboard import names
from nova_lifecycle_dashboard import tables as base_tables

_STATUSES = {
    'preparing': pgettext_lazy('Status of a transfer', 'Preparing'),
    'moving': pgettext_lazy('Status of a transfer', 'Moving'),
    'done': pgettext_lazy('Status of a transfer', 'Done'),
    'undoing': pgettext_lazy('Status of a transfer', 'Undoing'),
    'undone': pgettext_lazy('Status of a transfer', 'Undone'),
}


def _is_open(transfer: api.Item) -> bool:
    return transfer.status not in ('done', 'undone')


def _status(transfer: api.Item) -> tables.Noted:
    return tables.Noted(
        tables.words(_STATUSES, transfer.status), transfer.message,
        style='warning' if transfer.message else '')


def _servers(transfer: api.Item) -> str:
    count = len(transfer.server_ids)
    if count == 1:
        return str(transfer.server_ids[0])
    return str(ngettext('%d instance', '%d instances', count) % count)


class TransferAction(base_tables.DialogAction):
    name = 'transfer'
    url = tabs.url_name('start_transfer')
    rules = (rules.TRANSFER,)

    @staticmethod
    def action_present(count: int) -> str:
        return ngettext_lazy('Transfer Instance', 'Transfer Instances', count)

    def applies(self, request: http.HttpRequest, server: ty.Any) -> bool:
        return getattr(server, 'restorable', True) and api.has(
            request, tabs.TRANSFERS.feature, tabs.TRANSFERS.version)


class CallOffLink(tables.Link):
    name = 'call_off'
    verbose_name = _('Call Off Transfer')
    url = tabs.url_name('call_off')
    rules = (rules.CANCEL,)
    tab = tabs.TRANSFERS

    def applies(self, request: http.HttpRequest, transfer: ty.Any) -> bool:
        return bool(transfer.status == 'preparing')


class TransfersTable(tables.MarkerTable):
    servers = horizon_tables.WrappingColumn(
        _servers, verbose_name=_('Instances'), link=tabs.url_name('transfer'))
    source = tables.project_column(
        'from_project_id', verbose_name=_('From Project'))
    project = tables.project_column(verbose_name=_('To Project'))
    user = base_tables.Column(
        lambda request, transfer: names.user(request, transfer.user_id),
        verbose_name=_('To User'))
    status = horizon_tables.WrappingColumn(_status, verbose_name=_('Status'))
    created_at = tables.time_column('created_at', _('Started At'))

    class Meta:
        name = 'lifecycle_transfers'
        verbose_name = _('Transfers')
        no_data_message = _(
            'No transfer is on record. Start one from an orphaned instance, '
            'or from the trash.')
        table_actions = (tables.filter_by(
            ('server_id', _('Instance ID =')), ('status', _('Status ='))),)
        row_actions = (CallOffLink,)


class Transfers(pages.Page):
    tab = tabs.TRANSFERS
    table_class = TransfersTable
    failure = _('Unable to list the transfers.')

    def load_rows(self) -> list[api.Item]:
        found = self.table.load_page(self.failure, 'transfers', 'transfers')
        self.is_changing = any(map(_is_open, found))
        return list(found)


def _in_words(items: list[rest.Json]) -> list[rest.Json]:
    return [{**each, 'kind': kinds.name(each['kind']), 'number': number}
            for number, each in enumerate(items)]


class ChangesTable(tables.Table):
    kind = horizon_tables.Column('kind', verbose_name=_('Kind'))
    id = horizon_tables.WrappingColumn('id', verbose_name=_('ID'))
    detail = horizon_tables.WrappingColumn('detail', verbose_name=_('Change'))

    def get_object_id(self, change: api.Item) -> str:
        return str(change.number)

    class Meta:
        name = 'lifecycle_changes'
        verbose_name = _('Changes')
        hidden_title = False
        pagination_param = 'page'


class Transfer(pages.DetailPage):
    tab = tabs.TRANSFERS
    table_class = ChangesTable
    list_class = TransfersTable
    failure = _('Unable to show the transfer.')

    def read_subject(self, subject_id: str) -> rest.Json:
        return dict(
            self.client.get(rest.path('transfers', subject_id))['transfer'])

    def parts(self) -> list[rest.Json]:
        self.is_changing = _is_open(self.subject)
        self.warnings += self.subject.warnings
        return _in_words(self.subject.changes)

    def title(self) -> str:
        return str(_('Transfer of %s') % _servers(self.subject))

    def facts(self) -> pages.Facts:
        request, transfer = self.request, self.subject
        return [
            (_('ID'), transfer.id),
            (_('Status'), _status(transfer)),
            (_('From Project'),
             names.project(request, transfer.from_project_id)),
            (_('To Project'), names.project(request, transfer.project_id)),
            (_('To User'), names.user(request, transfer.user_id)),
            (_('Started'), tables.when(
                request, transfer.created_at, transfer.requested_by)),
        ]


def recipient_fields(
    request: http.HttpRequest, needs_project: bool,
) -> dict[str, forms.Field]:
    return {
        'project_id': fields.Owner(
            request, 'projects', label=_('New Project'),
            required=needs_project, help_text='' if needs_project else _(
                'Leave it empty to change only the user.')),
        'user_id': fields.Owner(request, 'users', label=_('New User')),
        'network_id': forms.CharField(
            label=_('Network ID'), required=False, max_length=255,
            help_text=_('For ports whose own network the new project cannot '
                        'use. They get new addresses.'))}


class Start(planned.Dialog):
    body_template = 'lifecycle/admin/_transfer.html'
    home = tabs.url_name('transfers')
    plans_at_once = False
    _transfer_id: str | None = None

    def load(self) -> None:
        self.page_title = self.submit_label = TransferAction.action_present(
            len(self.ids))

    def get_fields(self) -> dict[str, forms.Field]:
        return recipient_fields(self.request, needs_project=False)

    def _call(self, options: rest.Json) -> api.Item:
        first, *others = self.ids
        return api.Item(**self.client.post(
            rest.path('servers', first, 'action'),
            {'transfer': {**options, 'with_servers': others}})['transfer'])

    def dry_run(self, options: rest.Json) -> api.Item:
        plan = self._call({**options, 'dry_run': True})
        plan.groups = [
            (name, _in_words(items)) for name, items in (
                (_('In the way'), plan.blockers), (_('Changes'), plan.changes))
            if items]
        return plan

    def is_feasible(self) -> bool:
        return not self.plan.blockers

    def carry_out(self, options: rest.Json) -> None:
        self._transfer_id = self._call(options).id

    def get_success_url(self) -> str:
        if self._transfer_id:
            return tabs.url('transfer', self._transfer_id)
        return super().get_success_url()


class CallOff(dialogs.Dialog):
    body_template = 'lifecycle/admin/_call_off.html'
    page_title = submit_label = _('Call Off Transfer')
    cancel_label = _('Let It Go On')
    home = tabs.url_name('transfers')

    def submit(self, data: dict[str, ty.Any]) -> None:
        api.client(self.request).delete(rest.path('transfers', self.ids[0]))
        messages.success(self.request, _('The transfer is being undone.'))
