# SPDX-License-Identifier: Apache-2.0
"""The table of the trash."""

import typing as ty

from django import http
from django.utils import html
from django.utils.translation import gettext_lazy as _
from django.utils.translation import ngettext_lazy
from horizon import exceptions
from horizon import tables as horizon_tables

from nova_lifecycle.osc import client as rest
from nova_lifecycle_dashboard import api
from nova_lifecycle_dashboard import dialogs
from nova_lifecycle_dashboard import errors
from nova_lifecycle_dashboard import names
from nova_lifecycle_dashboard import outcomes
from nova_lifecycle_dashboard import policy
from nova_lifecycle_dashboard import tables
from nova_lifecycle_dashboard import times
from nova_lifecycle_dashboard.trash import entries
from nova_lifecycle_dashboard.trash import filters


class Restore(tables.DialogAction):
    name = 'restore'
    icon = 'undo'
    url = 'horizon:project:lifecycle_trash:restore'
    rules = (policy.RESTORE,)

    @staticmethod
    def action_present(count: int) -> str:
        return ngettext_lazy('Restore Instance', 'Restore Instances', count)

    def applies(self, request: http.HttpRequest, entry: ty.Any) -> bool:
        return not entry or (entry.restorable and entry.status != 'restoring')


class Purge(tables.DialogAction):
    name = 'purge'
    icon = 'trash'
    action_type = 'danger'
    url = 'horizon:project:lifecycle_trash:purge'
    rules = (policy.PURGE,)

    @staticmethod
    def action_present(count: int) -> str:
        return ngettext_lazy('Purge Instance', 'Purge Instances', count)

    def applies(self, request: http.HttpRequest, entry: ty.Any) -> bool:
        return not entry or (not entry.held and entry.status != 'restoring')


class UpdateRow(outcomes.Followed, horizon_tables.Row):
    ajax = True

    def get_data(self, request: http.HttpRequest, server_id: str) -> api.Item:
        try:
            entry = entries.one(request, server_id)
        except rest.NotFound:
            raise exceptions.NotFound()  # Horizon then removes the row.
        except api.FAILURES as error:
            errors.show(request, _('Unable to update the trash.'), error)
            raise exceptions.NotAvailable()
        if entry.status == 'trashed':
            outcomes.tell(request, entry)
        return entry


def _time_left(request: http.HttpRequest, entry: api.Item) -> str:
    left = entries.time_left(request, entry)
    if entry.purge_at and not entry.held:
        left = html.format_html(
            '{}<br><small>{}</small>',
            times.sortable(entry.purge_at, left),
            times.text(request, entry.purge_at))
    return left


def _status(entry: api.Item) -> str:
    status = dict(entries.STATUSES).get(entry.status, entry.status)
    notes = [note for note in (
        entry.locked and _('Locked'), entry.purge_error) if note]
    return html.format_html('{}{}', status, html.format_html_join(
        '', '<br><small class="text-warning">{}</small>', zip(notes)))


class TrashTable(tables.Table):
    name = horizon_tables.WrappingColumn(
        dialogs.label, verbose_name=_('Instance Name'),
        link='horizon:project:lifecycle_trash:detail')
    size = horizon_tables.Column(
        entries.size, verbose_name=_('Size'), sortable=False)
    deleted_by = tables.Column(
        lambda request, entry: names.user(request, entry.deleted_by),
        verbose_name=_('Deleted By'), empty_value=_('Unknown'))
    deleted_at = tables.Column(
        lambda request, entry: times.cell(request, entry.deleted_at),
        verbose_name=_('Deleted At'), attrs=tables.SORT_BY_TIME)
    left = tables.Column(
        _time_left, verbose_name=_('Time Left'), attrs=tables.SORT_BY_TIME)
    status = tables.StatusColumn(
        _status, verbose_name=_('Status'),
        is_settled=lambda entry: entry.status == 'trashed')

    #: What an empty table says.
    explanation: str | None = None

    def get_message_for_none(self) -> str:
        return self.explanation or super().get_message_for_none()

    class Meta:
        name = 'trash'
        verbose_name = _('Trash')
        pagination_param = 'page'
        status_columns = ('status',)
        row_class = UpdateRow
        table_actions = (filters.TrashFilter, Restore, Purge)
        row_actions = (Restore, Purge)
