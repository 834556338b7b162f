"""The outputs of a case: from function objects, from the written fields, or sums of those."""

import math
from collections.abc import Iterator
from pathlib import Path
from typing import Self

import numpy as np
from pydantic import Field, model_validator

from problems.external.positions import interpolated, spelt_out
from problems.model import Array
from problems.openfoam.function_objects import SETTLING_SHARE, Curve, FunctionOutput, check_marks
from problems.openfoam.sampled_rows import in_curve_order
from problems.openfoam.solution import SURFACE, Solution, mesh_files, times_with
from problems.tables.numbers import Unreadable

_OF_FIELDS, _OF_FUNCTIONS = {"patch", "line", "points", "region"}, {"function", "column", "file", "row"}
_AXES = ("x", "y", "z")


class CaseOutput(FunctionOutput):
    """One of `model.outputs`. Each term of a sum has its own `scale`."""

    field: str | None = None
    patch: str | None = None
    line: list[list[float]] | None = None
    """The coordinates of its two ends."""
    points: int = Field(101, ge=2, le=10_000)
    region: str = ""
    sum: list[CaseOutput] | None = None

    @model_validator(mode="after")
    def _check(self) -> Self:
        given = self.model_fields_set
        if self.sum and given - {"sum", "scale"}:
            raise ValueError("beside sum there can only be scale. Give the other keys to each of its terms")
        if not (self.sum or self.field or (self.function and self.column)):
            raise ValueError(
                'an output needs function and column, as in { function = "forces", column = "Cl" }, or a '
                'field, as in { field = "p" }'
            )
        if wrong := given & (_OF_FUNCTIONS if self.field else _OF_FIELDS):
            raise ValueError(f"{min(wrong)} cannot go with {'field' if self.field else 'function'}")
        if len({term.is_field for term in self.sum or []}) > 1:
            raise ValueError("the terms of a sum must be all numbers or all fields")
        if self.field:
            self._check_place()
        return self

    def _check_place(self) -> None:
        if "take" in self.model_fields_set and self.take in ("first", "last"):
            raise ValueError("a field is read at the last time. Its take is min, max, mean or all")
        if self.line is not None and (self.patch or list(map(len, self.line)) != [3, 3]):
            raise ValueError("a line is two points and no patch, as in line = [[0, 0, 0], [1, 0, 0]]")
        if self.region == SURFACE and (self.patch or self.line):
            raise ValueError(f"a field of {SURFACE} has no patch or line")
        if (self.along or self.at is not None) and not (self.patch and self.along in _AXES):
            raise ValueError('along and at need a patch and a coordinate, as in patch = "wall", along = "x"')

    @property
    def is_field(self) -> bool:
        if self.sum:
            return self.sum[0].is_field
        return super().is_field or bool(self.field and self.take == "last")

    @property
    def is_on_mesh(self) -> bool:
        """Whether it has a component for each cell, or for each face of its patch."""
        return bool(self.field and self.is_field and not (self.line or self.along or self.region == SURFACE))

    def terms(self) -> Iterator[CaseOutput]:
        """The outputs that it is the sum of, or else itself."""
        for term in self.sum or []:
            yield from term.terms()
        if not self.sum:
            yield self

    def files(self, case: Path, times: int) -> list[Path]:
        """The files that reading a term needs, where so many of the last written times count."""
        if self.field:
            last = times_with(case, self.field, self.region)[-times:]
            own = [Solution(case, time, self.field, self.region).path for time in last]
            meshes = [path for time in last for path in mesh_files(case, self.region, time).values()]
            return [
                path
                for path in [*own, *meshes, *case.glob(f"constant/{SURFACE}/faMesh/faceLabels*")]
                if path.exists()
            ]
        tables = [
            path for path in (case / "postProcessing" / str(self.function)).rglob("*") if path.is_file()
        ]
        on_faces = self.is_field and self.at is None and any(path.suffix == ".raw" for path in tables)
        return tables + [path for path in mesh_files(case).values() if on_faces and path.exists()]

    def solution(self, case: Path, last_iteration: float | None = None) -> Solution:
        """The field at the last time that has it, which must be `last_iteration` if that is given."""
        solution = Solution.written(case, str(self.field), self.region)[-1]
        if last_iteration and not math.isclose(float(solution.time.name), last_iteration, rel_tol=1e-5):
            raise Unreadable(
                f"{self.field} was not written at the end. Make endTime a time at which the case writes\n"
                f"It was last written at {solution.time.name}, and the solve ended at {last_iteration:g}"
            )
        return solution

    def _sampled(self, solution: Solution) -> Array:
        """The scaled value at each place. Without `component`, a vector gives its magnitude."""
        if self.line:
            rows = solution.at(np.linspace(self.line[0], self.line[1], self.points))
        else:
            rows = solution.on_patch(self.patch) if self.patch else solution.cells
        if (self.component or 1) > rows.shape[1]:
            raise Unreadable(f"{self.field} has no component {self.component}")
        if self.component or rows.shape[1] == 1:
            return self.scale * check_marks(rows[:, (self.component or 1) - 1])
        # A symmetric tensor is written without its lower triangle.
        counts = [1, 2, 2, 1, 2, 1] if rows.shape[1] == 6 else np.ones(rows.shape[1])
        return np.asarray(self.scale * np.sqrt(check_marks(rows) ** 2 @ counts))

    def _reduced(self, solution: Solution) -> float:
        values = self._sampled(solution)
        if self.take != "mean":
            # The extremes are taken before scaling, as those of a column are.
            return float(values.max() if (self.take == "max") == (self.scale > 0) else values.min())
        if self.line:
            return float(np.trapezoid(values) / (len(values) - 1))
        if self.patch:
            areas = solution.mesh.face_geometry[1][solution.faces_of(self.patch)]
            return float(np.average(values, weights=np.linalg.norm(areas, axis=1)))
        return float(np.average(values, weights=solution.sizes))

    def read(self, case: Path, last_iteration: float | None) -> float:
        if self.sum:
            return self.scale * math.fsum(term.read(case, last_iteration) for term in self.sum)
        if self.field:
            return self._reduced(self.solution(case, last_iteration))
        return super().read(case, last_iteration)

    def curve(self, case: Path, last_iteration: float | None, mesh_varies: bool) -> Curve:
        if self.sum:
            first, *others = (term.curve(case, last_iteration, mesh_varies) for term in self.sum)
            if any(
                len(one.values) != len(first.values) or not np.array_equal(one.positions, first.positions)
                for one in others
            ):
                raise Unreadable("the terms of the sum lie at different positions. Give each the same at")
            return first._replace(values=self.scale * sum((one.values for one in others), first.values))
        if not self.field:
            return super().curve(case, last_iteration, mesh_varies)
        values = self._sampled(solution := self.solution(case, last_iteration))
        if self.line:
            return Curve(values, np.linspace(0, math.dist(*self.line), self.points), "distance")
        if not self.along:
            return Curve(values, np.empty(0))
        centres = solution.mesh.face_geometry[0][solution.faces_of(str(self.patch))]
        positions, at = centres[:, _AXES.index(str(self.along))], self.at and spelt_out(self.at)
        if not isinstance(at, np.ndarray):
            return Curve(values[order := in_curve_order(centres, positions)], positions[order], self.along)
        order = in_curve_order(centres, positions, at)
        return Curve(interpolated(positions[order], values[order], at), at, self.along)

    def late_values(self, case: Path, last_iteration: float) -> list[Array]:
        if not self.field:
            return super().late_values(case, last_iteration)
        written = Solution.written(case, self.field, self.region)
        early = [one for one in written if 0 < float(one.time.name) <= (1 - SETTLING_SHARE) * last_iteration]
        read = self._sampled if self.is_field else self._reduced
        return [np.atleast_1d(read(one)) for one in (early[-1], written[-1])] if early else []

    def drift(self, case: Path, last_iteration: float) -> float:
        """How far its terms moved at the end of a steady solve, as a share of their size, or NaN."""
        shares = []
        for term in self.terms():
            late = term.late_values(case, last_iteration)
            if len({len(one) for one in late}) != 1:
                return math.nan
            moved = float(np.linalg.norm(np.ptp(late, axis=0)))
            shares.append(moved and moved / float(np.linalg.norm(late, axis=1).max()))
        return max(shares)
