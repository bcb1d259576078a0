# SPDX-License-Identifier: Apache-2.0
"""Options of schedules."""

from oslo_config import cfg

from nova_lifecycle.conf import bounds

OPTS: list[cfg.Opt] = [
    cfg.IntOpt(
        'schedule_poll_interval',
        default=5,
        min=1,
        max=bounds.WAIT,
        help="""
Seconds between each conductor's looks for schedules that are due.
"""),
]
