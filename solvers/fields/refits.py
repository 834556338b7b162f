"""How far each component of a field's fit can be trusted."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from solvers.arrays import Array
from solvers.fields.field import Field, root_mean_square
from solvers.statistics.intervals import Refits, student
from solvers.statistics.moments import ROUNDING

_SAMPLE = 2000
_MOST_ERROR_MODES, _FINEST_ERROR_MODE, _MOST_RUNS = 100, 1e-6, 1000


def relative_field_error(actual: Array, predicted: Array) -> float:
    """Mean squared error over variance, each summed over the components; NaN where nothing varies."""
    shifted = actual - actual[0]
    spread = root_mean_square(shifted - shifted.mean(axis=0))
    varies = spread > ROUNDING * root_mean_square(actual)
    return float(root_mean_square(actual - predicted) / spread) ** 2 if varies else math.nan


def _principal(residuals: Array) -> tuple[Array, Array]:
    """Scores of mean square 1 and modes, whose product is the leading part of the residuals."""
    size = root_mean_square(residuals) or 1
    rows = residuals[:: -(-len(residuals) // _MOST_RUNS)] / size
    values, vectors = np.linalg.eigh(rows @ rows.T)
    kept = np.flatnonzero(values.cumsum() > _FINEST_ERROR_MODE * values.sum())[::-1][:_MOST_ERROR_MODES]
    modes = vectors[:, kept].T @ rows / math.sqrt(len(rows))
    return residuals @ modes.T / size / (values[kept] / len(rows)), size * modes


@dataclass(frozen=True)
class FieldRefits(Refits):
    """What it inherits sums up the field. `actual` and `predicted` sample the deviations from the mean."""

    pointwise_errors: Array
    """3 × C: the first three of `moment_errors`, for each component."""
    error_std: Array
    """Each component's RMS error on held-out runs."""
    error_scores: Array
    """Held-out runs × modes: their errors are about error_scores @ error_modes."""
    error_modes: Array
    """The errors' covariance is error_modesᵀ·error_modes, with `error_std` squared on the diagonal."""
    missed_share: float

    @classmethod
    def unfitted(cls, dimension: int, pointwise_errors: Array, count: int) -> Self:
        none, size = Refits.none(dimension), pointwise_errors.shape[1]
        summary = np.append(root_mean_square(pointwise_errors, axis=1), 0)
        unknown = np.full(size, math.nan), np.empty((count, 0)), np.empty((0, size))
        return cls(
            none.actual, none.predicted, summary, none.sobol_errors, pointwise_errors, *unknown, math.nan
        )

    @classmethod
    def pooled(
        cls, parts: Sequence[Refits], stds: Array, actual: Array, predicted: Array, field: Field
    ) -> Self:
        """From the fitted components' refits and stds, and the held-out deviations of all components.

        A component's standard errors are to its held-out error as those of the fitted ones are to theirs.
        """
        residuals = actual - predicted
        error_std = root_mean_square(residuals, axis=0)
        misses = root_mean_square(np.array([part.actual - part.predicted for part in parts]))
        ratios = root_mean_square(np.array([part.moment_errors for part in parts]), axis=0) / (misses or 1)
        ratios[:2] = np.minimum(ratios[:2], 1)
        pointwise = np.outer(ratios[:3], error_std)
        pointwise[:2] += ROUNDING * (np.abs(field.centre) + 100 * root_mean_square(actual, axis=0))
        shares = (stds / (stds.max() or 1)) ** 2 + ROUNDING
        sobol_errors = np.average([part.sobol_errors for part in parts], axis=0, weights=shares)
        sample = np.random.default_rng(0).choice(actual.size, min(_SAMPLE, actual.size), replace=False)
        return cls(
            actual.flat[sample],
            predicted.flat[sample],
            ratios * root_mean_square(error_std),
            sobol_errors,
            pointwise,
            error_std,
            *_principal(residuals),
            relative_field_error(actual, predicted) * (1 + ratios[3] ** 2),
        )

    def itself(self) -> Self:
        """A cross-validation that can be pickled."""
        return self

    @property
    def error(self) -> float:
        return self.missed_share

    def _factor(self, level: float) -> float:
        return student(len(self.error_scores) - 1, level)

    def sobol_intervals(self, indices: Array, std: Array | float, level: float) -> tuple[Array, Array]:
        return super().sobol_intervals(indices, float(root_mean_square(np.asarray(std))), level)

    def half_widths(self, level: float) -> Array:
        """3 × C: for the mean, the std and a prediction."""
        errors: Array = np.vstack([self.pointwise_errors[:2], self.error_std])
        return self._factor(level) * errors
