"""The results folder: results.h5, and a journal of the files that have not been merged into it yet.

There are no locks. A file appears whole, by rename, and is removed only once another holds its contents.
"""

import os
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO
from uuid import uuid4

from harness.errors import BadInput, StorageError
from harness.storage import hdf5
from harness.storage.records import Records

SAVE_INTERVAL = 0.5
_FILES_PER_LEVEL = 32


@contextmanager
def _draft(path: Path) -> Iterator[BinaryIO]:
    """A new temporary file, which is removed afterwards unless `_publish` has renamed it."""
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("xb", buffering=0) as file:
            yield file
    except OSError as error:
        raise StorageError(
            f"cannot write in {path.parent}: {error.strerror}. All that was saved is intact. "
            "Mend that, then run the same command again"
        ) from None
    finally:
        with suppress(OSError):
            path.unlink()


def _publish(draft: BinaryIO, contents: memoryview, path: Path) -> None:
    """Write the contents to a draft, flush it to disk, and rename it to `path`."""
    while contents:
        contents = contents[draft.write(contents) :]
    os.fsync(draft.fileno())
    Path(draft.name).replace(path)
    # The new name must reach the disk before the files that it replaces leave it.
    folder = os.open(path.parent, os.O_RDONLY)
    with suppress(OSError):
        os.fsync(folder)
    os.close(folder)


def write_whole(path: Path, contents: memoryview) -> None:
    """Write a file atomically: it appears complete, or not at all."""
    with _draft(path.with_name(f"{uuid4().hex}.draft")) as draft:
        _publish(draft, contents, path)


def remove(paths: list[Path]) -> None:
    for path in paths:
        path.unlink(missing_ok=True)


class Store:
    """A results folder, which need not exist yet. The path of its results.h5 names it too."""

    def __init__(self, folder: Path) -> None:
        # Absolute, because a model may change the working directory.
        self.folder = (folder.parent if folder.name == "results.h5" else folder).absolute()
        self.results = self.folder / "results.h5"
        self.journal = self.folder / "journal"
        self.logs = self.folder / "running"
        self.slurm = self.folder / "slurm"
        if self.folder.exists() and not self.folder.is_dir():
            raise BadInput(f"{folder} is a file, and a results folder is needed")

    def work(self, name: str) -> Path:
        """A folder in which a model works."""
        return self.folder / "work" / name

    def ledger(self, name: str) -> Path:
        """The folder that records what a simulation's runs use."""
        return self.folder / "used" / name

    def result_files(self, simulation: str) -> Path:
        """The folder with the small result files of a simulation's runs."""
        return self.folder / "files" / simulation

    def _parts(self) -> list[Path]:
        # A glob would take a folder that cannot be read for an empty one.
        listed = self.journal.iterdir() if self.journal.is_dir() else ()
        return sorted(path for path in listed if path.suffix == ".h5")

    def _snapshot(self) -> tuple[Records, list[Path]]:
        """All that the folder holds, and the journal files read. It starts again if a file vanishes."""
        while True:
            records = Records()
            try:
                parts = self._parts()
                # In this order, a part that a merge has just removed is found in results.h5.
                for path in [*parts, self.results] if self.results.exists() else parts:
                    hdf5.read_into(records, path)
            except FileNotFoundError as error:
                if Path(error.filename).is_symlink():
                    raise BadInput(f"{error.filename} is a broken link") from None
            except OSError as error:
                raise BadInput(f"cannot read {error.filename}: {error.strerror}") from None
            else:
                return records, parts

    def read(self) -> Records:
        """All that results.h5 and the journal hold."""
        return self._snapshot()[0]

    def read_study(self) -> Records:
        """As `read`, for a folder that must hold a study."""
        records = self.read()
        if not records.studies:
            raise BadInput(f"{self.folder} holds no results. Give the folder that `pce run --out` wrote")
        return records

    def merge(self) -> Records:
        """Move the journal into results.h5. It is safe beside writers, readers and other merges."""
        if not self._parts():
            return self.read_study()
        # Each merge makes its draft before it reads, so any rival that may have missed a file has a draft.
        with _draft(self.folder / f"{uuid4().hex}.merging") as draft:
            records, parts = self._snapshot()
            records.drop_checked()
            with suppress(FileNotFoundError):
                _publish(draft, hdf5.encode(records, with_contents=True), self.results)
                # Without its draft a rival cannot replace our file. If one already has, the journal stays.
                remove(list(self.folder.glob("*.merging")))
                if os.path.samestat(os.fstat(draft.fileno()), self.results.stat()):
                    remove(parts)
        return records

    def make_ready(self) -> None:
        """Prove that the folder can be written before a run is paid for, and clear abandoned drafts."""
        with _draft(self.logs / f"{uuid4().hex}.draft") as draft:
            draft.write(b"\n")
        for path in self.journal.glob("*.draft"):
            with suppress(OSError):
                if time.time() - path.stat().st_mtime > 3600:
                    path.unlink()


class Journal:
    """One process's writer of journal files. Whatever is added to `unsaved` goes into its next file."""

    def __init__(self, store: Store) -> None:
        self.store = store
        self.unsaved = Records()
        self.obsolete_logs: list[Path] = []
        """Run logs to remove after the next save, because their runs are in `unsaved`."""
        self._levels: list[list[Path]] = [[]]
        self._saved_at = time.monotonic()

    def _write(self, records: Records) -> Path:
        path = self.store.journal / f"{uuid4().hex}.h5"
        write_whole(path, hdf5.encode(records))
        return path

    def _combine(self, paths: list[Path]) -> Path:
        records = Records()
        for path in paths:
            with suppress(FileNotFoundError):  # A merge has taken it.
                hdf5.read_into(records, path)
        combined = self._write(records)
        remove(paths)
        return combined

    def save(self) -> None:
        if self.unsaved:
            self._levels[0].append(self._write(self.unsaved))
            self.unsaved = Records()
            self._saved_at = time.monotonic()
        remove(self.obsolete_logs)
        self.obsolete_logs = []
        # Combining the files level by level keeps them few, and rewrites each run only a few times.
        for level, paths in enumerate(self._levels):
            if len(paths) >= _FILES_PER_LEVEL:
                if level + 1 == len(self._levels):
                    self._levels.append([])
                self._levels[level + 1].append(self._combine(paths))
                paths.clear()

    def save_if_due(self) -> None:
        if time.monotonic() - self._saved_at >= SAVE_INTERVAL:
            self.save()

    def fold(self) -> None:
        """Leave one file in the place of all that this writer has made."""
        paths = [path for level in self._levels for path in level]
        if len(paths) > 1:
            self._levels = [[self._combine(paths)]]
