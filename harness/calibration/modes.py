"""The search for the posterior's modes, where the chains start and between which they jump."""

import numpy as np

from harness.calibration.proposals import Planes, Surface, squares
from solvers.arrays import Array

_ITERATIONS, _MOST_MODES = 60, 32
_LENGTHS = 3.0 ** -np.arange(8)
# The logarithm of a mode's mass, against that of the largest.
_NEGLIGIBLE = -10


def descend(surface: Surface, u: Array) -> Array:
    """Gauss-Newton from all points at once. A second step with the same Jacobian follows a bent valley."""
    u, going = u.copy(), np.arange(len(u))
    for _ in range(_ITERATIONS):
        planes = Planes.at(surface, u[going])
        w = planes.coordinates(planes.values)[:, None]
        shape = len(going), len(_LENGTHS), -1
        step = w @ planes.spread.mT
        # A long step would land where a bounded input no longer moves, and nothing leads back.
        longest = np.maximum(np.abs(planes.u).max(axis=1) - 6, 2)[:, None, None]
        lengths = _LENGTHS[:, None] / np.maximum(np.abs(step).max(axis=2, keepdims=True) / longest, 1)
        straight = planes.u[:, None] - lengths * step
        values = surface(straight.reshape(-1, u.shape[1])).reshape(shape)
        bent = straight + ((1 - lengths) * w - values @ planes.axes) @ planes.spread.mT
        costs = np.hstack([squares(values), squares(surface(bent.reshape(-1, u.shape[1])).reshape(shape))])
        costs[np.isnan(costs)] = np.inf
        best = np.hstack([straight, bent])[np.arange(len(going)), costs.argmin(axis=1)]
        gain = squares(planes.values) - costs.min(axis=1)
        u[going[gain > 0]] = best[gain > 0]
        if not len(going := going[gain > 1e-3]):
            break
    return u


def find_modes(surface: Surface, dimension: int, random: np.random.Generator) -> Planes:
    """Those that descents from draws of the prior end in, the heaviest first."""
    starts = random.standard_normal((int(np.clip(1500 // dimension, 32, 256)), dimension))
    starts[::4] *= 1 + 1 / np.sqrt(dimension)
    ends = Planes.at(surface, descend(surface, starts))
    mass = np.nan_to_num(ends.log_mass, nan=-np.inf)
    left = np.argsort(-mass)[: np.sum(mass >= mass.max() + _NEGLIGIBLE)]
    kept: list[int] = []
    while len(left) and len(kept) < _MOST_MODES:
        kept.append(left[0])
        left = left[1:]
        left = left[~ends[np.full(len(left), kept[-1])].reach(surface, ends.values[left])]
    return ends[np.array(kept)]
