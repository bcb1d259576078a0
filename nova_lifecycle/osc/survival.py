# SPDX-License-Identifier: Apache-2.0
"""``openstack host survival``."""

import argparse
import textwrap

from cliff import columns
from osc_lib import exceptions

from nova_lifecycle.osc import base
from nova_lifecycle.osc import client

_SHOWN_IN_A_CELL = 10


class _Servers(columns.FormattableColumn[list[client.Json]]):
    """Gives each reason once, under the servers that it is for."""

    def human_readable(self) -> str:
        by_reason: dict[str, list[str]] = {}
        for server in self._value[:_SHOWN_IN_A_CELL]:
            # The name is its owner's text, and this is an operator's terminal.
            by_reason.setdefault(server['reason'], []).append(
                f'{server["id"]} {server["name"]!r}')
        lines = [
            line for reason, servers in by_reason.items()
            for line in (*servers, *textwrap.wrap(
                reason, 60, initial_indent='  ', subsequent_indent='  '))]
        if (more := len(self._value) - _SHOWN_IN_A_CELL) > 0:
            lines.append(f'and {more} more: see --servers')
        return '\n'.join(lines)


class ShowSurvival(base.Lister):
    """Play the loss of each host; fail if a server might not come back"""

    _failure: str | None = None

    def add_arguments(self, parser: argparse.ArgumentParser) -> None:
        parser.add_argument(
            'host', metavar='<host>', nargs='?',
            help='Only the loss of this host (default: of each)')
        parser.add_argument(
            '--servers',
            action='store_true',
            help='List the servers that might not come back, one a row, with '
                 'those in the trash and those whose recovery is manual',
        )

    def run(self, parsed_args: argparse.Namespace) -> int:
        code = super().run(parsed_args)
        if self._failure:
            raise exceptions.CommandError(self._failure)
        return code

    def take_action(self, parsed_args: argparse.Namespace) -> base.Table:
        self.api.require(client.V1_5, 'This command')
        hosts = self.api.get(
            client.path('survival'), host=parsed_args.host)['hosts']
        self._failure = _failure(hosts)
        if parsed_args.servers:
            return base.table(
                {'Host': 'host', 'ID': 'id', 'Name': 'name',
                 'Project ID': 'project_id', 'Cause': 'cause',
                 'Reason': 'reason'},
                ({**server, 'host': host['host']} for host in hosts
                 for server in (*host['at_risk'], *host['left'])))
        return base.table(
            {'Host': 'host', 'Survivable': 'survivable', 'Verdict': 'verdict',
             'Servers': 'servers', 'At Risk': 'at_risk'},
            ({**host, 'at_risk': _Servers(host['at_risk'])} for host in hosts))


def _failure(hosts: list[client.Json]) -> str | None:
    failed = [host for host in hosts if not host['survivable']]
    if not failed:
        return None
    whose = (f'host {failed[0]["host"]}' if len(failed) == 1
             else f'{len(failed)} of {len(hosts)} hosts')
    why: dict[str, list[str]] = {}
    for host in failed:
        if host['reason']:
            why.setdefault(host['reason'], []).append(host['host'])
    return '\n'.join([
        f'The cloud is not sure to survive the loss of {whose}.',
        *(f'{textwrap.shorten(", ".join(names), 60, placeholder=" ...")}: '
          f'{reason}' for reason, names in why.items())])
