"""A polynomial chaos expansion, and the statistics that its coefficients give."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from solvers.arrays import Array, Mask
from solvers.basis.index_sets import IndexSet
from solvers.basis.predictor import Predictor, remembered
from solvers.inputs.points import Points
from solvers.inputs.space import InputSpace

# A fit evaluates each trial expansion once, and below this many points that does not repay a `Predictor`.
_FEW_POINTS = 4000
# They go in blocks of about this many basis values, which stay in the processor's cache.
_BLOCK_VALUES = 2**15


@dataclass(frozen=True, eq=False)
class Expansion:
    """Coefficients are terms × components, and every statistic has the components as its last axis."""

    basis: IndexSet
    coefficients: Array

    @cached_property
    def _involved(self) -> Mask:
        return self.basis.powers > 0

    @property
    def mean(self) -> Array:
        """Eq. 2.18."""
        mean: Array = self.coefficients[~self._involved[:, 0]].sum(axis=0)
        return mean

    @cached_property
    def std(self) -> Array:
        """Eq. 2.23, by `hypot` so that no square overflows."""
        return np.asarray(np.hypot.reduce(self.coefficients[self._involved[:, 0]], axis=0, initial=0))

    @cached_property
    def variance_shares(self) -> Array:
        """Each term's share of the variance; NaN where there is no variance."""
        shares: Array = np.where(self._involved[:, :1], self.coefficients, 0)
        return (shares / np.where(self.std > 0, self.std, np.nan)) ** 2

    def _sum_by_input(self, factors: Mask) -> Array:
        sums = np.zeros((self.basis.dimension, self.coefficients.shape[1]))
        np.add.at(sums, self.basis.inputs[factors], self.variance_shares[factors.nonzero()[0]])
        sums[:, self.std == 0] = np.nan
        return sums

    @property
    def sobol_first(self) -> Array:
        """Eq. 2.30."""
        return self._sum_by_input(self._involved & (self._involved.sum(axis=1, keepdims=True) == 1))

    @property
    def sobol_total(self) -> Array:
        """Eq. 2.31."""
        return self._sum_by_input(self._involved)

    def sobol(self, group: Iterable[int], kind: str) -> Array:
        """The share of the terms within the group, touching it, or in exactly its inputs."""
        members = list(set(group))
        inside = (np.isin(self.basis.inputs, members) & self._involved).sum(axis=1)
        within = inside == self._involved.sum(axis=1)
        terms = {"closed": within, "total": inside > 0, "interaction": within & (inside == len(members))}
        if kind not in terms:
            raise ValueError(f"kind must be one of {', '.join(terms)}, not {kind!r}")
        share: Array = terms[kind] @ self.variance_shares
        return share

    def evaluate(self, space: InputSpace, points: Points, physical: bool = False) -> Array:
        """Values at N points in standard (or physical) coordinates, N × components."""
        if physical or len(points) > _FEW_POINTS:
            return _predictor(self, space)(points, physical)
        used, renumbered = np.unique(self.basis.inputs, return_inverse=True)
        basis = IndexSet(len(used), renumbered.reshape(self.basis.inputs.shape), self.basis.powers)
        values = np.empty((len(points), self.coefficients.shape[1]))
        step = max(256, _BLOCK_VALUES // max(len(basis), space.dimension))
        for start in range(0, len(points), step):
            table = space.polynomials(points[start : start + step], basis.max_power, used)
            values[start : start + step] = basis.evaluate(table).T @ self.coefficients
        return values


@remembered
def _predictor(expansion: Expansion, space: InputSpace) -> Predictor:
    return Predictor(space, list(expansion.basis), expansion.coefficients)
