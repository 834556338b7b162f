"""The Gaussian likelihood of the measurements, as a small expansion whose squared norm is the misfit.

A reading is the surrogate's value, plus its error, plus noise. Repeats share the error, so only the noise of
their mean shrinks. Each output is linear in a few scores, to which a QR decomposition reduces the
measurements. So the cost of an evaluation does not grow with the number of measured components.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from scipy import linalg

from solvers.arrays import Array
from solvers.basis.expansion import Expansion
from solvers.basis.predictor import Predictor
from solvers.basis.side_by_side import side_by_side
from solvers.fields.result import FieldResult
from solvers.inputs.space import InputSpace
from solvers.inverse.measurements import Measurements
from solvers.inverse.surrogate_error import error_covariance


@dataclass(frozen=True)
class OutputLikelihood:
    """One output's part of the likelihood. Each array has a value for each measured location."""

    measured: Measurements
    means: Array
    noise: Array
    """The standard errors of the means."""
    scatter: float
    """The chi-square of the repeats about their means."""
    error: Array
    """The standard deviation that is allowed for the surrogate's error."""
    error_over_noise: float
    """The ratio of the two, in the directions in which the inputs move the output."""


def _linear_form(measured: Measurements) -> tuple[Expansion, Array, Array]:
    """The output at its locations as centre + scores @ modes: the scores' expansion, centre and modes."""
    result = measured.result
    assert result.expansion
    if isinstance(result, FieldResult):
        return (
            result.expansion,
            measured.interpolate(result.field.centre),
            measured.interpolate(result.field.modes),
        )
    return result.expansion, np.zeros(1), np.ones((1, 1))


def _whitened(columns: Array, factors: Array, diagonal: Array) -> tuple[Array, float]:
    """S·columns, where SᵀS is the inverse of I + diag(diagonal) + factorsᵀ·factors, and −log |det S|."""
    scale = np.sqrt(1 + diagonal)
    _, singular_values, directions = np.linalg.svd(factors / scale, full_matrices=False)
    columns = columns / scale[:, None]
    shrunk: Array = columns - directions.T * (1 - 1 / np.hypot(1, singular_values)) @ (directions @ columns)
    return shrunk, float(np.log(scale).sum() + np.log(np.hypot(1, singular_values)).sum())


@dataclass(frozen=True)
class Likelihood:
    """The likelihood of all measured outputs, as a function of the inputs."""

    space: InputSpace
    misfit: Expansion
    """The whitened differences from the measurements, which are standard normal at the true inputs."""
    unfitted: tuple[float, int]
    """The chi-square that no values of the scores could remove, and its degrees of freedom."""
    outputs: list[OutputLikelihood]
    error_scale: float
    """The surrogate's error, as a multiple of that on held-out runs."""
    half_log_determinant: float
    """Of the covariance in units of the noise. It normalises the density across error scales."""

    @classmethod
    def of(cls, outputs: Sequence[Measurements], sizes: Sequence[Array], error_scale: float) -> Self:
        """Build the likelihood.

        Args:
            outputs: The measurements of each output.
            sizes: For each output, the values of which relative noise is a share.
            error_scale: The multiple of the surrogates' held-out error to allow for. 0 takes them as exact.
        """
        space = outputs[0].result.space
        averages = [one.averaged(size) for one, size in zip(outputs, sizes, strict=True)]
        means, noise = (np.concatenate([average[part] for average in averages]) for part in (0, 1))
        expansions, centres, modes = zip(*map(_linear_form, outputs), strict=True)
        factors, diagonal = np.zeros((1, len(noise))), np.zeros(len(noise))
        if error_scale:
            factors, diagonal = error_covariance(outputs, noise / error_scale)

        joint, loadings = side_by_side(expansions), linalg.block_diag(*modes)
        # The constants go to the side of the measurements, so that a large offset costs no digits.
        gaps = means - np.concatenate(centres) - joint.coefficients[0] @ loadings
        whitened, half_log_determinant = _whitened((np.vstack([loadings, gaps]) / noise).T, factors, diagonal)
        triangle = np.asarray(np.linalg.qr(whitened, mode="r"))
        fitted = triangle[: len(loadings)]
        misfit = np.vstack([-fitted[:, -1], joint.coefficients[1:] @ fitted[:, :-1].T])
        unfitted = float(np.sum(triangle[len(loadings) :] ** 2)), len(noise) - len(fitted)

        parts, start = [], 0
        for one, average, expansion, own_modes in zip(outputs, averages, expansions, modes, strict=True):
            own = slice(start, start := start + len(one.locations))
            signal = expansion.std[:, None] * own_modes / noise[own]
            along = np.sum((signal @ factors[:, own].T) ** 2) + np.sum(signal**2 * diagonal[own])
            error = noise[own] * np.sqrt(np.sum(factors[:, own] ** 2, axis=0) + diagonal[own])
            parts.append(
                OutputLikelihood(one, *average, error, float(np.sqrt(along / (np.sum(signal**2) or 1))))
            )
        return cls(space, Expansion(joint.basis, misfit), unfitted, parts, error_scale, half_log_determinant)

    @cached_property
    def _misfits(self) -> Predictor:
        return Predictor(self.space, list(self.misfit.basis), self.misfit.coefficients)

    def residuals(self, u: Array) -> Array:
        """F(u): N × D normal scores of the prior, beside their misfits. The log posterior is −|F|²/2."""
        return np.hstack([u, self._misfits(self.space.from_scores(u), False)])

    def physical(self, u: Array) -> Array:
        """The points with N × D normal scores, in physical units."""
        return self.space.to_physical(self.space.from_scores(u))
