# SPDX-License-Identifier: Apache-2.0
"""Undo a rebuild, and list or delete the disks that rebuilds have kept."""

import argparse

from nova_lifecycle.osc import base
from nova_lifecycle.osc import client
from nova_lifecycle.osc import settings
from nova_lifecycle.osc import tasks
from nova_lifecycle.osc import values


class UndoRebuild(settings.OnServer):
    """Bring back the disk that a rebuild replaced, and keep the present one"""

    def add_arguments(self, parser: argparse.ArgumentParser) -> None:
        super().add_arguments(parser)
        parser.add_argument(
            '--copy', metavar='<copy-id>', type=values.not_blank,
            help='The copy to bring back (default: the newest; see '
                 '"openstack server rebuild copy list")')
        base.add_wait_options(parser, 'the server has its old disk')

    def take_action(self, parsed_args: argparse.Namespace) -> None:
        task = tasks.Task(self.api, self.find(parsed_args.server, parsed_args))
        if parsed_args.wait:
            task.note_actions()
        self.act(task.server_id, 'undo_rebuild', copy_id=parsed_args.copy)
        if parsed_args.wait:
            task.wait('be rebuilt', parsed_args.timeout,
                      'ACTIVE', 'SHUTOFF', 'SHELVED_OFFLOADED')


class ListCopy(settings.OnServer, base.Lister):
    """List the disks that a server's rebuilds have kept, newest first"""

    def take_action(self, parsed_args: argparse.Namespace) -> base.Table:
        server_id = self.find(parsed_args.server, parsed_args)
        return base.table(
            {'ID': 'id', 'Replaced At': 'created_at', 'User ID': 'user_id',
             'Expires At': 'expires_at', 'Image ID': 'image_id',
             'Key Name': 'key_name'},
            self.api.get(client.path('servers', server_id, 'disk-copies'))[
                'disk_copies'])


class DeleteCopy(settings.OnServer):
    """Delete disk copies for good, before their deadlines"""

    def add_arguments(self, parser: argparse.ArgumentParser) -> None:
        super().add_arguments(parser)
        parser.add_argument(
            'copy', metavar='<copy-id>', nargs='+', help='Copies to delete')

    def take_action(self, parsed_args: argparse.Namespace) -> None:
        server_id = self.find(parsed_args.server, parsed_args)
        batch = base.Batch('delete', parsed_args.copy)
        batch.each(lambda copy_id: self.api.delete(
            client.path('servers', server_id, 'disk-copies', copy_id.strip())))
        batch.finish()
