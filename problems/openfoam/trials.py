"""Runs that are not stored, and test whether inputs arrive and whether a warm start is harmless."""

import hashlib
import re
from collections.abc import Callable, Collection, Iterable, Mapping
from enum import Enum
from pathlib import Path
from typing import NamedTuple, Protocol

import numpy as np

from problems.external.placeholders import BRACES, Values, fill
from problems.model import Array, RunFailed, file_digest
from problems.openfoam.case import time_folders
from problems.openfoam.entries import with_entries
from problems.openfoam.logs import has_complaint

type Edit = Callable[[Path], object]
"""Changes a run's folder, before its placeholders are filled in."""

NONSENSE = "( pce 1 ) pce"
"""No entry can be read from this, so OpenFOAM complains if it tries."""
WARM_TOLERANCE = 0.01
"""A warm start may change a result by this share of what the inputs change."""


class Trial(Protocol):
    def __call__[T](
        self, values: Values, look: Callable[[Path], T], edits: Iterable[Edit] = (), warm: bool = False
    ) -> T | RunFailed:
        """Solve at a point, and return what `look` finds in the folder, or else why the run failed."""


class Arrival(Enum):
    """What becomes of an input. The values complete a sentence about it."""

    ARRIVES = "changes the solution"
    IDLE = "is read, but changes nothing"
    OVERWRITTEN = "is overwritten by a step before the solver reads it"
    UNREAD = "is never read"


def _one_step(folder: Path) -> None:
    with (folder / "system/controlDict").open("a") as control:
        control.write("\nstopAt writeNow;\n")


def _is_read(trial: Trial, values: Values, spoil: Edit) -> bool:
    """Whether OpenFOAM objects once an entry is nonsense. Most are read in the first step."""
    return any(trial(values, has_complaint, edits) for edits in ([spoil, _one_step], [spoil]))


def is_entry_read(trial: Trial, values: Values, file: str, keys: tuple[str, ...]) -> bool:
    """Whether OpenFOAM reads an entry of a file."""

    def spoil(folder: Path) -> None:
        (folder / file).write_bytes(with_entries((folder / file).read_bytes(), {"/".join(keys): NONSENSE}))

    return _is_read(trial, values, spoil)


class _Outcome(NamedTuple):
    solution: str
    """A digest of all that was written."""
    files: dict[str, str]
    """The digests of the files with placeholders, as the run left them."""


class Arrivals:
    """Finds out what becomes of each input, by moving it alone.

    Args:
        nominal: The values at the nominal point.
        files: Those that have placeholders.
        start: The name of the first time folder.
    """

    def __init__(self, trial: Trial, nominal: Values, files: Collection[str], start: str) -> None:
        self._trial, self._nominal, self._files, self._start = trial, nominal, files, start
        self._baselines: dict[bool, _Outcome | RunFailed] = {}

    def _look(self, folder: Path) -> _Outcome:
        times = [time for part in (folder, *sorted(folder.glob("processor*"))) for time in time_folders(part)]
        written = [
            *([time for time in times if time.name != self._start] or times),
            folder / "postProcessing",
        ]
        digests = [file_digest(path) for one in written for path in sorted(one.rglob("*")) if path.is_file()]
        own = {name: file_digest(folder / name) for name in self._files if (folder / name).exists()}
        return _Outcome(hashlib.sha256("".join(digests).encode()).hexdigest(), own)

    def _outcomes(self, moved: Values, is_short: bool) -> list[_Outcome | RunFailed]:
        edits = [_one_step] if is_short else []
        if is_short not in self._baselines:
            self._baselines[is_short] = self._trial(self._nominal, self._look, edits)
        return [self._baselines[is_short], self._trial(moved, self._look, edits)]

    def of(self, moved: Values) -> Arrival:
        """For the input in which these values differ from the nominal ones. One time step usually tells."""
        for is_short in (True, False):
            first, second = self._outcomes(moved, is_short)
            if isinstance(first, RunFailed) or isinstance(second, RunFailed):
                # A failure at the moved point alone is an effect too.
                if not isinstance(first, RunFailed) or not is_short:
                    return Arrival.ARRIVES
            elif first.solution != second.solution:
                return Arrival.ARRIVES
        assert isinstance(first, _Outcome) and isinstance(second, _Outcome)
        spoilt: list[str] = []

        def nonsense(match: re.Match[bytes]) -> bytes:
            if fill(match[0], self._nominal) == fill(match[0], moved):
                return match[0]
            spoilt.append(match[0].decode(errors="replace"))
            return NONSENSE.encode()

        def spoil(folder: Path) -> None:
            for name in self._files:
                (folder / name).write_bytes(BRACES.sub(nonsense, (folder / name).read_bytes()))

        is_read = _is_read(self._trial, self._nominal, spoil)
        if spoilt and first.files == second.files:
            return Arrival.OVERWRITTEN
        return Arrival.IDLE if is_read or not spoilt else Arrival.UNREAD


def warm_start_holds(
    trial: Trial, moved: Values, nominal: Mapping[str, Array], look: Callable[[Path], dict[str, Array]]
) -> bool:
    """Whether a warm and a cold run agree at a point, in each of the results that `look` finds."""
    cold = trial(moved, look)
    warm = cold if isinstance(cold, RunFailed) else trial(moved, look, warm=True)
    if isinstance(cold, RunFailed) or isinstance(warm, RunFailed):
        return False

    def agrees(name: str) -> bool:
        if not (
            name in warm and name in nominal and cold[name].shape == warm[name].shape == nominal[name].shape
        ):
            return False
        effect = np.linalg.norm(cold[name] - nominal[name])
        return bool(np.linalg.norm(warm[name] - cold[name]) <= WARM_TOLERANCE * effect)

    return all(map(agrees, cold))
