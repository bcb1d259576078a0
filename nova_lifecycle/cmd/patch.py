# SPDX-License-Identifier: Apache-2.0
"""nova-lifecycle patch apply|revert|status"""

import argparse
import pathlib
import sys

from nova_lifecycle import patching
from nova_lifecycle.patching import operations
from nova_lifecycle.patching import tree


def add_parser(subparsers: argparse._SubParsersAction) -> None:
    parser = subparsers.add_parser(
        'patch', help='apply, revert or inspect the patches to Nova')
    parser.add_argument(
        'action', choices=_ACTIONS,
        help='status exits 0 only when the whole series is applied')
    parser.add_argument(
        '--nova', metavar='DIR', type=pathlib.Path,
        help='a checkout of Nova, a site-packages directory, or the nova '
             'package in either (default: the Nova that this Python imports)')
    parser.set_defaults(func=_run)


def _run(args: argparse.Namespace) -> int:
    try:
        return _ACTIONS[args.action](tree.find(args.nova))
    except patching.PatchError as error:
        print(error, file=sys.stderr)
    except OSError as error:
        print(
            f'patch {args.action} failed: {error}. Mend that (apply and '
            f"revert need write access to Nova's files) and run it again.",
            file=sys.stderr)
    return 1


def _apply(nova: tree.Tree) -> int:
    return _report(nova, 'patched', operations.apply(nova))


def _revert(nova: tree.Tree) -> int:
    return _report(nova, 'back to stock', operations.revert(nova))


def _report(nova: tree.Tree, state: str, changed: list[str]) -> int:
    subject = f'Nova {nova.version} in {nova.root}'
    if changed:
        print(
            f'{subject} is {state}: {len(changed)} files changed. Restart '
            f'any Nova service that runs from it.')
    else:
        print(f'{subject} is already {state}.')
    return 0


def _status(nova: tree.Tree) -> int:
    status = operations.status(nova)
    print(
        f'Nova {nova.version} in {nova.root}: the {status.wanted.release} '
        f'series is {status.summary}.')
    for patch in status.wanted.patches:
        print(f'  {status.of_patch(patch.name):9}{patch.name}')
    for conflict in status.todo.conflicts:
        print(conflict)
    if status.todo.changes and not status.todo.conflicts:
        print('Run "nova-lifecycle patch apply".')
    return 0 if status.applied else 1


_ACTIONS = {'apply': _apply, 'revert': _revert, 'status': _status}
