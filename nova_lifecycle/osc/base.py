# SPDX-License-Identifier: Apache-2.0
"""Base commands, and the habits that our commands share."""

import argparse
from collections import abc
import logging
import time
import typing as ty

from osc_lib.command import command
from osc_lib import exceptions

from nova_lifecycle.osc import client
from nova_lifecycle.osc import values

LOG = logging.getLogger(__name__)

POLL_SECONDS = 2.0
DEFAULT_TIMEOUT = '10m'

# What take_action() returns: for a Lister, and for a ShowOne.
Table = tuple[abc.Sequence[str], abc.Iterable[abc.Sequence[ty.Any]]]
Record = tuple[abc.Sequence[str], abc.Iterable[ty.Any]]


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


class Lister(Command, command.Lister):
    pass


class ShowOne(Command, command.ShowOne):
    pass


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


def add_wait_options(parser: argparse.ArgumentParser, until: str) -> None:
    parser.add_argument(
        '--wait',
        action='store_true',
        help=f'Wait until {until}',
    )
    parser.add_argument(
        '--timeout',
        metavar='<duration>',
        type=values.duration,
        default=DEFAULT_TIMEOUT,
        help=f'With --wait, give up after this long (default: '
             f'{DEFAULT_TIMEOUT})',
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
