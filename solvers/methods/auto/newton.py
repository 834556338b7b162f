"""The most probable hyperparameters of a Gaussian process, and the warp of its output.

The steps are Newton's, with the average information matrix of Gilmour, Thompson and Cullis (1995) in the
place of the Hessian. It costs less than the gradient, and takes about a tenth of the steps of L-BFGS.
"""

import math
from dataclasses import dataclass
from typing import Protocol

import numpy as np
from scipy.linalg import lapack

from solvers.arrays import Array
from solvers.methods.auto.settings import ENSEMBLE
from solvers.methods.auto.warping import Warps

NOISE, SCALE = 0, 1
"""The places of two log variances among any hyperparameters. Raising both scales the whole covariance."""
_JITTER = 1e-13
# The most that a step may change a hyperparameter; the expected gain in log evidence below which the steps
# stop; and the lengths that the line search tries.
_LONGEST_STEP, _CONVERGED = 3.0, 0.1
_STEP_LENGTHS = tuple(0.35**n for n in range(4))


def cholesky(matrix: Array, ridge: float, size: float | None = None) -> Array:
    """The lower factor of a positive semi-definite matrix plus a ridge, which is never below rounding.

    Args:
        size: That of the numbers which the matrix is a difference of, if it is one.
    """
    jitter = _JITTER * (size or matrix.trace() / len(matrix))
    for attempt in range(8):
        raised = matrix.copy()
        raised.flat[:: len(matrix) + 1] += ridge + jitter * 100**attempt
        factor, failed = lapack.dpotrf(raised, lower=1, clean=1)
        if not failed:
            return np.asarray(factor)
    raise np.linalg.LinAlgError("the covariance of the runs is not positive definite")


def log_likelihood(factor: Array, t: Array) -> float:
    """Of the values `t`, up to a constant, given the Cholesky factor of their covariance."""
    whitened = lapack.dtrtrs(factor, t, lower=1)[0]
    return -float(whitened @ whitened / 2 + np.log(factor.diagonal()).sum())


class Covariance(Protocol):
    """That of the N runs, as a function of the hyperparameters `theta`."""

    def factor(self, theta: Array) -> Array:
        """Its lower Cholesky factor."""

    def derivatives(self, theta: Array, inverse: Array, t: Array) -> tuple[Array, Array]:
        """The gradient of the negative log likelihood, and its curvature. `inverse` is the factor's."""


@dataclass(frozen=True)
class Mode:
    """The most probable hyperparameters and warp, and the Gaussian approximation around them.

    Attributes:
        log_evidence: By Laplace's approximation, so that hyperparameters are paid for.
        factor: The Cholesky factor of the runs' covariance.
        curvature: That of the hyperparameters' precision.
    """

    theta: Array
    warp: int
    log_evidence: float
    factor: Array
    curvature: Array

    def draws(self, normal: Array) -> Array:
        """Rows of hyperparameters in mirrored pairs, a pair for each column of standard normal numbers."""
        shifts = lapack.dtrtrs(self.curvature, normal, lower=1, trans=1)[0].T
        return np.asarray(self.theta + np.vstack([shifts, -shifts]))


def normal_numbers(hyperparameters: int) -> Array:
    """For `Mode.draws`."""
    return np.random.default_rng(0).normal(size=(hyperparameters, ENSEMBLE.prior_draws // 2))


def find_mode(
    covariance: Covariance, warps: Warps, start: Array, mean: Array, spread: Array, steps: int
) -> Mode:
    """Climb from `start` by at most so many steps. `mean` and `spread` are the hyperparameters' prior."""
    theta, precision = start.copy(), spread**-2.0

    def objective(factor: Array, theta: Array) -> float:
        return log_likelihood(factor, t) - float(precision @ (theta - mean) ** 2) / 2

    factor = covariance.factor(theta)
    for remaining in reversed(range(steps + 1)):
        # The warp and the overall scale each have their best value in closed form.
        inverse = lapack.dtrtri(factor, lower=1)[0]
        squares = ((warps.latent @ inverse.T) ** 2).mean(axis=1)
        warp = int(np.argmax(warps.log_weights - len(factor) / 2 * np.log(squares)))
        t, ratio = warps.latent[warp], float(squares[warp]) if remaining else 1.0
        theta[[NOISE, SCALE]] += math.log(ratio)
        factor, inverse = factor * math.sqrt(ratio), inverse / math.sqrt(ratio)

        reached = objective(factor, theta)
        gradient, information = covariance.derivatives(theta, inverse, t)
        gradient += precision * (theta - mean)
        curvature = cholesky(information + np.diag(precision), 0)
        step = -lapack.dpotrs(curvature, gradient, lower=1)[0]
        if not remaining or -gradient @ step < _CONVERGED:
            break
        step *= min(1, _LONGEST_STEP / np.abs(step).max())
        moves = (theta + step * length for length in _STEP_LENGTHS)
        trials = ((covariance.factor(moved), moved) for moved in moves)
        if not (better := next((trial for trial in trials if objective(*trial) > reached), None)):
            break
        factor, theta = better

    occam = np.log(precision).sum() / 2 - np.log(curvature.diagonal()).sum()
    return Mode(theta, warp, float(reached + warps.log_weights[warp] + occam), factor, curvature)
