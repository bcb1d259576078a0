# SPDX-License-Identifier: Apache-2.0
"""``nova-lifecycle sandbox``: a throw-away cloud in a directory."""

import argparse
import importlib
import shlex
import sys
import time
import typing as ty

from nova_lifecycle_sandbox import errors
from nova_lifecycle_sandbox import shapes


def add_parser(subparsers: ty.Any) -> None:
    parser = subparsers.add_parser(
        'sandbox', help='Run a throw-away OpenStack cloud in a directory.')
    actions = parser.add_subparsers(
        dest='action', metavar='ACTION', required=True)

    def add_action(name: str, action: ty.Any, summary: str) -> ty.Any:
        sub = actions.add_parser(name, help=summary, description=summary)
        sub.add_argument(
            'directory', metavar='DIR', help="The sandbox's directory.")
        sub.set_defaults(func=_run, sandbox_action=action)
        return sub

    up = add_action(
        'up', _up, 'Start a cloud, and return when it is ready. A stopped '
        'sandbox starts again with its data.')
    up.add_argument(
        '--hosts', type=int, metavar='N',
        help='The number of compute hosts (default: 3, or 2 in each cell).')
    shapes.add_options(up)
    up.add_argument(
        '--fencing', action='store_true',
        help='Give each host a BMC, and fence and evacuate hosts that die.')
    up.add_argument(
        '--horizon', action='store_true',
        help='Run Horizon with the dashboard, at the address in '
             'DIR/horizon.url.')
    up.add_argument(
        '--set', action='append', default=[], dest='options',
        metavar='SECTION.OPTION=VALUE',
        help='Set an option in nova.conf. May be repeated.')
    add_action('down', _down, 'Stop the cloud. Its files stay.')
    fail = add_action(
        'fail-host', _fail_host, 'Kill a host and mark it forced down, or '
        'give it another fault.')
    recover = add_action(
        'recover-host', _recover_host, 'Bring a failed host back.')
    for sub in (fail, recover):
        sub.add_argument(
            'host', metavar='HOST', help='host1, host2 and so on.')
    kinds = fail.add_mutually_exclusive_group()
    for option, summary in (
        ('--unfenced', "Cut the host's power, and leave it unmarked."),
        ('--service-only', 'Kill nova-compute. The guests run on.'),
        ('--partition', 'Cut the host off from the control plane and the '
                        'other hosts. The guests run on, with their storage.'),
    ):
        kinds.add_argument(option, action='store_true', help=summary)
    fail.add_argument(
        '--with-bmc', action='store_true',
        help="Kill the host's BMC too. Needs up --fencing.")


def _up(sandbox: ty.Any, args: argparse.Namespace) -> None:
    started = time.monotonic()

    def progress(message: str) -> None:
        print(f'{time.monotonic() - started:5.1f} s  {message}', flush=True)

    sandbox.up(args.hosts, options=args.options, progress=progress,
               fencing=args.fencing, horizon=args.horizon,
               **vars(shapes.from_options(args)))
    progress('Ready. To use the cloud:')
    print(f'  export OS_CLIENT_CONFIG_FILE='
          f'{shlex.quote(str(sandbox.paths.clouds_yaml))}\n'
          f'  export OS_CLOUD=demo    # or alt_demo, or admin')
    if args.horizon:
        print(f'Horizon is at {sandbox.paths.horizon_url.read_text().strip()}'
              f' with the users and password of clouds.yaml.')


def _down(sandbox: ty.Any, args: argparse.Namespace) -> None:
    sandbox.down()
    print(f'The sandbox is down. Its files stay in {sandbox.paths.root}.')


def _fail_host(sandbox: ty.Any, args: argparse.Namespace) -> None:
    if args.unfenced:
        fail, outcome = sandbox.cut_power, 'is dead, and Nova was not told'
    elif args.service_only:
        fail, outcome = sandbox.fail_compute, 'runs on without nova-compute'
    elif args.partition:
        fail, outcome = sandbox.partition_host, 'runs on, cut off'
    else:
        fail, outcome = sandbox.fail_host, 'is dead and forced down'
    if args.with_bmc:
        sandbox.fail_bmc(args.host)
    fail(args.host)
    print(f'{args.host} {outcome}.{" Its BMC is dead." * args.with_bmc}')


def _recover_host(sandbox: ty.Any, args: argparse.Namespace) -> None:
    sandbox.recover_host(args.host)
    print(f'{args.host} is up.')


def _run(args: argparse.Namespace) -> int:
    try:
        if sys.platform != 'linux':
            raise errors.SandboxError('The sandbox runs on Linux only.')
        if not args.directory:
            raise errors.SandboxError('DIR must not be empty.')
        control = importlib.import_module('nova_lifecycle_sandbox.control')
        control.stop_cleanly_on_signals()
        args.sandbox_action(control.Sandbox(args.directory), args)
    except ModuleNotFoundError as exc:
        message = (f'The sandbox needs the Python module {exc.name}. Run: '
                   f'pip install "nova-lifecycle[sandbox]"')
    except (errors.SandboxError, OSError) as exc:
        message = str(exc)
    except KeyboardInterrupt:
        print('Interrupted.', file=sys.stderr)
        return 130
    else:
        return 0
    print(f'nova-lifecycle sandbox: {message}', file=sys.stderr)
    return 1
