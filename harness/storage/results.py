"""Between a solver's `Result` and what is stored of it."""

import math
from functools import partial
from typing import Any

import numpy as np

from harness.storage.records import BOUNDS, LEVEL, STATISTICS, CellResult, OutputResult
from solvers.fields.field import root_mean_square
from solvers.fields.result import FieldResult
from solvers.inputs.space import InputSpace
from solvers.result import Result


def statistics_of(result: Result) -> dict[str, Any]:
    """By the names in `STATISTICS`. Those that a field has for each component are arrays."""
    half_width = (
        result.errors.half_widths(LEVEL)[2]
        if isinstance(result, FieldResult)
        else result.refits.prediction_half_width(LEVEL)
    )
    bounds = [*result.interval("mean", LEVEL), *result.interval("std", LEVEL), half_width]
    statistics = dict(zip(BOUNDS, bounds, strict=True))
    return {name: statistics[name] if name in BOUNDS else getattr(result, name) for name in STATISTICS}


def _averaged(name: str, value: Any) -> float:
    if not isinstance(value, np.ndarray):
        return float(value)
    return float(value.mean() if name in ("mean", "mean_low", "mean_high") else root_mean_square(value))


def stored(name: str, result: Result) -> OutputResult:
    """This cross-validates, unless that was done."""
    return OutputResult(
        name,
        {statistic: _averaged(statistic, value) for statistic, value in statistics_of(result).items()},
        np.array(list(result.sobol_first.values())),
        np.array(list(result.sobol_total.values())),
        result.expansion,
        result.refits,
        result.stopped_by or "",
        "\n".join(result.notes),
        result.field if isinstance(result, FieldResult) else None,
    )


def restored(space: InputSpace, cell: CellResult, output: OutputResult) -> Result:
    """For an output that has an expansion or a field."""
    statistics, expansion = output.statistics, output.expansion
    std, ratio = statistics["std"], statistics["compression_ratio"]
    known: dict[str, Any] = {
        "loo_error": statistics["loo_error"],
        "candidates": round(len(expansion.basis) / ratio) if expansion and ratio > 0 else None,
        "cross_validate": partial(getattr, output, "refits"),
        "stopped_by": output.stopped_by or None,
        "failed_runs": cell.failed_runs,
        "true_error": statistics["true_error"],
        "notes": output.notes.splitlines(),
    }
    if output.field:
        return FieldResult(space, cell.runs, expansion, **known, field=output.field)
    result = Result(space, cell.runs, expansion, **known)
    result.unexplained_std = std * math.sqrt(max(1 - (result.std / std) ** 2, 0)) if std else 0.0
    return result
