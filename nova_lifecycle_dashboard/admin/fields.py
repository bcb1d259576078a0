# SPDX-License-Identifier: Apache-2.0
"""Form fields for what the command line also takes."""

import argparse
import typing as ty

from django import forms
from django import http
from django.utils import html
from django.utils.translation import gettext_lazy as _

from nova_lifecycle.osc import values
from nova_lifecycle_dashboard import names


class Duration(forms.CharField):
    """Seconds; None if it is left empty."""

    def __init__(self, **options: ty.Any) -> None:
        super().__init__(required=False, **options)
        self.widget.attrs['placeholder'] = _('Such as 7d, 36h or 1d12h')

    def prepare_value(self, value: ty.Any) -> ty.Any:
        if isinstance(value, int):
            return values.format_duration(value)
        return value

    def clean(self, value: ty.Any) -> int | None:
        text = super().clean(value)
        try:
            return values.duration(text) if text else None
        except argparse.ArgumentTypeError as error:
            raise forms.ValidationError(str(error))


class _Suggesting(forms.TextInput):
    suggestions: list[str]

    def render(
        self, name: str, value: ty.Any, attrs: ty.Any = None,
        renderer: ty.Any = None,
    ) -> str:
        attrs = {**(attrs or {}), 'list': f'{name}_names',
                 'autocomplete': 'off'}
        return str(html.format_html(
            '{}<datalist id="{}_names">{}</datalist>',
            super().render(name, value, attrs, renderer), name,
            html.format_html_join(
                '', '<option value="{}">', zip(self.suggestions))))


class Owner(forms.CharField):
    """The ID of a user or a project, from its name or its ID."""

    widget = _Suggesting

    def __init__(
        self, request: http.HttpRequest, kind: str, **options: ty.Any,
    ) -> None:
        """:param kind: ``users`` or ``projects``."""
        super().__init__(max_length=255, **options)
        self._names = names.known(request, kind)
        self.widget.suggestions = sorted(set(self._names.values()))
        self.widget.attrs['placeholder'] = _('A name or an ID')

    def clean(self, value: ty.Any) -> str:
        text: str = super().clean(value)
        ids = sorted(key for key, name in self._names.items() if name == text)
        if text in self._names or not ids:
            return text  # The API says whether there is such an ID.
        if len(ids) > 1:
            raise forms.ValidationError(
                _('Several domains have this name. Give one of the IDs: %s.')
                % ', '.join(ids))
        return ids[0]
