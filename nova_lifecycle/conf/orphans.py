# SPDX-License-Identifier: Apache-2.0
"""Options of the orphans feature, which also needs ``[lifecycle_auth]``."""

from oslo_config import cfg

from nova_lifecycle.conf import bounds

_POLICIES = [
    ('report', 'List the server, and leave it alone.'),
    ('quarantine', 'Stop and lock it, unless someone can still reach it.'),
]

OPTS: list[cfg.Opt] = [
    cfg.IntOpt(
        'orphan_scan_interval',
        default=0,
        min=0,
        max=365 * 86400,
        help="""
Seconds between periodic scans for servers of deleted owners. With 0, a scan
runs only when an administrator or a notification from Keystone asks for one.
"""),
    cfg.IntOpt(
        'orphan_grace_period',
        default=7 * 86400,
        min=0,
        max=3650 * 86400,
        help="""
Seconds between the approval of a quarantined server and its move to the
trash, and the same for a deleted project. A change applies to later approvals.
"""),
    cfg.StrOpt(
        'orphan_user_deleted_policy',
        default='report',
        choices=_POLICIES,
        help='What a scan does with a server whose user was deleted.'),
    cfg.StrOpt(
        'orphan_project_deleted_policy',
        default='report',
        choices=_POLICIES,
        help='What a scan does with a server whose project was deleted.'),
    cfg.ListOpt(
        'orphan_exempt_projects',
        default=[],
        help="""
IDs of projects whose servers are reported, but never quarantined
automatically.
"""),
    cfg.IntOpt(
        'orphan_brake_percent',
        default=10,
        min=0,
        max=100,
        help="""
A scan fails, and changes nothing, if more than this share of the users, or of
the projects, that own servers have vanished at once, or of the projects that
own anything. An LDAP outage looks like that. 100 turns the brake off.
"""),
    cfg.IntOpt(
        'orphan_brake_floor',
        default=5,
        min=0,
        max=bounds.COUNT,
        help="""
This many users, and this many projects, may vanish at once whatever their
share, so that a few deletions do not stop the scans of a small cloud.
"""),
    cfg.IntOpt(
        'orphan_request_timeout',
        default=20,
        min=1,
        max=60,
        help="""
Seconds to wait for one reply from Keystone, or from a service that is asked
what a deleted project left behind.
"""),
    cfg.IntOpt(
        'orphan_poll_interval',
        default=2,
        min=1,
        max=bounds.WAIT,
        help="""
Seconds between a conductor's looks for a scan to run or a step to take.
"""),
    cfg.ListOpt(
        'orphan_keystone_topics',
        default=['nova_lifecycle', 'notifications'],
        help="""
Topics on which to listen for Keystone's notifications. The deletion of an
owner then starts a scan at once. ``nova_lifecycle`` is for conductors alone,
and they empty its queue. Any other topic is read through a queue of their own,
so its other consumers lose nothing. Leave it empty not to listen.
"""),
    cfg.StrOpt(
        'orphan_keystone_exchange',
        default='keystone',
        help="Keystone's ``[DEFAULT] control_exchange``."),
    cfg.StrOpt(
        'orphan_keystone_transport_url',
        secret=True,
        help="""
The message bus that Keystone notifies on, if it is not the one that Nova
notifies on.
"""),
]
