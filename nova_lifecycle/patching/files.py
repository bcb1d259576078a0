# SPDX-License-Identifier: Apache-2.0
"""Replace a set of files, all or none, and never by writing into one.

Installers hard-link files from a cache that other environments share, so a
file is staged beside its place and renamed over it.
"""

from collections import abc
import contextlib
import glob
import os
import pathlib
import stat

from nova_lifecycle.patching import diff


def replace(changes: abc.Mapping[pathlib.Path, diff.Content]) -> None:
    """Give each path its content (None removes it), or raise and keep all."""
    before = {
        path: path.read_bytes() if path.exists() else None for path in changes}
    # New modules come first and go last, so that no file ever imports one
    # that is missing.
    order = sorted(changes, key=lambda path: (
        changes[path] is None, before[path] is not None))
    touched = []
    try:
        for path in order:
            _stage(path, changes[path])
        for path in order:
            touched.append(path)
            _commit(path, changes[path])
    except BaseException:
        for path in reversed(touched):
            if before[path] != (path.read_bytes() if path.exists() else None):
                _stage(path, before[path])
                _commit(path, before[path])
        raise
    finally:
        tidy(order)


def tidy(paths: abc.Iterable[pathlib.Path]) -> None:
    """Remove staged copies, and directories that removed files left empty."""
    for path in paths:
        if _staged(path).exists():
            _staged(path).unlink()
        if not path.exists():
            for directory in (path.parent / '__pycache__', *path.parents):
                try:
                    directory.rmdir()
                except FileNotFoundError:
                    continue
                except OSError:
                    break


def _staged(path: pathlib.Path) -> pathlib.Path:
    return path.with_name(f'.{path.name}.lifecycle-new')


def _stage(path: pathlib.Path, content: diff.Content) -> None:
    if content is None:
        return
    _make_directory(path.parent)
    staged = _staged(path)
    staged.unlink(missing_ok=True)
    with staged.open('xb') as stream:
        stream.write(content)
        stream.flush()
        if path.exists():
            _copy_access(path, staged)
        else:
            _copy_access(path.parent, staged, mask=0o666)
        os.fsync(stream.fileno())


def _commit(path: pathlib.Path, content: diff.Content) -> None:
    # Python trusts bytecode whose source has the same size and second, and
    # some builds never check. Dropping it first holds if we are killed.
    pattern = f'__pycache__/{glob.escape(path.stem)}.*.pyc'
    for bytecode in path.parent.glob(pattern):
        bytecode.unlink(missing_ok=True)
    if content is None:
        path.unlink(missing_ok=True)
    else:
        os.replace(_staged(path), path)
    descriptor = os.open(path.parent, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def _make_directory(directory: pathlib.Path) -> None:
    if not directory.is_dir():
        _make_directory(directory.parent)
        directory.mkdir()
        _copy_access(directory.parent, directory)


def _copy_access(
    model: pathlib.Path, path: pathlib.Path, mask: int = 0o7777,
) -> None:
    """Keep Nova readable by its service user, whatever our user and umask."""
    status = model.stat()
    with contextlib.suppress(PermissionError):  # Only root gives files away.
        os.chown(path, status.st_uid, status.st_gid)
    path.chmod(stat.S_IMODE(status.st_mode) & mask)
