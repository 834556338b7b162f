"""How far a fit's statistics can be trusted, from fits that each left out a tenth of the runs.

The held-out residuals r say what the surrogate f misses. The true mean is f's plus E[r], and the true
variance is f's plus E[2(f − μ)r + r²], so each is known only as well as an average over the runs is.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy import special

from solvers.arrays import Array
from solvers.basis.expansion import Expansion
from solvers.basis.side_by_side import side_by_side
from solvers.inputs.space import InputSpace
from solvers.regression.cross_validation import relative_error
from solvers.statistics.covariances import WORK, covariances
from solvers.statistics.joint_statistics import JointStatistics, statistics
from solvers.statistics.moments import ROUNDING, standardise

Interval = tuple[float, float]

# The rest comes from the residuals alone, which guards against tails that the posterior does not expect.
_POSTERIOR_SHARE = 0.9
# A term that comes and goes between folds makes the jackknife overstate the error.
_JACKKNIFE_SHARE = 0.75
# A projection averages its error over some thousands of points. Errors in the tails weigh more in the std.
_ON_MOMENTS = np.array([0.01, 0.025])


@dataclass(frozen=True)
class Refits:
    actual: Array
    predicted: Array
    moment_errors: Array
    """The standard errors of the mean and the std; the size of what the std leaves out; and that of an
    error that the fit knows of, in tails that the held-out runs do not reach."""
    sobol_errors: Array
    """The standard errors of the first-order and the total indices, 2 × D."""

    @classmethod
    def none(cls, dimension: int) -> Refits:
        return cls(np.empty(0), np.empty(0), np.full(4, math.nan), np.full((2, dimension), math.nan))

    @classmethod
    def of(
        cls,
        space: InputSpace,
        whole: Expansion,
        parts: Sequence[Expansion],
        actual: Array,
        predicted: Array,
        runs: int,
        posterior: Array | None = None,
        lost: float = 0.0,
        unseen: float = 0.0,
    ) -> Refits:
        """`posterior` is a Bayesian fit's variance of the mean and of the std, over its expected squared
        error. It knows how well the points are placed, and such a fit's std leaves nothing out. `lost` is
        the RMS error of projecting it onto polynomials, and `unseen` the part of that in the tails."""
        found = statistics(space, whole)
        mean, std, residuals = float(found.mean[0]), float(found.std[0]), actual - predicted
        miss = _root_mean_square(residuals)
        # Where the fit has no variance, the residuals are all that there is.
        size = max(std, miss) or 1.0
        on_std = _root_mean_square(residuals * ((actual + predicted) / 2 - mean) / size)
        errors = np.array([miss, on_std]) / math.sqrt(runs)
        if posterior is not None:
            errors = np.hypot(
                math.sqrt(1 - _POSTERIOR_SHARE) * errors, miss * np.sqrt(_POSTERIOR_SHARE * posterior)
            )
        errors = np.hypot(errors, lost * _ON_MOMENTS) + ROUNDING * (abs(mean) + 100 * float(whole.std[0]))
        jackknife = _JACKKNIFE_SHARE * math.sqrt(len(parts) - 1)
        if not space.regular:
            indices, moments, distance = _under_the_law(space, whole, parts, size)
            if posterior is None:
                # No held-out run need lie in the rare regions, but the folds' fits part company there.
                errors = np.maximum(errors, jackknife * size * moments.std(axis=1))
                unseen = size * math.sqrt(max(distance - (miss / size) ** 2, 0))
        else:
            indices = np.nan_to_num([(part.sobol_first[:, 0], part.sobol_total[:, 0]) for part in parts])
        sobol_errors = np.hypot(jackknife * indices.std(axis=0), lost / size * _ON_MOMENTS[1])
        if isinstance(found, JointStatistics):
            errors = np.hypot(errors, found.errors[0][..., 0])
            sobol_errors = np.hypot(sobol_errors, found.errors[1][..., 0])
        return cls(actual, predicted, np.append(errors, [miss * (posterior is None), unseen]), sobol_errors)

    def widened(self, errors: Array) -> Refits:
        """With further, independent standard errors of the mean and the std."""
        return replace(self, moment_errors=np.hypot(self.moment_errors, [*errors, 0, 0]))

    @property
    def error(self) -> float:
        """Mean squared error over variance; NaN without held-out runs, or if they do not vary."""
        if not len(self.actual):
            return math.nan
        spread = standardise(self.actual)[1] or math.nan
        return relative_error(self.actual, self.predicted) + float(self.moment_errors[3] / spread) ** 2

    def _factor(self, level: float) -> float:
        return student(len(self.actual) - 1, level)

    def mean_interval(self, mean: float, level: float) -> Interval:
        half = self._factor(level) * float(self.moment_errors[0])
        return mean - half, mean + half

    def std_interval(self, std: float, level: float) -> Interval:
        """The fit's error can lack variance of the output's, or, where it overfits, add its own."""
        half, miss = self._factor(level) * float(self.moment_errors[1]), float(self.moment_errors[2])
        least = math.sqrt(max(std - miss, 0.0)) * math.sqrt(std + miss)
        return max(least - half, 0.0), math.hypot(std, miss) + half

    def sobol_intervals(self, indices: Array, std: float, level: float) -> tuple[Array, Array]:
        """For 2 × D indices. The variance that the fit misses could belong to any input."""
        miss = _root_mean_square(self.actual - self.predicted)
        missed = (miss / math.hypot(miss, std)) ** 2 if miss else 0.0
        half, kept = self._factor(level) * self.sobol_errors + 100 * ROUNDING, indices * (1 - missed)
        return np.clip(kept - half, 0, 1), np.clip(kept + missed + half, 0, 1)

    def prediction_half_width(self, level: float) -> float:
        """The conformal quantile of the residuals; with too few, at least what a normal law gives."""
        misses, factor = np.sort(np.abs(self.actual - self.predicted)), self._factor(level)
        rank = math.ceil((len(misses) + 1) * level)
        if rank <= len(misses):
            return float(misses[rank - 1])
        return max(factor * _root_mean_square(misses), float(misses.max(initial=0)))


def _under_the_law(
    space: InputSpace, whole: Expansion, parts: Sequence[Expansion], unit: float
) -> tuple[Array, Array, float]:
    """The parts' indices (parts × 2 × D), moments (2 × parts), and mean squared distance from the whole.

    They share their points, so a coarse rule tells how they differ.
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
    """How many standard errors make a two-sided interval."""
    if not 0 < level < 1:
        raise ValueError(f"level must lie between 0 and 1, as 0.95 does, not {level!r}")
    return float(special.stdtrit(freedom, (1 + level) / 2))


def _root_mean_square(values: Array) -> float:
    return float(np.hypot.reduce(values, initial=0)) / math.sqrt(len(values) or 1)
