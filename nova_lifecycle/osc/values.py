# SPDX-License-Identifier: Apache-2.0
"""Durations, times and counts as people type them (argparse types).

These decide when data is destroyed, so a value that could mean two things is
refused, not guessed at.
"""

import argparse
import datetime
import decimal
import logging
import math
import re
import unicodedata

LOG = logging.getLogger(__name__)

_DAY = 24 * 3600
MAX_DURATION_DAYS = 36500
_MAX_TEXT_LENGTH = 100

_UNITS = {
    name: seconds
    for seconds, names in (
        (1, 's sec secs second seconds'),
        (60, 'm min mins minute minutes'),
        (3600, 'h hr hrs hour hours'),
        (_DAY, 'd day days'),
        (7 * _DAY, 'w wk wks week weeks'),
    )
    for name in names.split()
}
_TERM = re.compile(
    r'(?P<number>[0-9]+(?:\.[0-9]+)?) ?(?P<unit>[A-Za-z]+)'
    r'(?:,? (?:and )?(?=[0-9]))?')
_DURATION_HINT = (
    'give a number and a unit (s, m, h, d or w), such as 7d, 36h or 1d12h')
_TIME_HINT = (
    'give the year first, such as 2027-01-31T18:00Z or '
    '"2027-01-31 18:00+01:00"')
# Control characters, and those that break a line or turn it round.
_UNPRINTABLE = re.compile(
    r'[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]')


def printable(text: str) -> str:
    """Someone else's text, made unable to drive a terminal."""
    return _UNPRINTABLE.sub(lambda match: ascii(match[0])[1:-1], text)


def not_blank(text: str) -> str:
    """Refuse what an unset shell variable leaves."""
    if not text.strip():
        raise argparse.ArgumentTypeError('the value is empty')
    return text


def _tidy(text: str) -> str:
    """Undo what pasting adds: odd spaces and full-width characters."""
    if len(text) > _MAX_TEXT_LENGTH:
        raise argparse.ArgumentTypeError(
            f'the value is longer than {_MAX_TEXT_LENGTH} characters')
    return ' '.join(unicodedata.normalize('NFKC', text).split())


def duration(text: str) -> int:
    """Seconds, rounded up, from ``7d``, ``1.5h`` or ``1 day, 12 hours``."""
    def refusal(why: str) -> Exception:
        return argparse.ArgumentTypeError(f'invalid duration {text!r}: {why}')

    rest = _tidy(text)
    if rest == '0':
        return 0
    terms: dict[int, decimal.Decimal] = {}
    while rest or not terms:
        term = _TERM.match(rest)
        if not term or term['unit'].lower() not in _UNITS:
            raise refusal(_DURATION_HINT)
        if term['unit'] == 'M':
            raise refusal(
                'M could be minutes or months; use min, or count in days')
        if re.fullmatch(r'[1-9][0-9]{0,2}\.[0-9]{3}', term['number']):
            raise refusal(
                f'the dot in {term["number"]} could mark thousands; leave it '
                'out, or use a smaller unit')
        unit = _UNITS[term['unit'].lower()]
        if terms and unit >= min(terms):
            raise refusal('give each unit once, the largest first')
        terms[unit] = decimal.Decimal(term['number'])
        rest = rest[term.end():]
    seconds = math.ceil(sum(unit * number for unit, number in terms.items()))
    if seconds > MAX_DURATION_DAYS * _DAY:
        raise refusal(f'the most is {MAX_DURATION_DAYS}d')
    return seconds


def format_duration(seconds: int) -> str:
    """The short form, which :func:`duration` reads back."""
    terms = []
    for name in 'dhms':
        number, seconds = divmod(seconds, _UNITS[name])
        if number:
            terms.append(f'{number}{name}')
    return ''.join(terms) or '0s'


def moment(text: str) -> datetime.datetime:
    """An ISO 8601 date or time, in UTC."""
    tidy = re.sub(r' ?(UTC|GMT|Z)$', 'Z', _tidy(text).upper())
    tidy = re.sub(r' (?=[+-][0-9:]+$)', '', tidy)
    # fromisoformat() takes any character for the T, so it would read the
    # zone of "2027-01-31+01:00" as one o'clock.
    shape = re.fullmatch(r'[0-9]{4}-[0-9]{2}-[0-9]{2}([T ].+)?', tidy)
    try:
        if not shape:
            raise ValueError(_TIME_HINT)
        when = datetime.datetime.fromisoformat(tidy)
        if when.tzinfo is None:
            when = when.replace(tzinfo=datetime.UTC)
            LOG.warning(
                '%r has no time zone: taken as %s', text, format_moment(when))
        return when.astimezone(datetime.UTC)
    except (ValueError, OverflowError) as error:
        why = _TIME_HINT if 'isoformat' in str(error) else error
        raise argparse.ArgumentTypeError(f'invalid time {text!r}: {why}')


def past_moment(text: str) -> datetime.datetime:
    """A time, or a duration that counts back from now."""
    if re.match(r'[0-9]+[-/:]', _tidy(text)):
        return moment(text)
    ago = datetime.timedelta(seconds=duration(text))
    return (datetime.datetime.now(datetime.UTC) - ago).replace(microsecond=0)


def format_moment(when: datetime.datetime) -> str:
    return when.astimezone(datetime.UTC).strftime('%Y-%m-%dT%H:%M:%SZ')


def count(text: str) -> int:
    """A whole number, 0 or more."""
    tidy = _tidy(text)
    if not re.fullmatch(r'[0-9]+', tidy):
        raise argparse.ArgumentTypeError(
            f'invalid number {text!r}: give a whole number, in digits alone')
    return int(tidy)


def positive_count(text: str) -> int:
    number = count(text)
    if number < 1:
        raise argparse.ArgumentTypeError('the number must be 1 or more')
    return number
