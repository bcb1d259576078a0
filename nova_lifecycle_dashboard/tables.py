# SPDX-License-Identifier: Apache-2.0
"""Tables that own up to a failure, and actions that open a dialog."""

from collections import abc
import copy
import typing as ty
from urllib import parse

from django import http
from django import shortcuts
from django import urls
from django.utils import html
from django.utils.translation import gettext as _
from horizon import tables
from horizon.utils import functions

from nova_lifecycle.osc import client as rest
from nova_lifecycle_dashboard import api
from nova_lifecycle_dashboard import errors
from nova_lifecycle_dashboard import policy

#: A column's ``attrs``, for cells that ``times.cell`` made.
SORT_BY_TIME = {'data-type': 'timesince'}


class Column(tables.WrappingColumn):
    """Its function gets the request, and then the row."""

    def get_raw_data(self, datum: ty.Any) -> ty.Any:
        return self.transform(self.table.request, datum)


class StatusColumn(tables.WrappingColumn):
    """Horizon polls a row until ``is_settled``, whatever its cell says."""

    def __init__(
        self, transform: ty.Any, is_settled: abc.Callable[[ty.Any], bool],
        **options: ty.Any,
    ) -> None:
        super().__init__(
            lambda datum: is_settled(datum) or None, status=True, **options)
        self._describe = transform

    def get_data(self, datum: ty.Any) -> ty.Any:
        return self._describe(datum)


class Table(tables.DataTable):
    """Give it its rows with ``load``.

    It is paged here, as the API's lists can't be read backwards. Give it a
    ``Meta.pagination_param`` of its own if a page has several.
    """

    #: Shown in place of rows: why there are none.
    failure: str | None = None
    page = 1
    _has_next = False

    def __init__(self, *args: ty.Any, **kwargs: ty.Any) -> None:
        # Horizon shares a table's actions between requests, and so threads.
        shared = vars(type(self))['base_actions']
        self.base_actions = {
            name: action if action is self._meta._filter_action
            else copy.copy(action) for name, action in shared.items()}
        super().__init__(*args, **kwargs)

    def load(
        self, what: str, read: abc.Callable[[], abc.Sequence[rest.Json]],
    ) -> list[api.Item]:
        """Return the rows of the page that was asked for.

        :param what: what to say if ``read`` fails, as a whole sentence.
        """
        try:
            items = read()
        except api.FAILURES as error:
            self.failure = errors.sentence(what, error)
            return []
        size = max(functions.get_page_size(self.request), 1)
        last = max((len(items) + size - 1) // size, 1)
        asked = self.request.GET.get(self._meta.pagination_param, '')
        if asked.isdecimal() and len(asked) < 10:
            self.page = min(max(int(asked), 1), last)
        self._has_next = self.page < last
        return [api.Item(**item)
                for item in items[(self.page - 1) * size:self.page * size]]

    def get_empty_message(self) -> str:
        if not self.failure:
            return self.get_message_for_none()
        return str(html.format_html(
            '<div class="alert alert-danger" role="alert">{}</div>',
            self.failure))

    def get_message_for_none(self) -> str:
        return str(super().get_empty_message())

    def css_classes(self) -> str:
        return 'lifecycle'

    def has_prev_data(self) -> bool:
        return self.page > 1

    def has_more_data(self) -> bool:
        return self._has_next

    def _query_for(self, page: int) -> str:
        query = self.request.GET.copy()
        query[self._meta.pagination_param] = page
        return str(query.urlencode())

    def get_prev_pagination_string(self) -> str:
        return self._query_for(self.page - 1)

    def get_pagination_string(self) -> str:
        return self._query_for(self.page + 1)


def project_of(datum: ty.Any) -> str | None:
    return getattr(datum, 'tenant_id', None) or getattr(
        datum, 'project_id', None)


class _Guarded:
    #: Rules of the compute service, all of which the user must pass.
    rules: abc.Sequence[str] = ()

    def allowed(self, request: http.HttpRequest, datum: ty.Any = None) -> bool:
        return policy.allows(request, self.rules, project_of(datum)) and (
            self.applies(request, datum))

    def applies(self, request: http.HttpRequest, datum: ty.Any) -> bool:
        """:param datum: the row; None for the button above the table."""
        return True


def dialog_url(
    request: http.HttpRequest, name: str, ids: abc.Iterable[str] = (),
    back: str | None = None,
) -> str:
    """The address of a ``dialogs.Dialog``.

    :param back: where it ends; by default the page that has the link.
    """
    if back is None:
        query = request.GET.copy()
        for key in ('action', 'table', 'obj_id'):  # Of a row's update.
            query.pop(key, None)
        back = f'{request.path}?{query.urlencode()}'.rstrip('?')
    asked = {'ids': ','.join(ids), 'next': back}
    return f'{urls.reverse(name)}?' + parse.urlencode(
        {key: value for key, value in asked.items() if value})


class DialogLink(_Guarded, tables.LinkAction):
    """Opens the dialog named by ``url``, for one row or for none."""

    classes = ('ajax-modal', 'lifecycle-opener')

    def allowed(self, request: http.HttpRequest, datum: ty.Any = None) -> bool:
        # In a stock table, ``self.table`` may be that of another thread.
        self.request = request
        return super().allowed(request, datum)

    def get_link_url(self, datum: ty.Any = None) -> str:
        return dialog_url(
            self.request, self.url,
            [self.table.get_object_id(datum)] if datum else ())


class OpensDialog:
    """Makes a BatchAction open a dialog for the selection, or for its row."""

    url: str
    table: tables.DataTable
    datum: ty.Any
    has_dialog = True

    def get_default_attrs(self) -> dict[str, str]:
        attrs = dict(super().get_default_attrs())  # type: ignore[misc]
        if self.has_dialog:
            attrs['data-lifecycle-dialog'] = urls.reverse(self.url)
            if self.datum:
                attrs['data-ids'] = self.table.get_object_id(self.datum)
        return attrs


class DialogAction(_Guarded, OpensDialog, tables.BatchAction):
    """Define ``action_present``. The dialog does the work, and reports it."""

    def action_past(self, count: int) -> str:
        return _('Done')

    def handle(
        self, table: tables.DataTable, request: http.HttpRequest,
        obj_ids: list[str],
    ) -> http.HttpResponse:
        """Reached without the script: show the dialog as a page."""
        return shortcuts.redirect(dialog_url(request, self.url, obj_ids))
