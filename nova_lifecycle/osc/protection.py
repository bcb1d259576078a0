# SPDX-License-Identifier: Apache-2.0
"""Protect servers, lift that, and list those that are protected."""

import argparse

from nova_lifecycle.osc import base
from nova_lifecycle.osc import client
from nova_lifecycle.osc import lookup
from nova_lifecycle.osc import settings


class Protect(settings.OnServer):
    """Protect server(s) from deletion, rebuild and any loss of a disk"""

    nargs = '+'
    verb, protected = 'protect', True

    def take_action(self, parsed_args: argparse.Namespace) -> None:
        batch = base.Batch(self.verb, parsed_args.server)
        batch.each(lambda name: self.write(
            self.find(name, parsed_args), protected=self.protected))
        batch.finish()


class Unprotect(Protect):
    """Lift the protection of server(s)"""

    verb, protected = 'unprotect', False


class ListProtected(base.Lister):
    """List protected servers"""

    def add_arguments(self, parser: argparse.ArgumentParser) -> None:
        parser.add_argument(
            '--all-projects', action='store_true',
            help='Those of every project (admin only)')
        parser.add_argument(
            '--project', metavar='<project>',
            help='Only this project (name or ID; admin only)')
        lookup.add_domain_option(parser, 'project')
        base.add_paging_options(parser)

    def take_action(self, parsed_args: argparse.Namespace) -> base.Table:
        args = parsed_args
        self.api.require(client.V1_4, 'This command')
        listing = self.api.list_all(
            client.path('protected-servers'), 'servers', limit=args.limit,
            marker=args.marker, all_projects=args.all_projects,
            project_id=None if args.project is None else lookup.project_id(
                self.app.client_manager, args.project, args.project_domain))
        base.warn_of_missing_cells(listing.unavailable_cells)
        return base.table(
            {'ID': 'id', 'Name': 'name', 'Status': 'status',
             'Project ID': 'project_id'}, listing.items)
