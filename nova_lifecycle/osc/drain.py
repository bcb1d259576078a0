# SPDX-License-Identifier: Apache-2.0
"""``openstack host drain create|list|show|cancel|undo``."""

import argparse
import logging

from nova_lifecycle.osc import base
from nova_lifecycle.osc import client
from nova_lifecycle.osc import jobs
from nova_lifecycle.osc import values

LOG = logging.getLogger(__name__)

DRAIN = jobs.Kind('drain', 'a drain', client.V1_5, patience='2h')


class ShowDrain(jobs.Show):
    """Show a drain and each of its servers"""

    kind = DRAIN
    server_columns = {**jobs.Show.server_columns, 'Method': 'method'}


class _Start(ShowDrain):

    def add_options(self, parser: argparse.ArgumentParser) -> None:
        parser.add_argument(
            '--allow-reboot',
            action='store_true',
            help='Shut down, move and boot a running server that cannot be '
                 'live-migrated. Also move suspended servers, which lose '
                 'their memory, and rescued ones, which leave rescue',
        )
        parser.add_argument(
            '--confirm-resizes',
            action='store_true',
            help="Confirm the resizes that wait for their owners' word",
        )
        parser.add_argument(
            '--live-timeout',
            metavar='<duration>',
            type=values.duration,
            help='Abort a live migration after this long (default: the '
                 "cloud's drain_live_timeout)",
        )
        self.add_wait_options(parser)

    @staticmethod
    def options(parsed_args: argparse.Namespace) -> client.Json:
        return {
            name: value for name in (
                'allow_reboot', 'confirm_resizes', 'live_timeout')
            if (value := getattr(parsed_args, name)) is not None}


class CreateDrain(_Start):
    """Disable a live host, and move every server off it"""

    def add_arguments(self, parser: argparse.ArgumentParser) -> None:
        parser.add_argument(
            'host', metavar='<host>', help='Compute host to empty')
        parser.add_argument(
            '--dry-run',
            action='store_true',
            help='Change nothing; show where and how each server would go, '
                 'or why it cannot move',
        )
        self.add_options(parser)

    def take_action(self, parsed_args: argparse.Namespace) -> base.Record:
        job = self.api.post(DRAIN.path(), {'drain': {
            'host': parsed_args.host, 'dry_run': parsed_args.dry_run,
            **self.options(parsed_args)}})['drain']
        if job['warning']:
            LOG.warning('%s', job['warning'])
        return self.show(job, parsed_args)


class UndoDrain(_Start):
    """Enable a drained host, and move its servers back"""

    def add_arguments(self, parser: argparse.ArgumentParser) -> None:
        self.add_job_argument(parser)
        self.add_options(parser)

    def take_action(self, parsed_args: argparse.Namespace) -> base.Record:
        job = self.job_named(parsed_args)
        # A host's latest job may be an undo that left servers away.
        reply = self.api.post(
            DRAIN.path(job['undoes'] or job['id'], 'action'),
            {'undo': self.options(parsed_args)})
        return self.show(reply['drain'], parsed_args)


class ListDrain(jobs.List):
    """List drains and their undos, newest first"""

    kind = DRAIN
    own_columns = {'Undoes': 'undoes'}


class CancelDrain(jobs.Cancel):
    """Cancel a drain; moves under way finish, and the host stays disabled"""

    kind = DRAIN
