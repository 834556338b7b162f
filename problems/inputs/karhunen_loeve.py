"""The Karhunen-Loève modes of a stationary covariance kernel on a set of weighted points."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np
from scipy import linalg
from scipy.spatial.distance import cdist

from problems.model import Array

type Kernel = Literal["gaussian", "exponential", "matern32", "matern52"]

KERNELS: dict[Kernel, Callable[[Array], Array]] = {
    "gaussian": lambda r: np.exp(-(r**2)),
    "exponential": lambda r: np.exp(-r),
    "matern32": lambda r: (1 + 3**0.5 * r) * np.exp(-(3**0.5) * r),
    "matern52": lambda r: (1 + 5**0.5 * r + 5 / 3 * r**2) * np.exp(-(5**0.5) * r),
}
"""The correlation at a distance r, in correlation lengths. The Gaussian has no factor ½ in its exponent."""

MAX_EXACT_POINTS = 2000
"""With more points, the modes are approximated from a random subset of this size."""
_NOISE_FLOOR = 1e-11
"""Eigenvalues below this share of the largest are rounding error, and differ between machines."""
_TIE_TOLERANCE = 1e-7
"""Eigenvalues within this relative distance count as equal."""


@dataclass(frozen=True, eq=False)
class Modes:
    """The eigenvalues λ and eigenfunctions φ of a correlation kernel. A slice gives the leading ones."""

    shares: Array
    """The eigenvalues in descending order, as shares of the total variance."""
    shapes: Array
    """The eigenfunctions, modes × points. Each has a weighted mean square of 1."""

    def __getitem__(self, first: slice) -> Modes:
        return Modes(self.shares[first], self.shapes[first].copy())

    @cached_property
    def kept(self) -> Array:
        """At each point, the share of the variance that these modes hold."""
        return np.asarray(self.shares @ self.shapes**2)

    def combine(self, coefficients: Array) -> Array:
        """Σ √λ φ ξ: the values (…, points) for the coefficients ξ (…, modes)."""
        return np.asarray((coefficients * np.sqrt(self.shares)) @ self.shapes)


def _eigenpairs(matrix: Array) -> tuple[Array, Array]:
    """The eigenvalues above the noise floor in descending order, and their vectors as columns."""
    values, vectors = linalg.eigh(matrix, driver="evd", check_finite=False)
    resolved = values > _NOISE_FLOOR * values[-1]
    return values[resolved][::-1], vectors[:, resolved][:, ::-1]


def _from_landmarks(kernel: Kernel, points: Array, roots: Array, rank: int) -> tuple[Array, Array]:
    """The eigenpairs of a low-rank Nyström approximation, built on a random subset of the points."""
    landmarks = points[np.random.default_rng(0).permutation(len(points))[:MAX_EXACT_POINTS]]
    values, vectors = _eigenpairs(KERNELS[kernel](cdist(landmarks, landmarks)))
    whitening = (vectors / np.sqrt(values))[:, :rank]
    parts = np.array_split(points, len(points) // 256)
    factor = np.concatenate([KERNELS[kernel](cdist(part, landmarks)) @ whitening for part in parts])
    factor *= roots[:, None]
    values, vectors = _eigenpairs(factor.T @ factor)
    return values, factor @ (vectors / np.sqrt(values))


def _oriented(values: Array, vectors: Array, count: int) -> Array:
    """The first `count` vectors, with signs and rotations among ties fixed so that all machines agree."""
    edges = np.flatnonzero(values[1:] < (1 - _TIE_TOLERANCE) * values[:-1]) + 1
    oriented = []
    for equal in np.split(np.arange(len(values)), edges):
        if equal[0] < count:
            probes = np.random.default_rng(0).random((min(len(equal), count), len(vectors)))
            rotation, triangle = np.linalg.qr((probes @ vectors[:, equal]).T)
            oriented.append(vectors[:, equal] @ (rotation * np.sign(triangle.diagonal())))
    return np.hstack(oriented)[:, :count]


def leading_modes(kernel: Kernel, points: Array, weights: Array, count: int) -> Modes:
    """The leading Karhunen-Loève modes of a kernel, by Nyström's method.

    Args:
        points: Points × axes, in units of the correlation length.
        weights: The positive quadrature weight of each point, on any scale.
        count: The number of modes wanted. Fewer are returned if the rest are rounding error.
    """
    roots = np.sqrt(weights / weights.sum())
    if len(points) <= MAX_EXACT_POINTS:
        values, vectors = _eigenpairs(KERNELS[kernel](cdist(points, points)) * np.outer(roots, roots))
    else:
        values, vectors = _from_landmarks(kernel, points, roots, 2 * count + 100)
    return Modes(values[:count], np.ascontiguousarray(_oriented(values, vectors, count).T / roots))
