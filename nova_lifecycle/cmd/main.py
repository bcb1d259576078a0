# SPDX-License-Identifier: Apache-2.0
"""The entry point of nova-lifecycle."""

from collections import abc
import argparse
import importlib
import importlib.util

from nova_lifecycle.cmd import patch


def main(argv: abc.Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(
        prog='nova-lifecycle',
        description='Install, check and try out nova-lifecycle.')
    subparsers = parser.add_subparsers(required=True, metavar='COMMAND')
    patch.add_parser(subparsers)
    if importlib.util.find_spec('nova_lifecycle.cmd.sandbox'):
        sandbox = importlib.import_module('nova_lifecycle.cmd.sandbox')
        sandbox.add_parser(subparsers)
    args = parser.parse_args(argv)
    return args.func(args)
