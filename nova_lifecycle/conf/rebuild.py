# SPDX-License-Identifier: Apache-2.0
"""Options of the undo of a rebuild."""

from oslo_config import cfg

OPTS: list[cfg.Opt] = [
    cfg.IntOpt(
        'rebuild_retention',
        default=0,
        min=0,
        max=3650 * 86400,
        help="""
Seconds for which a rebuild can be undone. 0 turns that off, and copies that
exist stay until their deadlines. A rebuild first copies the root disk to
Glance, so it takes longer, and does not happen if the copy fails. It needs
``[lifecycle_auth]`` in conductors, which delete the copies.
"""),
    cfg.IntOpt(
        'rebuild_max_copies',
        default=5,
        min=1,
        max=100,
        help="""
The most disk copies that a server may have. Past that a rebuild is refused,
until a copy is deleted or expires. Undos may go on to twice as many.
"""),
]
