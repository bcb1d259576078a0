# SPDX-License-Identifier: Apache-2.0
"""``openstack host evacuation create|list|show|cancel``."""

import argparse
import logging

from nova_lifecycle.osc import base
from nova_lifecycle.osc import jobs
from nova_lifecycle.osc import lookup

LOG = logging.getLogger(__name__)


def _server_id(text: str) -> str:
    if server_id := lookup.as_uuid(text):
        return server_id
    raise argparse.ArgumentTypeError(
        f'{text!r} is not a server ID. --dry-run lists them.')


class CreateEvacuation(jobs.Show):
    """Move every server off a host that is forced down"""

    kind = jobs.EVACUATION

    def add_arguments(self, parser: argparse.ArgumentParser) -> None:
        parser.add_argument(
            'host', metavar='<host>', help='Compute host to empty')
        parser.add_argument(
            '--dry-run',
            action='store_true',
            help='Change nothing; show where each server would go, what it '
                 'would lose, or why it cannot move',
        )
        loss = parser.add_mutually_exclusive_group()
        loss.add_argument(
            '--accept-disk-loss',
            action='store_true',
            help='Also move servers whose disks are local to the dead host. '
                 'They are rebuilt from their images, and that data is lost',
        )
        loss.add_argument(
            '--accept-disk-loss-for',
            metavar='<server-id>',
            action='append',
            type=_server_id,
            help='The same, for this server only (repeat for more)',
        )
        parser.add_argument(
            '--arrive-stopped',
            action='store_true',
            help='Boot no server, not even those that were running',
        )
        self.add_wait_options(parser)

    def take_action(self, parsed_args: argparse.Namespace) -> base.Record:
        reply = self.api.post(self.kind.path(), {'evacuation': {
            'host': parsed_args.host,
            'dry_run': parsed_args.dry_run,
            'accept_disk_loss': (parsed_args.accept_disk_loss_for or
                                 parsed_args.accept_disk_loss),
            'arrive_stopped': parsed_args.arrive_stopped,
        }})
        return self.show(reply['evacuation'], parsed_args)


class ShowEvacuation(jobs.Show):
    """Show an evacuation job and each of its servers"""

    kind = jobs.EVACUATION


class ListEvacuation(jobs.List):
    """List evacuation jobs, newest first"""

    kind = jobs.EVACUATION
    own_columns = {'Automatic': 'automatic'}

    def take_action(self, parsed_args: argparse.Namespace) -> base.Table:
        table = super().take_action(parsed_args)
        for held in self.api.get(self.kind.path(), limit=1).get(
                'held_hosts', ()):
            LOG.warning('Automatic recovery of %s is held back: %s',
                        held['host'], held['reason'])
        return table


class CancelEvacuation(jobs.Cancel):
    """Cancel an evacuation job; moves that are under way still finish"""

    kind = jobs.EVACUATION
