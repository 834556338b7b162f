"""What the analytic problems share: making their inputs, and computing their reference statistics."""

import math
from collections.abc import Callable, Iterable, Mapping
from functools import reduce

import numpy as np
from scipy.stats import qmc

from problems.inputs.distributions import Input, Uniform
from problems.model import Array
from problems.problem import BuiltIn, Problem, Reference

type Function = Callable[[Array], Array]
"""Maps N × D points to N values."""
type Ranges = Mapping[str, tuple[float, float, int]]
"""For each uniform input: its low and high ends, and the number of Gauss nodes to integrate over it."""

_SCRAMBLES = 16


def uniform_problem(built_in: BuiltIn, function: Function, ranges: Ranges) -> Problem:
    """The problem of a function of uniform inputs, with a reference by quadrature."""
    inputs = {name: Uniform(low=low, high=high) for name, (low, high, _) in ranges.items()}
    return Problem(inputs, built_in.formula(function), {"y": by_quadrature(function, ranges)})


def numbered(prefix: str, count: int, distribution: Input) -> dict[str, Input]:
    """Identically distributed inputs, with names such as x1, x2, …"""
    return {f"{prefix}{number}": distribution for number in range(1, count + 1)}


def from_variances(
    mean: float, variance: float, first: Iterable[float], total: Iterable[float], source: str
) -> Reference:
    """A reference from the variance, and the first-order and total partial variances of each input."""
    return Reference(
        float(mean),
        math.sqrt(variance),
        source,
        sobol_first=tuple(float(part / variance) for part in first),
        sobol_total=tuple(float(part / variance) for part in total),
    )


def by_quadrature(function: Function, ranges: Ranges) -> Reference:
    """Moments and Sobol indices on a tensor Gauss grid."""
    axes, weights = [], []
    for low, high, count in ranges.values():
        nodes, sizes = np.polynomial.legendre.leggauss(count)
        axes.append(low + (high - low) * (nodes + 1) / 2)
        weights.append(sizes / 2)
    grid = np.array(np.meshgrid(*axes, indexing="ij", copy=False))
    y = function(grid.reshape(len(axes), -1).T).reshape(grid.shape[1:])
    mass = reduce(np.multiply.outer, weights)
    mean = float(np.vdot(mass, y))
    y -= mean
    weighted = mass * y
    variance = float(np.vdot(weighted, y))
    first, total = [], []
    for d, along in enumerate(weights):
        others = tuple(axis for axis in range(y.ndim) if axis != d)
        first.append((weighted.sum(axis=others) ** 2 / along).sum())
        total.append(variance - (weighted.sum(axis=d) ** 2 / mass.sum(axis=d)).sum())
    return from_variances(mean, variance, first, total, f"tensor Gauss quadrature on {y.size:,} nodes")


def by_sampling(function: Function, dimension: int, each: Input, points: int = 2**12) -> Reference:
    """Moments from independently scrambled Sobol sequences, whose scatter gives the standard errors.

    Args:
        each: The distribution of every input.
        points: The length of each sequence.
    """
    rng, quantile = np.random.default_rng(0), each.frozen().ppf
    cubes = (qmc.Sobol(dimension, bits=32, rng=rng).random(points) + 2.0**-33 for _ in range(_SCRAMBLES))
    y = np.array([function(quantile(cube)) for cube in cubes])
    mean_se, std_se = np.std([y.mean(axis=1), y.std(axis=1)], axis=1, ddof=1) / math.sqrt(_SCRAMBLES)
    source = f"{_SCRAMBLES} × {points:,} scrambled Sobol points"
    return Reference(float(y.mean()), float(y.std()), source, float(mean_se), float(std_se))
