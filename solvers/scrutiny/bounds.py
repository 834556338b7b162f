"""The bounds that an output plainly keeps.

That all runs are positive shows nothing: a safety margin is so, and its chance of being negative is the
question. A bound shows where runs crowd against it and none crosses.
"""

import math

import numpy as np

from solvers.arrays import Array

_NATURAL = 0.0, 1.0, -1.0, 100.0
_NEAR, _CROWD = 0.25, 6
"""So many runs within that many standard deviations of a bound. By chance, one in 64 such crowds has none
on the other side."""
_FLAT = 3
_SAMPLED_COMPONENTS, _TELLING_SHARE = 40, 0.1
_INSIDE = 1e-6


def _floor(y: Array, z: Array, candidates: tuple[float, ...]) -> float:
    smallest = float(y.min())
    tied = y == smallest
    # Rounded values tie everywhere, and rows that share an input may tie because the others are idle.
    if _FLAT <= tied.sum() < len(y):
        others = np.unique(y[~tied & (y < y.max())], return_counts=True)[1]
        levels = 1 + (np.diff(np.sort(z[tied].T)) > 0).sum(axis=1)
        if tied.sum() > 2 * others.max(initial=0) and levels.min() >= _FLAT:
            return smallest
    reach = _NEAR * np.ptp(y) * float(np.std((y - smallest) / np.ptp(y)))
    for bound in candidates:
        near = np.unique(y[y < bound + reach]) - bound
        # They must fill the space up to the bound, and not only lie near it by the measure of a far outlier.
        if smallest >= bound and len(near) >= _CROWD and near[_CROWD - 1] > 2 * near[0]:
            return bound + _INSIDE * (smallest - bound)
    return -math.inf


def bounds(values: Array, z: Array) -> tuple[float, float]:
    """The least and the greatest value, or ±∞, from the N values at the points `z`."""
    if not np.ptp(values):
        return -math.inf, math.inf
    return _floor(values, z, _NATURAL), -_floor(-values, z, tuple(-one for one in _NATURAL))


def field_bounds(values: Array, z: Array) -> tuple[float, float]:
    """The same for all the components of N × C values: a bound that many show, and that none crosses."""
    own = np.array([bounds(column, z) for column in values.T[:: 1 + values.shape[1] // _SAMPLED_COMPONENTS]])
    lows, highs = own.T
    lows, highs = lows[np.isfinite(lows)], highs[np.isfinite(highs)]
    slack, fewest = 2 * _INSIDE * np.ptp(values), _TELLING_SHARE * len(own)
    low = min(lows.min(), values.min()) if (lows <= values.min() + slack).sum() > fewest else -math.inf
    high = max(highs.max(), values.max()) if (highs >= values.max() - slack).sum() > fewest else math.inf
    return float(low), float(high)
