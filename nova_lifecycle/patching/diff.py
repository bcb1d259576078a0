# SPDX-License-Identifier: Apache-2.0
"""Read git's unified diffs and apply them to bytes, with no fuzz."""

from collections import abc
import dataclasses
import io
import re

from nova_lifecycle import patching

_FILE = re.compile(rb'diff --git a/(\S+) b/\1\n')
_HUNK = re.compile(rb'@@ -(\d+)(?:,(\d+))? \+(\d+)(?:,(\d+))? @@')
_UNSUPPORTED = (b'old mode ', b'GIT binary patch', b'Binary files ')

#: A file's bytes, or None where there is no such file.
Content = bytes | None


class Mismatch(Exception):
    """The content is not what the diff was made for."""


@dataclasses.dataclass(frozen=True)
class Hunk:
    old_start: int
    new_start: int
    #: Each line with its leading space, plus or minus.
    lines: tuple[bytes, ...]

    def side(self, sign: bytes) -> list[bytes]:
        """Return the text before (``-``) or after (``+``) the change."""
        return [line[1:] for line in self.lines if line[:1] in (b' ', sign)]

    def reversed(self) -> 'Hunk':
        flip = {b'+': b'-', b'-': b'+', b' ': b' '}
        return Hunk(
            self.new_start, self.old_start,
            tuple(flip[line[:1]] + line[1:] for line in self.lines))

    def locate(self, text: list[bytes], first: int, offset: int) -> int:
        """Return the index in ``text``, from ``first`` on, of the old side."""
        old = self.side(b'-')
        last = len(text) - len(old)
        found = [
            at for at in range(first, last + 1)
            if text[at:at + len(old)] == old]
        # Context is missing only at an end of the file. Without these
        # anchors, lines added at an end could be added twice.
        if not self.lines[0].startswith(b' '):
            found = [at for at in found if at == 0]
        if not self.lines[-1].startswith(b' '):
            found = [at for at in found if at == last]
        if not found:
            raise Mismatch(f'the text near line {self.old_start} differs')
        expected = self.old_start - 1 + offset
        return min(found, key=lambda at: abs(at - expected))


@dataclasses.dataclass(frozen=True)
class FileDiff:
    path: str
    hunks: tuple[Hunk, ...]
    creates: bool = False
    deletes: bool = False

    def count(self, sign: bytes) -> int:
        """Return the number of lines added (``+``) or removed (``-``)."""
        return sum(
            line.startswith(sign) for hunk in self.hunks
            for line in hunk.lines)

    def reversed(self) -> 'FileDiff':
        return FileDiff(
            self.path, tuple(hunk.reversed() for hunk in self.hunks),
            creates=self.deletes, deletes=self.creates)

    def apply(self, content: Content) -> Content:
        """Return the changed content, or raise Mismatch."""
        if self.creates and content is not None:
            raise Mismatch('the file exists with other content')
        if not self.creates and content is None:
            raise Mismatch('the file is missing')
        text = io.BytesIO(content or b'').readlines()
        result: list[bytes] = []
        done = offset = 0
        for hunk in self.hunks:
            at = hunk.locate(text, done, offset)
            offset = at - (hunk.old_start - 1)
            result += text[done:at] + hunk.side(b'+')
            done = at + len(hunk.side(b'-'))
        result += text[done:]
        if self.deletes and result:
            raise Mismatch('the file has other content')
        return None if self.deletes else b''.join(result)


def parse(patch: bytes) -> tuple[FileDiff, ...]:
    """Return the diffs of a patch in ``git format-patch`` form."""
    sections = re.split(rb'(?m)^(?=diff --git )', patch)[1:]
    return tuple(_parse_file(section) for section in sections)


def _parse_file(section: bytes) -> FileDiff:
    lines = io.BytesIO(section).readlines()
    match = _FILE.fullmatch(lines[0])
    if not match:
        raise patching.PatchError(
            f'renames and quoted names are not supported: {lines[0]!r}')
    path = match[1].decode()
    if not path.startswith('nova/') or '..' in path.split('/'):
        raise patching.PatchError(f'{path} is outside the nova package')
    if any(line.startswith(_UNSUPPORTED) for line in lines):
        raise patching.PatchError(
            f'{path}: binary and mode changes are not supported')
    return FileDiff(
        path, tuple(_parse_hunks(path, lines)),
        creates=any(line.startswith(b'new file mode') for line in lines),
        deletes=any(line.startswith(b'deleted file mode') for line in lines))


def _parse_hunks(path: str, lines: list[bytes]) -> abc.Iterator[Hunk]:
    for index, header in enumerate(lines):
        match = _HUNK.match(header)
        if not match:
            continue
        old, new = int(match[2] or 1), int(match[4] or 1)
        body: list[bytes] = []
        for line in lines[index + 1:]:
            # Editors strip the space off an empty line of context.
            line = b' \n' if line == b'\n' else line
            if line.startswith(b'\\') and body:  # No newline at end of file
                body[-1] = body[-1].removesuffix(b'\n')
            elif (old > 0 or new > 0) and line[:1] in b' +-':
                old -= not line.startswith(b'+')
                new -= not line.startswith(b'-')
                body.append(line)
            else:
                break
        if old or new or not body:
            raise patching.PatchError(
                f'{path}: damaged hunk {match[0].decode()}')
        yield Hunk(int(match[1]), int(match[3]), tuple(body))
