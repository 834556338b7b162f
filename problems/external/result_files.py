"""The small result files of finished runs, kept so that further outputs can be read from them.

Each run has one ZIP file, named after its point. Its manifest lists the files that were too large as well.
"""

import hashlib
import json
import os
import tempfile
import zipfile
import zlib
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from uuid import uuid4

from problems.external.placeholders import Values
from problems.usage.secrets import Secrets

_MANIFEST = ".pce-manifest.json"
_MOST_FILES = 1000


@dataclass(frozen=True)
class Restored:
    """A folder that looks as a finished run left it.

    Attributes:
        left_out: The files in it that are empty, because they were not kept.
    """

    folder: Path
    left_out: frozenset[Path] = frozenset()


@dataclass(frozen=True)
class ResultFiles:
    """The result files of one simulation's runs.

    Attributes:
        folder: Where they are.
        megabytes: The most to keep of one run, before compression.
        others: Further folders to read from.
    """

    folder: Path
    megabytes: float
    others: tuple[Path, ...] = ()

    def path(self, values: Values) -> Path:
        point = sorted((name, float(one) if isinstance(one, int) else one) for name, one in values.items())
        return self.folder / f"{hashlib.sha256(ascii(point).encode()).hexdigest()[:24]}.zip"

    def _existing(self, values: Values, suffix: str) -> Path:
        path = self.path(values).with_suffix(suffix)
        return next(filter(Path.exists, [path, *(other / path.name for other in self.others)]), path)

    def save(
        self, values: Values, root: Path, files: Sequence[Path], ends: Mapping[Path, bytes], secrets: Secrets
    ) -> None:
        """Keep what fits of a run's files. A disk that is full costs them, and not the run.

        Args:
            root: The run's folder.
            files: All that an output could read, the most wanted first.
            ends: Logs of which only these last bytes are needed.
        """
        room, manifest, draft = self.megabytes * 1e6, {}, self.folder / f"{uuid4().hex}.draft"
        with suppress(OSError, UnicodeError):
            self.folder.mkdir(parents=True, exist_ok=True)
            with zipfile.ZipFile(draft, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
                for number, path in enumerate([*ends, *files]):
                    name, stat = str(path.relative_to(root)), path.stat()
                    manifest[name] = stat.st_mtime_ns
                    if path in ends:
                        archive.writestr(name, secrets.hidden(ends[path]))
                    elif stat.st_size <= room and number < _MOST_FILES:
                        room -= stat.st_size
                        archive.writestr(name, secrets.hidden(path.read_bytes()))
                archive.writestr(_MANIFEST, json.dumps(manifest))
            draft.replace(self.path(values))
        with suppress(OSError):
            draft.unlink()

    def link(self, values: Values, whole: Path) -> None:
        """Take note of where a run's whole folder is kept."""
        with suppress(OSError):
            self.folder.mkdir(parents=True, exist_ok=True)
            self.path(values).with_suffix(".kept").write_text(os.path.relpath(whole, self.folder))

    def linked(self, values: Values) -> Path | None:
        with suppress(OSError):
            return (self.folder / self._existing(values, ".kept").read_text()).resolve()
        return None

    def hand_over(self, values: Values, other: ResultFiles) -> None:
        """Move a run's files to the simulation that it turned out to be of."""
        for path in self.path(values), self.path(values).with_suffix(".kept"):
            with suppress(OSError):
                other.folder.mkdir(parents=True, exist_ok=True)
                path.replace(other.folder / path.name)

    @contextmanager
    def restored(self, values: Values) -> Iterator[Restored | None]:
        """A run's files in a temporary folder, or None if they were not kept or are damaged."""
        with tempfile.TemporaryDirectory(prefix="pce-read-") as holder:
            try:
                found = _extracted(self._existing(values, ".zip"), Path(holder).resolve())
            except OSError, ValueError, KeyError, zipfile.BadZipFile, zlib.error:
                found = None
            yield found


def _extracted(path: Path, folder: Path) -> Restored:
    with zipfile.ZipFile(path) as archive:
        manifest, left_out = json.loads(archive.read(_MANIFEST)), set()
        archive.extractall(folder, [name for name in archive.namelist() if name != _MANIFEST])
    for name, written in manifest.items():
        if not (file := (folder / name).resolve()).is_relative_to(folder):
            raise ValueError(name)
        if not file.exists():
            file.parent.mkdir(parents=True, exist_ok=True)
            file.touch()
            left_out.add(file)
        os.utime(file, ns=(written, written))
    return Restored(folder, frozenset(left_out))
