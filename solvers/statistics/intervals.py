"""How far a fit's statistics can be trusted, by cross-validation.

The held-out residuals r say what the surrogate f misses. The true mean is f's plus E[r], and the true
variance is f's plus E[2(f − μ)r + r²], so each is known only as well as an average over the runs is.
"""

import math
from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass, replace
from typing import Self

import numpy as np
from scipy import special

from solvers.arrays import Array, Mask
from solvers.basis.expansion import Expansion
from solvers.basis.side_by_side import side_by_side
from solvers.inputs.space import InputSpace
from solvers.statistics.covariances import WORK, covariances
from solvers.statistics.joint_statistics import JointStatistics, statistics
from solvers.statistics.moments import ROUNDING, standardise
from solvers.statistics.unseen import Unseen

type Interval = tuple[float, float]

GOOD_ERROR, FAIR_ERROR = 0.01, 0.1
# A term that comes and goes between folds makes the jackknife overstate the error.
_JACKKNIFE_SHARE = 0.75


def verdict(cv_error: float, true_error: float = math.nan) -> str | None:
    """A plain word for the larger error: the fit misses under 1% of the variance, under 10%, or more."""
    if math.isnan(error := np.fmax(cv_error, true_error)):
        return None
    return "good" if error < GOOD_ERROR else "fair" if error < FAIR_ERROR else "poor"


def relative_error(actual: Array, predicted: Array) -> float:
    """Mean squared error over variance; NaN where the values do not vary."""
    spread = standardise(actual)[1]
    return float(np.mean(((predicted - actual) / spread) ** 2)) if spread else math.nan


