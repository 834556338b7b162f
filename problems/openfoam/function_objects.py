"""Outputs from the tables that function objects write under postProcessing."""

import math
import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np
from pydantic import PositiveInt, model_validator

from problems.external.outputs import Outputs, Reading, cause_of, positions_name, read_text
from problems.external.positions import EVEN_EXAMPLE, interpolated, spelt_out
from problems.model import Array, did_you_mean
from problems.openfoam.case import MESH, time_folders
from problems.tables.column import NoSuchColumn, column_cells
from problems.tables.numbers import Unreadable, to_number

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


class FunctionOutput(Reading):
    """An output: a column that a function object writes, or a sum of several, each with its own `scale`."""

    function: str | None = None
    column: PositiveInt | str | None = None
    file: str | None = None
    sum: list[FunctionOutput] | None = None

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.sum and self.model_fields_set - {"sum", "scale"}:
            raise ValueError("beside sum there can only be scale. Give the other keys to each of its terms")
        if not self.sum and not (self.function and self.column):
            raise ValueError(
                'an output needs function and column, as in { function = "forces", column = "Cl" }'
            )
        if len({term.is_field for term in self.sum or []}) > 1:
            raise ValueError("the terms of a sum must be all numbers or all fields")
        return self

    @property
    def is_field(self) -> bool:
        return self.sum[0].is_field if self.sum else super().is_field

    def functions(self) -> Iterator[str]:
        """The names of the function objects that this output reads."""
        for term in self.sum or []:
            yield from term.functions()
        if self.function:
            yield self.function

    def read(self, case: Path, last_iteration: float | None) -> float:
        """Read the output as one number.

        Args:
            case: The solved case.
            last_iteration: That of a steady solve, or None. A table that ends earlier is refused, since it
                holds an unconverged value.
        """
        if self.sum:
            return self.scale * math.fsum(term.read(case, last_iteration) for term in self.sum)
        path, text, cells = self._column(case)
        if last_iteration and self.take == "last" and _TIME_HEADER.search(text):
            self._check_is_last(path, to_number(column_cells(text, 1)[-1]), last_iteration)
        return self.number(cells)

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
        if self.sum:
            first, *others = (term.curve(case, last_iteration, mesh_varies) for term in self.sum)
            if any(
                len(one.values) != len(first.values) or not np.array_equal(one.positions, first.positions)
                for one in others
            ):
                raise Unreadable("the terms of the sum lie at different positions. Give each the same at")
            return first._replace(values=self.scale * sum((one.values for one in others), first.values))
        path, text, cells = self._column(case)
        values, in_time = self.numbers(cells), bool(_TIME_HEADER.search(text))
        if not in_time:
            self._check_is_last(path, float(path.parent.name), last_iteration)
        if surface := _SURFACE_HEADER.match(text):
            return self._on_surface(case, text, values, at_points=surface[1] == "POINT")
        positions, along = _numbers(text, self.along or 1), "time" if in_time else None
        if self.at is not None:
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
        order = in_curve_order(coordinates, positions)
        if self.at is None:
            return Curve(values[order], positions[order], self.along)
        return self._interpolated(positions[order], values[order], "x")

    def _files(self, case: Path) -> list[Path]:
        """The newest version of each file in the function object's last time folder."""
        root = case / "postProcessing"
        if not (times := time_folders(root / str(self.function))):
            known = [path.name for path in root.glob("*")]
            raise Unreadable(
                f"the function object {self.function} wrote nothing.{did_you_mean(str(self.function), known)}"
                f"\nOpenFOAM only warns of mistakes. Those that wrote: {', '.join(known) or 'none'}"
            )
        # A second solve writes coefficient_0.dat beside the first one's coefficient.dat.
        newest = {}
        for path in sorted(times[-1].iterdir(), key=lambda path: (path.stat().st_mtime_ns, path.name)):
            if path.is_file():
                newest[path.stem.removesuffix(f"_{times[-1].name}") + path.suffix] = path
        chosen = [path for name, path in newest.items() if self.file in (None, name)]
        if not chosen:
            raise Unreadable(f"{self.function} wrote no {self.file or 'file'}. It wrote: {', '.join(newest)}")
        return chosen

    def _column(self, case: Path) -> tuple[Path, str, list[str]]:
        """The path and text of the one file that has the column, and the column's entries."""
        found, missing = [], []
        for path in self._files(case):
            text = read_text(path)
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
