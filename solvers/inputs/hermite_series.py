"""Functions of a normal score as Hermite series, whose covariances Mehler's formula gives.

For scores of correlation ρ, the covariance of two such functions is Σ aₖ·bₖ·ρᵏ over k ≥ 1.
"""

from functools import cache

import numpy as np

from solvers.arrays import Array
from solvers.inputs.polynomials import recurrence_table

ORDER = 256
REACH = 8.2
"""Past this score, a probability rounds to 1."""

SCORES = np.linspace(-REACH, REACH, 4097)
WEIGHTS = np.exp(-(SCORES**2) / 2) / np.exp(-(SCORES**2) / 2).sum()


def hermite(scores: Array, order: int) -> Array:
    """The orthonormal polynomials of degree 1 to `order`, along a new first axis."""
    return recurrence_table(np.zeros(order), np.sqrt(np.arange(order + 1.0)), scores, order)[1:]


@cache
def _projector() -> Array:
    weighted: Array = hermite(SCORES, ORDER) * WEIGHTS
    return weighted.T


def series(values: Array) -> Array:
    """The coefficients of degree 1 to `ORDER`, from values at `SCORES`. Both are along the last axis."""
    coefficients: Array = (values - (values @ WEIGHTS)[..., None]) @ _projector()
    return coefficients
