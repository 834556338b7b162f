"""The folder that a command writes in, by default or by --out."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from harness.errors import BadInput


def beside(table: Path, suffix: str) -> Path:
    """The default output folder for a table: next to it, with its name and this suffix."""
    if table.is_fifo():
        raise BadInput(f"{table} is a pipe, so nothing can be written beside it. Name a folder with --out")
    return table.parent / f"{table.stem}{suffix}"


def check_writable(folder: Path) -> None:
    """Raise `BadInput` if the folder could not be written. Call it before long work."""
    nearest = next(one for one in (folder, *folder.parents) if one.exists())
    if not (nearest.is_dir() and os.access(nearest, os.W_OK)):
        raise BadInput(f"cannot write in {nearest}. Name another folder with --out")


@contextmanager
def writing_in(folder: Path) -> Iterator[None]:
    """Make the folder, and turn any failure to write within the context into `BadInput`."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        yield
    except OSError as error:
        cause = "it is a file" if folder.is_file() else error.strerror
        raise BadInput(f"cannot write in {folder}: {cause}. Name another folder with --out") from None
