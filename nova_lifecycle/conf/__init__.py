# SPDX-License-Identifier: Apache-2.0
"""The plugin's options in nova.conf, a module for each feature."""

from keystoneauth1 import loading
from oslo_config import cfg

from nova_lifecycle.conf import common
from nova_lifecycle.conf import drain
from nova_lifecycle.conf import evacuation
from nova_lifecycle.conf import fencing
from nova_lifecycle.conf import orphan_projects
from nova_lifecycle.conf import orphans
from nova_lifecycle.conf import rebuild
from nova_lifecycle.conf import schedules
from nova_lifecycle.conf import stop
from nova_lifecycle.conf import survival
from nova_lifecycle.conf import transfer
from nova_lifecycle.conf import trash

GROUP = cfg.OptGroup('lifecycle', title='nova-lifecycle options')
OPTS: list[cfg.Opt] = [
    *common.OPTS, *trash.OPTS, *evacuation.OPTS, *stop.OPTS, *orphans.OPTS,
    *rebuild.OPTS, *schedules.OPTS, *fencing.OPTS,
    *drain.OPTS, *survival.OPTS, *orphan_projects.OPTS,
    *transfer.OPTS]

# The object that Nova parses nova.conf into.
CONF = cfg.CONF


def register_opts(conf: cfg.ConfigOpts) -> None:
    conf.register_group(GROUP)
    conf.register_opts(OPTS, group=GROUP)
    common.register_auth_opts(conf)


def auth_group(group: str = common.AUTH_GROUP.name) -> str:
    """Return the section that holds a section's credentials."""
    holder = CONF[group].auth_section or group
    # keystoneauth follows auth_section only as it registers the options, which
    # may have been before nova.conf was read.
    if holder not in CONF or 'auth_type' not in CONF[holder]:
        loading.register_auth_conf_options(CONF, group)
    return holder


def has_credentials(group: str = common.AUTH_GROUP.name) -> bool:
    return bool(CONF[auth_group(group)].auth_type)


def list_opts() -> list[tuple[cfg.OptGroup, list[cfg.Opt]]]:
    """Return the options for the sample configuration generator."""
    return [(GROUP, OPTS), (common.AUTH_GROUP, common.list_auth_opts())]


register_opts(CONF)
