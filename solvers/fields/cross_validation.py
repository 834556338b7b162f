"""How far each component of a field's fit can be trusted."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from solvers.arrays import Array
from solvers.fields.field import Field, root_mean_square
from solvers.statistics.intervals import CrossValidation, student
from solvers.statistics.moments import ROUNDING
from solvers.statistics.unseen import Unseen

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
class FieldCrossValidation(CrossValidation):
    """The errors of a field of C components.

    The inherited attributes sum up the field: `actual` and `predicted` are a sample of the deviations from
    the mean.

    Attributes:
        pointwise_errors: 3 × C: each component's `mean_error`, `std_error` and `missed_std`.
        error_std: Each component's RMS error on held-out runs.
        error_scores: Held-out runs × modes. Their errors are about error_scores @ error_modes.
        error_modes: The errors' covariance is error_modesᵀ·error_modes, with `error_std` squared on the
            diagonal.
        missed_share: Mean squared error over variance, each summed over the components.
    """

    pointwise_errors: Array
    error_std: Array
    error_scores: Array
    error_modes: Array
    missed_share: float

    @classmethod
    def unfitted(cls, dimension: int, pointwise_errors: Array, runs: int) -> Self:
        """For a solver that has no held-out runs."""
        size, summary = pointwise_errors.shape[1], np.append(root_mean_square(pointwise_errors, axis=1), 0)
        none = np.empty(0), np.empty(0), np.full((2, dimension), math.nan)
        unknown = np.full(size, math.nan), np.empty((runs, 0)), np.empty((0, size))
        return cls(*none, *_four(summary), pointwise_errors, *unknown, math.nan)

    @classmethod
    def pooled(
        cls, parts: Sequence[CrossValidation], stds: Array, actual: Array, predicted: Array, field: Field
    ) -> Self:
        """From the errors and stds of the fitted components, and the held-out deviations of all of them.

        Each component's standard errors are in the same ratio to its held-out error as the fitted ones' are.
        """
        residuals = actual - predicted
        error_std = root_mean_square(residuals, axis=0)
        misses = root_mean_square(np.array([part.actual - part.predicted for part in parts]))
        ratios = root_mean_square(np.array([part.moment_errors for part in parts]), axis=0) / (misses or 1)
        ratios[:2] = np.minimum(ratios[:2], 1)
        pointwise = np.outer(ratios[:3], error_std)
        pointwise[:2] += ROUNDING * (np.abs(field.centre) + 100 * root_mean_square(actual, axis=0))
        shares = (stds / (stds.max() or 1)) ** 2 + ROUNDING
        sample = np.random.default_rng(0).choice(actual.size, min(_SAMPLE, actual.size), replace=False)
        return cls(
            actual.flat[sample],
            predicted.flat[sample],
            np.average([part.sobol_errors for part in parts], axis=0, weights=shares),
            *_four(ratios * root_mean_square(error_std)),
            pointwise,
            error_std,
            *_principal(residuals),
            relative_field_error(actual, predicted) * (1 + ratios[3] ** 2),
        )

    def allowing(self, unseen: Unseen) -> Self:
        if not len(self.actual):
            return self
        added, whole = (
            unseen.errors(len(self.error_scores)),
            root_mean_square(np.asarray(np.hypot(unseen.std, unseen.scatter), float)),
        )
        added[2] = np.hypot(added[2], unseen.lacking_std)
        return replace(
            super().allowing(unseen),
            pointwise_errors=np.hypot(self.pointwise_errors, added[:3]),
            error_std=np.hypot(self.error_std, added[3]),
            missed_share=self.missed_share + float(root_mean_square(added[3]) / (whole or 1)) ** 2,
        )

    @property
    def error(self) -> float:
        return self.missed_share

    def _factor(self, level: float) -> float:
        return student(len(self.error_scores) - 1, level)

    def half_widths(self, level: float) -> Array:
        """3 × C: the half-widths of each component's intervals for the mean, the std and a prediction."""
        errors: Array = np.vstack([self.pointwise_errors[:2], self.error_std])
        return self._factor(level) * errors

    def prediction_half_width(self, level: float) -> Array:
        return self._factor(level) * self.error_std


def _four(errors: Array) -> tuple[float, float, float, float]:
    return errors[0], errors[1], errors[2], errors[3]
