"""Least squares with its leave-one-out (LOO) error, for all terms at once or one term at a time."""

import math

import numpy as np
from scipy import linalg
from scipy.linalg import lapack

from solvers.arrays import Array

# A point with a leverage this near 1 is interpolated, so its leave-one-out residual is undefined.
_MIN_SLACK = 1e-10
# A term depends linearly on others if less than this share of its norm is orthogonal to them.
_DEPENDENT = 1e-10


def loo_error(residual: Array, slack: Array, spread: float) -> float:
    """The relative leave-one-out error, Σ (rᵢ / (1 − hᵢ))² / Σ (yᵢ − ȳ)²: Petrou (2025), Eq. 2.26.

    Args:
        residual: The N residuals r.
        slack: 1 − h, where h are the points' leverages (Petrou, 2025, Eq. 2.29).
        spread: The denominator, Σ (yᵢ − ȳ)².

    Returns:
        The error, which is infinite if the fit interpolates a point.
    """
    if slack[slack.argmin()] < _MIN_SLACK:
        return math.inf
    left_out = residual / slack
    return float(left_out.dot(left_out)) / spread


def least_squares(terms: Array, y: Array) -> tuple[Array, float]:
    """The least-squares fit, by QR factorisation.

    Args:
        terms: The values of P terms at N points, P × N.
        y: The N outputs.

    Returns:
        The P coefficients and the relative LOO error. If the points do not determine the coefficients, they
        are those of least norm and the error is infinite.
    """
    if len(terms) <= len(y):
        q, r = linalg.qr(terms.T, mode="economic", check_finite=False)
        if (np.abs(r.diagonal()) > _DEPENDENT * np.linalg.norm(terms, axis=1)).all():
            projection = y @ q
            slack = 1 - np.einsum("ij,ij->i", q, q)
            error = loo_error(y - q @ projection, slack, len(y) * float(y.var()))
            return lapack.dtrtrs(r, projection)[0], error
    return linalg.lstsq(terms.T, y, cond=_DEPENDENT, lapack_driver="gelsy", check_finite=False)[0], math.inf


def solve(terms: Array, y: Array) -> Array:
    """The coefficients of `least_squares`, by the faster normal equations where those are accurate enough."""
    factor, failed = lapack.dpotrf(terms @ terms.T, overwrite_a=True)
    if failed or factor.diagonal().min() < 1e-3 * factor.diagonal().max():
        return least_squares(terms, y)[0]
    coefficients: Array = lapack.dpotrs(factor, terms @ y)[0]
    # One refinement wins back the digits that squaring the matrix lost.
    coefficients += lapack.dpotrs(factor, terms @ (y - coefficients @ terms))[0]
    return coefficients


class GrowingFit:
    """A least-squares fit that starts from the constant and adds one term at a time.

    It updates a QR factorisation by Gram-Schmidt, in O(N·P) for each term.

    Args:
        y: The N outputs.
        capacity: The most terms that it will hold, with the constant.

    Attributes:
        residual: The N residuals of the present fit.
        size: Its number of terms.
    """

    def __init__(self, y: Array, capacity: int) -> None:
        self._q = np.empty((capacity, len(y)))
        self._r = np.zeros((capacity, capacity))  # Transposed, so that a new term fills a row.
        self._projection = np.empty(capacity)
        self._slack = np.ones(len(y))
        self.residual = y.astype(float)
        self.size = 0
        self.add(np.ones(len(y)))
        self._spread = float(self.residual.dot(self.residual))

    def add(self, values: Array) -> bool:
        """Add a term, given by its N values. Return False, with no change, if the others already span it."""
        size = self.size
        q = self._q[:size]
        overlap = q.dot(values)
        direction = values - overlap.dot(q)
        square, whole = direction.dot(direction), values.dot(values)
        if square < 0.1 * whole:
            # Cancellation has cost orthogonality; a second pass restores it.
            correction = q.dot(direction)
            direction -= correction.dot(q)
            overlap += correction
            square = direction.dot(direction)
        if square <= _DEPENDENT**2 * whole:
            return False
        length = math.sqrt(square)
        direction = np.divide(direction, length, out=self._q[size])
        self._r[size, :size], self._r[size, size] = overlap, length
        projection = self._projection[size] = direction.dot(self.residual)
        self.residual -= projection * direction
        self._slack -= direction * direction
        self.size += 1
        return True

    def loo_error(self) -> float:
        """The relative leave-one-out error of the present fit."""
        return loo_error(self.residual, self._slack, self._spread)

    def coefficients(self, size: int) -> Array:
        """The coefficients of the fit on the first `size` terms."""
        coefficients: Array = lapack.dtrtrs(self._r[:size, :size].T, self._projection[:size])[0]
        return coefficients
