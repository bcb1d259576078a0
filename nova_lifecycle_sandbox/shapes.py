# SPDX-License-Identifier: Apache-2.0
"""The kinds of sandbox, and the options that choose one."""

import argparse
import dataclasses

from nova_lifecycle_sandbox import errors

MAX_CELLS = 4


@dataclasses.dataclass(frozen=True)
class Shape:
    """The kind of cloud that is asked for. A sandbox keeps its first."""

    full: bool = False
    cells: int = 1
    ceph: bool = False
    galera: bool = False

    @property
    def extras(self) -> list[str]:
        """The parts that have a block of ports of their own."""
        return [name for name in ('ceph', 'galera') if getattr(self, name)]

    def __str__(self) -> str:
        return ' '.join([
            *(f'--{name}' for name in ['full'] * self.full + self.extras),
            *[f'--cells {self.cells}'] * (self.cells > 1)])

    def check(self) -> None:
        if not 1 <= self.cells <= MAX_CELLS:
            raise errors.SandboxError(
                f'--cells must be from 1 to {MAX_CELLS}, not {self.cells}.')
        if self.extras and not self.full:
            raise errors.SandboxError(f'--{self.extras[0]} needs --full.')


def add_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        '--cells', type=int, default=1, metavar='N',
        help='Run N cells, with a conductor each, under a super-conductor.')
    for name, summary in (
        ('full', 'Run MariaDB, RabbitMQ, Cinder and real guests. Needs root.'),
        ('ceph', 'With --full: keep disks, images and volumes in Ceph.'),
        ('galera', 'With --full: three database nodes that all take writes.'),
    ):
        parser.add_argument(f'--{name}', action='store_true', help=summary)


def from_options(args: argparse.Namespace) -> Shape:
    return Shape(args.full, args.cells, args.ceph, args.galera)
