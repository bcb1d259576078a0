# SPDX-License-Identifier: Apache-2.0
"""Read nova.conf for the commands that need it, as nova-manage does.

Nova is imported only on use: the other commands run without it.
"""

import argparse
import importlib.util
import os
import warnings

_DEST = 'config of '


class Unusable(Exception):
    """There is no Nova, or its configuration cannot be read."""


def add_options(parser: argparse.ArgumentParser) -> None:
    for option, metavar, summary in (
        ('--config-file', 'PATH', 'a Nova configuration file; later ones '
         'take precedence (default: /etc/nova/nova.conf and the like)'),
        ('--config-dir', 'DIR', 'a directory of *.conf files'),
    ):
        # A subcommand's list would replace its parent's under one name.
        parser.add_argument(
            option, metavar=metavar, help=summary, action='append',
            dest=_DEST + parser.prog, default=argparse.SUPPRESS,
            type=(option + '={}').format)


def load(args: argparse.Namespace) -> None:
    """Parse the configuration into ``oslo_config.cfg.CONF``."""
    if importlib.util.find_spec('nova') is None:
        raise Unusable(
            'This Python has no Nova. Install nova-lifecycle beside Nova.')
    # Nova's libraries warn of deprecations that an operator cannot act on.
    warnings.simplefilter('ignore')
    os.environ['OS_NOVA_DISABLE_EVENTLET_PATCHING'] = 'true'
    from nova import monkey_patch
    monkey_patch.patch()

    from nova import config
    from nova import objects
    from oslo_config import cfg

    from nova_lifecycle import conf

    objects.register_all()
    options = [
        option for name, given in sorted(vars(args).items())
        if name.startswith(_DEST) for option in given]
    try:
        config.parse_args(
            ['nova-lifecycle', *options], configure_db=False, init_rpc=False)
    except (cfg.Error, OSError, UnicodeError) as error:
        raise Unusable(f'Cannot read the configuration: {error}') from error
    # Services may be set to wait for the database for ever; we are not.
    conf.CONF.set_override('max_retries', 1, group='api_database')
    conf.CONF.set_override('retry_interval', 1, group='api_database')


def connect_database() -> None:
    """Point Nova's engine at ``[api_database] connection``."""
    from nova.db.api import api
    from oslo_config import cfg

    if not cfg.CONF.api_database.connection:
        raise Unusable(
            "[api_database] connection is not set. Give --config-file with "
            "the nova.conf that the API service reads.")
    api.configure(cfg.CONF)
