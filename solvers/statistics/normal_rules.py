"""Quadrature for independent standard normal variables. A random rule's replicates show its error."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy import special

from solvers.arrays import Array
from solvers.inputs.designs import design

REPLICATES = 8
# By dimension: the spacing, and the highest Hermite degree that it resolves.
_GRIDS = {2: (0.2, 96), 3: (0.45, 32)}
_GRID_RADIUS = 7.5


@dataclass(frozen=True)
class Rule:
    points: Array
    weights: Array
    order: int
    """The highest Hermite degree that a function can be projected onto."""

    def blocks(self, size: int) -> Iterator[tuple[Array, Array]]:
        for start in range(0, len(self.weights), size):
            yield self.points[start : start + size], self.weights[start : start + size]


def _product(axis: Array, dimension: int) -> Array:
    return np.stack(np.meshgrid(*[axis] * dimension), axis=-1).reshape(-1, dimension)


def gauss_hermite(dimension: int, degree: int) -> Rule:
    """Exact for the product of two polynomials of this degree."""
    nodes, weights = special.roots_hermitenorm(degree + 1)
    return Rule(_product(nodes, dimension), _product(weights / weights.sum(), dimension).prod(axis=1), degree)


def _weighted(points: Array, log_weights: Array, order: int) -> Rule:
    return Rule(points, special.softmax(log_weights), order)


def grid_size(dimension: int) -> float:
    return (2 * _GRID_RADIUS / _GRIDS[dimension][0]) ** dimension / 2 if dimension in _GRIDS else math.inf


def shifted_grids(dimension: int) -> Iterator[Rule]:
    """The trapezoid rule, whose error on a smooth function falls exponentially with the spacing."""
    step, order = _GRIDS[dimension]
    grid = _product(np.arange(-_GRID_RADIUS - step, _GRID_RADIUS, step), dimension)
    for shift in design("sobol", dimension, 0).points(0, REPLICATES):
        points = grid + step * shift
        squares = (points**2).sum(axis=1)
        inside = squares < _GRID_RADIUS**2
        yield _weighted(points[inside], -squares[inside] / 2, order)


def sobol_points(sizes: Array, count: int) -> Iterator[Rule]:
    """Spread wider along the few variables whose sizes stand out, because high powers live in the tails."""
    dimension, shares = len(sizes), sizes / sizes.sum()
    widening = np.where(shares > 0.05, 4 * shares, 0)
    for seed in range(REPLICATES):
        scores = special.ndtri(design("sobol", dimension, -10 - seed).points(0, count))
        yield _weighted(scores * np.sqrt(1 + widening), -(scores**2) @ widening / 2, 16)
