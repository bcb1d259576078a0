# SPDX-License-Identifier: Apache-2.0
"""Options of the trash.

``[DEFAULT] reclaim_instance_interval`` turns it on, and is the default
retention.
"""

from oslo_config import cfg

from nova_lifecycle.conf import bounds

OPTS: list[cfg.Opt] = [
    cfg.IntOpt(
        'trash_poll_interval',
        default=60,
        min=1,
        max=bounds.WAIT,
        help="""
Seconds between passes over the trash, in each compute and conductor. A server
is purged up to this long after its deadline, and a purge that failed is tried
again this often.
"""),
    cfg.StrOpt(
        'trash_attachments',
        default='keep',
        choices=[
            ('keep', 'A trashed server keeps its ports, its volumes and its '
             'place in a server group. A restore always has them back, but a '
             'script that deletes the server and then its network fails.'),
            ('release', 'It gives them up, as in a stock delete, so that '
             'automation works unchanged. A restore takes back those that are '
             'still free.'),
        ],
        help="""
What becomes of a deleted server's attachments. A project's retention rule can
override it.
"""),
    cfg.IntOpt(
        'trash_offload_after',
        default=0,
        min=0,
        max=bounds.BEHIND,
        help="""
Seconds in the trash after which a server gives up its host, if an offload
would lose nothing of it. 0 is never, unless its project's trash holds more on
hosts than the project's quota. Needs credentials in ``[lifecycle_auth]``.
"""),
    cfg.IntOpt(
        'trash_max_servers',
        min=0,
        max=bounds.COUNT,
        help="""
How many servers one project may have in the trash. Past that, DELETE answers
409. Unset means no limit. A project's retention rule can override it.
"""),
    cfg.IntOpt(
        'trash_restore_grace',
        default=3600,
        min=1,
        max=bounds.AHEAD,
        help="""
Seconds that a server stays in the trash, at the least, after a restore fails.
"""),
    cfg.IntOpt(
        'trash_warning_period',
        default=3600,
        min=0,
        max=bounds.AHEAD,
        help="""
Seconds before a server's deadline at which the
``lifecycle.trash.purge_pending`` notification is sent. 0 sends none.
"""),
]
