"""The bounds that an output plainly keeps.

That all runs are positive shows nothing: a safety margin is so, and its chance of being negative is the
question. A bound shows where runs crowd against it and none crosses.
"""

import math

import numpy as np

from solvers.arrays import Array
from solvers.statistics.moments import standardise

_NATURAL = 0.0, 1.0, -1.0, 100.0
_NEAR, _CROWD = 0.25, 6
"""So many runs within that many standard deviations of a bound. By chance, one in 64 such crowds has none
on the other side."""
_FLAT = 3
_SAMPLED_COMPONENTS, _TELLING_SHARE = 40, 0.1
_INSIDE = 1e-6


def _floor(y: Array, z: Array, reach: float, candidates: tuple[float, ...]) -> float:
    """`y` is in rising order, and `z` in the same."""
    smallest = float(y[0])
    # Rounded values tie everywhere, and rows that share an input may tie because the others are idle.
    if len(y) > _FLAT and y[_FLAT - 1] == smallest:
        tied = y == smallest
        others = np.unique(y[~tied & (y < y[-1])], return_counts=True)[1]
        levels = 1 + (np.diff(np.sort(z[tied].T)) > 0).sum(axis=1)
        if tied.sum() > 2 * others.max(initial=0) and levels.min() >= _FLAT:
            return smallest
    for bound in (one for one in candidates if one <= smallest < one + reach):
        near = np.unique(y[y < bound + reach]) - bound
        # They must fill the space up to the bound, and not only lie near it by the measure of a far outlier.
        if len(near) >= _CROWD and near[_CROWD - 1] > 2 * near[0]:
            return bound + _INSIDE * (smallest - bound)
    return -math.inf


def bounds(values: Array, z: Array) -> tuple[float, float]:
    """The least and the greatest value, or ±∞, from the N values at the points `z`."""
    if not (reach := _NEAR * standardise(values)[1]):
        return -math.inf, math.inf
    y, z = values[order := values.argsort()], z[order]
    return _floor(y, z, reach, _NATURAL), -_floor(-y[::-1], z[::-1], reach, tuple(-one for one in _NATURAL))


def field_bounds(values: Array, z: Array) -> tuple[float, float]:
    """The same for all the components of N × C values: a bound that many show, and that none crosses."""
    own = np.array([bounds(column, z) for column in values.T[:: 1 + values.shape[1] // _SAMPLED_COMPONENTS]])
    lows, highs = own.T
    lows, highs = lows[np.isfinite(lows)], highs[np.isfinite(highs)]
    slack, fewest = 2 * _INSIDE * np.ptp(values), _TELLING_SHARE * len(own)
    low = min(lows.min(), values.min()) if (lows <= values.min() + slack).sum() > fewest else -math.inf
    high = max(highs.max(), values.max()) if (highs >= values.max() - slack).sum() > fewest else math.inf
    return float(low), float(high)