@dataclass(frozen=True)
class CrossValidation:
    """The errors of a fit, from fits that each left out a tenth of the runs. Units are the output's.

    Attributes:
        actual: The values of the held-out runs.
        predicted: Their predictions by the fits that did not see them.
        sobol_errors: The standard errors of the first-order and the total indices, 2 × D.
        mean_error: The standard error of the mean.
        std_error: The standard error of the std.
        missed_std: The size of the variation that the std leaves out.
        tail_error: The RMS of an error that the fit knows of, where the held-out runs do not reach.
        lacking_std: The most variation that the std may lack, beyond its standard error.
        projection_error: The RMS distance of the expansion from the surrogate, where they differ.
        unseen_error: The RMS error of a prediction that the table of runs cannot show.
        spread: The output's std, if the values of the held-out runs overstate it; otherwise NaN.
        quantile_errors: Standard errors at `quantile_band.STORED_SCORES`, if the solver has its own.
    """

    actual: Array
    predicted: Array
    sobol_errors: Array
    mean_error: float
    std_error: float
    missed_std: float
    tail_error: float
    _: KW_ONLY
    lacking_std: float = 0.0
    projection_error: float = 0.0
    unseen_error: float = 0.0
    spread: float = math.nan
    quantile_errors: Array | None = None

    @staticmethod
    def none(dimension: int) -> CrossValidation:
        """For a result that has no held-out runs."""
        return CrossValidation(np.empty(0), np.empty(0), np.full((2, dimension), math.nan), *[math.nan] * 4)

    @staticmethod
    def of(
        space: InputSpace,
        whole: Expansion,
        parts: Sequence[Expansion],
        actual: Array,
        predicted: Array,
        runs: int,
    ) -> CrossValidation:
        """From the fit to all the runs, the fits of the folds, and their predictions of the held-out runs."""
        found, miss = statistics(space, whole), _root_mean_square(actual - predicted)
        # Where the fit has no variance, the residuals are all that there is.
        size = max(float(found.std[0]), miss) or 1.0
        folds = fold_errors(space, whole, parts, size, _JACKKNIFE_SHARE, found)
        errors = np.maximum(
            sampling_errors(actual, predicted, float(found.mean[0]), size, runs), folds.moments
        )
        tail = size * math.sqrt(max(folds.distance - (miss / size) ** 2, 0))
        mean_error, std_error = np.hypot(errors, folds.numerical)
        return CrossValidation(actual, predicted, folds.sobol, mean_error, std_error, miss, tail)

    @property
    def moment_errors(self) -> Array:
        """The four errors, in the order of the attributes."""
        return np.array([self.mean_error, self.std_error, self.missed_std, self.tail_error])

    def allowing(self, unseen: Unseen) -> Self:
        """With the errors that no held-out run can show."""
        if not len(self.actual):
            return self
        added = unseen.errors(len(self.actual)).reshape(4, -1)
        errors = np.hypot(
            self.moment_errors, np.hypot.reduce(added, axis=1, initial=0) / math.sqrt(added.shape[1])
        )
        spread = _root_mean_square(np.ravel(np.hypot(unseen.std, unseen.scatter)))
        return replace(
            self,
            sobol_errors=np.hypot(self.sobol_errors, unseen.sobol_errors),
            mean_error=errors[0],
            std_error=errors[1],
            missed_std=errors[2],
            lacking_std=math.hypot(self.lacking_std, _root_mean_square(np.ravel(unseen.lacking_std))),
            tail_error=errors[3],
            unseen_error=_root_mean_square(added[3]) if unseen.moments > 2 else 0.0,
            spread=spread if np.any(unseen.scatter) else min(spread, standardise(self.actual)[1]),
        )

    @property
    def miss(self) -> float:
        """The RMS error on the held-out runs."""
        return _root_mean_square(self.actual - self.predicted)

    @property
    def error(self) -> float:
        """Mean squared error over variance; NaN without held-out runs, or if they do not vary."""
        if not len(self.actual):
            return math.nan
        spread = (self.spread if self.spread > 0 else standardise(self.actual)[1]) or math.nan
        return float((self.miss / spread) ** 2 + (self.tail_error / spread) ** 2)

    def _factor(self, level: float) -> float:
        return student(len(self.actual) - 1, level)

    def mean_interval(self, mean: float, level: float) -> Interval:
        half = self._factor(level) * float(self.mean_error)
        return mean - half, mean + half

    def std_interval(self, std: float, level: float) -> Interval:
        """The fit can lack variance of the output's or, where it overfits, add its own."""
        half, miss = self._factor(level) * float(self.std_error), float(self.missed_std)
        least = math.sqrt(max(std - miss, 0.0)) * math.sqrt(std + miss)
        return max(least - half, 0.0), math.hypot(std, miss, self.lacking_std) + half

    def sobol_intervals(self, indices: Array, std: Array | float, level: float) -> tuple[Array, Array]:
        """The lower and the upper ends for 2 × D indices. Any input may own the variance that is missed."""
        miss = self.miss
        missed = (miss / math.hypot(miss, _root_mean_square(np.ravel(std)))) ** 2 if miss else 0.0
        half, kept = self._factor(level) * self.sobol_errors + 100 * ROUNDING, indices * (1 - missed)
        return np.clip(kept - half, 0, 1), np.clip(kept + missed + half, 0, 1)

    def for_group(self, inside: Mask, kind: str) -> Self:
        """With the standard error of a group's `closed` or `total` index in place of the inputs' own.

        A sum errs by at most the sum of its parts' errors. And a group's closed index is 1 less the total
        index of the others, so theirs bound it too.
        """
        own, other = (0, 1) if kind == "closed" else (1, 0)
        errors = [
            rows[row].sum() if rows.shape[1] == 1 else rows.max(axis=0).sum()
            for rows, row in ((self.sobol_errors[:, inside], own), (self.sobol_errors[:, ~inside], other))
        ]
        return replace(self, sobol_errors=np.min(errors))

    def prediction_half_width(self, level: float) -> float | Array:
        """The conformal quantile of the residuals; with too few, at least what a normal law gives."""
        misses, factor = np.sort(np.abs(self.actual - self.predicted)), self._factor(level)
        rank = math.ceil((len(misses) + 1) * level)
        half = misses[rank - 1] if rank <= len(misses) else max(factor * self.miss, misses.max(initial=0))
        return math.hypot(half, factor * self.unseen_error)


