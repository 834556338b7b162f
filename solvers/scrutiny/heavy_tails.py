"""Moments of the output that do not exist, because it grows with an input whose tail is a power law."""

import math

import numpy as np
from scipy import special

from solvers.arrays import Array
from solvers.data import TrainingData

_POWERS = -1, -0.5, 0, 0.5, 1, 1.5, 2, 3
_SIGNIFICANT = 8
"""Twice the log likelihood by which a power is ruled out."""
_MOST_RUNS = 5000


def _growth(data: TrainingData, d: int, side: int) -> float:
    """The power of input d by which the output grows on that side, or 0 if the runs show none."""
    rows = np.argsort(-side * data.points[:, d])[:_MOST_RUNS]
    z, y = data.points[rows], data.values[rows]
    y = y if y.ndim == 1 else y[:, np.ptp(y, axis=0).argmax()]
    quartiles = data.space.marginal_quantiles(np.tile([[0.25], [0.5], [0.75]], data.space.dimension))
    first, median, third = data.space.to_physical(quartiles)[:, d]
    x = data.space.to_physical(z)
    distance = side * (x[:, d] - median) / (third - first)
    # The other inputs may add to the growth or multiply it, if there are runs enough to tell.
    others = np.delete(x - x.mean(axis=0), d, axis=1).T[: len(z) // 6]
    if not np.ptp(y) or len(z) < 10:
        return 1.0 if np.ptp(y) else 0.0

    def misfit(power: float) -> float:
        outward, inward = special.boxcox1p(np.maximum([distance, -distance], 0), power)
        terms = np.vstack([np.ones(len(z)), z[:, d], outward, inward, others, others * outward])
        terms /= np.abs(terms).max(axis=1, keepdims=True) + 1e-300
        scaled: Array = (y - y[0]) / np.ptp(y)
        return len(z) * math.log(np.mean((scaled - np.linalg.lstsq(terms.T, scaled)[0] @ terms) ** 2) + 1e-20)

    misfits = {power: misfit(power) for power in _POWERS}
    allowed = [power for power, one in misfits.items() if one < min(misfits.values()) + _SIGNIFICANT]
    return 0.0 if min(allowed) <= 0 else 1.0 if 1 in allowed else min(allowed)


def moment_order(data: TrainingData) -> tuple[float, int]:
    """The order at which the output's moments end, and the input that ends them."""
    orders = [(math.inf, 0)]
    for d, marginal in enumerate(data.space.marginals):
        for side, order in zip((-1, 1), marginal.tail_orders, strict=True):
            if order < math.inf and (growth := _growth(data, d, side)):
                orders.append((order / growth, d))
    return min(orders)
