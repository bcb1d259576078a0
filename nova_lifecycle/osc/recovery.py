# SPDX-License-Identifier: Apache-2.0
"""``server recovery set``."""

import argparse

from nova_lifecycle.osc import base
from nova_lifecycle.osc import client
from nova_lifecycle.osc import settings


class SetRecovery(settings.OnServer):
    """Choose what is done with server(s) if their host dies"""

    nargs = '+'

    def add_arguments(self, parser: argparse.ArgumentParser) -> None:
        parser.add_argument(
            'recovery', choices=('restart', 'stopped', 'manual'),
            help='Run it on another host, move it and leave it stopped, or '
                 'leave it where it is')
        super().add_arguments(parser)

    def take_action(self, parsed_args: argparse.Namespace) -> None:
        self.api.require(client.V1_5, 'This command')
        batch = base.Batch('set', parsed_args.server)
        batch.each(lambda name: self.write(
            self.find(name, parsed_args), recovery=parsed_args.recovery))
        batch.finish()
