# SPDX-License-Identifier: Apache-2.0
"""Base commands, and the habits that our commands share."""

import argparse
from collections import abc
import functools
import logging
import time
import typing as ty

from osc_lib.command import command
from osc_lib import exceptions

from nova_lifecycle.osc import client
from nova_lifecycle.osc import names
from nova_lifecycle.osc import values

LOG = logging.getLogger(__name__)

POLL_SECONDS = 2.0
DEFAULT_TIMEOUT = '10m'

# What take_action() returns: for a Lister, and for a ShowOne.
Table = tuple[abc.Sequence[str], abc.Iterable[abc.Sequence[ty.Any]]]
Record = tuple[abc.Sequence[str], abc.Iterable[ty.Any]]

# A column of IDs: what they identify, and the column of names beside it.
_NAMED = {
    'Project ID': ('project', 'Project Name'),
    'User ID': ('user', 'User Name'),
    'Deleted By': ('user', 'Deleted By Name'),
}


class Command(command.Command):
    """A command that needs nova-lifecycle on the cloud."""

    def get_parser(self, prog_name: str) -> argparse.ArgumentParser:
        parser = super().get_parser(prog_name)
        self.add_arguments(parser)
        return parser

    def add_arguments(self, parser: argparse.ArgumentParser) -> None:
        pass

    @property
    def api(self) -> client.Client:
        manager: ty.Any = self.app.client_manager
        api: client.Client = manager.lifecycle
        api.require_plugin()
        return api

    @functools.cached_property
    def names(self) -> names.Names:
        return names.Names(self.app.client_manager)

    def say(self, text: str) -> None:
        print(text, file=self.app.stderr, flush=True)

    def ask(self, question: str) -> None:
        """Raise unless the answer is yes."""
        print(f'{question} [y/N] ', end='', file=self.app.stderr, flush=True)
        if self.app.stdin.readline().strip().lower() not in ('y', 'yes'):
            raise exceptions.CommandError(
                'Nothing was changed. Answer "y", or pass --yes.')


def _shown(
    args: argparse.Namespace, row: abc.Iterable[ty.Any],
) -> list[ty.Any]:
    if args.formatter in ('json', 'yaml'):  # They have their own escapes.
        return list(row)
    return [values.printable(cell) if isinstance(cell, str) else cell
            for cell in row]


def shows_added_column(args: argparse.Namespace, heading: str) -> bool:
    """Scripts read ``-f value`` and ``-f csv`` by position, so must ask."""
    asked = {name.strip().lower().replace(' ', '_')
             for name in (*args.columns, *args.sort_columns)}
    return heading.lower().replace(' ', '_') in asked or not (
        args.columns or args.formatter in ('value', 'csv'))


class Lister(Command, command.Lister):
    """Puts names beside the IDs of projects and users."""

    def produce_output(
        self,
        parsed_args: argparse.Namespace,
        column_names: abc.Sequence[str],
        data: abc.Iterable[abc.Sequence[ty.Any]],
    ) -> int:
        headings, rows = list(column_names), [list(row) for row in data]
        for id_heading, (kind, heading) in _NAMED.items():
            if id_heading in headings and shows_added_column(
                    parsed_args, heading):
                at = headings.index(id_heading)
                headings.insert(at + 1, heading)
                for row in rows:
                    row.insert(at + 1, self.names.of(kind, row[at]) or '')
        return super().produce_output(
            parsed_args, headings, [_shown(parsed_args, row) for row in rows])


class ShowOne(Command, command.ShowOne):

    def produce_output(
        self,
        parsed_args: argparse.Namespace,
        column_names: abc.Sequence[str],
        data: abc.Sequence[ty.Any],
    ) -> int:
        return super().produce_output(
            parsed_args, column_names, _shown(parsed_args, data))


def table(
    columns: abc.Mapping[str, str], items: abc.Iterable[client.Json],
) -> Table:
    """Rows for a Lister. ``columns`` maps a heading to an item's key."""
    return tuple(columns), [
        tuple(item.get(key) for key in columns.values()) for item in items]


def record(item: client.Json) -> Record:
    """Fields for a ShowOne, sorted as the client's own commands do."""
    keys = sorted(item)
    return tuple(keys), tuple(item[key] for key in keys)


def warn_of_missing_cells(cells: abc.Collection[str]) -> None:
    if cells:
        LOG.warning(
            'This list is incomplete. These cells did not answer: %s',
            ', '.join(sorted(cells)))


def add_paging_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        '--limit',
        metavar='<limit>',
        type=values.positive_count,
        help='Show at most this many entries (default: all)',
    )
    parser.add_argument(
        '--marker',
        metavar='<id>',
        help='Start after the entry with this ID',
    )


def add_time_filters(parser: argparse.ArgumentParser, what: str) -> None:
    for option, side in (('--since', 'at or after'), ('--before', 'before')):
        parser.add_argument(
            option,
            metavar='<when>',
            type=values.past_moment,
            help=f'Only {what} {side} this time: how long ago, such as 10m '
                 'or 2d, or a time such as 2027-01-31T18:00Z',
        )


def time_filters(args: argparse.Namespace) -> tuple[str | None, str | None]:
    """``--since`` and ``--before``, as the API writes times."""
    since, before = (
        when and values.format_moment(when)
        for when in (args.since, args.before))
    if since and before and since >= before:
        raise exceptions.CommandError(
            f'Nothing is both since {since} and before {before}. Give --since '
            'the earlier time, such as --since 2h --before 1h.')
    return since, before


def add_wait_options(
    parser: argparse.ArgumentParser, until: str,
    default: str = DEFAULT_TIMEOUT,
) -> None:
    parser.add_argument(
        '--wait',
        action='store_true',
        help=f'Wait until {until}',
    )
    parser.add_argument(
        '--timeout',
        metavar='<duration>',
        type=values.duration,
        default=default,
        help=f'With --wait, give up after this long (default: {default})',
    )


def wait_until(
    is_done: abc.Callable[[], bool], timeout: float | None, what: str,
) -> None:
    """Poll ``is_done``, which raises to report a failure.

    :param timeout: seconds, or None to wait for as long as it takes
    :param what: completes "Timed out waiting for ..."
    """
    started = time.monotonic()
    while not is_done():
        if timeout is not None and time.monotonic() - started >= timeout:
            raise exceptions.CommandError(
                f'Timed out waiting for {what}. The cloud is still at it.')
        time.sleep(POLL_SECONDS)


class Batch:
    """Acts on several targets; one that fails does not stop the rest."""

    def __init__(self, verb: str, targets: abc.Iterable[str]) -> None:
        self._verb = verb
        self._targets = list(dict.fromkeys(targets))
        self._errors: dict[str, Exception] = {}

    def each(self, act: abc.Callable[[str], object]) -> None:
        """Call ``act`` with each target that has not failed so far."""
        for target in self._targets:
            if target in self._errors:
                continue
            try:
                act(target)
            except Exception as error:
                self._errors[target] = error
                if len(self._targets) > 1:
                    LOG.error('Failed to %s %r: %s', self._verb, target, error)

    def finish(self) -> None:
        """Raise if any target failed."""
        if self._errors and len(self._targets) == 1:
            raise self._errors[self._targets[0]]
        if self._errors:
            raise exceptions.CommandError(
                f'Failed to {self._verb} {len(self._errors)} of '
                f'{len(self._targets)}.')
