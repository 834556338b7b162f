"""Outputs from the tables that function objects write under postProcessing."""

import math
import re
from pathlib import Path
from typing import NamedTuple

import numpy as np
from pydantic import PositiveInt

from problems.external.outputs import Outputs, Reading, cause_of, positions_name, read_text
from problems.external.positions import EVEN_EXAMPLE, interpolated, spelt_out
from problems.model import Array, did_you_mean
from problems.openfoam.case import MESH, time_folders
from problems.tables.column import NoSuchColumn, column_cells
from problems.tables.numbers import Unreadable, looks_numeric

SETTLING_SHARE = 0.1
"""An output has settled if it is still over this share of a steady solve's iterations."""
_LEAST_MARK = 1e37
"""OpenFOAM writes ±1e300 for a missing value, or 1e37 in single precision."""
_TIME_HEADER = re.compile(r"^#\s*Time\b", re.MULTILINE)
_SURFACE_HEADER = re.compile(r"#.*\b(FACE|POINT)_DATA\b")
_ASK_FOR_POSITIONS = f"Give the positions to keep, as in {EVEN_EXAMPLE}, or their column, as in along = 1"


class Curve(NamedTuple):
    """The values of a field, with their positions and the column that those came from."""

    values: Array
    positions: Array
    """Empty if the values do not lie along a single coordinate."""
    along: int | str | None = None

    def named(self, name: str) -> Outputs:
        """The field as an output, and its positions as a second one."""
        positions = {positions_name(name, self.along): self.positions} if len(self.positions) else {}
        return {name: self.values, **positions}


def _numbers(text: str, column: int | str) -> Array:
    return Reading().numbers(column_cells(text, column))


def check_marks(values: Array) -> Array:
    """The same values, unless one is not finite or marks a missing value."""
    if not np.isfinite(values).all():
        raise Unreadable("it is not finite")
    if np.abs(values).max(initial=0) >= _LEAST_MARK:
        raise Unreadable("OpenFOAM marks it as missing, as it does for a probe outside the mesh")
    return values


def _from_start(path: Path, times: Array) -> Array:
    """The steps that lead to each row. The first is from the start, unless writing began later."""
    steps = np.diff(times, prepend=float(path.parent.name))
    if len(steps) > 1 and not 0 <= steps[0] <= 1.5 * steps[1]:
        steps[0] = steps[1]
    return steps


