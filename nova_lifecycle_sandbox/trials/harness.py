# SPDX-License-Identifier: Apache-2.0
"""Give a run its sandbox, count its checks, and clean up after it."""

import argparse
from collections import abc
import contextlib
import shutil
import signal
import sys
import tempfile
import textwrap
import time

from nova_lifecycle_sandbox import control
from nova_lifecycle_sandbox import errors
from nova_lifecycle_sandbox import shapes
from nova_lifecycle_sandbox.trials import servers


class Report:
    """Prints each step, and each check with what was observed."""

    def __init__(self) -> None:
        self.passed = 0
        self.failed = 0
        self._started = time.monotonic()

    def heading(self, text: str) -> None:
        print(f'\n{text}', flush=True)

    def step(self, text: str) -> None:
        print(f'{time.monotonic() - self._started:5.0f} s  {text}', flush=True)

    def note(self, text: str) -> None:
        print(textwrap.indent(textwrap.fill(text, 63), ' ' * 16), flush=True)

    def check(self, what: str, observed: object, expected: object) -> None:
        if observed == expected:
            self.passed += 1
            print(f'         ok     {what}: {observed}', flush=True)
        else:
            self.fail(f'{what}: {observed}, but expected {expected}')

    def fail(self, text: str) -> None:
        self.failed += 1
        print(f'         WRONG  {text}', flush=True)


Trial = abc.Callable[[servers.Cloud, Report], None]


def parser(program: str, description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog=program, description=description)
    parser.add_argument(
        '--sandbox', metavar='DIR',
        help='use a sandbox that is up and has no servers, and leave it up')
    shapes.add_options(parser)
    return parser


@contextlib.contextmanager
def _own_sandbox(
    report: Report, shape: shapes.Shape, hosts: int,
    options: abc.Sequence[str], fencing: bool,
) -> abc.Iterator[control.Sandbox]:
    sandbox = control.Sandbox(tempfile.mkdtemp(prefix='nova-lifecycle-'))
    keep_logs = False
    try:
        report.heading(f'A sandbox, in {sandbox.paths.root}')
        sandbox.up(hosts, options=options, progress=report.step,
                   fencing=fencing, **vars(shape))
        yield sandbox
        keep_logs = report.failed > 0
    except Exception:
        keep_logs = sandbox.paths.log.exists()
        raise
    finally:
        sandbox.processes.kill_all()
        if keep_logs:
            print(f'\nThe logs are kept in {sandbox.paths.log}')
        else:
            shutil.rmtree(sandbox.paths.root)


def run(
    trial: Trial, directory: str | None, shape: shapes.Shape, hosts: int,
    options: abc.Sequence[str] = (), fencing: bool = False,
) -> int:
    """Run a trial, and return the program's exit status.

    :param options: as for ``--set``, if it starts a sandbox of its own.
    :param fencing: likewise, as ``--fencing``.
    """
    control.stop_cleanly_on_signals()
    report = Report()
    try:
        with (contextlib.nullcontext(control.Sandbox(directory)) if directory
              else _own_sandbox(report, shape, hosts, options, fencing)
              ) as sandbox:
            trial(servers.Cloud(sandbox), report)
    except errors.SandboxError as exc:
        report.fail(str(exc))
    except KeyboardInterrupt:
        print('Interrupted.', file=sys.stderr)
        return 128 + signal.SIGINT
    print(f'\n{report.passed} passed, {report.failed} failed')
    return 1 if report.failed else 0
