"""Points at which a surrogate extrapolates, so that its interval does not hold."""

import numpy as np
from scipy import special

from solvers.arrays import Array, Mask
from solvers.inputs.points import Points, blocks
from solvers.inputs.space import InputSpace

_BLOCK_VALUES = 2**17
# The relative slack on a bound, which loc + scale or a text file may have rounded.
_ROUNDING = 1e-14
# A point is far if the chance that any of the runs went as far is below this.
_CHANCE = 0.01
# It must also be beyond the runs' range by this share of it, so that a uniform input's ends are not far.
_MARGIN = 0.1
_FEWEST_RUNS = 20


def _block_size(space: InputSpace) -> int:
    return max(256, _BLOCK_VALUES // space.dimension)


def unsupported_inputs(space: InputSpace, x: Array) -> Mask:
    """Which of the N × D physical values are missing, or impossible under their input's distribution."""
    ends = np.array([one.support for one in space.marginals]).T
    slack = _ROUNDING * np.abs(ends).max(axis=0, where=np.isfinite(ends), initial=0)
    # A lognormal input's zero is on the bound, but has no logarithm.
    inside: Mask = (x >= ends[0] - slack) & (x <= ends[1] + slack) & np.isfinite(space.to_standard(x))
    for d, levels in space.levels.items():
        inside[:, d] = levels.holds(x[:, d])
    return ~(inside & np.isfinite(x))


def outside_support(space: InputSpace, x: Points) -> Mask:
    """Which of N physical points have a value that is missing or impossible."""
    flags = np.empty(len(x), bool)
    for rows, block in blocks(x, _block_size(space)):
        flags[rows] = unsupported_inputs(space, block).any(axis=1)
    return flags


def _near_range(space: InputSpace, runs: int) -> tuple[Array, Array]:
    """Each input's lowest and highest standard coordinate that is not far from this number of runs."""
    tails = np.array([_CHANCE / runs, 1 / (runs + 1)])
    rare_low, low, rare_high, high = space.marginal_quantiles(
        np.tile(np.concatenate([tails, 1 - tails])[:, None], space.dimension)
    )
    margin = _MARGIN * (high - low)
    return np.minimum(rare_low, low - margin), np.maximum(rare_high, high + margin)


def _score_limits(space: InputSpace, runs: int) -> dict[int, Array]:
    """The limits to clip normal scores to, for the inputs that have a tail or are correlated, by column.

    Only these inputs count towards a point's joint distance. A score is infinite at a bound of the support,
    so on that side it is clipped to the expected score of the outermost run.
    """
    tailed = np.array([np.isinf(one.support) | one.is_score for one in space.marginals])
    counted = tailed[:, 0] | tailed[:, 1]
    if space.copula:
        counted[space.copula.inputs], tailed[space.copula.inputs] = True, tailed[space.copula.inputs].all()
    limits = np.where(tailed, np.inf, -special.ndtri(1 / (runs + 1))) * [-1, 1]
    return {int(d): limits[d] for d in np.flatnonzero(counted)}


def far_from_runs(space: InputSpace, runs: int, x: Points) -> Mask:
    """Which points lie where runs drawn from the inputs' distribution are unlikely to have come near.

    Such a point is far out in one input's tail, in several tails at once, or against the inputs' correlation.
    The last two are found by a χ² test on its decorrelated normal scores.

    Args:
        space: The inputs' distribution.
        runs: The number of runs that the surrogate was fitted to.
        x: N physical points.
    """
    runs = max(runs, _FEWEST_RUNS)
    (low, high), limits = _near_range(space, runs), _score_limits(space, runs)
    flags = np.empty(len(x), bool)
    for rows, block in blocks(x, _block_size(space)):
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
