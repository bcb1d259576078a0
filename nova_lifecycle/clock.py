# SPDX-License-Identifier: Apache-2.0
"""The one clock, and the one way to write a time.

Times are naive UTC in whole seconds, which is all that MySQL stores.
"""

import datetime

from oslo_utils import timeutils


def now() -> datetime.datetime:
    return normalize(timeutils.utcnow())


def after(seconds: int) -> datetime.datetime:
    return now() + datetime.timedelta(seconds=seconds)


def normalize(moment: datetime.datetime) -> datetime.datetime:
    return timeutils.normalize_time(moment).replace(microsecond=0)


def to_text(moment: datetime.datetime) -> str:
    return normalize(moment).isoformat() + 'Z'


def optional_text(moment: datetime.datetime | None) -> str | None:
    return to_text(moment) if moment else None


def from_text(text: str | None) -> datetime.datetime | None:
    """Read a time that we stored; None if it is missing or damaged."""
    try:
        return normalize(datetime.datetime.fromisoformat(text or ''))
    except (ValueError, OverflowError):
        return None
