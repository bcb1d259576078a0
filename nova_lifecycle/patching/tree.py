# SPDX-License-Identifier: Apache-2.0
"""Find a Nova on disk, and its version, without importing it."""

import dataclasses
import importlib.util
import pathlib
import re
import subprocess

from nova_lifecycle import patching
from nova_lifecycle.patching import diff

# SERVICE_VERSION in nova/objects/service.py. It tells the release of a tree
# that has neither metadata nor tags, and stable branches never raise it.
_SERVICE_VERSIONS = {'72': '33', '74': '34'}


@dataclasses.dataclass(frozen=True)
class Tree:
    #: The directory that holds ``nova/``: site-packages, or a checkout.
    root: pathlib.Path
    version: str

    @property
    def package(self) -> pathlib.Path:
        return self.root / 'nova'

    def read(self, path: str) -> diff.Content:
        try:
            return (self.root / path).read_bytes()
        except FileNotFoundError:
            return None


def find(directory: pathlib.Path | None = None) -> Tree:
    """Return the Nova in a directory, or the one that this Python imports.

    :param directory: the ``nova`` package, or the directory that holds it.
    """
    if directory is None:
        spec = importlib.util.find_spec('nova')
        if spec is None or spec.origin is None:
            raise patching.PatchError(
                'This Python has no Nova. Install nova-lifecycle beside '
                'Nova, or name the directory with --nova.')
        directory = pathlib.Path(spec.origin).parent
    directory = directory.resolve()
    for package in (directory / 'nova', directory):
        if package.name == 'nova' and (package / '__init__.py').is_file():
            return Tree(package.parent, _version(package.parent))
    raise patching.PatchError(
        f'{directory} is neither the nova package nor a directory that '
        f'holds it.')


def _version(root: pathlib.Path) -> str:
    # Tags come first: a checkout's egg-info outlives a change of branch.
    for source in (_tagged_version, _metadata_version, _source_version):
        version = source(root)
        # pbr makes up 0.0.1 for a clone that has no tags.
        if version and not version.startswith('0.'):
            return version
    raise patching.PatchError(
        f'Cannot tell the version of the Nova in {root}: it has no package '
        f'metadata, no release tag, and the source of no supported release.')


def _tagged_version(root: pathlib.Path) -> str | None:
    if not (root / '.git').exists():
        return None
    try:
        return subprocess.run(
            ['git', 'describe', '--tags', '--abbrev=0', '--match=[0-9]*.*.*'],
            cwd=root, capture_output=True, text=True).stdout.strip()
    except FileNotFoundError:
        return None


def _metadata_version(root: pathlib.Path) -> str | None:
    for pattern in (
        'nova-[0-9]*.dist-info/METADATA', 'nova-[0-9]*.egg-info/PKG-INFO',
        'PKG-INFO', 'nova.egg-info/PKG-INFO',
    ):
        versions = sorted({
            version for path in root.glob(pattern) for version in re.findall(
                r'(?m)^Version: (\S+)', path.read_text('utf-8'))[:1]})
        if len(versions) > 1:
            raise patching.PatchError(
                f'{root} has the metadata of Nova {" and ".join(versions)}. '
                f'Remove the one that is left from an earlier install.')
        if versions:
            return versions[0]
    return None


def _source_version(root: pathlib.Path) -> str | None:
    path = root / 'nova/objects/service.py'
    match = path.is_file() and re.search(
        r'(?m)^SERVICE_VERSION = (\d+)', path.read_text('utf-8'))
    return _SERVICE_VERSIONS.get(match[1]) if match else None
