# SPDX-License-Identifier: Apache-2.0
"""``server lifecycle show``, and what commands on one server share."""

import argparse
import typing as ty

from nova_lifecycle.osc import base
from nova_lifecycle.osc import client


class OnServer(base.Command):
    """A command on ``/os-lifecycle/servers/{id}``."""

    nargs: str | None = None

    def add_arguments(self, parser: argparse.ArgumentParser) -> None:
        parser.add_argument(
            'server', metavar='<server>', nargs=self.nargs,
            help='Server (name or ID)')
        parser.add_argument(
            '--all-projects', action='store_true',
            help='Look for the name in every project (admin only)')

    def find(self, name: str, args: argparse.Namespace) -> str:
        self.api.require(client.V1_4, 'This command')
        manager: ty.Any = self.app.client_manager
        server_id: str = manager.compute.find_server(
            name, ignore_missing=False, details=False,
            all_projects=args.all_projects).id
        return server_id

    def read(self, server_id: str) -> client.Json:
        return dict(self.api.get(client.path('servers', server_id))['server'])

    def write(self, server_id: str, **values: object) -> client.Json:
        return dict(self.api.put(
            client.path('servers', server_id), {'server': values})['server'])

    def act(self, server_id: str, action: str, **options: object) -> None:
        self.api.post(client.path('servers', server_id, 'action'), {action: {
            name: value for name, value in options.items() if value}})


class ShowSettings(OnServer, base.ShowOne):
    """Show a server's protection, offload, schedule and recovery"""

    def take_action(self, parsed_args: argparse.Namespace) -> base.Record:
        shown = self.read(self.find(parsed_args.server, parsed_args))
        del shown['schedule_status']
        shown.pop('stop_outlook', None)
        return base.record(shown)
