# SPDX-License-Identifier: Apache-2.0
"""``openstack lifecycle event list``: who did what, and when."""

import argparse

from cliff import columns
from osc_lib import exceptions

from nova_lifecycle.osc import base
from nova_lifecycle.osc import client
from nova_lifecycle.osc import lookup
from nova_lifecycle.osc import values


class _Detail(columns.FormattableColumn[client.Json]):

    def human_readable(self) -> str:
        # The name has a column of its own.
        return '\n'.join(
            values.printable(f'{key}: {item}')
            for key, value in sorted(self._value.items()) if key != 'name'
            for item in (value if isinstance(value, list) else [value]))


class ListEvent(base.Lister):
    """List what nova-lifecycle and its users have done, newest first"""

    def add_arguments(self, parser: argparse.ArgumentParser) -> None:
        parser.add_argument(
            '--server',
            metavar='<server>',
            type=values.not_blank,
            help='Only events of this server (ID, or name until it is purged)',
        )
        parser.add_argument(
            '--all-projects',
            action='store_true',
            help="Look for the server's name in every project (admin only)",
        )
        for owner, text in (
            ('project', 'Only this project (name or ID; admin only)'),
            ('user', 'Only what this user did (name or ID)'),
        ):
            parser.add_argument(f'--{owner}', metavar=f'<{owner}>', help=text)
            lookup.add_domain_option(parser, owner)
        parser.add_argument(
            '--action',
            metavar='<action>',
            type=values.not_blank,
            help='Only this action, such as trash.restored',
        )
        base.add_time_filters(parser, 'events')
        base.add_paging_options(parser)

    def take_action(self, parsed_args: argparse.Namespace) -> base.Table:
        args, manager = parsed_args, self.app.client_manager
        self.api.require(client.V1_3, 'The audit trail')
        since, before = base.time_filters(args)
        project_id = None if args.project is None else lookup.project_id(
            manager, args.project, args.project_domain)
        user_id = None if args.user is None else lookup.user_id(
            manager, args.user, args.user_domain)
        server_id = args.server and (
            lookup.as_uuid(args.server) or self._named(args, project_id))
        listing = self.api.list_all(
            client.path('events'), 'events', limit=args.limit,
            marker=args.marker, action=args.action, since=since, before=before,
            project_id=project_id, user_id=user_id, server_id=server_id)
        return base.table(
            {'ID': 'id', 'At': 'at', 'Action': 'action',
             'Server ID': 'server_id', 'Server Name': 'server_name',
             'User ID': 'user_id', 'Project ID': 'project_id',
             'Detail': 'detail'},
            ({**event, 'server_name': event['detail'].get('name', ''),
              'detail': _Detail(event['detail'])} for event in listing.items))

    def _named(self, args: argparse.Namespace, project_id: str | None) -> str:
        everywhere = args.all_projects or project_id is not None
        trashed = self.api.list_all(
            client.path('trash'), 'servers', name=args.server,
            all_projects=args.all_projects, project_id=project_id)
        base.warn_of_missing_cells(trashed.unavailable_cells)
        found = {
            server['id']: 'live' for server in lookup.servers_named(
                self.api, args.server, all_tenants=everywhere,
                project_id=project_id)}
        found.update((entry['id'], f'deleted at {entry["deleted_at"]}')
                     for entry in trashed.items)
        if not found:
            raise exceptions.CommandError(
                f'No server is named {args.server!r}, in the trash or out of '
                'it. For one that was purged use its ID, which this command '
                'lists without --server.')
        if len(found) > 1:
            raise exceptions.CommandError(
                f'More than one server is named {args.server!r}. Use one of '
                'these IDs:' + ''.join(
                    f'\n  {each}, {state}' for each, state in found.items()))
        return str(*found)
