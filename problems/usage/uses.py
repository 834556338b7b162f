"""The things that a run may use, and the state in which each is now."""

import hashlib
import importlib.util
import os
import platform
import re
import shutil
import sys
from contextlib import suppress
from dataclasses import dataclass
from enum import StrEnum, auto
from importlib import metadata
from pathlib import Path
from typing import NamedTuple

from problems.model import file_digest
from problems.usage.meaning import python_meaning

ABSENT = "absent"
GENERAL_LIBRARIES = frozenset({"numpy", "scipy", "pandas", "matplotlib", "h5py", "mpi4py"})
"""Their releases rarely change a model's results, so their versions are all that is noted of them."""

_LARGEST_HASHED = 1_000_000_000
_SYSTEM = re.compile(r"/(usr/(?!local/)|s?bin/|lib\d*/|etc/|var/(lib|cache)/|run/)")
_HOUSEKEEPING = re.compile(
    r"(^|/)\.(cache|config|local)/|(site|dist)-packages/|licen[cs]e[^/]*$|\.lic$", re.I
)

type Stamp = tuple[int, int, int] | None
"""A file's size, and the times at which its contents and its inode last changed. None if there is none."""


class Kind(StrEnum):
    FILE = auto()
    FOLDER = auto()
    """One whose names were listed."""
    PROGRAM = auto()
    """One that is looked up on PATH."""
    LIBRARY = auto()
    """An installed Python package that the user's code imports."""
    PACKAGE = auto()
    """One that is only imported by a library."""
    VARIABLE = auto()
    SETTING = auto()
    """The version of Python, or the place of the study."""
    UNSEEN = auto()
    """A reason why not all that the runs use can be seen."""


class Use(NamedTuple):
    kind: Kind
    name: str
    """A file within the study's folder has a relative name, so that the folder may be moved."""

    def __str__(self) -> str:
        return self.name if self.kind is Kind.SETTING else f"{self.kind} {self.name}"


PYTHON, PLACE = Use(Kind.SETTING, "the version of Python"), Use(Kind.SETTING, "the study's folder")


class State(NamedTuple):
    digest: str
    decisive: bool = False
    """Whether a change makes another simulation of it. Otherwise a change only calls for a spot check."""
    stamp: Stamp = None


WRITTEN = State("written by the runs")


def stamp_of(path: Path | str) -> Stamp:
    try:
        found = os.stat(path)  # noqa: PTH116
    except OSError, ValueError:
        return None
    return found.st_size, found.st_mtime_ns, found.st_ctime_ns


def _digest(value: object) -> str:
    return hashlib.sha256(ascii(value).encode()).hexdigest()


def library_files(name: str) -> list[Path]:
    """The files of an installed package, found without importing it."""
    try:
        spec = importlib.util.find_spec(name)
    except ImportError, ValueError:
        return []
    if spec and spec.submodule_search_locations:
        found = (path for folder in spec.submodule_search_locations for path in Path(folder).rglob("*"))
        return sorted(path for path in found if "__pycache__" not in path.parts and path.is_file())
    return [Path(spec.origin)] if spec and spec.has_location and spec.origin else []


def _library_state(name: str) -> State:
    if name in GENERAL_LIBRARIES:
        with suppress(metadata.PackageNotFoundError):
            return State(getattr(sys.modules.get(name), "__version__", "") or metadata.version(name))
    if not (files := library_files(name)):
        return State(ABSENT)
    # Large compiled files go by their size. A library that has any is never taken on trust.
    sizes = [path.stat().st_size for path in files]
    parts = [file_digest(path) if size < 10**7 else size for path, size in zip(files, sizes, strict=True)]
    return State(_digest(parts), decisive=True)


@dataclass(frozen=True)
class Surroundings:
    """Where a model's uses are looked up.

    Attributes:
        folder: The study file's folder.
        search_path: The PATH of its programs.
    """

    folder: Path
    search_path: str

    def file(self, path: Path, kind: Kind = Kind.FILE) -> Use:
        """The use of the file at an absolute path."""
        return Use(kind, str(path.relative_to(self.folder) if path.is_relative_to(self.folder) else path))

    def path_of(self, use: Use) -> Path | None:
        if use.kind is Kind.PROGRAM:
            return Path(found) if (found := shutil.which(use.name, path=self.search_path)) else None
        return self.folder / use.name if use.kind is Kind.FILE else None

    def _file_state(self, use: Use, known: State | None) -> State:
        path = self.path_of(use)
        if not (path and (stamp := stamp_of(path)) and path.is_file()):
            return State(ABSENT, decisive=use.kind is Kind.FILE and not is_routine(use.name))
        if known and known.stamp == stamp:
            return known
        if stamp[0] > _LARGEST_HASHED or is_routine(use.name if use.kind is Kind.FILE else str(path)):
            return State(_digest(stamp[:2]), stamp=stamp)
        return State(python_meaning(path) or file_digest(path), True, stamp)

    def state(self, use: Use, known: State | None = None) -> State:
        """The present state. A file that still has the stamp of its `known` state is not read again."""
        try:
            match use.kind:
                case Kind.FILE | Kind.PROGRAM:
                    return self._file_state(use, known)
                case Kind.FOLDER:
                    return State(_digest(sorted(path.name for path in (self.folder / use.name).iterdir())))
                case Kind.LIBRARY:
                    return _library_state(use.name)
                case Kind.PACKAGE:
                    return State(
                        _digest([(path.name, path.stat().st_size) for path in library_files(use.name)])
                    )
                case Kind.VARIABLE:
                    return State(_digest(os.environ.get(use.name)))
                case Kind.SETTING:
                    return State(platform.python_version() if use == PYTHON else _digest(str(self.folder)))
                case Kind.UNSEEN:
                    return State("")
        except OSError:
            return State(ABSENT)


def is_routine(name: str) -> bool:
    """Whether a file is one that changes as a machine is kept up to date, or differs between its nodes."""
    return bool(_SYSTEM.match(name) or _HOUSEKEEPING.search(name))
