# SPDX-License-Identifier: Apache-2.0
"""What the panel's tables share: filters, paging by marker, and cells."""

from collections import abc
import typing as ty

from django import http
from django.utils import html
from django.utils.translation import gettext_lazy as _
from horizon import tables as horizon_tables
from horizon.utils import functions

from nova_lifecycle.osc import client as rest
from nova_lifecycle_dashboard.admin import tabs
from nova_lifecycle_dashboard import api
from nova_lifecycle_dashboard import errors
from nova_lifecycle_dashboard import names
from nova_lifecycle_dashboard import tables
from nova_lifecycle_dashboard import times

#: How many pages Prev can go back, before it goes to the first.
_MAX_MARKERS = 20


class Filter(horizon_tables.FilterAction):
    filter_type = 'server'


def filter_by(*choices: tuple[str, str]) -> type[Filter]:
    """:param choices: each a column's name, and its label in the filter."""
    return type('Filter', (Filter,), {'filter_choices': tuple(
        (*choice, True) for choice in choices)})


class Table(tables.Table):
    #: What it says in place of its usual words for no rows.
    explanation: str | None = None

    def chosen(self) -> tuple[str, str]:
        """The filter's field and text; both empty if there is none."""
        if self._meta._filter_action:
            field, text = self.get_filter_field(), self.get_filter_string()
            if text.strip() and self._meta._filter_action.is_api_filter(field):
                return field, text.strip()
        return '', ''

    def matching(self, rows: list[rest.Json]) -> list[rest.Json]:
        """The rows that show the filter's text in its column, or have it."""
        field, text = self.chosen()
        if not field:
            return rows
        column, text = self.columns[field], text.casefold()

        def matches(row: rest.Json) -> bool:
            shown = column.get_raw_data(api.Item(**row))
            return text == row.get(field) or text in str(
                getattr(shown, 'plain', shown) or '').casefold()

        return list(filter(matches, rows))

    def get_message_for_none(self) -> str:
        if self.explanation:
            return self.explanation
        if any(self.chosen()):
            return _('Nothing matches the filter.')
        return super().get_message_for_none()


class MarkerTable(Table):
    """For lists with large rows: it reads one page, and the API filters."""

    def load_page(
        self, what: str, resource: str, key: str,
    ) -> list[api.Item]:
        asked = self.request.GET.get(self._meta.pagination_param, '')
        self._markers = list(filter(None, asked.split(',')))
        field, text = self.chosen()
        self.reply: rest.Json = {}
        try:
            self.reply = api.client(self.request).get(
                rest.path(resource),
                limit=max(functions.get_page_size(self.request), 1),
                marker=self._markers[-1] if self._markers else None,
                **({field: text.lower() if field == 'status' else text}
                   if field else {}))
        except api.FAILURES as error:
            self.failure = errors.sentence(what, error)
            return []
        self._has_next = bool(self.reply.get(f'{key}_links'))
        return [api.Item(**row) for row in self.reply[key]]

    def has_prev_data(self) -> bool:
        return bool(self._markers)

    def _query_after(self, markers: list[str]) -> str:
        query = self.request.GET.copy()
        query[self._meta.pagination_param] = ','.join(markers[-_MAX_MARKERS:])
        return str(query.urlencode())

    def get_prev_pagination_string(self) -> str:
        return self._query_after(self._markers[:-1])

    def get_pagination_string(self) -> str:
        return self._query_after([*self._markers, self.data[-1].id])


class Noted:
    """A cell's text, with smaller notes under it that filters pass over."""

    def __init__(self, plain: str, *notes: ty.Any, style: str = '') -> None:
        """:param style: one of Bootstrap's, such as ``danger``."""
        self.plain, self._notes, self._style = plain, notes, style

    def __html__(self) -> str:
        return str(html.format_html(
            '<span class="{}">{}</span>{}',
            self._style and f'text-{self._style} lifecycle-notable',
            self.plain, html.format_html_join(
                '', '<small class="lifecycle-note">{}</small>',
                zip(filter(None, self._notes)))))

    __str__ = __html__


def link(url_name: str, subject_id: str, text: str) -> str:
    return str(html.format_html(
        '<a href="{}">{}</a>', tabs.url(url_name, subject_id), text))


def project_column(key: str = 'project_id', **options: ty.Any) -> ty.Any:
    return tables.Column(
        lambda request, row: names.project(request, getattr(row, key)),
        **{'verbose_name': _('Project'), **options})


def time_column(key: str, name: str) -> ty.Any:
    return tables.Column(
        lambda request, row: times.cell(request, getattr(row, key)),
        verbose_name=name, attrs=tables.SORT_BY_TIME)


def when(
    request: http.HttpRequest, at: str | None, user_id: str | None = None,
) -> str | None:
    """The time of a step, and who took it."""
    if not at or not user_id:
        return at and times.text(request, at)
    return str(_('%(time)s, by %(user)s') % {
        'time': times.text(request, at), 'user': names.user(request, user_id)})


def words(known: abc.Mapping[str, str], key: str) -> str:
    """A newer cloud's word is shown as the API gives it."""
    return str(known.get(key, key))


class Link(tables.DialogLink):
    """Shows only where the cloud has the feature of ``tab``."""

    tab: tabs.Tab

    def allowed(self, request: http.HttpRequest, datum: ty.Any = None) -> bool:
        return super().allowed(request, datum) and api.has(
            request, self.tab.feature, self.tab.version)
