# SPDX-License-Identifier: Apache-2.0
"""Options of the survival check."""

from oslo_config import cfg

from nova_lifecycle.conf import bounds

OPTS: list[cfg.Opt] = [
    cfg.IntOpt(
        'survival_interval',
        default=300,
        min=0,
        max=bounds.WAIT,
        help="""
Seconds between the survival checks from which the metrics come. Each takes
some seconds of one scheduler's time in a cloud of a thousand hosts, and sends
each host a question. 0 turns these metrics off; "openstack host survival"
still works.
"""),
]
