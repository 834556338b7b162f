"""Least squares with the leave-one-out error of Eq. 2.26, at once or one term at a time."""

import math

import numpy as np
from scipy import linalg
from scipy.linalg import lapack

from solvers.arrays import Array

# A point with a leverage this near 1 is interpolated: nothing is known of the fit without it.
_MIN_SLACK = 1e-10
_DEPENDENT = 1e-10


def loo_error(residual: Array, slack: Array, spread: float) -> float:
    """`slack` is 1 − h of Eq. 2.29, and `spread` the data's sum of squared deviations."""
    if slack[slack.argmin()] < _MIN_SLACK:
        return math.inf
    left_out = residual / slack
    return float(left_out.dot(left_out)) / spread


def least_squares(terms: Array, y: Array) -> tuple[Array, float]:
    """Coefficients and LOO error for P × N term values; of least norm where they are not determined."""
    if len(terms) <= len(y):
        q, r = linalg.qr(terms.T, mode="economic", check_finite=False)
        if (np.abs(r.diagonal()) > _DEPENDENT * np.linalg.norm(terms, axis=1)).all():
            projection = y @ q
            slack = 1 - np.einsum("ij,ij->i", q, q)
            error = loo_error(y - q @ projection, slack, len(y) * float(y.var()))
            return lapack.dtrtrs(r, projection)[0], error
    return linalg.lstsq(terms.T, y, cond=_DEPENDENT, lapack_driver="gelsy", check_finite=False)[0], math.inf


def solve(terms: Array, y: Array) -> Array:
    """The coefficients alone, by the normal equations where those are accurate enough, which is faster."""
    factor, failed = lapack.dpotrf(terms @ terms.T, overwrite_a=True)
    if failed or factor.diagonal().min() < 1e-3 * factor.diagonal().max():
        return least_squares(terms, y)[0]
    coefficients: Array = lapack.dpotrs(factor, terms @ y)[0]
    # One refinement wins back the digits that squaring the matrix lost.
    coefficients += lapack.dpotrs(factor, terms @ (y - coefficients @ terms))[0]
    return coefficients


class GrowingFit:
    """A fit that starts from the constant and takes one term at a time, each in O(N·P)."""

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
        """Add a term, given at the N points. False, with no change, if the others already span it."""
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
        return loo_error(self.residual, self._slack, self._spread)

    def coefficients(self, size: int) -> Array:
        """Those of the fit as it was with its first `size` terms."""
        coefficients: Array = lapack.dtrtrs(self._r[:size, :size].T, self._projection[:size])[0]
        return coefficients
