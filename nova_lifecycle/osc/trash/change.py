# SPDX-License-Identifier: Apache-2.0
"""``openstack server trash set|detach``."""

import argparse
import datetime
import typing as ty

from osc_lib import exceptions

from nova_lifecycle.osc import base
from nova_lifecycle.osc import client
from nova_lifecycle.osc import lookup
from nova_lifecycle.osc.trash import entries
from nova_lifecycle.osc import values


class SetTrash(base.Command):
    """Move the purge time of server(s) in the trash, or hold them"""

    def add_arguments(self, parser: argparse.ArgumentParser) -> None:
        entries.add_server_argument(parser, '+')
        hold = parser.add_mutually_exclusive_group()
        hold.add_argument(
            '--hold',
            dest='held',
            action='store_const',
            const=True,
            help='Keep the server until the hold is lifted (admin only)',
        )
        hold.add_argument(
            '--no-hold',
            dest='held',
            action='store_const',
            const=False,
            help='Lift the hold (admin only)',
        )
        when = parser.add_mutually_exclusive_group()
        when.add_argument(
            '--purge-at',
            metavar='<time>',
            type=values.moment,
            help='Purge at this time, such as 2027-01-31T18:00Z (UTC if it '
                 'has no zone)',
        )
        when.add_argument(
            '--purge-in',
            metavar='<duration>',
            type=values.duration,
            help='Purge this long from now, such as 7d or 36h. A member may '
                 'go as far as the time of the delete plus the retention',
        )

    def take_action(self, parsed_args: argparse.Namespace) -> None:
        changes: client.Json = {}
        if parsed_args.held is not None:
            changes['held'] = parsed_args.held
        purge_at = parsed_args.purge_at
        if parsed_args.purge_in is not None:
            now = datetime.datetime.now(datetime.UTC)
            purge_at = now + datetime.timedelta(seconds=parsed_args.purge_in)
        if purge_at is not None:
            changes['purge_at'] = values.format_moment(purge_at)
        if not changes:
            raise exceptions.CommandError(
                'Nothing to set. Give --hold, --no-hold, --purge-at or '
                '--purge-in.')

        api = self.api

        def update(name: str) -> None:
            entry = entries.find(self, name, parsed_args.all_projects)
            with api.members_need(client.V1_3, 'moving the purge time'):
                api.put(client.path('trash', entry['id']), {'server': changes})

        batch = base.Batch('set', parsed_args.server)
        batch.each(update)
        batch.finish()


class DetachTrash(base.Command):
    """Detach port(s) from a server in the trash, for use elsewhere"""

    def add_arguments(self, parser: argparse.ArgumentParser) -> None:
        entries.add_server_argument(parser)
        parser.add_argument(
            '--port',
            metavar='<port>',
            action='append',
            required=True,
            type=values.not_blank,
            help='Port to detach (name or ID; repeat for more). One that Nova '
                 'made is deleted, and a restore does not bring it back',
        )
        base.add_wait_options(parser, until='each port is detached')

    def take_action(self, parsed_args: argparse.Namespace) -> None:
        api = self.api
        api.require(client.V1_3, 'Detaching a port from a server in the trash')
        entry = entries.find(
            self, parsed_args.server, parsed_args.all_projects)
        server_id = entry['id']
        if entry['attachments'] == 'release':
            raise exceptions.CommandError(
                f'Server {server_id} has nothing to detach: its delete '
                'released its ports.')
        ports = self._ports(server_id)
        ids = {}

        def detach(port: str) -> None:
            ids[port] = _find_port(port, ports, server_id)
            api.delete(f'/servers/{server_id}/os-interface/{ids[port]}')

        def wait(port: str) -> None:
            base.wait_until(
                lambda: ids[port] not in self._ports(server_id),
                parsed_args.timeout, f'port {ids[port]} to be detached')

        batch = base.Batch('detach', parsed_args.port)
        batch.each(detach)
        if parsed_args.wait:
            batch.each(wait)
        batch.finish()

    def _ports(self, server_id: str) -> dict[str, str]:
        """The name of each of a server's ports, by ID."""
        manager: ty.Any = self.app.client_manager
        return {
            port.id: port.name for port in
            manager.sdk_connection.network.ports(device_id=server_id)}


def _find_port(name_or_id: str, ports: dict[str, str], server_id: str) -> str:
    if (port_id := lookup.as_uuid(name_or_id)) and port_id in ports:
        return port_id
    named = [each for each, name in ports.items() if name == name_or_id]
    if len(named) != 1:
        choices = ', '.join(f'{key} ({name!r})' for key, name in ports.items())
        raise exceptions.CommandError(
            f'Server {server_id} has {"more than one" if named else "no"} '
            f'port {name_or_id!r}. Its ports: {choices or "none"}')
    return named[0]
