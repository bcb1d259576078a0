# SPDX-License-Identifier: Apache-2.0
"""Set, show, remove and skip a server's schedule."""

import argparse

from osc_lib.cli import format_columns
from osc_lib import exceptions

from nova_lifecycle.osc import base
from nova_lifecycle.osc import client
from nova_lifecycle.osc import settings
from nova_lifecycle.osc import values

_ACTIONS = ('stop', 'start')


def _record(server: client.Json) -> base.Record:
    if server['schedule'] is None:
        raise exceptions.CommandError(
            f'Server {server["id"]} has no schedule. Give it one with '
            f'"openstack server schedule set".')
    status = server['schedule_status']
    return base.record({
        **server['schedule'], **status,
        'next': format_columns.ListColumn(
            [f'{each["at"]} {each["action"]}' for each in status['next']])})


class ShowSchedule(settings.OnServer, base.ShowOne):
    """Show a server's schedule, and its next times in UTC"""

    def take_action(self, parsed_args: argparse.Namespace) -> base.Record:
        return _record(self.read(self.find(parsed_args.server, parsed_args)))


class SetSchedule(settings.OnServer, base.ShowOne):
    """Stop and start a server at set times. What is left out is kept"""

    def add_arguments(self, parser: argparse.ArgumentParser) -> None:
        super().add_arguments(parser)
        for action, example in zip(_ACTIONS, (19, 7), strict=True):
            parser.add_argument(
                f'--{action}', metavar='<cron>',
                help=f'When to {action} it, such as "0 {example} * * mon-fri"')
        parser.add_argument(
            '--timezone', metavar='<zone>',
            help='Such as Europe/Paris (at first: UTC)')

    def take_action(self, parsed_args: argparse.Namespace) -> base.Record:
        return _record(self.write(
            self.find(parsed_args.server, parsed_args), schedule={
                name: value for name in (*_ACTIONS, 'timezone')
                if (value := getattr(parsed_args, name)) is not None}))


class UnsetSchedule(settings.OnServer):
    """Remove a server's schedule, or half of it"""

    def add_arguments(self, parser: argparse.ArgumentParser) -> None:
        super().add_arguments(parser)
        for action in _ACTIONS:
            parser.add_argument(
                f'--{action}', action='store_true',
                help=f'Remove only the times of its {action}')

    def take_action(self, parsed_args: argparse.Namespace) -> None:
        server_id = self.find(parsed_args.server, parsed_args)
        now = self.read(server_id)['schedule'] or {}
        named = [each for each in _ACTIONS if getattr(parsed_args, each)]
        rest = any(now.get(each) for each in _ACTIONS if each not in named)
        self.write(server_id,
                   schedule=dict.fromkeys(named) if named and rest else None)


class SkipSchedule(settings.OnServer, base.ShowOne):
    """Leave out the next time of a server's schedule"""

    def add_arguments(self, parser: argparse.ArgumentParser) -> None:
        super().add_arguments(parser)
        parser.add_argument(
            '--until', metavar='<time>', type=values.moment,
            help='Leave out every time up to this one, such as '
                 '2027-01-31T18:00Z')

    def take_action(self, parsed_args: argparse.Namespace) -> base.Record:
        server_id, until = (
            self.find(parsed_args.server, parsed_args), parsed_args.until)
        self.act(server_id, 'skip_schedule',
                 until=until and values.format_moment(until))
        return _record(self.read(server_id))
