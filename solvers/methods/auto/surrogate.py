"""The surrogate of `auto`: its Bayesian model, in physical units."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from solvers.arrays import Array
from solvers.basis.expansion import Expansion
from solvers.inputs.points import Points, blocks, uncopied
from solvers.inputs.space import InputSpace
from solvers.methods.auto.ensemble import Ensemble
from solvers.statistics.output_distribution import sample_points

_BLOCK = 6152
"""Points at a time: enough for the fast evaluation of an expansion, and few enough for the cache."""


@dataclass(frozen=True, eq=False)
class BayesianSurrogate:
    """A `Surrogate` that is its own `Posterior`. The output is centre + spread × the ensemble's."""

    space: InputSpace
    ensemble: Ensemble
    centre: float
    spread: float
    expansion: Expansion
    unexplained_std: float
    moments: tuple[float, float] | None

    @property
    def posterior(self) -> BayesianSurrogate:
        return self

    @property
    def is_expansion(self) -> bool:
        return self.ensemble.polynomial is not None

    def _by_blocks(self, function: Callable[[Array], Array], points: Points, physical: bool = True) -> Array:
        values = np.empty(len(points))
        for rows, block in blocks(points, _BLOCK):
            values[rows] = function(self.space.to_standard(block) if physical else block)
        return values

    def predict(self, points: Points, physical: bool = True) -> Array:
        if self.is_expansion:
            return self.expansion.evaluate(self.space, points, physical)[:, 0]
        return self.centre + self.spread * self._by_blocks(self.ensemble, points, physical)

    def gradient(self, x: Points) -> Array:
        slopes = np.empty((len(x), self.space.dimension))
        for rows, block in blocks(x, _BLOCK):
            slopes[rows] = self.spread * self.ensemble.gradient(block)
        return slopes

    def sample(self) -> Array:
        points = sample_points(self.space, np.arange(self.space.dimension))
        rng = np.random.default_rng(0)

        def noisy(z: Array) -> Array:
            return self.ensemble(z, rng.normal(size=len(z)))

        return self.centre + self.spread * np.concatenate([self._by_blocks(noisy, z, False) for z in points])

    def variance(self, x: ArrayLike) -> Array:
        def whole(z: Array) -> Array:
            return self.ensemble.variance_within(z) + self.ensemble.variance_between(z)

        return self.spread**2 * self._by_blocks(whole, uncopied(self.space, x))

    def draws(self, x: ArrayLike, count: int, seed: int = 0) -> Array:
        z = self.space.to_standard(self.space.points(x))
        return self.centre + self.spread * self.ensemble.draws(z, count, np.random.default_rng(seed))
