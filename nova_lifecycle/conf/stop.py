# SPDX-License-Identifier: Apache-2.0
"""Options of stop, suspend and offload."""

from oslo_config import cfg

from nova_lifecycle.conf import bounds

OPTS: list[cfg.Opt] = [
    cfg.StrOpt(
        'stop_mode',
        default='retain',
        choices=[
            ('retain', 'The server keeps its place on its host.'),
            ('offload', 'The server frees its host, if that loses nothing.'),
        ],
        help="""
What a stop in ``auto`` mode does. The flavor extra spec
``lifecycle:stop_mode`` overrides it. A request without the lifecycle version
header always retains.
"""),
    cfg.IntOpt(
        'offload_poll_interval',
        default=60,
        min=1,
        max=bounds.WAIT,
        help="""
Seconds between passes that finish or undo interrupted offloads and starts, and
delete the snapshots that are no longer needed.
"""),
    cfg.IntOpt(
        'offload_cast_timeout',
        default=300,
        min=1,
        max=bounds.BEHIND,
        help="""
Seconds that a stop, offload or start may wait for a service to take it up.
Then it is undone, and the reason is put in the server's action log. It does
not limit a shutdown, an upload or a download that has begun. It also bounds
the wait for Glance to make a snapshot active, and is how long a resize that
an os-resetState left behind keeps its room on two hosts.
"""),
    cfg.IntOpt(
        'idle_offload_after',
        default=0,
        min=0,
        max=3650 * 86400,
        help="""
Offload servers that have been stopped, and unchanged, for this many seconds.
0 turns that off. Servers are left alone if they are locked, would lose
something, or were stopped with ``retain``, or if their flavor says ``retain``.
The flavor extra spec ``lifecycle:idle_offload_after`` overrides it. It needs
``[lifecycle_auth]`` in conductors and computes.

Their status changes from SHUTOFF to SHELVED_OFFLOADED, which some clients take
for drift or for an error.
"""),
    cfg.IntOpt(
        'idle_offload_interval',
        default=600,
        min=1,
        max=3650 * 86400,
        help="""
Seconds between batches of idle offloads, however many conductors run.
"""),
    cfg.IntOpt(
        'idle_offload_batch_size',
        default=5,
        min=1,
        max=bounds.COUNT,
        help="""
The most servers that one batch of idle offloads takes, in the whole cloud. It
takes one from a host, and none from a host that is still shelving another.
"""),
]
