# SPDX-License-Identifier: Apache-2.0
"""Which of a server's hours count. Pure."""

from collections import abc
import datetime
import typing as ty

Span: ty.TypeAlias = tuple[datetime.datetime, datetime.datetime]


def hours_within(period: Span, spans: abc.Iterable[Span]) -> float:
    """Sum the parts of some spans that fall in a period."""
    return sum(
        max((min(end, period[1]) - max(start, period[0])).total_seconds(), 0)
        for start, end in spans) / 3600
