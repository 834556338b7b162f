"""Orthonormal polynomials of one variable, each family given by its three-term recurrence."""

from dataclasses import dataclass

import numpy as np

from solvers.arrays import Array

MAX_DEGREE = 40
_ORDERS = np.arange(MAX_DEGREE + 1.0)


@dataclass(frozen=True, eq=False)
class Family:
    """Polynomials p[0] to p[MAX_DEGREE] that are orthonormal under one probability distribution.

    They follow from p[0] = 1 and b[n+1]·p[n+1](z) = (z − a[n])·p[n](z) − b[n]·p[n−1](z). See Gautschi (2004),
    Orthogonal Polynomials: Computation and Approximation.

    Those of a discrete distribution end at the `highest` degree.
    """

    a: Array
    b: Array
    highest: int = MAX_DEGREE

    def __call__(self, z: Array, degree: int) -> Array:
        """The values of p[0] to p[degree] at `z`, along a new first axis."""
        return evaluate_recurrence(self.a, self.b, z, degree)

    def jacobi_matrix(self, size: int) -> Array:
        """The tridiagonal matrix of E[z·p[i]·p[j]] for i, j < size, which multiplies a series by z."""
        links = self.b[1:size] * (_ORDERS[1:size] <= self.highest)
        return np.asarray(np.diag(self.a[:size]) + np.diag(links, 1) + np.diag(links, -1))

    def derivatives(self, degree: int) -> Array:
        """The matrix whose row n holds the derivative of p[n], as coefficients of p[0] to p[degree]."""
        times_z = self.jacobi_matrix(degree + 1)
        rows = np.zeros_like(times_z)
        for n in range(degree):
            rows[n + 1] = times_z @ rows[n] - self.a[n] * rows[n] - self.b[n] * rows[max(n - 1, 0)]
            rows[n + 1, n] += 1
            rows[n + 1] /= self.b[n + 1]
        return rows


def evaluate_recurrence(a: Array, b: Array, z: Array, degree: int) -> Array:
    """The polynomials of degree 0 to `degree` at `z`, along a new first axis.

    `a` and `b` are as in `Family`. Each `a[n]` and `b[n]` broadcasts against `z`, so that one call can
    evaluate several families.
    """
    values = np.empty((degree + 1, *z.shape))
    values[0] = 1
    for n in range(degree):
        following = np.subtract(z, a[n], out=values[n + 1])
        if n:
            following *= values[n]
            following -= b[n] * values[n - 1]
        following /= b[n + 1]
    return values


def jacobi(alpha: float, beta: float) -> Family:
    """The Jacobi polynomials, orthonormal for a beta(alpha, beta) variable stretched to [−1, 1]."""
    total, n = alpha + beta, _ORDERS
    s = 2 * n + total - 2
    with np.errstate(divide="ignore", invalid="ignore"):
        a = (alpha - beta) * (total - 2) / (s * (s + 2))
        b = 4 * n * (n + alpha - 1) * (n + beta - 1) * (n + total - 2) / (s**2 * (s**2 - 1))
    # The general forms are 0/0 here for some shapes; these are the variable's mean and variance.
    a[0], b[0], b[1] = (alpha - beta) / total, 0, 4 * alpha * beta / (total**2 * (total + 1))
    return Family(a, np.sqrt(b))


def laguerre(shape: float) -> Family:
    """The generalised Laguerre polynomials, orthonormal for a gamma variable of this shape and unit scale."""
    return Family(2 * _ORDERS + shape, np.sqrt(_ORDERS * (_ORDERS + shape - 1)))


HERMITE = Family(np.zeros_like(_ORDERS), np.sqrt(_ORDERS))
LEGENDRE = jacobi(1, 1)


def stieltjes(nodes: Array, weights: Array) -> Family:
    """The polynomials that are orthonormal under a fine quadrature rule, by the Stieltjes procedure."""
    a, b = np.zeros_like(_ORDERS), np.zeros_like(_ORDERS)
    previous, current = np.zeros_like(nodes), np.sqrt(weights / weights.sum())
    for n in range(MAX_DEGREE):
        a[n] = (nodes * current) @ current
        following = (nodes - a[n]) * current - b[n] * previous
        b[n + 1] = np.linalg.norm(following)
        previous, current = current, following / b[n + 1]
    return Family(a, b)
