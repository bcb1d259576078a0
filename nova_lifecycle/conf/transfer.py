# SPDX-License-Identifier: Apache-2.0
"""Options of transfers."""

from oslo_config import cfg

from nova_lifecycle.conf import bounds

OPTS: list[cfg.Opt] = [
    cfg.IntOpt(
        'transfer_poll_interval',
        default=5,
        min=1,
        max=bounds.WAIT,
        help="""
Seconds between a conductor's looks at the transfers that are under way.
"""),
    cfg.IntOpt(
        'transfer_timeout',
        default=600,
        min=1,
        max=bounds.BEHIND,
        help="""
Seconds after which a transfer that has moved nothing yet is undone, as when a
guest does not stop or a service is away. One that has moved something is tried
until it is done.
"""),
    cfg.StrOpt(
        'transfer_role',
        default='member',
        help="""
The role that the user of ``[lifecycle_auth]`` gives itself in the new project
while it accepts volumes there, and then gives up. Cinder takes the new owner
from the token. Its policy ``volume:accept_transfer`` has to allow this role.
"""),
]