def sampling_errors(actual: Array, predicted: Array, mean: float, std: float, runs: int) -> Array:
    """The standard errors of what the held-out residuals add to the mean and to the std."""
    residuals = actual - predicted
    on_std = residuals * (((actual + predicted) / 2 - mean) / std)
    return np.array([_root_mean_square(residuals), _root_mean_square(on_std)]) / math.sqrt(runs)


@dataclass(frozen=True)
class FoldErrors:
    """What the expansions of the folds say of the whole one.

    Attributes:
        sobol: The standard errors of the indices, 2 × D.
        numerical: Those of the mean and the std, from rounding and quadrature.
        moments: The same from the folds' scatter, for inputs with rare regions that no run need lie in.
        distance: For those inputs, the folds' mean squared distance from the whole fit, over the variance.
    """

    sobol: Array
    numerical: Array
    moments: Array
    distance: float


def fold_errors(
    space: InputSpace,
    whole: Expansion,
    parts: Sequence[Expansion],
    std: float,
    share: float,
    found: Expansion | JointStatistics | None = None,
) -> FoldErrors:
    """By this `share` of the jackknife. `found` are the statistics of the whole, if they are at hand."""
    found, jackknife = found or statistics(space, whole), share * math.sqrt(len(parts) - 1)
    if space.regular:
        indices = np.nan_to_num([(part.sobol_first[:, 0], part.sobol_total[:, 0]) for part in parts])
        moments, distance = np.zeros((2, 1)), 0.0
    else:
        indices, moments, distance = _fold_statistics(space, whole, parts, std)
    sobol = jackknife * indices.std(axis=0)
    numerical = np.full(2, ROUNDING * (abs(found.mean[0]) + 100 * whole.std[0]))
    if isinstance(found, JointStatistics):
        numerical, sobol = (
            np.hypot(numerical, found.errors[0][..., 0]),
            np.hypot(sobol, found.errors[1][..., 0]),
        )
    return FoldErrors(sobol, numerical, jackknife * std * moments.std(axis=1), distance)


def _fold_statistics(
    space: InputSpace, whole: Expansion, parts: Sequence[Expansion], unit: float
) -> tuple[Array, Array, float]:
    """Statistics of the folds' fits, for inputs under which the terms are not orthogonal.

    They share their quadrature points, so a coarse rule tells how they differ.

    Returns:
        Their indices (parts × 2 × D); their means and stds (2 × parts); and their mean squared distance
        from the whole fit. The last two are in the given unit.
    """
    together = side_by_side([whole, *parts])
    together.coefficients[0] -= whole.mean
    found = covariances(space, Expansion(together.basis, together.coefficients / unit), WORK / 4)
    variances, shifts = np.maximum(found.covariance.diagonal(), 0), found.mean[1:] - found.mean[0]
    shares = np.array([found.first, found.total]).diagonal(axis1=2, axis2=3) / np.where(
        variances, variances, np.inf
    )
    distances = variances[1:] + variances[0] - 2 * found.covariance[0, 1:] + shifts**2
    # What is left of the subtraction's rounding is no distance.
    distance = max(float(distances.mean()) - 1e-13, 0)
    return shares.transpose(2, 0, 1)[1:], np.array([shifts, np.sqrt(variances[1:])]), distance


def student(freedom: int, level: float) -> float:
    """How many standard errors make a two-sided interval, by Student's t distribution."""
    if not 0 < level < 1:
        raise ValueError(f"level must lie between 0 and 1, as 0.95 does, not {level!r}")
    return float(special.stdtrit(freedom, (1 + level) / 2))


def _root_mean_square(values: Array) -> float:
    return float(np.hypot.reduce(values, initial=0)) / math.sqrt(len(values) or 1)
