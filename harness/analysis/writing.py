"""Writing into the folder that the user named for a report or an export."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from harness.errors import BadInput


@contextmanager
def writing_in(folder: Path) -> Iterator[None]:
    try:
        folder.mkdir(parents=True, exist_ok=True)
        yield
    except OSError as error:
        cause = "it is a file" if folder.is_file() else error.strerror
        raise BadInput(f"cannot write in {folder}: {cause}. Name another folder with --out") from None
