# SPDX-License-Identifier: Apache-2.0
"""A copy, kept inside Nova, of each series that its files may hold.

A later nova-lifecycle ships other patches, and needs these to undo.
"""

import dataclasses
import json

from nova_lifecycle import patching
from nova_lifecycle.patching import files
from nova_lifecycle.patching import series
from nova_lifecycle.patching import tree

PATH = 'nova/.lifecycle-series.json'


def read(nova: tree.Tree) -> list[series.Series]:
    content = nova.read(PATH)
    try:
        return [
            series.Series(
                entry['release'], entry['nova_version'],
                tuple(series.Patch(**patch) for patch in entry['patches']))
            for entry in json.loads(b'[]' if content is None else content)]
    except (ValueError, KeyError, TypeError) as error:
        raise patching.PatchError(
            f'{nova.root / PATH} is damaged ({error}). Remove it and try '
            f'again; if that ends in a conflict, reinstall Nova.') from error


def write(nova: tree.Tree, applied: list[series.Series]) -> None:
    """Record these series; with none, remove the record."""
    entries = [dataclasses.asdict(each) for each in applied]
    content = json.dumps(entries).encode() if entries else None
    if content != nova.read(PATH):
        files.replace({nova.root / PATH: content})
