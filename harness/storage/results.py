"""Between a solver's result and what is stored of it."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from harness.storage.records import BOUNDS, LEVEL, STATISTICS, CellResult, OutputResult
from solvers.fields.field import root_mean_square
from solvers.fields.result import AnyResult, FieldResult
from solvers.inputs.space import InputSpace
from solvers.result import Result
from solvers.surrogate import PolynomialSurrogate


def statistics_of(result: AnyResult) -> dict[str, Any]:
    """By the names in `STATISTICS`. Those that a field has for each component are arrays."""
    half_width = result.cross_validation.prediction_half_width(LEVEL)
    bounds = [*result.interval("mean", LEVEL), *result.interval("std", LEVEL), half_width]
    statistics = dict(zip(BOUNDS, bounds, strict=True))
    return {name: statistics[name] if name in BOUNDS else getattr(result, name) for name in STATISTICS}


def _averaged(name: str, value: Any) -> float:
    if not isinstance(value, np.ndarray):
        return float(value)
    return float(value.mean() if name in ("mean", "mean_low", "mean_high") else root_mean_square(value))


def _posterior_bytes(result: AnyResult) -> bytes:
    if not (isinstance(result, Result) and result.posterior):
        return b""
    # Imported here, as `auto` is, so that other solvers start sooner.
    from solvers.methods.auto.saving import BayesianSurrogate, to_bytes

    return to_bytes(result.posterior) if isinstance(result.posterior, BayesianSurrogate) else b""


def stored(name: str, result: AnyResult) -> OutputResult:
    """What is stored of an output's result. This cross-validates, unless that was done."""
    return OutputResult(
        name,
        {statistic: _averaged(statistic, value) for statistic, value in statistics_of(result).items()},
        np.array(list(result.sobol_first.values())),
        np.array(list(result.sobol_total.values())),
        result.expansion,
        result.cross_validation,
        result.stopped_by or "",
        "\n".join(result.notes),
        result.field if isinstance(result, FieldResult) else None,
        _posterior_bytes(result),
        result.limits,
        result.further_runs,
    )


def restored(space: InputSpace, cell: CellResult, output: OutputResult) -> AnyResult:
    """The inverse of `stored`, for an output that has an expansion or a field."""
    statistics, expansion = output.statistics, output.expansion
    std, ratio = statistics["std"], statistics["compression_ratio"]
    known: dict[str, Any] = {
        "loo_error": statistics["loo_error"],
        "candidates": round(len(expansion.basis) / ratio) if expansion and ratio > 0 else None,
        "cross_validate": partial(getattr, output, "cross_validation"),
        "stopped_by": output.stopped_by or None,
        "failed_runs": cell.failed_runs,
        "true_error": statistics["true_error"],
        "notes": output.notes.splitlines(),
        "limits": output.limits,
        "further_runs": output.further_runs,
    }
    if output.field:
        return FieldResult(space, cell.runs, expansion, output.field, **known)
    assert expansion
    if output.posterior:
        from solvers.methods.auto.saving import from_bytes

        return Result(space, cell.runs, from_bytes(output.posterior, space, expansion), **known)
    result = Result(space, cell.runs, PolynomialSurrogate(space, expansion), **known)
    # A difference of rounding's size is none.
    unexplained = std * math.sqrt(1 - (result.std / std) ** 2) if std > result.std * (1 + 1e-14) else 0.0
    return (
        replace(result, surrogate=PolynomialSurrogate(space, expansion, unexplained))
        if unexplained
        else result
    )


def group_indices(result: AnyResult, groups: Mapping[str, Sequence[str]]) -> dict[str, dict[str, float]]:
    """For each group its `first` (closed) and `total` index, each with the ends `_low` and `_high`."""
    found: dict[str, dict[str, float]] = {name: {} for name in groups}
    for name, members in groups.items():
        for key, kind in (("first", "closed"), ("total", "total")):
            low, high = result.sobol_interval(*members, kind=kind, level=LEVEL)
            found[name] |= {key: result.sobol(*members, kind=kind), f"{key}_low": low, f"{key}_high": high}
    return found
