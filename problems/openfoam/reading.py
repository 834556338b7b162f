"""Reading the outputs of a solved case, if its solve has converged or they have settled."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np

from problems.external.outputs import Outputs
from problems.external.process import log_tails
from problems.model import Array, RunFailed, file_digest
from problems.openfoam.case import Case, time_folders
from problems.openfoam.logs import CONVERGED, STOPPED, Solve
from problems.openfoam.outputs import CaseOutput
from problems.openfoam.procedure import Procedure
from problems.openfoam.settings import CaseSettings
from problems.openfoam.solution import COMPUTED, Solution, mesh_files, times_with
from problems.tables.numbers import Unreadable

_SPARE_SHARE = 0.2
"""A solution that no output reads is kept if it takes at most this share of `keep_megabytes`."""


def _files_in(folder: Path) -> list[Path]:
    return [path for path in folder.rglob("*") if path.is_file()]


@dataclass(frozen=True)
class CaseReader:
    """How the outputs of one model are read.

    Attributes:
        converged, settled: As in `CaseSettings`.
        mesh_varies: Whether runs differ in their mesh.
        must_write_last: Whether a field that was written before the last time would be stale.
    """

    outputs: dict[str, CaseOutput]
    converged: str | None
    settled: float
    has_residual_control: bool
    stops_once_settled: bool
    mesh_varies: bool
    must_write_last: bool
    start: str
    application: str

    @classmethod
    def of(cls, settings: CaseSettings, case: Case, procedure: Procedure) -> Self:
        return cls(
            settings.outputs,
            procedure.converged,
            settings.settled,
            case.has_residual_control,
            case.stops_once_settled,
            bool(settings.morph) or procedure.remesh,
            case.is_steady or not case.writes_at_fixed_times,
            case.start,
            case.application or "postProcess",
        )

    def _field_terms(self) -> list[CaseOutput]:
        return [term for output in self.outputs.values() for term in output.terms() if term.field]

    @property
    def reads_fields(self) -> bool:
        return bool(self._field_terms())

    def solve(self, folder: Path) -> Solve | None:
        """As `Solve.checked`."""
        return Solve.checked(folder, bool(self.converged))

    def _is_in_doubt(self, solve: Solve | None) -> bool:
        if not (solve and self.converged):
            return False
        if self.converged == CONVERGED and self.stops_once_settled and STOPPED in solve.end:
            return False
        return not solve.has_converged(self.converged, self.has_residual_control)

    def post_processing(self, folder: Path) -> Iterator[list[str]]:
        """The commands for the fields, such as yPlus, that outputs need and the case did not write."""
        times = ",".join(time.name for time in time_folders(folder)[1:][-2:])
        for field, region in dict.fromkeys((str(term.field), term.region) for term in self._field_terms()):
            if field in COMPUTED and times and not times_with(folder, field, region):
                where = ["-region", region] if region else []
                yield [self.application, "-postProcess", "-func", field, "-time", times, *where]

    def _check_field(self, folder: Path, term: CaseOutput, solve: Solve | None, nominal: Path | None) -> None:
        solution = term.solution(folder, solve.last_time if solve and self.must_write_last else None)
        # potentialFoam writes its solution over the initial fields.
        if solution.time.name == self.start and not self.application.startswith("potentialFoam"):
            raise Unreadable(f"{term.field} was not written after the start. Did the solver run, and write?")
        if term.is_on_mesh and nominal and (times := times_with(nominal, str(term.field), term.region)):
            own, usual = (
                mesh_files(*one)
                for one in ((folder, term.region, solution.time), (nominal, term.region, times[-1]))
            )
            if own["owner"].exists() and file_digest(own["owner"]) != file_digest(usual["owner"]):
                raise Unreadable(
                    "this run has other cells than the nominal one. Use take, a line, or along and at"
                )

    def _check_settled(self, folder: Path, name: str, solve: Solve) -> None:
        drift = self.outputs[name].drift(folder, solve.last_time)
        if math.isnan(drift):
            raise solve.unconverged(f"{name} is written too seldom to tell whether it has settled. ")
        if drift > self.settled:
            raise solve.unconverged(f"{name} still moves by {drift:.2%}, which is over model.settled. ")

    def read(self, folder: Path, name: str, nominal: Path | None = None) -> Outputs:
        """An output, with its positions. A whole field must have the cells of the case `nominal`."""
        output, solve = self.outputs[name], self.solve(folder)
        last_iteration = solve.last_time if solve and self.converged else None
        in_doubt = self._is_in_doubt(solve)
        try:
            if solve and in_doubt:
                if self.converged != CONVERGED:
                    raise solve.unconverged()
                self._check_settled(folder, name, solve)
            for term in (term for term in output.terms() if term.field):
                self._check_field(folder, term, solve, nominal)
            if output.is_field:
                return output.curve(folder, last_iteration, self.mesh_varies).named(name)
            return {name: output.read(folder, last_iteration)}
        except Unreadable as error:
            if solve and in_doubt:
                raise solve.unconverged(f"Output {name}: {error}\n") from None
            raise RunFailed(f"output {name}: {error}{log_tails(solve.log) if solve else ''}") from None

    def results(self, folder: Path, fields: Iterable[str] = ()) -> dict[str, Array]:
        """All outputs, and the last cell values of these fields."""
        found = {
            key: np.atleast_1d(one) for name in self.outputs for key, one in self.read(folder, name).items()
        }
        try:
            return found | {f"field {one}": Solution.written(folder, one, "")[-1].cells for one in fields}
        except Unreadable as error:
            raise RunFailed(str(error)) from None

    def files_read(self, folder: Path, name: str) -> list[Path]:
        try:
            in_doubt = self.reads_fields and self._is_in_doubt(self.solve(folder))
        except RunFailed:
            in_doubt = False
        times = len(time_folders(folder)) if in_doubt else 1
        return [path for term in self.outputs[name].terms() for path in term.files(folder, times)]

    def result_files(self, folder: Path, megabytes: float) -> list[Path]:
        """All that an output reads or might read. Sampled surfaces need the mesh, and fields do too."""
        tables = _files_in(folder / "postProcessing")
        mesh = [path for path in mesh_files(folder).values() if path.exists()]
        last = [path for time in time_folders(folder)[1:][-1:] for path in _files_in(time)]
        is_small = sum(path.stat().st_size for path in mesh + last) <= _SPARE_SHARE * 1e6 * megabytes
        spare = (
            mesh + last if last and is_small else mesh if any(one.suffix == ".raw" for one in tables) else []
        )
        read = [path for name in self.outputs for path in self.files_read(folder, name)]
        return list(dict.fromkeys([*read, *tables, *spare]))
