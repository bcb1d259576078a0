# SPDX-License-Identifier: Apache-2.0
"""nova-lifecycle db sync"""

import argparse
import sys

from nova_lifecycle.cmd import novaconf


def add_parser(subparsers: argparse._SubParsersAction) -> None:
    parser = subparsers.add_parser(
        'db', help="create or upgrade our tables in Nova's API database")
    parser.add_argument('action', choices=['sync'])
    novaconf.add_options(parser)
    parser.set_defaults(func=_sync)


def _sync(args: argparse.Namespace) -> int:
    try:
        novaconf.load(args)
        novaconf.connect_database()
        from nova_lifecycle.db import migration
        before = migration.current_revision()
        migration.upgrade()
    except Exception as error:
        # Drivers, SQLAlchemy and alembic have no base class in common.
        print(f'db sync failed: {error}', file=sys.stderr)
        return 1
    head = migration.head_revision()
    print(
        f'The tables are already at revision {head}.' if before == head else
        f'The tables are now at revision {head}.')
    return 0
