# SPDX-License-Identifier: Apache-2.0
"""When a schedule's times are. Pure, and in naive UTC."""

from collections import abc
import dataclasses
import datetime
import difflib
import functools
import heapq
import itertools
import typing as ty
import zoneinfo

import cronsim

from nova_lifecycle import exceptions

STOP, START = ACTIONS = ('stop', 'start')

_FORM = ('It takes five fields: minute, hour, day of the month, month and '
         'day of the week, such as "0 19 * * mon-fri".')
# The latest time is most often recent, and a schedule may have one a minute.
_LOOK_BACK = tuple(datetime.timedelta(hours=each) for each in (1, 24, 24 * 32))
_TIMES_COMPARED = 200
_RETRY_BOUNDS = 30, 300


class Time(ty.NamedTuple):
    at: datetime.datetime
    action: str


@dataclasses.dataclass(frozen=True)
class Times:
    stop: str | None
    start: str | None
    timezone: str

    def _of(
        self, action: str, after: datetime.datetime,
    ) -> abc.Iterator[Time]:
        local = after.replace(tzinfo=datetime.UTC).astimezone(
            zoneinfo.ZoneInfo(self.timezone))
        for each in cronsim.CronSim(getattr(self, action), local):
            at = each.astimezone(datetime.UTC).replace(tzinfo=None)
            # In an hour that comes twice, a time counts only the first time.
            if at > after:
                after = at
                yield Time(at, action)

    def after(self, moment: datetime.datetime) -> abc.Iterator[Time]:
        """Yield the times in order. At a tie the start is last, and wins."""
        return heapq.merge(
            *(self._of(each, moment) for each in ACTIONS
              if getattr(self, each)), key=lambda time: time.at)

    def latest(
        self, since: datetime.datetime, now: datetime.datetime,
    ) -> Time | None:
        """Return the last time that has come after ``since``."""
        starts = {since, *(max(since, now - span) for span in _LOOK_BACK)}
        for start in sorted(starts, reverse=True):
            if passed := list(itertools.takewhile(
                    lambda time: time.at <= now, self.after(start))):
                return passed[-1]
        return None


@functools.cache
def _zones() -> dict[str, str]:
    # "localtime" is each machine's own, and would differ between services.
    return {name.lower(): name for name in zoneinfo.available_timezones()
            if name != 'localtime'}


def _zone(text: str | None) -> str:
    typed = '_'.join((text or 'UTC').lower().split())
    if typed in _zones():
        return _zones()[typed]
    close = [name for key, name in _zones().items()
             if key.endswith(f'/{typed}')] or [
        _zones()[key] for key in difflib.get_close_matches(typed, _zones())]
    raise exceptions.BadRequest(
        f'timezone {text!r} is not known. Give a name from the IANA database, '
        f'such as {min(close, default="Europe/Paris")}.')


def _expression(
    action: str, text: str | None, now: datetime.datetime,
) -> str | None:
    if text is None:
        return None
    expression = ' '.join(text.split())
    try:
        if len(expression.split()) != 5:
            raise cronsim.CronSimError('Wrong number of fields')
        if not expression.isascii() or not any(
                cronsim.CronSim(expression, now)):
            raise cronsim.CronSimError('No such time ever comes')
    except cronsim.CronSimError as error:
        raise exceptions.BadRequest(
            f'{action} {text!r} is not a cron expression. {error}. {_FORM}',
        ) from error
    return expression


def parse(
    typed: abc.Mapping[str, str | None], now: datetime.datetime,
) -> Times:
    times = Times(_expression(STOP, typed.get(STOP), now),
                  _expression(START, typed.get(START), now),
                  _zone(typed.get('timezone')))
    if not (times.stop or times.start):
        raise exceptions.BadRequest(
            'A schedule needs stop, start or both. To remove one, set it to '
            'null ("openstack server schedule unset").')
    for first, second in itertools.pairwise(
            itertools.islice(times.after(now), _TIMES_COMPARED)):
        if first.at == second.at:
            raise exceptions.BadRequest(
                f'stop {times.stop!r} and start {times.start!r} both fall at '
                f'{first.at:%Y-%m-%d %H:%M} UTC. Change one of them.')
    return times


def retry_delay(waited: datetime.timedelta) -> int:
    """Return seconds: often at first, but not so as to flood the log."""
    least, most = _RETRY_BOUNDS
    return min(max(least, int(waited.total_seconds()) // 10), most)
