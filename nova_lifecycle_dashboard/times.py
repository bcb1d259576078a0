# SPDX-License-Identifier: Apache-2.0
"""Times in the user's zone, and lengths of time, in the user's language."""

import datetime
import zoneinfo

from django import http
from django.utils import formats
from django.utils import html
from django.utils import timesince
from django.utils.translation import gettext as _
from django.utils.translation import ngettext
from horizon.utils import functions


def zone(request: http.HttpRequest) -> datetime.tzinfo:
    # Horizon activates it for pages only. A dialog, a tab or a row would get
    # the zone of whoever the thread served last.
    try:
        return zoneinfo.ZoneInfo(functions.get_timezone(request))
    except (zoneinfo.ZoneInfoNotFoundError, ValueError, OSError):
        return datetime.UTC


def parse(when: str | datetime.datetime) -> datetime.datetime:
    """:param when: a time as the API gives it."""
    if isinstance(when, str):
        return datetime.datetime.fromisoformat(when)
    return when


def text(request: http.HttpRequest, when: str | datetime.datetime) -> str:
    local = parse(when).astimezone(zone(request))
    return f'{formats.date_format(local, "DATETIME_FORMAT")} {local.tzname()}'


def cell(request: http.HttpRequest, when: str | None) -> str | None:
    """For a column with ``attrs=tables.SORT_BY_TIME``."""
    if not when:
        return None
    return str(sortable(when, text(request, when)))


def sortable(when: str, shown: str) -> str:
    return html.format_html(
        '<span data-seconds="{}">{}</span>', int(parse(when).timestamp()),
        shown)


def length(seconds: float) -> str:
    """Such as "1 day, 2 hours", rounded down."""
    if seconds < 60:
        return ngettext(
            '%d second', '%d seconds', int(seconds)) % int(seconds)
    # Django counts in calendar months, which would turn 30 days into weeks.
    days, hours = divmod(int(seconds) // 3600, 24)
    if days >= 7:
        parts = [ngettext('%d day', '%d days', days) % days]
        if hours:
            parts.append(ngettext('%d hour', '%d hours', hours) % hours)
        return _(', ').join(parts)
    start = datetime.datetime(2000, 1, 1, tzinfo=datetime.UTC)
    return str(timesince.timesince(
        start, start + datetime.timedelta(seconds=seconds)))
