"""The mesh of an OpenFOAM problem, and the outputs that lie on it, from a results folder."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path

from harness.analysis.case import Case, StoredProblem
from harness.analysis.reading import Analysis
from harness.storage.store import Store
from problems.openfoam.morphing import Box
from problems.openfoam.outputs import CaseOutput
from problems.openfoam.solution import Solution, mesh_files, times_with
from solvers.arrays import Array
from solvers.fields.result import FieldResult

_BOXES = "morphing boxes"


def nominal_case(analysis: Analysis, problem: StoredProblem) -> Path | None:
    """The solved nominal case, or else the meshed one. None for another model, or without foamlib."""
    if _BOXES not in problem.entry.fingerprint or not find_spec("foamlib"):
        return None
    source = next(one for one in analysis.sources if one.records is problem.records)
    work = Store(source.folder).work(problem.entry.work or problem.entry.key)
    return next(filter(Path.is_dir, [work / "nominal/case", work / "case"]), None)


def boxes_of(problem: StoredProblem) -> dict[str, Box]:
    return {name: Box(**one) for name, one in json.loads(problem.entry.fingerprint[_BOXES]).items()}


def mesh_output(case: Case) -> CaseOutput | None:
    """How the output is read, if it has a component for each cell, or each face of a patch."""
    entry = case.problem.entry
    if _BOXES not in entry.fingerprint or case.output not in entry.readers:
        return None
    first = next(CaseOutput(**json.loads(entry.readers[case.output])).terms())
    return first if first.is_on_mesh else None


@dataclass(frozen=True)
class OnMesh:
    """An output on the mesh, with the nominal solution of its field."""

    case: Case
    solution: Solution
    patch: str | None


def on_mesh(analysis: Analysis, case: Case) -> OnMesh | None:
    """None for any other output, or if the nominal solution is not in the folder."""
    output, folder = mesh_output(case), nominal_case(analysis, case.problem)
    if not (output and folder and times_with(folder, str(output.field), output.region)):
        return None
    solution = output.solution(folder)
    has_mesh = mesh_files(folder, output.region, solution.time)["owner"].exists()
    return OnMesh(case, solution, output.patch) if has_mesh else None


def statistics(result: FieldResult, quantiles: Sequence[float]) -> Iterator[tuple[str, Array, bool]]:
    """Each statistic's name and values, and whether it has the output's unit. They are made one at a time."""
    yield from (("mean", result.mean, True), ("std", result.std, True))
    if result.expansion is None:
        return
    yield "error", result.errors.error_std, True
    for share, values in zip(quantiles, result.quantile(quantiles), strict=True):
        yield f"q{100 * share:02g}", values, True
    for kind in ("first", "total"):
        for name, values in result.pointwise_indices(kind):
            yield f"{result.sensitivity}_{kind}_{name}", values, False
