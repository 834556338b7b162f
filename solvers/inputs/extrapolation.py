"""Points at which a surrogate extrapolates, so that its interval does not hold."""

import numpy as np
from scipy import special

from solvers.arrays import Array, Mask
from solvers.inputs.points import Points, blocks
from solvers.inputs.space import InputSpace

_BLOCK_VALUES = 2**17
# A bound that went through loc + scale, or through a text file, is still the bound.
_ROUNDING = 1e-14
# A point is far if the chance that any of the runs went as far is below this.
_CHANCE = 0.01
# It must also lie this share of the runs' range beyond that range, so that a uniform input's ends are near.
_MARGIN = 0.1
_FEWEST_RUNS = 20


def _step(space: InputSpace) -> int:
    return max(256, _BLOCK_VALUES // space.dimension)


def unsupported_inputs(space: InputSpace, x: Array) -> Mask:
    """N × D: the values that their distribution cannot give, missing ones included."""
    ends = np.array([one.support for one in space.marginals]).T
    slack = _ROUNDING * np.abs(ends).max(axis=0, where=np.isfinite(ends), initial=0)
    # A lognormal input's zero is on the bound, but has no logarithm.
    inside: Mask = (x >= ends[0] - slack) & (x <= ends[1] + slack) & np.isfinite(space.to_standard(x))
    return ~(inside & np.isfinite(x))


def outside_support(space: InputSpace, x: Points) -> Mask:
    flags = np.empty(len(x), bool)
    for rows, block in blocks(x, _step(space)):
        flags[rows] = unsupported_inputs(space, block).any(axis=1)
    return flags


def _reach(space: InputSpace, runs: int) -> tuple[Array, Array]:
    """Each input's lowest and highest standard coordinate that is not far."""
    tails = np.array([_CHANCE / runs, 1 / (runs + 1)])
    rare_low, low, rare_high, high = space.marginal_quantiles(
        np.tile(np.concatenate([tails, 1 - tails])[:, None], space.dimension)
    )
    margin = _MARGIN * (high - low)
    return np.minimum(rare_low, low - margin), np.maximum(rare_high, high + margin)


def _score_limits(space: InputSpace, runs: int) -> dict[int, Array]:
    """For the inputs that can be far together: those with a tail, and the correlated ones.

    The normal score is infinite at a bound, so there it counts only as that of the outermost run.
    """
    tailed = np.array([np.isinf(one.support) | one.is_score for one in space.marginals])
    counted = tailed[:, 0] | tailed[:, 1]
    if space.copula:
        counted[space.copula.inputs], tailed[space.copula.inputs] = True, tailed[space.copula.inputs].all()
    limits = np.where(tailed, np.inf, -special.ndtri(1 / (runs + 1))) * [-1, 1]
    return {int(d): limits[d] for d in np.flatnonzero(counted)}


def far_from_runs(space: InputSpace, runs: int, x: Points) -> Mask:
    """Where so many runs, drawn from the inputs' law, would not have come near.

    That is far out in one input's tail, in several tails at once, or against the inputs' correlation.
    """
    runs = max(runs, _FEWEST_RUNS)
    (low, high), limits = _reach(space, runs), _score_limits(space, runs)
    flags = np.empty(len(x), bool)
    for rows, block in blocks(x, _step(space)):
        z = space.to_standard(block)
        flags[rows] = ~((z >= low) & (z <= high)).all(axis=1)
        if len(limits) > 1:
            scores = np.zeros_like(z)
            for d, ends in limits.items():
                scores[:, d] = space.marginals[d].to_score(z[:, d]).clip(*ends)
            if space.copula:
                scores[:, space.copula.inputs] = space.copula.decorrelate(scores[:, space.copula.inputs])
            flags[rows] |= np.einsum("ij,ij->i", scores, scores) > special.chdtri(len(limits), _CHANCE / runs)
    return flags
