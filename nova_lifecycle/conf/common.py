# SPDX-License-Identifier: Apache-2.0
"""Options that every feature shares."""

from keystoneauth1 import loading
from oslo_config import cfg

from nova_lifecycle.conf import bounds

OPTS: list[cfg.Opt] = [
    cfg.BoolOpt(
        'conductor_workers',
        default=True,
        help="""
Whether this conductor runs the periodic workers. They need the API database
and every cell, so set this to false in cell conductors. Any number of
top-level conductors may run them.
"""),
    cfg.IntOpt(
        'event_retention',
        default=400 * 86400,
        min=0,
        max=bounds.BEHIND,
        help="""
Seconds for which the audit trail keeps an event: 400 days by default. 0 keeps
them for ever.
"""),
]

AUTH_GROUP = cfg.OptGroup(
    'lifecycle_auth',
    title='nova-lifecycle service credentials',
    help="""
A service user with the admin role, for work that has no user's token, such as
deleting a purged server's snapshot and looking up owners in Keystone.
""")


def register_auth_opts(conf: cfg.ConfigOpts) -> None:
    conf.register_group(AUTH_GROUP)
    loading.register_auth_conf_options(conf, AUTH_GROUP.name)
    loading.register_session_conf_options(conf, AUTH_GROUP.name)


def list_auth_opts() -> list[cfg.Opt]:
    return [
        *loading.get_auth_common_conf_options(),
        *loading.get_auth_plugin_conf_options('v3password'),
        *loading.get_session_conf_options(),
    ]
