"""Choosing the runs that teach most: those that most reduce the expected squared error of the surrogate."""

from collections.abc import Sequence

import numpy as np

from solvers.arrays import Array
from solvers.auto.ensemble import Smooth
from solvers.designs import design
from solvers.space import InputSpace

_CANDIDATES = 768


class _Belief:
    """One output's posterior covariance among the candidates, as more of them are taken to be known."""

    def __init__(self, guide: Smooth, z: Array, candidates: int) -> None:
        self.covariance, slopes = guide.covariance(z)
        self.noise = guide.noise + 1e-9 * abs(self.covariance.trace()) / len(z)
        # Capped, or a few candidates in the tail of a warp would decide everything.
        self.weights = np.minimum(slopes**2, np.quantile(slopes**2, 0.98)) * (np.arange(len(z)) < candidates)

    def gains(self) -> Array:
        """What a run at each point would explain of the others, in units of the output's variance."""
        variances = np.maximum(self.covariance.diagonal(), 0)
        explained = self.weights @ self.covariance**2 - self.weights * variances**2
        gains: Array = explained / (variances + self.noise)
        return gains

    def learn(self, point: int) -> None:
        deviations = np.sqrt(np.maximum(self.covariance.diagonal(), 0))
        # Rounding can put a correlation past 1, and each update would then magnify it.
        bound = deviations * deviations[point]
        column = np.clip(self.covariance[point], -bound, bound)
        self.covariance -= np.outer(column, column / (column[point] + self.noise))


def choose(space: InputSpace, guides: Sequence[Smooth], failed: Array, count: int, seed: int) -> Array:
    """Greedily, so that a shorter batch is the start of a longer one.

    The candidates follow the input distribution, so the model is asked for nothing unusual. Points that
    failed count as known, or their neighbours would be chosen again and again.
    """
    candidates = max(_CANDIDATES, 2 * count)
    z = np.vstack(
        [space.quantiles(design("candidates", space.dimension, seed).points(0, candidates)), failed]
    )
    beliefs = [_Belief(guide, z, candidates) for guide in guides]
    chosen: list[int] = []
    for step in range(len(failed) + count):
        if step < len(failed):
            point = candidates + step
        else:
            gains = np.sum([belief.gains()[:candidates] for belief in beliefs], axis=0)
            gains[chosen] = -np.inf
            chosen.append(point := int(gains.argmax()))
        for belief in beliefs:
            belief.learn(point)
    return z[chosen]
