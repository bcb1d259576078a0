# SPDX-License-Identifier: Apache-2.0
"""Work out, in memory, what each of Nova's files is and should become.

The files are the only truth. A file is stock, or holds some of a known
series' diffs; undoing those gives its stock content back, with any edits
that its owner made elsewhere in it. So a run that was killed, a reinstalled
Nova and a tree that was patched with ``git am`` need no cases of their own.
"""

import dataclasses

from nova_lifecycle.patching import diff
from nova_lifecycle.patching import series
from nova_lifecycle.patching import tree


@dataclasses.dataclass(frozen=True)
class Conflict:
    path: str
    patch: str
    reason: str

    def __str__(self) -> str:
        return f'{self.path}: {self.reason} ({self.patch})'


@dataclasses.dataclass
class Plan:
    #: The new content of each file that has to change.
    changes: dict[str, diff.Content] = dataclasses.field(default_factory=dict)
    conflicts: list[Conflict] = dataclasses.field(default_factory=list)
    #: The wanted patches that some file lacks.
    missing: set[str] = dataclasses.field(default_factory=set)
    #: Whether any file holds a diff of any known series.
    patched: bool = False


def make(
    nova: tree.Tree, known: list[series.Series], wanted: series.Series | None,
) -> Plan:
    """Plan the way to the series ``wanted``, or with None to stock.

    :param known: every series that the files may hold, ``wanted`` included.
    """
    plan = Plan()
    for path in sorted(set().union(*(each.paths() for each in known))):
        content = nova.read(path)
        if content is None and _is_stripped_test(nova, path, known):
            continue
        stock, undone = max(
            (_undo(each, path, content) for each in known),
            key=lambda result: _size(result[1]))
        plan.patched |= bool(undone)
        target: diff.Content | Conflict = (
            _damage(nova, known, path, stock) or
            (_redo(wanted, path, stock) if wanted else stock))
        if isinstance(target, Conflict):
            plan.conflicts.append(target)
        elif target != content:
            plan.changes[path] = target
        if wanted and target != content:
            plan.missing.update(
                name for name, step in wanted.steps(path)
                if step not in undone)
    return plan


def _size(steps: list[diff.FileDiff]) -> int:
    return sum(1 + step.count(b'+') + step.count(b'-') for step in steps)


def _undo(
    known: series.Series, path: str, content: diff.Content,
) -> tuple[diff.Content, list[diff.FileDiff]]:
    """Take out those of a series' diffs that a file holds."""
    undone = []
    for _name, step in reversed(known.steps(path)):
        try:
            content = step.reversed().apply(content)
        except diff.Mismatch:
            continue
        undone.append(step)
    return content, undone


def _redo(
    wanted: series.Series, path: str, content: diff.Content,
) -> diff.Content | Conflict:
    for name, step in wanted.steps(path):
        try:
            content = step.apply(content)
        except diff.Mismatch as error:
            return Conflict(path, name, str(error))
    return content


def _damage(
    nova: tree.Tree, known: list[series.Series], path: str,
    stock: diff.Content,
) -> Conflict | None:
    """Find patched lines that were edited since, and so were not undone.

    A file is clean when some series applies to it again. A series for
    another release proves nothing: the upgrade replaced the file.
    """
    conflict = None
    for each in known:
        if each.supports(nova.version) and each.steps(path):
            result = _redo(each, path, stock)
            if not isinstance(result, Conflict):
                return None
            conflict = result
    return conflict


def _is_stripped_test(
    nova: tree.Tree, path: str, known: list[series.Series],
) -> bool:
    """Tell whether a missing file is a test that the packager left out."""
    if not path.startswith('nova/tests/'):
        return False
    added = any(
        step.creates for each in known for _name, step in each.steps(path))
    suite = nova.root.joinpath(*path.split('/')[:-1][:3])
    return not added or not (suite / '__init__.py').is_file()
