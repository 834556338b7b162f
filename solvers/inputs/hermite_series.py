"""Hermite series of functions of a standard normal variable, such as an input's normal score Φ⁻¹(F(x)).

Mehler's formula gives their covariances: if two scores have the correlation ρ, functions of them with the
coefficients aₖ and bₖ have the covariance Σ aₖ·bₖ·ρᵏ over k ≥ 1.
"""

from functools import cache

import numpy as np

from solvers.arrays import Array
from solvers.inputs.polynomials import evaluate_recurrence

ORDER = 256
"""The degree at which a series is cut off."""
MAX_SCORE = 8.2
"""Past this score, a probability rounds to 1."""

# The trapezoid rule for a standard normal variable.
SCORES = np.linspace(-MAX_SCORE, MAX_SCORE, 4097)
WEIGHTS = np.exp(-(SCORES**2) / 2) / np.exp(-(SCORES**2) / 2).sum()


def hermite(scores: Array, order: int) -> Array:
    """The orthonormal Hermite polynomials of degree 1 to `order` at `scores`, along a new first axis."""
    return evaluate_recurrence(np.zeros(order), np.sqrt(np.arange(order + 1.0)), scores, order)[1:]


@cache
def _projector() -> Array:
    """The matrix that takes values at `SCORES` to Hermite coefficients."""
    return (hermite(SCORES, ORDER) * WEIGHTS).T


def series(values: Array) -> Array:
    """The Hermite coefficients of degree 1 to `ORDER` of functions with these values at `SCORES`.

    Values and coefficients both lie along the last axis.
    """
    coefficients: Array = (values - (values @ WEIGHTS)[..., None]) @ _projector()
    return coefficients
