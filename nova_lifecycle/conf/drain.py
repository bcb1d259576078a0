# SPDX-License-Identifier: Apache-2.0
"""Options of drains. Attempts, polls and retention are the evacuations'."""

from oslo_config import cfg

from nova_lifecycle.conf import bounds

#: Thirty days.
MAX_LIVE_TIMEOUT = 30 * 86400

OPTS: list[cfg.Opt] = [
    cfg.IntOpt(
        'drain_moves_per_job',
        default=3,
        min=1,
        max=bounds.COUNT,
        help="""
How many servers of one drain may be moving at once. The host's own
``max_concurrent_live_migrations`` queues the live migrations among them.
"""),
    cfg.IntOpt(
        'drain_moves_per_destination',
        default=2,
        min=1,
        max=bounds.COUNT,
        help="""
How many servers may be moving to one host at once, over all drains.
"""),
    cfg.IntOpt(
        'drain_live_timeout',
        default=1800,
        min=1,
        max=MAX_LIVE_TIMEOUT,
        help="""
Seconds that a drain lets a live migration run before it aborts it, unless the
request gives another time. Time in the host's queue does not count.
"""),
]
