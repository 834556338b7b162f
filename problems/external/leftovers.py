"""Keeping or removing a run's folder, whatever its programs left there."""

import contextlib
import os
import shutil
import stat
from collections.abc import Iterator
from itertools import count
from pathlib import Path

KEPT_BYTES = 250_000_000
_END_BYTES = 65_536


def _unlocked_files(folder: Path) -> Iterator[Path]:
    """Everything but folders, recursively. Folders are made writable, in case a program locked them."""
    folder.chmod(folder.stat().st_mode | stat.S_IRWXU)
    for path in list(folder.iterdir()):
        yield from _unlocked_files(path) if stat.S_ISDIR(path.lstat().st_mode) else [path]


def remove(folder: Path) -> None:
    """Delete a folder as far as possible, read-only subfolders included."""
    shutil.rmtree(folder, ignore_errors=True)
    with contextlib.suppress(OSError):
        for path in _unlocked_files(folder):
            path.unlink()
        shutil.rmtree(folder)


def shrink(folder: Path) -> bool:
    """Cut the largest files to their last bytes until the folder fits `KEPT_BYTES`. True if any was cut."""
    sizes = {path: path.lstat().st_size for path in _unlocked_files(folder)}
    excess, any_cut = sum(sizes.values()) - KEPT_BYTES, False
    for path in sorted(sizes, key=sizes.__getitem__, reverse=True):
        if excess <= 0 or sizes[path] <= _END_BYTES:
            break
        with path.open("rb") as file:
            file.seek(-_END_BYTES, os.SEEK_END)
            end = file.read()
        # A new file, since the old one may be a hard link to one of the user's.
        path.unlink()
        path.write_bytes(b"[Only the end of this file was kept.]\n" + end)
        excess, any_cut = excess - sizes[path] + _END_BYTES, True
    return any_cut


def set_aside(folder: Path, wanted: Path) -> Path:
    """Move a folder's contents to `wanted`, or to a numbered name if that exists. Returns where they are."""
    wanted.parent.mkdir(parents=True, exist_ok=True)
    target, numbers = wanted, count(2)
    while True:
        try:
            target.mkdir()
            break
        except FileExistsError:
            target = wanted.with_name(f"{wanted.name}.{next(numbers)}")
    for path in _unlocked_files(folder):
        # Pipes and sockets cannot be copied to another disk.
        if not path.is_symlink() and not path.is_file():
            path.unlink()
    for path in folder.iterdir():
        shutil.move(path, target)
    return target
