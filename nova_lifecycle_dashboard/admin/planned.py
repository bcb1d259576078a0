# SPDX-License-Identifier: Apache-2.0
"""Dialogs that do nothing until they have shown a dry run of it."""

import hashlib
import json
import typing as ty

from django import forms
from django import http
from django.utils.translation import gettext_lazy as _

from nova_lifecycle.osc import client as rest
from nova_lifecycle_dashboard import api
from nova_lifecycle_dashboard import dialogs
from nova_lifecycle_dashboard import errors


def options_of(data: dict[str, ty.Any]) -> rest.Json:
    """A form's own values, but for those that are empty or False."""
    return {key: value for key, value in data.items()
            if key not in ('ids', 'next') and value is not False and
            value not in (None, '')}


class Dialog(dialogs.Dialog):
    """Define ``dry_run`` and ``carry_out``.

    The form carries a digest of the options whose plan it shows. Submitted
    with any others, it makes a dry run of those, and comes back.
    """

    #: Whether there is a plan before anything has been filled in.
    plans_at_once = True
    #: The result of ``dry_run``, or why there is none.
    plan: ty.Any = None
    plan_failure: str | None = None
    dry_run_label = _('Dry Run')
    #: The form's values that ``plan`` is for.
    options: rest.Json | None = None
    planned = ''

    @property
    def client(self) -> rest.Client:
        return api.client(self.request)

    def dry_run(self, options: rest.Json) -> ty.Any:
        raise NotImplementedError

    def carry_out(self, options: rest.Json) -> None:
        raise NotImplementedError

    def is_feasible(self) -> bool:
        """Whether ``plan`` may be carried out."""
        return True

    def _digest(self, options: rest.Json) -> str:
        return hashlib.sha256(json.dumps(
            [self.ids, options], sort_keys=True).encode()).hexdigest()

    def get(self, *args: ty.Any, **kwargs: ty.Any) -> http.HttpResponse:
        if self.plans_at_once:
            self.options = {}
        return super().get(*args, **kwargs)

    def form_valid(self, form: forms.Form) -> http.HttpResponse:
        self.options = options_of(form.cleaned_data)
        if self.request.POST.get('planned') != self._digest(self.options):
            return self.form_invalid(form)
        return super().form_valid(form)

    def submit(self, data: dict[str, ty.Any]) -> None:
        self.carry_out(options_of(data))

    def get_context_data(self, **kwargs: ty.Any) -> dict[str, ty.Any]:
        if self.options is not None:
            try:
                self.plan = self.dry_run(self.options)
            except api.FAILURES as error:
                self.plan_failure = errors.reason(error)
            else:
                if self.is_feasible():
                    self.planned = self._digest(self.options)
        return super().get_context_data(**kwargs)
