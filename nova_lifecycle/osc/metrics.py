# SPDX-License-Identifier: Apache-2.0
"""``openstack lifecycle metrics``."""

import argparse

from nova_lifecycle.osc import base


class ShowMetrics(base.Command):
    """Print the metrics of nova-lifecycle, as Prometheus text."""

    def take_action(self, parsed_args: argparse.Namespace) -> None:
        self.app.stdout.write(self.api.metrics())
