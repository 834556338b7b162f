"""Fitting a field: a solver fits its skeleton, and least squares on the runs gives the other components."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cache, lru_cache, partial

import numpy as np
from scipy import linalg

from solvers.arrays import Array
from solvers.basis.expansion import Expansion
from solvers.basis.side_by_side import side_by_side
from solvers.data import TrainingData
from solvers.fields.cross_validation import FieldCrossValidation
from solvers.fields.field import Field, column_blocks, root_mean_square
from solvers.fields.result import AnyResult, FieldResult
from solvers.fields.skeleton import Deviations, Skeleton
from solvers.inputs.space import InputSpace
from solvers.methods.monte_carlo import MonteCarlo
from solvers.result import Result
from solvers.scrutiny.review import reviewed
from solvers.solver import Solver

FITTED_ONE_BY_ONE = 24
"""Up to so many components are each fitted, since they may be unrelated. A skeleton has at least as many."""
_PROBES = 3
# More components than modes let the errors of their fits average out.
_COMPONENTS_PER_MODE = 1.25
# Fits are weighted by 1 / error, with the error no less than this share of the typical one.
_LEAST_MISS = 0.2

type Fitter = Callable[[Sequence[int]], list[Result]]


def fit_output(solver: Solver, data: TrainingData) -> AnyResult:
    """Fit a scalar output or a field, by the shape of its values."""
    result: AnyResult = solver.fit(data) if data.values.ndim == 1 else fit_field(solver, data)
    return reviewed(result, data)


def _solved(matrix: Array, right: Array) -> Array:
    """Least squares by pivoted QR. These matrices are nearly orthogonal, on which an SVD can fail."""
    solution: Array = linalg.lstsq(matrix, right, cond=1e-13, lapack_driver="gelsy")[0]
    return solution


def _unexplained_std(result: Result) -> float:
    return result.surrogate.unexplained_std if result.surrogate else 0.0


def _projection_errors(result: Result, z: Array) -> Array:
    """A field is made of expansions, so what those lose of their surrogates counts as error too."""
    surrogate = result.surrogate
    if not surrogate or surrogate.is_expansion:
        return np.zeros(len(z))
    errors = surrogate.expansion.evaluate(result.space, z)[:, 0] - surrogate.predict(z, physical=False)
    # The runs may not reach where the two differ most.
    return np.asarray(
        errors * max(result.cross_validation.projection_error / (root_mean_square(errors) or 1), 1)
    )


def _misses(results: Sequence[Result]) -> Array:
    """Low estimates of the RMS errors, which cost no cross-validation."""
    loo = np.nan_to_num([result.loo_error for result in results], nan=0, posinf=0)
    stds, unexplained = np.transpose([(result.std, _unexplained_std(result)) for result in results])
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
    del modes
    scores, triangle = np.linalg.qr(deviations.of(components) @ reading / math.sqrt(len(deviations)))
    reading, modes = (
        reading @ np.linalg.inv(triangle),
        deviations.combined(scores.T / math.sqrt(len(deviations))),
    )
    left = deviations.variances - np.einsum("ij,ij->j", modes, modes)
    left[left < 1e-12 * deviations.variances] = 0
    # The fits of neighbours miss much the same, so each component takes on the share of those that make it.
    sizes = np.transpose([(_unexplained_std(one), one.std) for one in results]) / deviations.unit
    unexplained, stds = np.hstack([sizes @ np.abs(reading @ modes[:, block]) for block in deviations.blocks])
    left += deviations.variances * (unexplained / np.where(stds > 0, stds, 1)) ** 2
    modes *= deviations.unit
    field = Field(deviations.centre, modes, deviations.unit * np.sqrt(left))
    return components, reading / deviations.unit, field


def _one_by_one(deviations: Deviations, fitted: Fitter) -> tuple[list[int], Array, Field]:
    components = np.flatnonzero(deviations.varies).tolist() or [0]
    sizes = deviations.unit * np.abs(deviations.of(components)).max(axis=0)
    modes = np.zeros((len(components), len(deviations.centre)))
    modes[np.arange(len(components)), components] = sizes
    unexplained = np.zeros_like(deviations.centre)
    unexplained[components] = [_unexplained_std(one) for one in fitted(components)]
    return (
        components,
        np.diag(1 / np.where(sizes > 0, sizes, 1)),
        Field(deviations.centre, modes, unexplained),
    )


def fit_field(solver: Solver, data: TrainingData) -> FieldResult:
    """Fit N × C values."""
    space, y = data.space, data.values

    @cache
    def fit(component: int) -> Result:
        return solver.fit(replace(data, values=y[:, component].copy()))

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
    return FieldResult(
        space,
        len(y),
        Expansion(joint.basis, joint.coefficients @ reading),
        field,
        candidates=results[0].candidates,
        cross_validate=partial(_cross_validate, data, results, components, reading, field, bool(shared)),
        notes=results[0].notes,
    )


def _sampled(space: InputSpace, deviations: Deviations) -> FieldResult:
    count, size, variances = len(deviations), len(deviations.centre), deviations.variances
    std = deviations.unit * np.sqrt(variances * count / (count - 1))
    units = np.where(variances > 0, variances, 1)
    kurtosis = np.hstack(
        [np.mean((deviations.of(one) ** 2 / units[one]) ** 2, axis=0) for one in deviations.blocks]
    )
    excess = np.maximum(kurtosis - (count - 3) / (count - 1), 0)
    errors = std * np.sqrt([np.ones(size), excess / 4, np.zeros(size)]) / math.sqrt(count)
    field = Field(deviations.centre, np.empty((0, size)), std)
    unfitted = partial(FieldCrossValidation.unfitted, space.dimension, errors, count)
    return FieldResult(space, count, None, field, cross_validate=unfitted)


def _cross_validate(
    data: TrainingData,
    results: list[Result],
    components: list[int],
    reading: Array,
    field: Field,
    shared: bool,
) -> FieldCrossValidation:
    """The field's errors, from the results of the fitted components.

    Args:
        reading: The matrix from the deviations of those components to the scores.
        shared: Whether the modes were found from the runs, and not one for each component.
    """
    parts, centre = [result.cross_validation for result in results], field.centre
    if not len(parts[0].actual):
        return FieldCrossValidation.unfitted(data.space.dimension, np.full((3, len(centre)), math.nan), 0)
    seen = data.values[:, components] - centre[components]
    guessed = seen.copy()
    guessed[data.drawn] = np.transpose([part.predicted for part in parts]) - centre[components]
    guessed[data.drawn] += np.transpose([_projection_errors(one, data.points[data.drawn]) for one in results])
    scores, guessed = seen @ reading, guessed @ reading
    judged, stds = slice(None) if data.drawn.all() else data.drawn, np.array([one.std for one in results])
    known, estimated = (np.column_stack([np.ones(len(one)), one]) for one in (scores, guessed))
    folds, blocks = list(data.folds()) if shared else [], column_blocks(*data.values.shape)

    @cache
    def inverse(fold: int) -> Array:
        return _solved(known[~folds[fold]], np.eye(int((~folds[fold]).sum())))

    @lru_cache(maxsize=1)
    def held_out(number: int) -> tuple[Array, Array]:
        actual = data.values[:, blocks[number]] - centre[blocks[number]]
        predicted = guessed @ field.modes[:, blocks[number]]
        # The modes have seen the held-out runs too, so each fold finds its own.
        for fold, rows in enumerate(folds):
            is_wide = actual.shape[1] > len(actual)
            modes = inverse(fold) @ actual[~rows] if is_wide else _solved(known[~rows], actual[~rows])
            predicted[rows] = estimated[rows] @ modes
        return actual[judged], predicted[judged]

    def in_blocks() -> Iterator[tuple[slice, Array, Array]]:
        return ((block, *held_out(number)) for number, block in enumerate(blocks))

    return FieldCrossValidation.pooled(parts, stds, in_blocks, field)
