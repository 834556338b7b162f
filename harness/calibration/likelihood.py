"""The Gaussian likelihood, reduced to one small expansion whose squares are the misfit.

A reading is the surrogate's value, plus its error, plus noise. Repeats share the error, so only the noise
of their mean shrinks. Each output is linear in a few scores, so the cost of a step does not grow with the
number of measured components.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from scipy import linalg

from harness.calibration.measurements import Measured
from harness.calibration.surrogate_error import error_covariance
from solvers.arrays import Array
from solvers.basis.expansion import Expansion
from solvers.basis.predictor import Predictor
from solvers.basis.side_by_side import side_by_side
from solvers.fields.result import FieldResult
from solvers.inputs.space import InputSpace


@dataclass(frozen=True)
class Weighed:
    """One output's measurements, by place."""

    measured: Measured
    means: Array
    noise: Array
    """Of the means."""
    scatter: float
    """The chi-square of the repeats about their means."""
    error: Array
    """The standard deviation that is allowed for the surrogate's error."""
    error_over_noise: float
    """Along the directions in which the inputs move the output."""


def _linear_form(measured: Measured) -> tuple[Expansion, Array, Array]:
    """The output at its places is centre + scores @ modes, and the expansion gives the scores."""
    result = measured.result
    assert result.expansion
    if isinstance(result, FieldResult):
        return (
            result.expansion,
            measured.at_places(result.field.centre),
            measured.at_places(result.field.modes),
        )
    return result.expansion, np.zeros(1), np.ones((1, 1))


def _whitened(columns: Array, patterns: Array, rest: Array) -> tuple[Array, float]:
    """Divided by the root of I + diag(rest) + patternsᵀ·patterns, and the logarithm of its determinant."""
    scale = np.sqrt(1 + rest)
    _, strengths, directions = np.linalg.svd(patterns / scale, full_matrices=False)
    columns = columns / scale[:, None]
    shrunk: Array = columns - directions.T * (1 - 1 / np.hypot(1, strengths)) @ (directions @ columns)
    return shrunk, float(np.log(scale).sum() + np.log(np.hypot(1, strengths)).sum())


@dataclass(frozen=True)
class Likelihood:
    space: InputSpace
    misfit: Expansion
    """Its components are standard normal at the true inputs."""
    unfitted: tuple[float, int]
    """The chi-square that no values of the scores could remove, and its degrees of freedom."""
    outputs: list[Weighed]
    error_scale: float
    """The surrogate's error, as a multiple of that on held-out runs."""
    log_width: float
    """What the surrogate's error takes from the logarithm of the density's height."""

    @classmethod
    def of(cls, outputs: Sequence[Measured], sizes: Sequence[Array], error_scale: float) -> Self:
        """`sizes` are the values of which relative noise is a share."""
        space = outputs[0].result.space
        averages = [one.averaged(size) for one, size in zip(outputs, sizes, strict=True)]
        means, noise = (np.concatenate([average[part] for average in averages]) for part in (0, 1))
        expansions, centres, modes = zip(*map(_linear_form, outputs), strict=True)
        patterns, rest = np.zeros((1, len(noise))), np.zeros(len(noise))
        if error_scale:
            patterns, rest = error_covariance(outputs, noise / error_scale)

        joint, loads = side_by_side(expansions), linalg.block_diag(*modes)
        # The constants go to the side of the measurements, so that a large offset costs no digits.
        gaps = means - np.concatenate(centres) - joint.coefficients[0] @ loads
        whitened, log_width = _whitened((np.vstack([loads, gaps]) / noise).T, patterns, rest)
        triangle = np.asarray(np.linalg.qr(whitened, mode="r"))
        fitted = triangle[: len(loads)]
        misfit = np.vstack([-fitted[:, -1], joint.coefficients[1:] @ fitted[:, :-1].T])
        unfitted = float(np.sum(triangle[len(loads) :] ** 2)), len(noise) - len(fitted)

        weighed, start = [], 0
        for one, average, expansion, own_modes in zip(outputs, averages, expansions, modes, strict=True):
            own = slice(start, start := start + len(one.places))
            signal = expansion.std[:, None] * own_modes / noise[own]
            along = np.sum((signal @ patterns[:, own].T) ** 2) + np.sum(signal**2 * rest[own])
            error = noise[own] * np.sqrt(np.sum(patterns[:, own] ** 2, axis=0) + rest[own])
            weighed.append(Weighed(one, *average, error, float(np.sqrt(along / (np.sum(signal**2) or 1)))))
        return cls(space, Expansion(joint.basis, misfit), unfitted, weighed, error_scale, log_width)

    @cached_property
    def _misfits(self) -> Predictor:
        return Predictor(self.space, list(self.misfit.basis), self.misfit.coefficients)

    def surface(self, u: Array) -> Array:
        """The prior's normal scores beside the misfits. The log posterior is minus half their squares."""
        return np.hstack([u, self._misfits(self.space.from_scores(u), False)])

    def physical(self, u: Array) -> Array:
        return self.space.to_physical(self.space.from_scores(u))
