# SPDX-License-Identifier: Apache-2.0
"""The entry point of nova-lifecycle."""

import argparse
from collections import abc

from nova_lifecycle.cmd import check
from nova_lifecycle.cmd import db
from nova_lifecycle.cmd import novaconf
from nova_lifecycle.cmd import patch
from nova_lifecycle.cmd import sandbox
from nova_lifecycle.cmd import snapshots


def main(argv: abc.Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(
        prog='nova-lifecycle',
        description='Install, check and try out nova-lifecycle.')
    novaconf.add_options(parser)
    subparsers = parser.add_subparsers(required=True, metavar='COMMAND')
    for command in (patch, db, check, snapshots, sandbox):
        command.add_parser(subparsers)
    args = parser.parse_args(argv)
    return args.func(args)
