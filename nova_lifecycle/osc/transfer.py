# SPDX-License-Identifier: Apache-2.0
"""Give servers to another user or project, and follow that."""

import argparse
import logging
import typing as ty

from osc_lib import exceptions

from nova_lifecycle.osc import base
from nova_lifecycle.osc import client
from nova_lifecycle.osc import lookup
from nova_lifecycle.osc import values

LOG = logging.getLogger(__name__)

_STATUSES = ('preparing', 'moving', 'done', 'undoing', 'undone')


class _Command(base.Command):

    @property
    def api(self) -> client.Client:
        api = super().api
        api.require(client.V1_6, 'A transfer')
        return api

    def server_id(self, name_or_id: str) -> str:
        """An ID is taken as it is, since the server may be in the trash."""
        manager: ty.Any = self.app.client_manager
        return lookup.as_uuid(name_or_id) or str(manager.compute.find_server(
            name_or_id, ignore_missing=False, details=False,
            all_projects=True).id)

    def read(self, transfer_id: str) -> client.Json:
        return dict(self.api.get(
            client.path('transfers', transfer_id.strip()))['transfer'])

    def wait(self, transfer: client.Json, timeout: float) -> None:
        """Bring it up to date, until it has ended."""
        def has_ended() -> bool:
            said = transfer['message']
            transfer.update(self.read(transfer['id']))
            ended = transfer['status'] in ('done', 'undone')
            if not ended and transfer['message'] not in (None, said):
                self.say(values.printable(transfer['message']))
            return ended

        base.wait_until(has_ended, timeout, f'transfer {transfer["id"]}')


class TransferServer(_Command, base.Lister):
    """Give servers to another user, or to a user of another project"""

    def add_arguments(self, parser: argparse.ArgumentParser) -> None:
        parser.add_argument(
            'server', metavar='<server>', nargs='+', type=values.not_blank,
            help='Servers of one project (name or ID; only the ID in the '
                 'trash). Either all of them move, or none.')
        parser.add_argument(
            '--to-user', metavar='<user>', required=True,
            help='The new owner (name or ID)')
        parser.add_argument(
            '--to-project', metavar='<project>',
            help='The new project (name or ID; default: the present one). A '
                 'running server is shut down, moved and started again.')
        for owner in ('user', 'project'):
            parser.add_argument(
                f'--to-{owner}-domain', metavar='<domain>',
                help=f'Domain of the new {owner} (name or ID), where names '
                     f'collide')
        parser.add_argument(
            '--network', metavar='<network>', type=values.not_blank,
            help='Where the new project may not use the network of a port, '
                 'give the server a new address on this one (name or ID)')
        parser.add_argument(
            '--dry-run', action='store_true',
            help='Only list what would change, and what cannot move')
        base.add_wait_options(parser, 'the transfer has ended')

    def _options(self, args: argparse.Namespace) -> client.Json:
        manager: ty.Any = self.app.client_manager
        options: client.Json = {'user_id': lookup.user_id(
            manager, args.to_user, args.to_user_domain)}
        if args.to_project is not None:
            options['project_id'] = lookup.project_id(
                manager, args.to_project, args.to_project_domain)
        if args.network:
            options['network_id'] = manager.network.find_network(
                args.network, ignore_missing=False).id
        return {**options, 'dry_run': args.dry_run}

    def take_action(self, parsed_args: argparse.Namespace) -> base.Table:
        api = self.api
        first, *others = map(self.server_id, parsed_args.server)
        transfer = self._transfer = api.post(
            client.path('servers', first, 'action'),
            {'transfer': {**self._options(parsed_args),
                          'with_servers': others}})['transfer']
        if transfer['id'] and parsed_args.wait:
            self.wait(transfer, parsed_args.timeout)
        if transfer['status'] == 'undone':
            raise exceptions.CommandError(
                f'Transfer {transfer["id"]} was undone. {transfer["message"]}')
        for warning in transfer['warnings']:
            LOG.warning('%s', values.printable(warning))
        if transfer['id']:
            self.say(f'Transfer {transfer["id"]} is {transfer["status"]}.')
        return base.table(
            {'Kind': 'kind', 'ID': 'id', 'Can Move': 'moves',
             'Detail': 'detail'},
            [{**each, 'moves': name == 'changes'}
             for name in ('blockers', 'changes') for each in transfer[name]])

    def run(self, parsed_args: argparse.Namespace) -> int:
        status = super().run(parsed_args)
        if self._transfer['blockers']:
            raise exceptions.CommandError(
                'Something cannot move, so a transfer would change nothing.')
        return status


class ListTransfer(_Command, base.Lister):
    """List transfers of servers, newest first"""

    def add_arguments(self, parser: argparse.ArgumentParser) -> None:
        parser.add_argument(
            '--server', metavar='<server>', type=values.not_blank,
            help='Only those of this server (name or ID)')
        parser.add_argument(
            '--status', choices=_STATUSES, help='Only those in this status')
        base.add_paging_options(parser)

    def take_action(self, parsed_args: argparse.Namespace) -> base.Table:
        return base.table(
            {'ID': 'id', 'Status': 'status', 'Servers': 'server_ids',
             'Project ID': 'project_id', 'User ID': 'user_id',
             'Created At': 'created_at', 'Message': 'message'},
            self.api.list_all(
                client.path('transfers'), 'transfers', parsed_args.limit,
                parsed_args.marker, status=parsed_args.status,
                server_id=parsed_args.server and self.server_id(
                    parsed_args.server)).items)


class _OnTransfer(_Command):

    def add_arguments(self, parser: argparse.ArgumentParser) -> None:
        parser.add_argument(
            'transfer', metavar='<transfer-id>', help='The transfer')


class ShowTransfer(_OnTransfer, base.ShowOne):
    """Show how far a transfer is, and what it changes"""

    def take_action(self, parsed_args: argparse.Namespace) -> base.Record:
        return base.record(self.read(parsed_args.transfer))


class CancelTransfer(_OnTransfer):
    """Call off a transfer that has moved nothing yet"""

    def add_arguments(self, parser: argparse.ArgumentParser) -> None:
        super().add_arguments(parser)
        base.add_wait_options(parser, 'it is undone')

    def take_action(self, parsed_args: argparse.Namespace) -> None:
        transfer = self.api.delete(
            client.path('transfers', parsed_args.transfer.strip()))['transfer']
        if parsed_args.wait:
            self.wait(transfer, parsed_args.timeout)
