"""Fitting a field: a solver fits its skeleton, and least squares on the runs gives the other components."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np
from scipy import linalg

from solvers.arrays import Array, Mask
from solvers.basis.expansion import Expansion
from solvers.basis.side_by_side import side_by_side
from solvers.fields.field import Field, root_mean_square
from solvers.fields.refits import FieldRefits
from solvers.fields.result import FieldResult
from solvers.fields.skeleton import Deviations, Skeleton
from solvers.inputs.space import InputSpace
from solvers.methods.monte_carlo import MonteCarlo
from solvers.regression.cross_validation import folds
from solvers.result import Result
from solvers.solver import Solver

FITTED_ONE_BY_ONE = 24
"""So few components may well be different quantities, and share nothing. No skeleton is smaller."""
_PROBES = 3
# More components than modes let the errors of their fits average out.
_COMPONENTS_PER_MODE = 1.25
# No fit is trusted as if it missed less than this share of what the typical one does.
_LEAST_MISS = 0.2

Fitter = Callable[[Sequence[int]], list[Result]]


def fit_output(solver: Solver, space: InputSpace, z: Array, y: Array) -> Result:
    """`y` is N values, or N × C for a field."""
    return solver.fit(space, z, y) if y.ndim == 1 else fit_field(solver, space, z, y)


def _solved(matrix: Array, right: Array) -> Array:
    """Least squares by pivoted QR. These matrices are nearly orthogonal, on which an SVD can fail."""
    solution: Array = linalg.lstsq(matrix, right, cond=1e-13, lapack_driver="gelsy")[0]
    return solution


def _misses(results: Sequence[Result]) -> Array:
    """Low estimates of the RMS errors, which cost no cross-validation."""
    loo = np.nan_to_num([result.loo_error for result in results], nan=0, posinf=0)
    stds, unexplained = np.transpose([(result.std, result.unexplained_std) for result in results])
    misses: Array = np.hypot(stds * np.sqrt(loo), unexplained)
    return misses


def _by_skeleton(deviations: Deviations, fitted: Fitter) -> tuple[list[int], Array, Field]:
    """The components to fit, the matrix from their deviations to the scores, and the field."""
    skeleton = Skeleton(deviations)
    weights, probes = skeleton.weights / deviations.unit, skeleton.leading(_PROBES)
    rank = skeleton.rank(float(np.mean((_misses(fitted(probes)) * weights[probes]) ** 2)))
    count = max(math.ceil(_COMPONENTS_PER_MODE * rank), FITTED_ONE_BY_ONE)
    modes = skeleton.modes(math.ceil(count / _COMPONENTS_PER_MODE))
    components = skeleton.extend(modes, count)
    results = fitted(components)
    misses = _misses(results) * weights[components]
    trust = 1 / np.hypot(misses, _LEAST_MISS * root_mean_square(misses) + 1e-12)
    reading = _solved(modes[:rank, components] * trust, np.eye(rank))
    reading *= (trust * skeleton.weights[components])[:, None]
    scores, triangle = np.linalg.qr(deviations.values[:, components] @ reading / math.sqrt(len(deviations)))
    reading, modes = (
        reading @ np.linalg.inv(triangle),
        scores.T @ deviations.values / math.sqrt(len(deviations)),
    )
    left = deviations.variances - np.einsum("ij,ij->j", modes, modes)
    left[left < 1e-12 * deviations.variances] = 0
    # The fits of neighbours miss much the same, so each component takes on the share of those that make it.
    sizes = np.transpose([(one.unexplained_std, one.std) for one in results]) / deviations.unit
    unexplained, stds = sizes @ np.abs(reading @ modes)
    left += deviations.variances * (unexplained / np.where(stds > 0, stds, 1)) ** 2
    field = Field(deviations.centre, deviations.unit * modes, deviations.unit * np.sqrt(left))
    return components, reading / deviations.unit, field


def _one_by_one(deviations: Deviations, fitted: Fitter) -> tuple[list[int], Array, Field]:
    components = np.flatnonzero(deviations.varies).tolist() or [0]
    sizes = deviations.unit * np.abs(deviations.values[:, components]).max(axis=0)
    modes = np.zeros((len(components), len(deviations.centre)))
    modes[np.arange(len(components)), components] = sizes
    unexplained = np.zeros_like(deviations.centre)
    unexplained[components] = [one.unexplained_std for one in fitted(components)]
    return (
        components,
        np.diag(1 / np.where(sizes > 0, sizes, 1)),
        Field(deviations.centre, modes, unexplained),
    )


def fit_field(solver: Solver, space: InputSpace, z: Array, y: Array, drawn: Mask | None = None) -> Result:
    """`drawn` is given for the runs that the solver asked for, as in `Solver.refit`."""

    @cache
    def fit(component: int) -> Result:
        values = y[:, component].copy()
        return solver.fit(space, z, values) if drawn is None else solver.refit(space, z, values, drawn)

    def fitted(components: Sequence[int]) -> list[Result]:
        return [fit(component) for component in components]

    if len(y) < 2:
        fit(0)  # The solver says how many runs it needs.
    deviations = Deviations(y)
    if isinstance(solver, MonteCarlo):
        return _sampled(space, deviations)
    shared = deviations.varies.sum() > FITTED_ONE_BY_ONE
    components, reading, field = (_by_skeleton if shared else _one_by_one)(deviations, fitted)
    results = fitted(components)
    joint = side_by_side([one.expansion for one in results if one.expansion])
    joint.coefficients[0] -= field.centre[components]
    judged = slice(None) if drawn is None else drawn
    return FieldResult(
        space,
        len(y),
        Expansion(joint.basis, joint.coefficients @ reading),
        candidates=results[0].candidates,
        cross_validate=_CrossValidation(results, components, reading, field, z, y, judged, bool(shared)),
        notes=results[0].notes,
        field=field,
    )


def _sampled(space: InputSpace, deviations: Deviations) -> FieldResult:
    (count, size), variances = deviations.values.shape, deviations.variances
    std = deviations.unit * np.sqrt(variances * count / (count - 1))
    kurtosis = np.mean((deviations.values**2 / np.where(variances > 0, variances, 1)) ** 2, axis=0)
    excess = np.maximum(kurtosis - (count - 3) / (count - 1), 0)
    errors = std * np.sqrt([np.ones(size), excess / 4, np.zeros(size)]) / math.sqrt(count)
    refits = FieldRefits.unfitted(space.dimension, errors, count)
    return FieldResult(
        space, count, cross_validate=refits.itself, field=Field(deviations.centre, np.empty((0, size)), std)
    )


@dataclass(frozen=True, eq=False)
class _CrossValidation:
    results: list[Result]
    components: list[int]
    reading: Array
    """From the deviations of those components to the scores."""
    field: Field
    z: Array
    y: Array
    judged: Mask | slice
    shared: bool

    def __call__(self) -> FieldRefits:
        parts, centre = [result.refits for result in self.results], self.field.centre
        if not len(parts[0].actual):
            return FieldRefits.unfitted(self.z.shape[1], np.full((3, len(centre)), math.nan), 0)
        seen = self.y[:, self.components] - centre[self.components]
        actual, guessed = self.y - centre, seen.copy()
        guessed[self.judged] = np.transpose([part.predicted for part in parts]) - centre[self.components]
        scores, guessed = seen @ self.reading, guessed @ self.reading
        predicted = guessed @ self.field.modes
        if self.shared:
            # The modes have seen the held-out runs too, so each fold finds its own.
            scores, guessed = (np.column_stack([np.ones(len(one)), one]) for one in (scores, guessed))
            for held_out in folds(self.z):
                predicted[held_out] = guessed[held_out] @ _solved(scores[~held_out], actual[~held_out])
        stds = np.array([result.std for result in self.results])
        return FieldRefits.pooled(parts, stds, actual[self.judged], predicted[self.judged], self.field)
