"""A field's statistics, with a row for each component."""

from functools import lru_cache

import numpy as np
import pandas as pd

from harness.analysis.case import Case
from harness.analysis.expansions import PERCENTILES, varies
from solvers.arrays import Array


def shown_settings(case: Case) -> list[str]:
    """The setting that gives the answer, and the best fit if that is another."""
    return list(dict.fromkeys(filter(None, (case.best_moments, case.best_fit)))) if case.axis else []


def _component_rows(case: Case, setting: str) -> pd.DataFrame:
    """The columns that say which fit and which component each row is about."""
    assert case.axis
    return pd.DataFrame(
        {
            "setting": setting,
            "seed": case.typical_seed(setting),
            "component": np.arange(len(case.axis.positions)),
            "position": case.axis.positions if case.axis.output else np.nan,
        }
    )


@lru_cache(maxsize=16)
def statistics(case: Case, setting: str) -> pd.DataFrame:
    """Each component's statistics on the setting's typical seed. Monte Carlo has only the moments."""
    result = case.field_result(setting)
    columns: dict[str, Array] = {}
    for name in ("mean", "std"):
        low, high = result.interval(name)
        columns |= {name: getattr(result, name), f"{name}_low": low, f"{name}_high": high}
    columns["robust_objective"] = columns["mean"] + case.goal.weight * columns["std"]
    if result.expansion:
        quantiles = result.quantile(np.array(PERCENTILES) / 100)
        columns |= {f"q{share:02}": row for share, row in zip(PERCENTILES, quantiles, strict=True)}
        columns |= {f"exceedance_{at:.12g}": result.exceedance(at) for at in case.thresholds}
        error = result.errors.error_std
        # Where the fit finds less variance than it misses, it misses all of it.
        std = np.maximum(columns["std"], error)
        std[std == 0] = np.nan
        columns |= {"held_out_error": error, "cv_error": (error / std) ** 2}
    return _component_rows(case, setting).assign(**columns)


def indices(case: Case) -> pd.DataFrame:
    """The best fit's Sobol indices, with a row per input and component. NaN where a component is constant."""
    if not (case.axis and case.best_fit and varies(case)):
        return pd.DataFrame()
    result, rows = case.field_result(), _component_rows(case, case.best_fit)
    first, total = result.sobol_first_pointwise, result.sobol_total_pointwise
    return pd.concat(
        rows.assign(input=name, sobol_first=first[name], sobol_total=total[name]) for name in case.inputs
    )
