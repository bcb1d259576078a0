# SPDX-License-Identifier: Apache-2.0
"""nova-lifecycle check"""

import argparse
import sys

from nova_lifecycle.cmd import novaconf


def add_parser(subparsers: argparse._SubParsersAction) -> None:
    parser = subparsers.add_parser(
        'check', help='check the patches, plugin, tables and options',
        description='Exits 0 if all is well, 1 on a warning, 2 on a failure.')
    novaconf.add_options(parser)
    parser.add_argument(
        '--try-fence-devices', action='store_true',
        help="read the power through each fence device, and probe each host's "
        'address; nothing is switched')
    parser.set_defaults(func=_check)


def _check(args: argparse.Namespace) -> int:
    try:
        novaconf.load(args)
    except novaconf.Unusable as error:
        print(error, file=sys.stderr)
        return 2
    from nova_lifecycle.cmd import checks
    return int(checks.Checks(args.try_fence_devices).check())
