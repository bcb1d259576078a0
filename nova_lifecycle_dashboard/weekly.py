# SPDX-License-Identifier: Apache-2.0
"""Between cron expressions and a time of day on some days of the week."""

from collections import abc
import re
import unicodedata

DAYS = ('mon', 'tue', 'wed', 'thu', 'fri', 'sat', 'sun')

_TIME = re.compile(r'([01]?[0-9]|2[0-3]) ?: ?([0-5][0-9])')
_CRON = re.compile(r'([0-5]?[0-9]) ([01]?[0-9]|2[0-3]) \* \* (\S+)')
# Cron's week starts on Sunday, which is 7 as well.
_NUMBERS = {
    **{day: number % 7 for number, day in enumerate(DAYS, 1)},
    **{str(number): number for number in range(8)}}


def tidy(typed: str) -> str:
    return ' '.join(unicodedata.normalize('NFKC', typed).split())


def is_time(typed: str) -> bool:
    return bool(_TIME.fullmatch(typed))


def to_cron(time: str, days: abc.Collection[str]) -> str:
    hour, minute = map(int, time.split(':'))
    chosen = [day for day in DAYS if day in days]
    return f'{minute} {hour} * * ' + (
        '*' if len(chosen) == len(DAYS) else ','.join(chosen))


def from_cron(expression: str) -> tuple[str, tuple[str, ...]] | None:
    """The time and the days; None if it says more than those can."""
    match = _CRON.fullmatch(tidy(expression).lower())
    if not match:
        return None
    days: set[str] = set()
    for part in ('1-7' if match[3] == '*' else match[3]).split(','):
        first, _dash, last = part.partition('-')
        start, end = _NUMBERS.get(first), _NUMBERS.get(last or first)
        if start is None or end is None or start > end:
            return None
        days.update(DAYS[number - 1] for number in range(start, end + 1))
    return (f'{int(match[2]):02}:{int(match[1]):02}',
            tuple(day for day in DAYS if day in days))
