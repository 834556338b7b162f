"""Moments of the output that do not exist, because it grows with an input whose tail is a power law."""

import math
from collections.abc import Callable

import numpy as np
from scipy import stats

from solvers.arrays import Array
from solvers.data import TrainingData
from solvers.inputs.designs import design
from solvers.inputs.space import InputSpace

_POINTS = 64
_LEAST_GROWTH = 0.3
"""A logarithm seems to grow by a small power, over the range of any runs."""
_NEGLIGIBLE = 0.02


def _growth(data: TrainingData, predict: Callable[[Array], Array], d: int, side: int) -> float:
    """The power of input d by which the output grows, over the outermost runs on that side."""
    space = data.space
    reach = np.sort(side * data.points[:, d])[-min(2, len(data))]
    z = np.tile(space.quantiles(design("sobol", space.dimension, 0).points(0, _POINTS)), (4, 1))
    z[:, d] = side * np.repeat([0, 0.4, 0.7, 1], _POINTS) * max(reach, 1)
    x = space.to_physical(z)
    y, along = predict(x).reshape(4, _POINTS, -1), x[::_POINTS, d]
    if not np.std(y[3] - y[0]) + abs(np.mean(y[3] - y[0])) > _NEGLIGIBLE * np.std(data.values):
        return 0.0
    slopes = np.abs(np.diff(y[1:], axis=0)).mean(axis=(1, 2)) / np.abs(np.diff(along[1:]))
    # From the median for an input that has two tails, and otherwise from 0.
    origin = 0 if np.isfinite(space.marginals[d].support).any() else along[0]
    middles = np.abs((along[1:-1] + along[2:]) / 2 - origin)
    with np.errstate(all="ignore"):
        return float(np.nan_to_num(1 + np.diff(np.log(slopes))[0] / np.diff(np.log(middles))[0]))


def _sampled_growth(data: TrainingData, d: int, side: int) -> float:
    """The same without a surrogate, from the outermost tenth of the runs."""
    x, y = data.space.to_physical(data.points)[:, d], data.values.reshape(len(data), -1)
    outer = np.argsort(side * x)[-max(len(data) // 10, 3) :]
    sizes = np.abs(x - np.median(x)), np.abs(y - np.median(y, axis=0)).max(axis=1)
    return float(stats.theilslopes(*(np.log(one[outer[-1000:]] + 1e-300) for one in sizes[::-1]))[0])


def _heavy_inputs(space: InputSpace) -> list[tuple[int, int, float]]:
    """Each tail that is a power law: its input, its side as ±1, and the order at which moments end."""
    return [
        (d, side, order)
        for d, one in enumerate(space.marginals)
        for side, order in zip((-1, 1), one.tail_orders, strict=True)
        if order < math.inf
    ]


def moment_order(data: TrainingData, predict: Callable[[Array], Array] | None) -> tuple[float, int]:
    """The order at which the output's moments end, and the input that ends them."""
    orders = [(math.inf, 0)]
    for d, side, order in _heavy_inputs(data.space):
        growth = _growth(data, predict, d, side) if predict else _sampled_growth(data, d, side)
        if growth > _LEAST_GROWTH:
            # The growth is an estimate, and most models grow by a whole or a half power.
            orders.append((order / max(round(2 * growth) / 2, 0.5), d))
    return min(orders)
