"""Orthonormal polynomials of one variable, each family given by its three-term recurrence."""

from dataclasses import dataclass

import numpy as np

from solvers.arrays import Array

MAX_DEGREE = 40
_ORDERS = np.arange(MAX_DEGREE + 1.0)


@dataclass(frozen=True, eq=False)
class Family:
    """b[n+1]·p[n+1](z) = (z − a[n])·p[n](z) − b[n]·p[n−1](z), with p[0] = 1."""

    a: Array
    b: Array

    def __call__(self, z: Array, degree: int) -> Array:
        return recurrence_table(self.a, self.b, z, degree)

    def derivatives(self, degree: int) -> Array:
        """Row n is the derivative of p[n] as a sum of p[0] to p[degree], from the recurrence."""
        a, b = self.a[: degree + 1], self.b[: degree + 1]
        times_z = np.diag(a) + np.diag(b[1:], 1) + np.diag(b[1:], -1)
        rows = np.zeros_like(times_z)
        for n in range(degree):
            rows[n + 1] = times_z @ rows[n] - a[n] * rows[n] - b[n] * rows[max(n - 1, 0)]
            rows[n + 1, n] += 1
            rows[n + 1] /= b[n + 1]
        return np.asarray(rows)


def recurrence_table(a: Array, b: Array, z: Array, degree: int) -> Array:
    """The polynomials of degree 0 to `degree` along a new first axis. `a[n]` broadcasts against `z`."""
    table = np.empty((degree + 1, *z.shape))
    table[0] = 1
    for n in range(degree):
        following = np.subtract(z, a[n], out=table[n + 1])
        if n:
            following *= table[n]
            following -= b[n] * table[n - 1]
        following /= b[n + 1]
    return table


def jacobi(alpha: float, beta: float) -> Family:
    """For a beta(alpha, beta) variable stretched to [−1, 1]."""
    total, n = alpha + beta, _ORDERS
    s = 2 * n + total - 2
    with np.errstate(divide="ignore", invalid="ignore"):
        a = (alpha - beta) * (total - 2) / (s * (s + 2))
        b = 4 * n * (n + alpha - 1) * (n + beta - 1) * (n + total - 2) / (s**2 * (s**2 - 1))
    # The general forms are 0/0 here for some shapes; these are the variable's mean and variance.
    a[0], b[0], b[1] = (alpha - beta) / total, 0, 4 * alpha * beta / (total**2 * (total + 1))
    return Family(a, np.sqrt(b))


def laguerre(shape: float) -> Family:
    """For a gamma variable of unit scale."""
    return Family(2 * _ORDERS + shape, np.sqrt(_ORDERS * (_ORDERS + shape - 1)))


HERMITE = Family(np.zeros_like(_ORDERS), np.sqrt(_ORDERS))
LEGENDRE = jacobi(1, 1)


def stieltjes(nodes: Array, weights: Array) -> Family:
    """The family of a discrete measure, such as a fine quadrature rule."""
    a, b = np.zeros_like(_ORDERS), np.zeros_like(_ORDERS)
    previous, current = np.zeros_like(nodes), np.sqrt(weights / weights.sum())
    for n in range(MAX_DEGREE):
        a[n] = (nodes * current) @ current
        following = (nodes - a[n]) * current - b[n] * previous
        b[n + 1] = np.linalg.norm(following)
        previous, current = current, following / b[n + 1]
    return Family(a, b)
