"""Learning the prior of a smooth member, by maximising the marginal likelihood."""

import math
from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.linalg import lapack

from solvers.arrays import Array, Integers
from solvers.methods.auto.newton import NOISE, SCALE, Mode, cholesky, find_mode, normal_numbers
from solvers.methods.auto.settings import PRIOR
from solvers.methods.auto.warping import Warps

_MAX_LOG_VARIANCE = 8
_STEPS = 6


@dataclass(frozen=True)
class Process:
    """The Gaussian process of the values at N points, given the variance of each coefficient."""

    values: Array
    """Of the features, P × N."""
    variances: Array
    noise: float
    factor: Array

    @classmethod
    def of(cls, values: Array, variances: Array, noise: float) -> Process:
        scaled = values * np.sqrt(variances)[:, None]
        return cls(values, variances, noise, cholesky(scaled.T @ scaled + PRIOR.constant_variance, noise))

    def coefficients(self, t: Array) -> Array:
        """Their posterior mean, the constant first."""
        weights = lapack.dpotrs(self.factor, t, lower=1)[0]
        return np.append(PRIOR.constant_variance * weights.sum(), self.variances * (self.values @ weights))


class _FeatureCovariance:
    """The `Covariance` of P features at N runs. `design` takes hyperparameters to their log variances."""

    def __init__(self, values: Array, design: sparse.csr_array) -> None:
        self.values, self.design, self.transposed = values, design, design.T

    def variances(self, theta: Array) -> tuple[Array, float]:
        """Those of the coefficients, and of the noise."""
        own = np.exp(np.minimum(self.design @ theta, _MAX_LOG_VARIANCE))
        return own, math.exp(min(theta[NOISE], _MAX_LOG_VARIANCE))

    def process(self, theta: Array) -> Process:
        return Process.of(self.values, *self.variances(theta))

    def factor(self, theta: Array) -> Array:
        return self.process(theta).factor

    def derivatives(self, theta: Array, inverse: Array, t: Array) -> tuple[Array, Array]:
        return _derivatives(self.values, *self.variances(theta), inverse, t, self.transposed)


@dataclass(frozen=True)
class Optimum:
    """The most probable hyperparameters `theta`, with their variances. `mode` has only those in use."""

    theta: Array
    theta_variances: Array
    mode: Mode
    process: Process
    _used: Integers
    _covariance: _FeatureCovariance

    def drawn_coefficients(self, t: Array) -> Array:
        """The posterior mean of the coefficients for the latent values `t`, a row per draw of `theta`."""
        thetas = self.mode.draws(normal_numbers(len(self.theta))[self._used])
        return np.array([self._covariance.process(one).coefficients(t) for one in thetas])


def _derivatives(
    values: Array, variances: Array, noise: float, inverse: Array, t: Array, design: sparse.csc_array
) -> tuple[Array, Array]:
    """The gradient of the negative log likelihood, and its curvature. `design` is hyperparameters × P."""
    whitened, features = inverse @ t, values @ inverse.T
    weights, correlations = whitened @ inverse, features @ whitened
    determined = variances * np.einsum("ij,ij->i", features, features)
    coefficients = variances * correlations
    gradient = design @ (determined - coefficients * correlations) / 2
    gradient[NOISE] = noise * (np.vdot(inverse, inverse) - weights @ weights) / 2
    effects = design @ (features * coefficients[:, None])
    effects[NOISE] = noise * (inverse @ weights)
    # The average information is 0 for a variance that should shrink, so the gradient stands in for it.
    entries = determined.repeat(np.diff(design.indptr))
    squares, counts = (
        np.bincount(design.indices, entries * one, len(gradient)) for one in (design.data**2, 1)
    )
    reach = np.sqrt((squares + 1e-300) / (counts + 1e-300))
    return gradient, (effects @ effects.T + np.diag(np.maximum(gradient, 0) * reach)) / 2


def maximise(
    values: Array, design: sparse.csr_array, warps: Warps, start: Array, mean: Array, spread: Array
) -> Optimum:
    """Find the most probable hyperparameters and warp.

    Args:
        values: The P features at the N runs.
        design: The matrix from the hyperparameters to the P log variances.
        mean, spread: The Gaussian prior of the hyperparameters.
    """
    is_used = np.zeros(len(start), bool)
    is_used[design.indices] = is_used[[NOISE, SCALE]] = True
    used, columns = np.flatnonzero(is_used), (is_used.cumsum() - 1)[design.indices]
    design = sparse.csr_array((design.data, columns, design.indptr), (len(values), len(used)))
    covariance = _FeatureCovariance(values, design)
    mode = find_mode(covariance, warps, start[used], mean[used], spread[used], _STEPS)
    theta, variances = mean.copy(), spread**2
    theta[used], variances[used] = mode.theta, lapack.dpotri(mode.curvature, lower=1)[0].diagonal()
    process = Process(values, *covariance.variances(mode.theta), mode.factor)
    return Optimum(theta, variances, mode, process, used, covariance)
