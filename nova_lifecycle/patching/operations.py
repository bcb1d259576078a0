# SPDX-License-Identifier: Apache-2.0
"""Apply, revert and status."""

from collections import abc
import contextlib
import dataclasses
import fcntl
import functools
import os

from nova_lifecycle import patching
from nova_lifecycle.patching import files
from nova_lifecycle.patching import plan
from nova_lifecycle.patching import record
from nova_lifecycle.patching import series
from nova_lifecycle.patching import tree

_OUTDATED = 'incomplete or outdated'


@dataclasses.dataclass(frozen=True)
class Status:
    wanted: series.Series
    #: What ``apply`` would do.
    todo: plan.Plan

    @property
    def applied(self) -> bool:
        return not self.todo.changes and not self.todo.conflicts

    @property
    def summary(self) -> str:
        if self.applied:
            return 'applied'
        if self.todo.conflicts:
            return 'in conflict'
        return _OUTDATED if self.todo.patched else 'not applied'

    def of_patch(self, name: str) -> str:
        if any(conflict.patch == name for conflict in self.todo.conflicts):
            return 'conflict'
        return 'missing' if name in self.todo.missing else 'applied'


def _wanted(nova: tree.Tree) -> series.Series:
    wanted = series.for_nova(nova.version)
    if not wanted.patches:
        raise patching.PatchError(
            f'The {wanted.release} series lists no patch. Reinstall '
            f'nova-lifecycle.')
    return wanted


def status(nova: tree.Tree) -> Status:
    wanted = _wanted(nova)
    with _locked(nova, fcntl.LOCK_SH):
        known = _with(record.read(nova), wanted)
        return Status(wanted, plan.make(nova, known, wanted))


@functools.cache
def refuse_outdated() -> None:
    """Raise if the Nova that this Python imports lacks a part of the series.

    A conflict passes: it is somebody's own edit, such as a security fix.
    """
    if status(tree.find()).summary == _OUTDATED:
        raise patching.PatchError(
            'Nova has an incomplete or outdated series of patches, so the '
            'plugin would miss some of its calls. Run "nova-lifecycle patch '
            'apply".')


def apply(nova: tree.Tree) -> list[str]:
    """Bring Nova to the shipped series, and return the paths that changed."""
    wanted = _wanted(nova)
    with _locked(nova, fcntl.LOCK_EX):
        recorded = record.read(nova)
        return _change(nova, recorded, _with(recorded, wanted), wanted)


def revert(nova: tree.Tree) -> list[str]:
    """Bring Nova back to stock, and return the paths that changed."""
    with _locked(nova, fcntl.LOCK_EX):
        recorded = record.read(nova)
        known = recorded or [series.for_nova(nova.version)]
        return _change(nova, recorded, known, None)


def _with(
    recorded: list[series.Series], wanted: series.Series,
) -> list[series.Series]:
    return [wanted, *(each for each in recorded if each != wanted)]


def _change(
    nova: tree.Tree, recorded: list[series.Series],
    known: list[series.Series], wanted: series.Series | None,
) -> list[str]:
    todo = plan.make(nova, known, wanted)
    if todo.conflicts:
        raise patching.PatchError('\n  '.join([
            f'Nothing was changed. These files in {nova.root} are not as '
            f'the series expects; undo the edits there, or reinstall Nova:',
            *map(str, todo.conflicts)]))
    if todo.changes:
        # If we are killed, each file holds one of these series, or none.
        record.write(nova, known)
        try:
            files.replace({
                nova.root / path: content
                for path, content in todo.changes.items()})
        except (OSError, KeyboardInterrupt):
            if plan.make(nova, known, wanted) == todo:
                record.write(nova, recorded)
            raise
    paths = {record.PATH}.union(*(each.paths() for each in known))
    # The work is done, and a record that lists too much does no harm.
    with contextlib.suppress(OSError):
        files.tidy(nova.root / path for path in sorted(paths))
        record.write(nova, [wanted] if wanted else [])
    return list(todo.changes)


@contextlib.contextmanager
def _locked(nova: tree.Tree, mode: int) -> abc.Iterator[None]:
    """Wait for other runs. The lock is the directory's: it leaves no file."""
    descriptor = os.open(nova.package, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, mode)
        yield
    finally:
        os.close(descriptor)
