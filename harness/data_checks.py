"""Whether given points look like draws from the declared inputs. If not, the statistics mislead."""

import math

import numpy as np
from scipy import special

from solvers.arrays import Array
from solvers.space import InputSpace

FALSE_ALARM = 1e-4
"""The chance that each check complains of an honest random sample."""

_MIN_CORRELATION = 0.2
_SHOWN = 5


def _listed(items: list[str]) -> str:
    return ", ".join(items[:_SHOWN]) + (f" and {len(items) - _SHOWN} more" if len(items) > _SHOWN else "")


def _outside(space: InputSpace, x: Array) -> list[str]:
    low, high = np.array([marginal.support for marginal in space.marginals]).T
    outside = (x < low) | (x > high)
    return [
        f"{space.names[d]} is outside its range [{low[d]:g}, {high[d]:g}]"
        f" in {outside[:, d].sum()} of the rows, first in row {outside[:, d].argmax()}"
        for d in np.flatnonzero(outside.any(axis=0))[:_SHOWN]
    ]


def _correlated(space: InputSpace, probabilities: Array) -> list[str]:
    count, dimension = probabilities.shape
    centred = probabilities - probabilities.sum(axis=0) / count
    products = centred.T @ centred
    norms = np.sqrt(products.diagonal()) + 1e-300
    correlation = products / norms / norms[:, None]
    # Fisher's transform, with the false alarms shared among all the pairs.
    limit = math.tanh(-special.ndtri(FALSE_ALARM / dimension**2) / math.sqrt(count - 3))
    pairs = [
        f"{space.names[i]} and {space.names[j]} ({correlation[i, j]:.2f})"
        for i, j in np.argwhere(np.abs(correlation) > max(limit, _MIN_CORRELATION)).tolist()
        if i < j
    ]
    return [f"the inputs are declared independent, but these columns correlate: {_listed(pairs)}"] * bool(
        pairs
    )


def _misfit(space: InputSpace, probabilities: Array) -> list[str]:
    count = len(probabilities)
    ranks = (np.arange(count)[:, None] + 0.5) / count
    distance = np.abs(np.sort(probabilities, axis=0) - ranks).max(axis=0)
    # The Dvoretzky-Kiefer-Wolfowitz bound on the Kolmogorov distance.
    limit = math.sqrt(math.log(2 * space.dimension / FALSE_ALARM) / (2 * count))
    names = [space.names[d] for d in np.flatnonzero(distance > limit)]
    return [f"these columns do not follow their declared distributions: {_listed(names)}"] * bool(names)


def disagreements(space: InputSpace, x: Array, z: Array) -> list[str]:
    notes = _outside(space, x)
    if len(x) > 3:
        probabilities = np.nan_to_num(space.probabilities(z))
        notes += _correlated(space, probabilities) + _misfit(space, probabilities)
    return notes
