"""Quadrature rules for independent standard normal variables.

A randomised rule comes in `REPLICATES` independent copies, whose scatter shows its error.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy import special

from solvers.arrays import Array
from solvers.inputs.designs import design

REPLICATES = 8
# By dimension: the grid's spacing, and the highest Hermite degree that it resolves.
_GRIDS = {2: (0.2, 96), 3: (0.45, 32)}
_GRID_RADIUS = 7.5


@dataclass(frozen=True)
class Rule:
    """A quadrature rule.

    Attributes:
        points: N × dimension.
        weights: N weights that sum to 1.
        order: The highest degree of the Hermite polynomials that it can project a function onto.
    """

    points: Array
    weights: Array
    order: int


def _tensor_grid(axis: Array, dimension: int) -> Array:
    return np.stack(np.meshgrid(*[axis] * dimension), axis=-1).reshape(-1, dimension)


def gauss_hermite(dimension: int, degree: int) -> Rule:
    """The tensor Gauss-Hermite rule that is exact for the product of two polynomials of this degree."""
    nodes, weights = special.roots_hermitenorm(degree + 1)
    products = _tensor_grid(weights / weights.sum(), dimension).prod(axis=1)
    return Rule(_tensor_grid(nodes, dimension), products, degree)


def grid_size(dimension: int) -> float:
    """About how many points each of `shifted_grids` has. It is infinite in a dimension with no such grid."""
    return (2 * _GRID_RADIUS / _GRIDS[dimension][0]) ** dimension / 2 if dimension in _GRIDS else math.inf


def shifted_grids(dimension: int) -> Iterator[Rule]:
    """Randomly shifted trapezoid rules, whose error on a smooth function falls exponentially with spacing."""
    step, order = _GRIDS[dimension]
    grid = _tensor_grid(np.arange(-_GRID_RADIUS - step, _GRID_RADIUS, step), dimension)
    for shift in design("sobol", dimension, 0).points(0, REPLICATES):
        points = grid + step * shift
        squares = (points**2).sum(axis=1)
        inside = squares < _GRID_RADIUS**2
        yield Rule(points[inside], special.softmax(-squares[inside] / 2), order)


def sobol_points(variances: Array, count: int) -> Iterator[Rule]:
    """Scrambled Sobol rules of `count` points each, with importance weights.

    High powers get most of their mean from the tails, so the points are spread wider along each variable that
    has more than 5% of the sum of `variances`.
    """
    dimension, shares = len(variances), variances / variances.sum()
    widening = np.where(shares > 0.05, 4 * shares, 0)
    for seed in range(REPLICATES):
        scores = special.ndtri(design("sobol", dimension, -10 - seed).points(0, count))
        yield Rule(scores * np.sqrt(1 + widening), special.softmax(-(scores**2) @ widening / 2), 16)
