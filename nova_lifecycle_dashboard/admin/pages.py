# SPDX-License-Identifier: Apache-2.0
"""Pages with a summary above a table, which update while work goes on."""

from collections import abc
import datetime
import typing as ty

from django import http
from django import shortcuts
from django.utils import decorators
from django.utils.translation import gettext_lazy as _
from django.views.decorators import cache
from horizon import tables as horizon_tables
from horizon.utils import http as http_utils

from nova_lifecycle.osc import client as rest
from nova_lifecycle_dashboard.admin import tabs
from nova_lifecycle_dashboard import api
from nova_lifecycle_dashboard import errors
from nova_lifecycle_dashboard import times

#: The most rows that a page reads, to sort and filter them.
MAX_LISTED = 10_000
_NEAR = datetime.timedelta(minutes=10)

Facts = list[tuple[str, ty.Any]]


def index(request: http.HttpRequest) -> http.HttpResponse:
    return shortcuts.redirect((tabs.offered(request) or tabs.ALL)[0].url)


# Or Back would show an update's fragment in place of the page.
@decorators.method_decorator(cache.never_cache, name='dispatch')
class Page(horizon_tables.DataTableView):
    """Define ``read``, or else ``load_rows``. Templates have it as ``view``.

    A page that ``is_changing`` is asked for again by ``admin-live.js``: one
    request for all its rows, where Horizon would make one for each.
    """

    template_name = 'lifecycle/admin/list.html'
    page_title = '{{ view.tab.name }}'
    tab: tabs.Tab
    summary_template: str | None = None
    #: What to say before the API's reason, as a whole sentence.
    failure: str
    is_changing = False

    def setup(self, *args: ty.Any, **kwargs: ty.Any) -> None:
        super().setup(*args, **kwargs)
        #: Shown in the page: a message would pop up at each update.
        self.warnings: list[str] = []

    @property
    def client(self) -> rest.Client:
        return api.client(self.request)

    def read(self) -> list[rest.Json]:
        """Every row, in order."""
        raise NotImplementedError

    def load_rows(self) -> list[api.Item]:
        return list(self.table.load(
            self.failure, lambda: self.table.matching(self.read())))

    def get_data(self) -> list[api.Item]:
        if api.lacks(self.request, version=self.tab.version):
            self.table.explanation = _('This cloud does not have this.')
            return []
        return self.load_rows()

    def read_all(self, resource: str, key: str) -> list[rest.Json]:
        listing = self.client.list_all(
            rest.path(resource), key, limit=MAX_LISTED)
        if listing.unavailable_cells:
            self.warnings.append(
                _('These cells did not answer, so the list may be '
                  'incomplete: %s.') %
                ', '.join(sorted(listing.unavailable_cells)))
        if len(listing.items) == MAX_LISTED:
            self.warnings.append(
                _('Only the first %d rows were read.') % MAX_LISTED)
        return listing.items

    def extra(
        self, failure: str, resource: abc.Sequence[str], **params: ty.Any,
    ) -> rest.Json | None:
        """Read what the page can do without; if that fails, say so."""
        try:
            return self.client.get(rest.path(*resource), **params)
        except api.FAILURES as error:
            self.warnings.append(errors.sentence(failure, error))
            self.is_changing |= self.is_update()
            return None

    def is_update(self) -> bool:
        return bool(http_utils.is_ajax(self.request))

    def keeps_updating(self) -> bool:
        """An update that fails is tried again."""
        return self.is_changing or (
            self.is_update() and bool(self.table.failure))

    def is_near(self, when: str | None) -> bool:
        """Whether a time has passed, or comes while one might watch."""
        return when is not None and (
            times.parse(when) - self.client.cloud_time() < _NEAR)

    def get_template_names(self) -> list[str]:
        return ['lifecycle/admin/_update.html' if self.is_update()
                else self.template_name]

    def offered_tabs(self) -> list[tabs.Tab]:
        return tabs.offered(self.request)


class DetailPage(Page):
    """The page of one ``subject``, with a table of its parts."""

    template_name = 'lifecycle/admin/detail.html'
    page_title = '{{ view.heading }}'
    #: The table whose row actions it has.
    list_class: type[horizon_tables.DataTable]
    #: Said with the API's reason for a 404, where that is a normal end.
    gone: str | None = None
    subject: ty.Any = None

    def read_subject(self, subject_id: str) -> rest.Json:
        raise NotImplementedError

    def parts(self) -> list[rest.Json]:
        raise NotImplementedError

    def title(self) -> str:
        raise NotImplementedError

    def facts(self) -> Facts:
        raise NotImplementedError

    def read(self) -> list[rest.Json]:
        try:
            self.subject = api.Item(**self.read_subject(self.kwargs['id']))
        except rest.NotFound as error:
            if not self.gone:
                raise
            self.table.explanation = errors.sentence(self.gone, error)
            return []
        return self.parts()

    def heading(self) -> str:
        return self.title() if self.subject else self.kwargs['id']

    def get_context_data(self, **kwargs: ty.Any) -> dict[str, ty.Any]:
        context = super().get_context_data(**kwargs)
        context['custom_breadcrumb'] = [(self.tab.name, self.tab.url)]
        if self.subject:
            context['facts'] = [fact for fact in self.facts() if fact[1]]
            context['actions'] = self.list_class(
                self.request).render_row_actions(self.subject)
        return dict(context)
