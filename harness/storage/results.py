"""Between a solver's `Result` and what is stored of it."""

import math

import numpy as np

from harness.storage.records import BOUNDS, LEVEL, STATISTICS, CellResult, OutputResult
from solvers.result import Result
from solvers.space import InputSpace


def stored(name: str, result: Result) -> OutputResult:
    """This cross-validates, unless that was done."""
    bounds = [
        *result.interval("mean", LEVEL),
        *result.interval("std", LEVEL),
        result.refits.prediction_half_width(LEVEL),
    ]
    statistics = dict(zip(BOUNDS, bounds, strict=True))
    return OutputResult(
        name,
        {one: statistics[one] if one in BOUNDS else getattr(result, one) for one in STATISTICS},
        np.array(list(result.sobol_first.values())),
        np.array(list(result.sobol_total.values())),
        result.expansion,
        result.refits,
        result.stopped_by or "",
        "\n".join(result.notes),
    )


def restored(space: InputSpace, cell: CellResult, output: OutputResult) -> Result:
    """For an output that has an expansion."""
    statistics, expansion = output.statistics, output.expansion
    std, ratio = statistics["std"], statistics["compression_ratio"]
    result = Result(
        space,
        cell.runs,
        expansion,
        loo_error=statistics["loo_error"],
        candidates=round(len(expansion.basis) / ratio) if expansion and ratio > 0 else None,
        cross_validate=lambda: output.refits,
        stopped_by=output.stopped_by or None,
        failed_runs=cell.failed_runs,
        true_error=statistics["true_error"],
        notes=output.notes.splitlines(),
    )
    result.unexplained_std = std * math.sqrt(max(1 - (result.std / std) ** 2, 0)) if std else 0.0
    return result
