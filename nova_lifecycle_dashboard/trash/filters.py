# SPDX-License-Identifier: Apache-2.0
"""The filter above the trash."""

import datetime

from django.core import exceptions as django_exceptions
from django import forms
from django import http
from django.utils import timezone
from django.utils.translation import gettext_lazy as _
from horizon import tables
from osc_lib import exceptions

from nova_lifecycle.osc import client as rest
from nova_lifecycle.osc import values
from nova_lifecycle_dashboard import names
from nova_lifecycle_dashboard import times
from nova_lifecycle_dashboard.trash import entries

_TIME_HINT = _('A date or a time in your zone, such as 2027-01-31 18:00')


class TrashFilter(tables.FilterAction):
    filter_type = 'server'
    filter_choices = (
        ('name', _('Instance Name Contains'), True),
        ('id', _('Instance ID ='), True),
        ('deleted_by', _('Deleted By ='), True, _('A name or an ID')),
        ('deleted_since', _('Deleted Since'), True, _TIME_HINT),
        ('deleted_before', _('Deleted Before'), True, _TIME_HINT),
    )


def moment(request: http.HttpRequest, text: str) -> str:
    # Only with the year first: 02/03 is two different days.
    field = forms.DateTimeField(input_formats=['%Y-%m-%d %H:%M'])
    try:
        with timezone.override(times.zone(request)):
            when: datetime.datetime = field.clean(' '.join(text.split()))
        return values.format_moment(when)
    except (django_exceptions.ValidationError, OverflowError):
        raise exceptions.CommandError(_(
            '"%s" is not a time in your zone. Give the year first, as in '
            '2027-01-31 or 2027-01-31 18:00.') % text)


def read(
    request: http.HttpRequest, chosen: dict[str, str], **scope: object,
) -> list[rest.Json]:
    """:param chosen: as a view's ``get_filters`` gives it."""
    for key in chosen.keys() & {'deleted_since', 'deleted_before'}:
        scope[key] = moment(request, chosen[key])
    if 'deleted_by' in chosen:
        scope['deleted_by'] = names.user_id(request, chosen['deleted_by'])
    part = chosen.get('name', '').casefold()
    return [
        entry for entry in entries.newest_first(request, **scope)
        if part in (entry['name'] or '').casefold() and
        chosen.get('id', '').lower() in ('', entry['id'])]
