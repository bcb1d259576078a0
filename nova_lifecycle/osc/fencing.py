# SPDX-License-Identifier: Apache-2.0
"""``openstack host health list`` and ``openstack host fence``."""

import argparse

from osc_lib import exceptions

from nova_lifecycle.osc import base
from nova_lifecycle.osc import client
from nova_lifecycle.osc import values

_COLUMNS = {'Host': 'host', 'State': 'state', 'Reason': 'reason'}
_LONG_COLUMNS = {
    'Cause': 'cause', 'Disabled': 'disabled',
    'Last Heartbeat': 'last_heartbeat'}


class ListHealth(base.Lister):
    """List the compute hosts, each with its state and the reason for it"""

    def add_arguments(self, parser: argparse.ArgumentParser) -> None:
        parser.add_argument('--host', metavar='<host>', help='Only this host')
        parser.add_argument(
            '--state',
            choices=('up', 'suspect', 'fencing', 'down'),
            help='Only hosts in this state',
        )
        parser.add_argument(
            '--long', action='store_true', help='List more columns')
        base.add_paging_options(parser)

    def take_action(self, parsed_args: argparse.Namespace) -> base.Table:
        self.api.require(client.V1_5, "The hosts' health")
        listing = self.api.list_all(
            client.path('hosts'), 'hosts', parsed_args.limit,
            parsed_args.marker, host=parsed_args.host, state=parsed_args.state)
        base.warn_of_missing_cells(listing.unavailable_cells)
        return base.table(
            _COLUMNS | (_LONG_COLUMNS if parsed_args.long else {}),
            ({**host, 'reason': host['reason'] or ''}
             for host in listing.items))


class Fence(base.ShowOne):
    """Power a compute host off, with its guests, and mark it forced down"""

    def add_arguments(self, parser: argparse.ArgumentParser) -> None:
        parser.add_argument(
            'host', metavar='<host>', help='Compute host to power off')
        parser.add_argument(
            '--yes',
            action='store_true',
            help='Do not ask first. Only a terminal is asked, and only about '
                 'a host that is up',
        )
        parser.add_argument(
            '--wait',
            action=argparse.BooleanOptionalAction,
            default=True,
            help='Wait until the host is off and marked, and fail if it is '
                 'not (the default)',
        )
        parser.add_argument(
            '--timeout',
            metavar='<duration>',
            type=values.duration,
            default=base.DEFAULT_TIMEOUT,
            help=f'Stop waiting after this long (default: '
                 f'{base.DEFAULT_TIMEOUT})',
        )

    def _get(self, name: str) -> client.Json:
        host: client.Json = self.api.get(
            client.path('hosts'), host=name)['hosts'][0]
        return host

    def take_action(self, parsed_args: argparse.Namespace) -> base.Record:
        self.api.require(client.V1_5, 'Fencing')
        name = parsed_args.host
        if (not parsed_args.yes and self.app.stdin.isatty() and
                self._get(name)['state'] == 'up'):
            self.ask(f'Host {name} is up. Cut the power to its guests?')
        host = self.api.post(
            client.path('hosts', name, 'action'), {'fence': None})['host']

        def has_ended() -> bool:
            host.update(self._get(name))
            return host['state'] != 'fencing'

        if parsed_args.wait:
            base.wait_until(
                has_ended, parsed_args.timeout, f'host {name} to be fenced')
            fence = host['fence'] or {}
            if fence.get('status') != 'done':
                raise exceptions.CommandError(
                    f'Host {name} was not fenced. ' + values.printable(
                        fence.get('reason') or f'It is {host["state"]}.'))
        return base.record({key: host[key] for key in _COLUMNS.values()})
