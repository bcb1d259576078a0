# SPDX-License-Identifier: Apache-2.0
"""Dialogs that ask the API before they ask the user."""

from collections import abc
import typing as ty

from django import forms as django_forms
from django import http
from django import urls
from django.utils import html
from django.utils import http as http_utils
from django.utils.translation import gettext as _
from django.utils.translation import ngettext
from horizon import forms
from horizon import messages

from nova_lifecycle_dashboard import api
from nova_lifecycle_dashboard import errors

#: The most that can be selected: Horizon's longest page.
MAX_SELECTED = 1000
#: Messages travel in a cookie, so they name no more than this many.
_MAX_NAMED = 5


class Refused(Exception):
    """Its text is shown in the dialog, as a refusal of the API's is."""


class Form(forms.SelfHandlingForm):
    """Carries what the dialog is about, and where it ends."""

    ids = forms.CharField(widget=forms.HiddenInput, required=False)
    next = forms.CharField(widget=forms.HiddenInput, required=False)

    def __init__(
        self, request: http.HttpRequest, dialog: 'Dialog', **kwargs: ty.Any,
    ) -> None:
        super().__init__(request, **kwargs)
        self.dialog = dialog
        self.fields.update(dialog.get_fields())

    def handle(self, request: http.HttpRequest, data: ty.Any) -> bool:
        try:
            self.dialog.submit(data)
        except api.FAILURES as error:
            self.api_error(errors.reason(error))
        except Refused as error:
            self.api_error(str(error))
        return not self.errors


class Dialog(forms.ModalFormView):
    """Define ``load``, ``get_fields`` and ``submit``.

    ``body_template`` extends ``lifecycle/_dialog.html``, and has the dialog
    as ``view``. Horizon renders ``page_title`` as a template, so it must
    never hold a name.
    """

    form_class = Form
    template_name = 'lifecycle/dialog.html'
    body_template = 'lifecycle/_dialog.html'
    #: The name of the URL where it ends, unless ``next`` says otherwise.
    home: str
    #: Whether it opens only for a selection.
    needs_ids = True
    #: Gives the submit button the colour of danger.
    dangerous = False
    #: False leaves only Cancel.
    can_submit = True
    #: Whether it goes on from an item's own page to the list above that.
    ends_on_list = False

    def load(self) -> None:
        """Read what the dialog shows. A failure is shown in its place."""

    def get_fields(self) -> dict[str, django_forms.Field]:
        return {}

    def submit(self, data: dict[str, ty.Any]) -> None:
        """Do it. After a failure the dialog stays, and says why."""
        raise NotImplementedError

    def _asked(self, key: str) -> str:
        return str(self.request.POST.get(key) or self.request.GET.get(key, ''))

    def dispatch(
        self, request: http.HttpRequest, *args: ty.Any, **kwargs: ty.Any,
    ) -> http.HttpResponse:
        self.ids = list(dict.fromkeys(filter(
            None, map(str.strip, self._asked('ids').split(',')))))
        self.ajax_template_name = self.body_template
        try:
            if self.needs_ids and not 0 < len(self.ids) <= MAX_SELECTED:
                raise Refused(
                    _('Select from 1 to %d rows first.') % MAX_SELECTED)
            self.load()
        except api.FAILURES as error:
            return self._refuse(errors.reason(error))
        except Refused as error:
            return self._refuse(str(error))
        # A long selection does not fit in a URL, so it is posted.
        if 'opening' in request.POST:
            return self.get(request, *args, **kwargs)
        return super().dispatch(request, *args, **kwargs)

    def _refuse(self, reason: str) -> http.HttpResponse:
        self.body_template = self.ajax_template_name = (
            'lifecycle/_refusal.html')
        return self.render_to_response(
            self.get_context_data(form=None, reason=reason))

    def get_form_kwargs(self) -> dict[str, ty.Any]:
        kwargs = {'dialog': self, 'initial': {
            'ids': ','.join(self.ids), 'next': self.get_success_url()}}
        if self.request.method == 'POST' and (
                'opening' not in self.request.POST):
            kwargs['data'] = self.request.POST
        return kwargs

    def get_success_url(self) -> str:
        back = self._asked('next')
        if not (back.startswith('/') and
                http_utils.url_has_allowed_host_and_scheme(back, None)):
            return str(urls.reverse(self.home))
        above, found, _rest = back.partition(f'/{"".join(self.ids[:1])}/')
        return f'{above}/' if found and self.ends_on_list else back

    get_cancel_url = get_success_url

    def get_context_data(self, **kwargs: ty.Any) -> dict[str, ty.Any]:
        return {
            **super().get_context_data(**kwargs),
            'submit_url': self.request.path, 'modal_id': 'lifecycle_dialog',
            'form_id': 'lifecycle_form'}


def choice(title: str, explanation: str) -> str:
    """The label of a radio button."""
    return str(html.format_html(
        '{}<span class="lifecycle-explanation">{}</span>', title, explanation))


def label(item: ty.Any) -> str:
    return str(getattr(item, 'name', None) or item.id)


def some_names(items: abc.Sequence[ty.Any]) -> str:
    shown = ', '.join(map(label, items[:_MAX_NAMED]))
    more = len(items) - _MAX_NAMED
    if more <= 0:
        return shown
    return ngettext(
        '%(names)s and %(count)d more', '%(names)s and %(count)d more', more,
    ) % {'names': shown, 'count': more}


def for_each(
    request: http.HttpRequest, items: abc.Sequence[ty.Any],
    call: abc.Callable[[ty.Any], object], failure: str,
) -> list[ty.Any]:
    """Go on past refusals, show their reasons, and return what was done.

    :param failure: a sentence with ``%(name)s``.
    """
    done: list[ty.Any] = []
    failed: list[ty.Any] = []
    for number, item in enumerate(items):
        try:
            call(item)
        except api.FAILURES as error:
            if len(failed) < _MAX_NAMED:
                errors.show(request, failure % {'name': label(item)}, error)
            failed.append(item)
            if errors.is_outage(error):
                if untried := items[number + 1:]:
                    errors.show_text(
                        request, _('Not tried: %s.') % some_names(untried))
                break
        else:
            done.append(item)
    if unnamed := failed[_MAX_NAMED:]:
        errors.show_text(request, failure % {'name': some_names(unnamed)})
    return done


def for_selection(
    request: http.HttpRequest, items: abc.Sequence[ty.Any],
    call: abc.Callable[[ty.Any], object], failure: str,
) -> list[ty.Any]:
    """As ``for_each``, but the refusal of a lone item stays in its dialog."""
    if len(items) != 1:
        return for_each(request, items, call, failure)
    call(items[0])
    return list(items)


def report(
    request: http.HttpRequest, text: str, items: abc.Sequence[ty.Any],
) -> None:
    """:param text: a sentence with ``%s``, for the names."""
    if items:
        messages.success(request, errors.as_message(text % some_names(items)))
