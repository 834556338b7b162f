"""Turning a sample of one distribution into a sample of another, by replacing as few points as possible.

This is the maximal coupling (Thorisson, 2000, chapter 1). A point drawn from p stays with the probability
min(1, q/p), and is otherwise replaced by one drawn from the excess of q over p. The result is an exact sample
of q, and the share replaced is the total variation distance between the two.
"""

from collections.abc import Callable

import numpy as np

from solvers.arrays import Array
from solvers.inputs.space import InputSpace

_STEP = 1e-5
_MOST_CANDIDATES = 2**22


def log_density(space: InputSpace, x: Array) -> Array:
    """The logarithm of the joint density at N × D physical points. It is −∞ outside the support.

    A discrete input has its probability in it, and must not be correlated.
    """
    low, high = np.transpose([one.support for one in space.marginals])
    inside = ((x >= low) & (x <= high)).all(axis=1)
    for d, levels in space.levels.items():
        inside &= levels.holds(x[:, d], 1e-6)
    found = np.full(len(x), -np.inf)
    z = space.to_standard(x[inside])
    # From the CDFs, which every marginal has, measured ones too.
    with np.errstate(all="ignore"):
        mass = np.subtract(*(np.clip(space.probabilities(z + step), 0, 1) for step in (_STEP, -_STEP)))
        densities = np.nan_to_num(mass / (2 * _STEP) * space.slopes(x[inside]))
    for d, levels in space.levels.items():
        densities[:, d] = levels.weights[levels.places(x[inside, d])]
    found[inside] = np.log(np.maximum(densities, 1e-300)).sum(axis=1)
    if copula := space.copula:
        scores = np.transpose([space.marginals[d].to_score(z[:, d]) for d in copula.inputs])
        excess = (copula.decorrelate(scores) ** 2 - scores**2).sum(axis=1)
        found[inside] -= excess / 2 + np.log(np.diag(copula.factor)).sum()
    return found


def staying_chance(log_p: Array, log_q: Array) -> Array:
    """For points drawn from p, min(1, q/p)."""
    with np.errstate(invalid="ignore"):
        return np.nan_to_num(np.exp(np.minimum(log_q - log_p, 0)))


def replacements(
    space: InputSpace, log_p: Callable[[Array], Array], count: int, rng: np.random.Generator
) -> Array:
    """So many physical points from the excess of the density of `space` over p, by rejection."""
    found, size, tried = np.empty((0, space.dimension)), 256, 0
    while len(found) < count:
        x = space.to_physical(space.quantiles(rng.random((size, space.dimension))))
        is_excess = rng.random(size) >= staying_chance(log_density(space, x), log_p(x))
        # Where the two distributions hardly differ, any point is as good.
        found = np.vstack([found, x[is_excess | (tried > _MOST_CANDIDATES + 1000 * count)]])
        size, tried = min(2 * size, 2**21 // space.dimension), tried + size
    return found[:count]
