# SPDX-License-Identifier: Apache-2.0
"""nova-lifecycle snapshots release"""

import argparse
import sys

from nova_lifecycle.cmd import novaconf


def add_parser(subparsers: argparse._SubParsersAction) -> None:
    parser = subparsers.add_parser(
        'snapshots', help="hand offloads' snapshots over to stock Nova",
        description='Before the plugin is removed: delete the snapshots that '
        'no server needs, and unprotect and unhide those of offloaded '
        'servers. Exits 1 if any is left as it was.')
    parser.add_argument('action', choices=['release'])
    parser.add_argument(
        '--dry-run', action='store_true', help='only say what would be done')
    novaconf.add_options(parser)
    parser.set_defaults(func=_release)


def _release(args: argparse.Namespace) -> int:
    total = left = 0
    try:
        novaconf.load(args)
        novaconf.connect_database()
        import oslo_messaging

        from nova_lifecycle.adapters.nova import contexts
        from nova_lifecycle import conf
        from nova_lifecycle.stop import snapshots

        # Registers transport_url, without which Nova cannot read a cell.
        oslo_messaging.TransportURL.parse(conf.CONF)
        for line, done in snapshots.release_all(
                contexts.admin(), args.dry_run):
            print(line)
            total += 1
            left += not done
    except Exception as error:
        # Drivers and SQLAlchemy have no base class in common.
        print(f'snapshots release failed: {error}', file=sys.stderr)
        return 1
    print(f'Snapshots: {total}. Still to be released: {left}.')
    return int(bool(left))
