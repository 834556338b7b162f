"""What errors are measured against: stored values, or the dearest solver setting of the study."""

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
from solvers.result import FAIR_ERROR

DEARER = 5
"""A setting becomes the reference unasked if it has this many times the runs of any other solver."""
NEGLIGIBLE_FAILURES = 1e-3
_NEAR_ZERO = 0.1


@dataclass(frozen=True)
class Yardstick(Reference):
    setting: str | None = None
    """The title of the solver setting that it comes from, if any."""
    curves: Array | None = field(default=None, compare=False, repr=False)
    """A field's mean and std, 2 × C. Its other values sum these up, and errors are root mean squares."""

    @property
    def mean_size(self) -> float:
        return abs(self.mean) if self.curves is None else float(root_mean_square(self.curves[0]))

    @property
    def mean_is_zero(self) -> bool:
        """Then a relative error would say nothing, and the mean's error is measured in stds."""
        return self.mean_size <= max(_NEAR_ZERO * self.std, 3 * self.mean_se)

    @property
    def mean_unit(self) -> float:
        return (self.std if self.mean_is_zero else self.mean_size) or 1.0

    @property
    def std_unit(self) -> float:
        return self.std or self.mean_size or 1.0

    def noise(self, error: str) -> float:
        """Two standard errors of the reference: a smaller error cannot be told from zero."""
        mean, std = 2 * self.mean_se / self.mean_unit, 2 * self.std_se / self.std_unit
        return {"mean_error": mean, "std_error": std, "moment_error": max(mean, std)}.get(error, 0.0)


def standard_errors(rows: pd.DataFrame) -> tuple[float, float]:
    """Of the mean and the std, once one setting's seeds are pooled. NaN where nothing tests the fit."""
    seeds, std = len(rows), float(rows["std"].median())
    if rows["mean_se"].notna().all():
        mean_se, std_se = (math.hypot(*rows[name]) / seeds for name in ("mean_se", "std_se"))
        return mean_se, std_se
    missed = float(np.fmax(*(quantile(rows[name].to_numpy(), 0.5) for name in ("cv_error", "true_error"))))
    if std == 0:
        return (0.0, 0.0) if math.isnan(missed) else (math.nan, math.nan)
    # What the fit misses acts as noise on the coefficients, and as variance that no seed recovers.
    noise = std * math.sqrt(missed / rows["runs"].sum())
    mean_se, std_se = (float(np.fmax(noise, rows[name].std() / math.sqrt(seeds))) for name in ("mean", "std"))
    return mean_se, math.hypot(std_se, std * np.nan_to_num(missed) / 2)


def from_setting(title: str, rows: pd.DataFrame, fits: list[OutputResult]) -> Yardstick:
    """Pools the seeds of one setting."""
    mean_se, std_se = standard_errors(rows)
    seeds = f", over {len(rows)} seeds" * (len(rows) > 1)
    std = math.hypot(*rows["std"]) / math.sqrt(len(rows))
    source = f"{title} in this study ({rows['runs'].sum():,} runs{seeds})"
    found = Yardstick(float(rows["mean"].mean()), std, source, mean_se, std_se, setting=title)
    first, total = np.mean([[fit.sobol_first, fit.sobol_total] for fit in fits], axis=0)
    if np.isnan(total).any():
        return found
    return replace(found, sobol_first=tuple(first.tolist()), sobol_total=tuple(total.tolist()))


def along_a_field(summary: Yardstick, curves: Array) -> Yardstick:
    """Pools seeds × 2 × C means and stds. Their scatter may cancel in a summary, so it is measured here."""
    pooled = np.array([curves[:, 0].mean(axis=0), root_mean_square(curves[:, 1], 0)])
    scatter = [root_mean_square(curves[:, row] - pooled[row]) for row in range(2)]
    errors = np.maximum(
        [summary.mean_se, summary.std_se], np.divide(scatter, math.sqrt(len(curves) - 1 or 1))
    )
    return replace(summary, curves=pooled, mean_se=float(errors[0]), std_se=float(errors[1]))


def dearest(rows: pd.DataFrame) -> str:
    return str(rows.groupby("setting", sort=False)["runs"].median().idxmax())


def mixes_regions(reference: pd.DataFrame, others: pd.DataFrame) -> bool:
    """Whether failed runs make an expansion and Monte Carlo describe different things."""
    kinds = pd.concat([reference["terms"], others["terms"]]).isna()
    failing = reference["failed_runs"].sum() > NEGLIGIBLE_FAILURES * reference["runs"].sum()
    return bool(failing and kinds.nunique() > 1)


def natural_reference(rows: pd.DataFrame) -> str | None:
    """The setting that is so much dearer than the other solvers that it can judge them."""
    title = dearest(rows)
    own = rows[rows["setting"] == title]
    others = rows[rows["solver"] != own["solver"].iloc[0]]
    if others.empty or own["runs"].median() < DEARER * others.groupby("setting")["runs"].median().max():
        return None
    unfit = (own["cv_error"] >= FAIR_ERROR).mean() >= 0.5 or math.isnan(standard_errors(own)[1])
    return None if unfit or mixes_regions(own, others) else title


def stored(values: dict[str, Any] | None) -> Yardstick | None:
    return Yardstick(**values) if values else None
