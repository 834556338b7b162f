"""Learning the hyperparameters, by maximising the marginal likelihood with their own prior.

The steps are Newton's, with the average information matrix of Gilmour, Thompson and Cullis (1995) in the
place of the Hessian. It costs less than the gradient, and takes about a tenth of the steps of L-BFGS.
"""

import math
from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.linalg import lapack

from solvers.arrays import Array, Integers
from solvers.methods.auto.prior import NOISE, SCALE
from solvers.methods.auto.settings import ENSEMBLE, PRIOR
from solvers.methods.auto.warping import Warps

_JITTER = 1e-13
_MAX_LOG_VARIANCE = 8
# Newton's method: its most steps; the most that one may change a hyperparameter; the expected gain in
# log evidence below which it stops; and the lengths that its line search tries.
_STEPS, _LONGEST_STEP, _CONVERGED = 6, 3.0, 0.1
_STEP_LENGTHS = tuple(0.35**n for n in range(4))


def cholesky(matrix: Array, ridge: float) -> Array:
    """The lower factor of a positive semi-definite matrix plus a ridge, which is never below rounding."""
    jitter = _JITTER * matrix.trace() / len(matrix)
    for attempt in range(8):
        raised = matrix.copy()
        raised.flat[:: len(matrix) + 1] += ridge + jitter * 100**attempt
        factor, failed = lapack.dpotrf(raised, lower=1, clean=1)
        if not failed:
            return np.asarray(factor)
    raise np.linalg.LinAlgError("the covariance of the runs is not positive definite")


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

    def scaled(self, ratio: float) -> Process:
        return Process(
            self.values, self.variances * ratio, self.noise * ratio, self.factor * math.sqrt(ratio)
        )

    def log_likelihood(self, t: Array) -> float:
        whitened = lapack.dtrtrs(self.factor, t, lower=1)[0]
        return -float(whitened @ whitened / 2 + np.log(self.factor.diagonal()).sum())

    def coefficients(self, t: Array) -> Array:
        """Their posterior mean, the constant first."""
        weights = lapack.dpotrs(self.factor, t, lower=1)[0]
        return np.append(PRIOR.constant_variance * weights.sum(), self.variances * (self.values @ weights))


def _process(values: Array, design: sparse.csr_array, theta: Array) -> Process:
    variances = np.exp(np.minimum(design @ theta, _MAX_LOG_VARIANCE))
    return Process.of(values, variances, math.exp(min(theta[NOISE], _MAX_LOG_VARIANCE)))


@dataclass(frozen=True)
class Optimum:
    """The most probable hyperparameters `theta` and warp, and the Gaussian approximation around them."""

    theta: Array
    theta_variances: Array
    warp: int
    log_evidence: float
    """By Laplace's approximation, so that hyperparameters are paid for."""
    process: Process
    _used: Integers
    _design: sparse.csr_array
    _curvature: Array

    def drawn_coefficients(self, t: Array) -> Array:
        """The posterior mean of the coefficients for the latent values `t`, a row per draw of `theta`."""
        normal = np.random.default_rng(0).normal(size=(len(self.theta), ENSEMBLE.prior_draws // 2))[
            self._used
        ]
        shifts = lapack.dtrtrs(self._curvature, normal, lower=1, trans=1)[0].T
        thetas = self.theta[self._used] + np.vstack([shifts, -shifts])
        return np.array([_process(self.process.values, self._design, one).coefficients(t) for one in thetas])


def _derivatives(process: Process, inverse: Array, t: Array, design: sparse.csc_array) -> tuple[Array, Array]:
    """The gradient of the negative log likelihood, and its curvature. `design` is hyperparameters × P."""
    whitened, features = inverse @ t, process.values @ inverse.T
    weights, correlations = whitened @ inverse, features @ whitened
    determined = process.variances * np.einsum("ij,ij->i", features, features)
    coefficients = process.variances * correlations
    gradient = design @ (determined - coefficients * correlations) / 2
    gradient[NOISE] = process.noise * (np.vdot(inverse, inverse) - weights @ weights) / 2
    effects = design @ (features * coefficients[:, None])
    effects[NOISE] = process.noise * (inverse @ weights)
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
    count, is_used = values.shape[1], np.zeros(len(start), bool)
    is_used[design.indices] = is_used[[NOISE, SCALE]] = True
    used, columns = np.flatnonzero(is_used), (is_used.cumsum() - 1)[design.indices]
    design = sparse.csr_array((design.data, columns, design.indptr), (len(values), len(used)))
    transposed = design.T
    theta, centre, precision = start[used], mean[used], spread[used] ** -2.0

    def objective(process: Process, theta: Array) -> float:
        return process.log_likelihood(t) - float(precision @ (theta - centre) ** 2) / 2

    process = _process(values, design, theta)
    for remaining in reversed(range(_STEPS + 1)):
        # The warp and the overall scale each have their best value in closed form.
        inverse = lapack.dtrtri(process.factor, lower=1)[0]
        squares = ((warps.latent @ inverse.T) ** 2).mean(axis=1)
        warp = int(np.argmax(warps.log_weights - count / 2 * np.log(squares)))
        t, ratio = warps.latent[warp], float(squares[warp]) if remaining else 1.0
        theta[[NOISE, SCALE]] += math.log(ratio)
        process, inverse = process.scaled(ratio), inverse / math.sqrt(ratio)

        reached = objective(process, theta)
        gradient, information = _derivatives(process, inverse, t, transposed)
        gradient += precision * (theta - centre)
        curvature = cholesky(information + np.diag(precision), 0)
        step = -lapack.dpotrs(curvature, gradient, lower=1)[0]
        if not remaining or -gradient @ step < _CONVERGED:
            break
        step *= min(1, _LONGEST_STEP / np.abs(step).max())
        moves = (theta + step * length for length in _STEP_LENGTHS)
        trials = ((_process(values, design, moved), moved) for moved in moves)
        if not (better := next((trial for trial in trials if objective(*trial) > reached), None)):
            break
        process, theta = better

    all_theta, all_variances = mean.copy(), spread**2
    all_theta[used], all_variances[used] = theta, lapack.dpotri(curvature, lower=1)[0].diagonal()
    occam = np.log(precision).sum() / 2 - np.log(curvature.diagonal()).sum()
    evidence = float(reached + warps.log_weights[warp] + occam)
    return Optimum(all_theta, all_variances, warp, evidence, process, used, design, curvature)
