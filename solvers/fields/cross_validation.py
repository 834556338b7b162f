"""How far each component of a field's fit can be trusted."""

import math
from collections.abc import Callable, Iterator, Sequence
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
_MOST_ERROR_NUMBERS = 10**7

type HeldOut = Callable[[], Iterator[tuple[slice, Array, Array]]]
"""Goes through a field in blocks: the components, their held-out deviations, and the predictions of those."""


def _missed_share(errors: Array, deviations: Array, values: Array) -> float:
    spread = root_mean_square(deviations)
    varies = spread > ROUNDING * root_mean_square(values)
    return float(root_mean_square(errors) / spread) ** 2 if varies else math.nan


def relative_field_error(actual: Array, predicted: Array) -> float:
    """Mean squared error over variance, each summed over the components; NaN where nothing varies."""
    shifted = actual - actual[0]
    return _missed_share(actual - predicted, shifted - shifted.mean(axis=0), actual)


def _principal(held_out: HeldOut, error_std: Array, runs: int) -> tuple[Array, Array]:
    """Scores of mean square 1 and modes, whose product is the leading part of the residuals."""
    size, rows = root_mean_square(error_std) or 1, slice(None, None, -(-runs // _MOST_RUNS))
    parts = ((actual[rows] - predicted[rows]) / size for _, actual, predicted in held_out())
    values, vectors = np.linalg.eigh(sum(part @ part.T for part in parts))
    most = min(_MOST_ERROR_MODES, _MOST_ERROR_NUMBERS // len(error_std))
    kept = np.flatnonzero(values.cumsum() > _FINEST_ERROR_MODE * values.sum())[::-1][:most]
    scores, modes = np.zeros((runs, len(kept))), np.empty((len(kept), len(error_std)))
    for block, actual, predicted in held_out():
        residuals = (actual - predicted) / size
        modes[:, block] = vectors[:, kept].T @ residuals[rows] / math.sqrt(len(vectors))
        scores += residuals @ modes[:, block].T
    modes *= size
    return scores / (values[kept] / len(vectors)), modes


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
    def pooled(cls, parts: Sequence[CrossValidation], stds: Array, held_out: HeldOut, field: Field) -> Self:
        """From the errors and stds of the fitted components, and the held-out deviations of all of them.

        Each component's standard errors are in the same ratio to its held-out error as the fitted ones' are.
        """
        runs, count = len(parts[0].actual), len(field.centre)
        drawn = np.random.default_rng(0).choice(runs * count, min(_SAMPLE, runs * count), replace=False)
        (rows, columns), sample = np.divmod(drawn, count), np.empty((2, len(drawn)))
        error_std, sizes, spreads = np.empty(count), np.empty(count), np.empty(count)
        for block, actual, predicted in held_out():
            error_std[block] = root_mean_square(actual - predicted, axis=0)
            sizes[block], shifted = root_mean_square(actual, axis=0), actual - actual[0]
            spreads[block] = root_mean_square(shifted - shifted.mean(axis=0), axis=0)
            own = (block.start <= columns) & (columns < block.stop)
            sample[:, own] = [one[rows[own], columns[own] - block.start] for one in (actual, predicted)]
        misses = root_mean_square(np.array([part.actual - part.predicted for part in parts]))
        ratios = root_mean_square(np.array([part.moment_errors for part in parts]), axis=0) / (misses or 1)
        ratios[:2] = np.minimum(ratios[:2], 1)
        pointwise = np.outer(ratios[:3], error_std)
        pointwise[:2] += ROUNDING * (np.abs(field.centre) + 100 * sizes)
        shares = (stds / (stds.max() or 1)) ** 2 + ROUNDING
        return cls(
            sample[0],
            sample[1],
            np.average([part.sobol_errors for part in parts], axis=0, weights=shares),
            *_four(ratios * root_mean_square(error_std)),
            pointwise,
            error_std,
            *_principal(held_out, error_std, runs),
            _missed_share(error_std, spreads, sizes) * (1 + ratios[3] ** 2),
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
