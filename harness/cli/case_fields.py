"""The case that `pce fields` writes."""

import shutil
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from harness.analysis.case import Case
from harness.analysis.meshes import mesh_output, on_mesh, statistics
from harness.analysis.reading import Analysis
from harness.errors import BadInput
from harness.storage.out_folder import writing_in
from harness.study.settings import choose
from problems.openfoam.field_writing import DIMENSIONLESS, FieldWriter
from problems.openfoam.foam_files import require_foamlib
from solvers.arrays import Array
from solvers.inputs.space import InputSpace

_OPENER = "uncertainty.foam"


def _point(space: InputSpace, given: Sequence[str]) -> Array:
    x = space.medians()
    for name, _, value in (text.partition("=") for text in given):
        d = list(space.names).index(choose(name.strip(), space.names, "input", "--at"))
        try:
            x[d] = (
                space.levels[d].encoded(np.array([value.strip()]))[0] if space.are_words[d] else float(value)
            )
        except ValueError:
            x[d] = np.nan
        if not np.isfinite(x[d]):
            raise BadInput(f"--at {name}: {value!r} is no value of that input. Write it as {name}=VALUE")
    return x


def _setting(case: Case, solver: str | None) -> str:
    """A solver may be named by its label, if it has one setting."""
    titles = [title for title in case.fits if case.settings[title].solver.label == solver]
    return titles[0] if len(titles) == 1 else case.known_setting(solver)


def write_fields(
    analysis: Analysis,
    folder: Path,
    quantiles: Sequence[float],
    at: Sequence[str],
    solver: str | None,
    seed: int | None,
) -> tuple[Path, dict[str, list[str]]]:
    """Write a case. Returns the file that ParaView opens, and the names of each output's fields."""
    if not (cases := [case for case in analysis.cases if mesh_output(case)]):
        example = 'model.outputs.pressure = { field = "p" }'
        raise BadInput(
            f"no output with a result is a whole field or patch of an OpenFOAM case, as {example} is"
        )
    if len(titles := dict.fromkeys(case.problem.title for case in cases)) > 1:
        raise BadInput(f"there are several problems. Give --problem, one of: {'; '.join(titles)}")
    require_foamlib()
    if not all(placed := [on_mesh(analysis, case) for case in cases]):
        raise BadInput(
            "the nominal solution, which has the mesh, is not in this folder. `pce check` makes it"
        )
    x = _point(cases[0].problem.space, at)
    results = [case.field_result(_setting(case, solver), seed) for case in cases]
    if at and not all(result.expansion for result in results):
        raise BadInput("--at needs a surrogate, and Monte Carlo builds none")
    written: dict[str, list[str]] = {}
    with writing_in(folder):
        if any(folder.iterdir()) and not (folder / _OPENER).exists():
            raise BadInput(
                f"{folder} holds files that `pce fields` did not write. Name a new folder with --out"
            )
        for old in filter(Path.exists, [folder / "1", folder / "constant"]):
            shutil.rmtree(old)
        (folder / _OPENER).touch()
        for one, result in zip(filter(None, placed), results, strict=True):
            writer, output = FieldWriter(one.solution, one.patch, folder), one.case.output
            written[output] = [
                writer.write(
                    f"{output}_{name}", values, writer.dimensions if has_unit else DIMENSIONLESS
                ).name
                for name, values, has_unit in statistics(result, quantiles)
            ]
            if at:
                written[output].insert(
                    0, writer.write(f"{output}_predicted", result.predict(x), writer.dimensions).name
                )
    return folder / _OPENER, written
