"""Stored results as rows: one for each cell and output."""

import math
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

import numpy as np

from harness.storage.records import DONE, PENDING, STATISTICS, CellResult, OutputResult, Records
from harness.storage.results import group_indices, restored, statistics_of
from harness.study.input_section import space_of
from harness.study.plan import Cell
from solvers.arrays import Array
from solvers.fields.result import AnyResult
from solvers.statistics.intervals import verdict

if TYPE_CHECKING:
    import pandas as pd

Row = dict[str, Any]

_OWN_FIELDS = {
    "cell",
    "problem",
    "solver",
    "method",
    "design",
    "seed",
    "output",
    "label",
    "unit",
    "components",
    "verdict",
    "terms",
    "runs",
    "error",
    *STATISTICS,
}
"""A swept constant that has one of these names gets an underscore after it."""


def _defined(number: float) -> float | None:
    return number if math.isfinite(number) else None


def _listed(values: Array) -> list[float | None]:
    return list(map(_defined, values.tolist()))


def _pointwise(result: AnyResult) -> Row:
    """A field's statistics, as lists over its components."""
    row: Row = {name: _listed(value) for name, value in statistics_of(result).items() if np.ndim(value)}
    for name in ("sobol_first_pointwise", "sobol_total_pointwise"):
        row[name] = {one: _listed(values) for one, values in getattr(result, name).items()}
    return row


def _row(cell: Cell, result: CellResult, output: OutputResult | None, by_input: bool) -> Row:
    statistics = output.statistics if output else dict.fromkeys(STATISTICS, math.nan)
    shown, name = cell.problem.shown, output.name if output else ""
    row: Row = {
        "cell": cell.key,
        "problem": cell.problem.label,
        "solver": cell.solver.label,
        "method": cell.solver.method,
        "design": cell.group.design,
        "seed": cell.group.seed,
        **{
            f"{name}_" if name in _OWN_FIELDS or name in cell.solver.settings else name: one
            for name, one in cell.problem.parameters.items()
        },
        "dimension": len(cell.problem.inputs),
        **cell.solver.settings,
        "output": output and output.name,
        **({"label": shown.label("output", name), "unit": shown.unit("output", name)} if shown else {}),
        "components": len(output.field.centre) if output and output.field else None,
        **{name: _defined(number) for name, number in statistics.items()},
        "verdict": verdict(statistics["cv_error"], statistics["true_error"]),
        "terms": len(output.expansion.basis) if output and output.expansion else None,
        "stopped_by": (output and output.stopped_by) or None,
        "runs": result.runs,
        "failed_runs": result.failed_runs,
        "reused_runs": result.reused_runs,
        "fit_seconds": result.fit_seconds,
        "model_seconds": result.model_seconds,
        "error": None if result.state == DONE else result.error,
    }
    if not by_input:
        return row
    row["sensitivity"] = "kucherenko" if cell.problem.correlation else "sobol"
    indices = np.full((3, 2, len(cell.problem.inputs)), math.nan)
    if output:
        indices[:] = (output.sobol_first, output.sobol_total), *output.sobol_intervals()
    for suffix, both in zip(("", "_low", "_high"), indices.tolist(), strict=True):
        for name, values in zip(("sobol_first", "sobol_total"), both, strict=True):
            row[name + suffix] = dict(zip(cell.problem.inputs, map(_defined, values), strict=True))
    if cell.problem.groups and output and output.expansion:
        found = group_indices(restored(space_of(cell.problem), result, output), cell.problem.groups)
        row["sobol_groups"] = {
            name: {key: _defined(v) for key, v in own.items()} for name, own in found.items()
        }
    return (
        row | _pointwise(restored(space_of(cell.problem), result, output)) if output and output.field else row
    )


def result_rows(records: Records, cells: Iterable[Cell] | None = None, by_input: bool = True) -> list[Row]:
    """For the cells that have ended, by default those of the folder's current study. None is undefined."""
    rows = []
    for cell in records.history[-1].plan.cells() if cells is None else cells:
        if (result := records.results.get(cell.key)) and result.state != PENDING:
            rows += [_row(cell, result, output, by_input) for output in result.outputs or (None,)]
            for name, reason in result.failed_outputs.items():
                rows.append(_row(cell, result, None, by_input) | {"output": name, "error": reason})
    return rows


def data_frame(rows: list[Row]) -> pd.DataFrame:
    import pandas as pd

    frame = pd.DataFrame(rows)
    for name in STATISTICS if rows else ():
        if any(isinstance(row[name], list) for row in rows):
            frame[name] = pd.Series([np.array(row[name], float)[()] for row in rows], dtype=object)
        else:
            frame[name] = frame[name].astype(float)
    return frame