class FunctionOutput(Reading):
    """A column that a function object writes."""

    function: str | None = None
    column: PositiveInt | str | None = None
    file: str | None = None
    row: str | None = None
    """The field or patch whose rows count, where the table has several for each time."""

    def _values(self, cells: list[str]) -> Array:
        """Without the scale."""
        return check_marks(Reading(component=self.component).numbers(cells))

    def read(self, case: Path, last_iteration: float | None) -> float:
        """Read the output as one number.

        Args:
            case: The solved case.
            last_iteration: That of a steady solve, or None. A table that ends earlier is refused, since it
                holds an unconverged value.
        """
        path, text, cells = self._column(case)
        values = self._values({"last": cells[-1:], "first": cells[:1]}.get(self.take, cells))
        if not _TIME_HEADER.search(text):
            # The folder 0 holds a series, which has no times to go by.
            if written := float(path.parent.name):
                self._check_is_last(path, written, last_iteration)
        elif self.take == "last":
            self._check_is_last(path, float(_numbers(text, 1)[-1]), last_iteration)
        elif self.take == "mean" and len(values) > 1:
            # Each row stands for the step that led to it, as in OpenFOAM's fieldAverage.
            steps = _from_start(path, _numbers(text, 1))
            if len(steps) != len(values) or steps.min() < 0 or not steps.any():
                raise Unreadable("its times do not rise from row to row, so it has no time average")
            return self.scale * float(np.average(values, weights=steps))
        return self.number(cells)

    def late_values(self, case: Path, last_iteration: float) -> list[Array]:
        """The values over the last `SETTLING_SHARE` of a steady solve. Empty if too few were written."""
        _, text, cells = self._column(case)
        begin = (1 - SETTLING_SHARE) * last_iteration
        if _TIME_HEADER.search(text):
            early = np.flatnonzero(_numbers(text, 1) <= begin)
            return list(self._values(cells[early[-1] :])[:, None]) if len(early) else []
        times = [time for time in self._times(case) if float(time.name) <= begin]
        return [self._values(one) for one in (self._column(case, times[-1])[2], cells)] if times else []

    def _check_is_last(self, path: Path, written: float, last_iteration: float | None) -> None:
        if last_iteration and not math.isclose(written, last_iteration):
            raise Unreadable(
                f"{self.function} did not write the last iteration. Give it writeControl writeTime, or "
                f"writeInterval 1\n{path.name} ends at {written:g}, and the solve at {last_iteration:g}"
            )

    def curve(self, case: Path, last_iteration: float | None, mesh_varies: bool) -> Curve:
        """Read the output as a field, whose components must mean the same in every run.

        Args:
            case, last_iteration: As for `read`.
            mesh_varies: Whether runs differ in their mesh. A sampled line then needs fixed positions.
        """
        path, text, cells = self._column(case)
        values, in_time = self.scale * self._values(cells), bool(_TIME_HEADER.search(text))
        if not in_time:
            self._check_is_last(path, float(path.parent.name), last_iteration)
        if surface := _SURFACE_HEADER.match(text):
            return self._on_surface(case, text, values, at_points=surface[1] == "POINT")
        positions, along = _numbers(text, self.along or 1), "time" if in_time else None
        if self.at is not None:
            if in_time and self.along is None:
                # The first row is written after the first step, for which it stands.
                positions = np.insert(positions, 0, positions[0] - _from_start(path, positions)[0])
                values = np.insert(values, 0, values[0])
            return self._interpolated(positions, values, along)
        if self.along is not None:
            return Curve(values, positions, self.along)
        even = np.linspace(positions[0], positions[-1], len(positions))
        if in_time and np.abs(positions - even).max() > 1e-5 * np.abs(positions).max():
            raise Unreadable(f"the time steps vary, so runs may differ in their rows. {_ASK_FOR_POSITIONS}")
        if mesh_varies and not in_time:
            raise Unreadable(f"the mesh varies, so runs may differ in their rows. {_ASK_FOR_POSITIONS}")
        steps = np.diff(positions)
        return Curve(values, positions if (steps > 0).all() or (steps < 0).all() else np.empty(0), along)

    def _interpolated(self, positions: Array, values: Array, first_column: str | None) -> Curve:
        at = spelt_out(self.at or [])
        return Curve(interpolated(positions, values, at), at, self.along or first_column)

    def _on_surface(self, case: Path, text: str, values: Array, at_points: bool) -> Curve:
        from problems.openfoam.sampled_rows import in_curve_order, in_mesh_order

        coordinates = np.column_stack([_numbers(text, axis) for axis in (1, 2, 3)])
        if self.at is None and self.along is None:
            return Curve(values[in_mesh_order(coordinates, case / MESH, at_points)], np.empty(0))
        positions = _numbers(text, self.along or 1)
        order = in_curve_order(coordinates, positions, None if self.at is None else spelt_out(self.at))
        if self.at is None:
            return Curve(values[order], positions[order], self.along)
        return self._interpolated(positions[order], values[order], "x")

    def _times(self, case: Path) -> list[Path]:
        root = case / "postProcessing"
        if not (times := time_folders(root / str(self.function))):
            known = [path.name for path in root.glob("*")]
            raise Unreadable(
                f"the function object {self.function} wrote nothing.{did_you_mean(str(self.function), known)}"
                f"\nOpenFOAM only warns of mistakes. Those that wrote: {', '.join(known) or 'none'}"
            )
        return times

    def _files(self, time: Path) -> list[Path]:
        """The newest version of each file in one of the function object's time folders."""
        # A second solve writes coefficient_0.dat beside the first one's coefficient.dat.
        newest = {}
        for path in sorted(time.iterdir(), key=lambda path: (path.stat().st_mtime_ns, path.name)):
            if path.is_file():
                newest[path.stem.removesuffix(f"_{time.name}") + path.suffix] = path
        chosen = [path for name, path in newest.items() if self.file in (None, name)]
        if not chosen:
            raise Unreadable(f"{self.function} wrote no {self.file or 'file'}. It wrote: {', '.join(newest)}")
        return chosen

    def _own_rows(self, text: str) -> str:
        """The table without the rows of other fields or patches, which fieldMinMax and yPlus have."""
        rows = {
            line: words[1] for line in text.splitlines() if line[:1] != "#" and len(words := line.split()) > 2
        }
        is_labelled = _TIME_HEADER.search(text) and re.search(
            r"^#\s*Time\s+(field|patch)\b", text, re.MULTILINE
        )
        labels = (
            list(dict.fromkeys(one for one in rows.values() if not looks_numeric(one))) if is_labelled else []
        )
        if self.row is None and len(labels) < 2:
            return text
        if self.row not in labels:
            choice = f'Choose one, as in row = "{labels[0]}"' if labels else "Leave out row"
            raise Unreadable(f"{self.function} has rows for {', '.join(labels) or 'times only'}. {choice}")
        return "\n".join(line for line in text.splitlines() if rows.get(line, self.row) == self.row)

    def _column(self, case: Path, time: Path | None = None) -> tuple[Path, str, list[str]]:
        """The path and text of the one file that has the column, and the column's entries."""
        found, missing = [], []
        for path in self._files(time or self._times(case)[-1]):
            text = self._own_rows(read_text(path))
            try:
                found.append((path, text, column_cells(text, self.column or 1)))
            except NoSuchColumn as error:
                missing.append(f"{self.function}/{path.name}: {cause_of(error, text)}")
        if not found:
            raise Unreadable("\n".join(missing))
        if len(found) > 1:
            names = sorted(path.name for path, *_ in found)
            raise Unreadable(f'{" and ".join(names)} have that column. Choose one, as in file = "{names[0]}"')
        return found[0]
