"""What errors are measured against: stored values, or the study's most expensive solver setting."""

import math
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from harness.analysis.statistics import quantile
from harness.storage.records import OutputResult
from problems.problem import Reference
from solvers.arrays import Array
from solvers.fields.field import root_mean_square
from solvers.statistics.intervals import FAIR_ERROR

REFERENCE_COST_RATIO = 5
"""A setting becomes the reference by itself if it has this many times the runs of any other solver."""
NEGLIGIBLE_FAILURES = 1e-3
_NEAR_ZERO = 0.1


@dataclass(frozen=True)
class ErrorReference(Reference):
    """A reference mean and std, with the scales that make errors against them relative."""

    setting: str | None = None
    """The title of the solver setting that it comes from, if any."""
    curves: Array | None = field(default=None, compare=False, repr=False)
    """A field's mean and std, 2 × C. `mean` and `std` summarise them, and errors are root mean squares."""

    @property
    def mean_size(self) -> float:
        return abs(self.mean) if self.curves is None else float(root_mean_square(self.curves[0]))

    @property
    def mean_is_zero(self) -> bool:
        """Whether the mean is too near 0 for a relative error. Its error is then measured in stds."""
        return self.mean_size <= max(_NEAR_ZERO * self.std, 3 * self.mean_se)

    @property
    def mean_unit(self) -> float:
        return (self.std if self.mean_is_zero else self.mean_size) or 1.0

    @property
    def std_unit(self) -> float:
        return self.std or self.mean_size or 1.0

    def noise(self, error: str) -> float:
        """Two standard errors of the reference, as a relative error. A smaller one cannot be told from 0."""
        mean, std = 2 * self.mean_se / self.mean_unit, 2 * self.std_se / self.std_unit
        return {"mean_error": mean, "std_error": std, "moment_error": max(mean, std)}.get(error, 0.0)


def standard_errors(rows: pd.DataFrame) -> tuple[float, float]:
    """The standard errors of one setting's pooled mean and std. NaN if the fit was never tested."""
    seeds, std = len(rows), float(rows["std"].median())
    if rows["mean_se"].notna().all():
        mean_se, std_se = (math.hypot(*rows[name]) / seeds for name in ("mean_se", "std_se"))
        return mean_se, std_se
    missed = float(np.fmax(*(quantile(rows[name].to_numpy(), 0.5) for name in ("cv_error", "true_error"))))
    if std == 0:
        return (0.0, 0.0) if math.isnan(missed) else (math.nan, math.nan)
    # The missed variance adds noise to the coefficients, and biases the std on every seed alike.
    noise = std * math.sqrt(missed / rows["runs"].sum())
    mean_se, std_se = (float(np.fmax(noise, rows[name].std() / math.sqrt(seeds))) for name in ("mean", "std"))
    return mean_se, math.hypot(std_se, std * np.nan_to_num(missed) / 2)


def from_setting(title: str, rows: pd.DataFrame, fits: list[OutputResult]) -> ErrorReference:
    """The reference that one setting's seeds give when pooled."""
    mean_se, std_se = standard_errors(rows)
    seeds = f", over {len(rows)} seeds" if len(rows) > 1 else ""
    std = math.hypot(*rows["std"]) / math.sqrt(len(rows))
    source = f"{title} in this study ({rows['runs'].sum():,} runs{seeds})"
    found = ErrorReference(float(rows["mean"].mean()), std, source, mean_se, std_se, setting=title)
    first, total = np.mean([[fit.sobol_first, fit.sobol_total] for fit in fits], axis=0)
    if np.isnan(total).any():
        return found
    return replace(found, sobol_first=tuple(first.tolist()), sobol_total=tuple(total.tolist()))


def with_curves(summary: ErrorReference, curves: Array) -> ErrorReference:
    """A field's reference, from its summary and each seed's mean and std as seeds × 2 × C.

    The scatter between seeds may cancel in the summary, so it is measured on the curves.
    """
    pooled = np.array([curves[:, 0].mean(axis=0), root_mean_square(curves[:, 1], 0)])
    scatter = [root_mean_square(curves[:, row] - pooled[row]) for row in range(2)]
    errors = np.maximum(
        [summary.mean_se, summary.std_se], np.divide(scatter, math.sqrt(len(curves) - 1 or 1))
    )
    return replace(summary, curves=pooled, mean_se=float(errors[0]), std_se=float(errors[1]))


def most_expensive(rows: pd.DataFrame) -> str:
    """The title of the setting with the most runs."""
    return str(rows.groupby("setting", sort=False)["runs"].median().idxmax())


def mixes_regions(reference: pd.DataFrame, others: pd.DataFrame) -> bool:
    """Whether runs fail and the rows mix expansions with Monte Carlo.

    An expansion extrapolates over the region where runs fail, and Monte Carlo leaves it out.
    """
    kinds = pd.concat([reference["terms"], others["terms"]]).isna()
    failing = reference["failed_runs"].sum() > NEGLIGIBLE_FAILURES * reference["runs"].sum()
    return bool(failing and kinds.nunique() > 1)


def automatic_reference(rows: pd.DataFrame) -> str | None:
    """The most expensive setting, if it costs enough more than the other solvers and fits well."""
    title = most_expensive(rows)
    own = rows[rows["setting"] == title]
    others = rows[rows["solver"] != own["solver"].iloc[0]]
    if (
        others.empty
        or own["runs"].median() < REFERENCE_COST_RATIO * others.groupby("setting")["runs"].median().max()
    ):
        return None
    unfit = (own["cv_error"] >= FAIR_ERROR).mean() >= 0.5 or math.isnan(standard_errors(own)[1])
    return None if unfit or mixes_regions(own, others) else title


def stored(values: dict[str, Any] | None) -> ErrorReference | None:
    """The reference values that a problem declares, if any."""
    return ErrorReference(**values) if values else None
