"""The search for the posterior's modes, where the chains start and between which they jump."""

import numpy as np

from solvers.arrays import Array
from solvers.inverse.proposals import Residuals, TangentPlanes, squared_norm

_ITERATIONS, _MOST_MODES = 60, 32
_STEP_LENGTHS = 3.0 ** -np.arange(8)
# Relative to the mode with the most mass.
_LEAST_LOG_MASS = -10


def gauss_newton(residuals: Residuals, u: Array) -> Array:
    """Minimise |F|² from each of N × D starting points, and return where they end.

    Each iteration tries several step lengths, with and without a second step by the same Jacobian, which
    follows a curved valley.
    """
    u, active = u.copy(), np.arange(len(u))
    for _ in range(_ITERATIONS):
        planes = TangentPlanes.at(residuals, u[active])
        w = planes.coordinates(planes.values)[:, None]
        shape = len(active), len(_STEP_LENGTHS), -1
        step = w @ planes.inverse_r.mT
        # A long step could end where a bounded input saturates, and no gradient leads back.
        longest = np.maximum(np.abs(planes.u).max(axis=1) - 6, 2)[:, None, None]
        lengths = _STEP_LENGTHS[:, None] / np.maximum(np.abs(step).max(axis=2, keepdims=True) / longest, 1)
        straight = planes.u[:, None] - lengths * step
        values = residuals(straight.reshape(-1, u.shape[1])).reshape(shape)
        corrected = straight + ((1 - lengths) * w - values @ planes.q) @ planes.inverse_r.mT
        costs = np.hstack(
            [squared_norm(values), squared_norm(residuals(corrected.reshape(-1, u.shape[1])).reshape(shape))]
        )
        costs[np.isnan(costs)] = np.inf
        best = np.hstack([straight, corrected])[np.arange(len(active)), costs.argmin(axis=1)]
        gain = squared_norm(planes.values) - costs.min(axis=1)
        u[active[gain > 0]] = best[gain > 0]
        if not len(active := active[gain > 1e-3]):
            break
    return u


def find_modes(residuals: Residuals, dimension: int, random: np.random.Generator) -> TangentPlanes:
    """The distinct modes that Gauss-Newton reaches from draws of the prior, by falling mass."""
    starts = random.standard_normal((int(np.clip(1500 // dimension, 32, 256)), dimension))
    starts[::4] *= 1 + 1 / np.sqrt(dimension)
    ends = TangentPlanes.at(residuals, gauss_newton(residuals, starts))
    mass = np.nan_to_num(ends.log_mass, nan=-np.inf)
    left = np.argsort(-mass)[: np.sum(mass >= mass.max() + _LEAST_LOG_MASS)]
    kept: list[int] = []
    while len(left) and len(kept) < _MOST_MODES:
        kept.append(left[0])
        left = left[1:]
        left = left[~ends[np.full(len(left), kept[-1])].leads_to(residuals, ends.values[left])]
    return ends[np.array(kept)]
