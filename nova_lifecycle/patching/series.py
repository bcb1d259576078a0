# SPDX-License-Identifier: Apache-2.0
"""The patch series that this package ships, one for each Nova release."""

import dataclasses
import functools
import pathlib

from nova_lifecycle import patching
from nova_lifecycle.patching import diff

_HERE = pathlib.Path(__file__).resolve().parent
# A wheel has the patches inside the package, a checkout at its top.
ROOT = _HERE / 'patches'
if not ROOT.is_dir():
    ROOT = _HERE.parents[1] / 'patches'


@dataclasses.dataclass(frozen=True)
class Patch:
    #: The file's name, as the ``series`` file lists it.
    name: str
    text: str

    @functools.cached_property
    def diffs(self) -> tuple[diff.FileDiff, ...]:
        try:
            return diff.parse(self.text.encode())
        except patching.PatchError as error:
            raise patching.PatchError(f'{self.name}: {error}') from error


@dataclasses.dataclass(frozen=True)
class Series:
    #: The OpenStack release, such as 2026.2.
    release: str
    #: The Nova that the patches were made on.
    nova_version: str
    patches: tuple[Patch, ...]

    def supports(self, nova_version: str) -> bool:
        """Tell whether a Nova is of the release that this series is for."""
        return nova_version.split('.')[0] == self.nova_version.split('.')[0]

    def paths(self) -> set[str]:
        return {each.path for patch in self.patches for each in patch.diffs}

    def steps(self, path: str) -> list[tuple[str, diff.FileDiff]]:
        """Return one file's diffs in order, each with its patch's name."""
        return [
            (patch.name, each) for patch in self.patches
            for each in patch.diffs if each.path == path]


def listed(directory: pathlib.Path) -> list[str]:
    """Return the names in a directory's ``series`` file."""
    lines = (directory / 'series').read_text('utf-8').splitlines()
    names = (line.partition('#')[0].strip() for line in lines)
    return [name for name in names if name]


def load(directory: pathlib.Path) -> Series:
    return Series(
        directory.name,
        (directory / 'nova-version').read_text('utf-8').strip(),
        tuple(
            Patch(name, (directory / name).read_bytes().decode())
            for name in listed(directory)))


def shipped() -> list[Series]:
    """Return every series, the oldest release first."""
    return [load(path.parent) for path in sorted(ROOT.glob('*/series'))]


def for_nova(nova_version: str) -> Series:
    known = shipped()
    for series in known:
        if series.supports(nova_version):
            return series
    supported = ', '.join(
        f"{series.nova_version.split('.')[0]}.x ({series.release}, made on "
        f'{series.nova_version})' for series in known)
    raise patching.PatchError(
        f'Nova {nova_version} is not supported. This nova-lifecycle has '
        f'patches for Nova {supported or "of no version"}.')
