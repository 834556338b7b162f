"""A polynomial chaos expansion, and the statistics that its coefficients give."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from solvers.arrays import Array, Mask
from solvers.basis.index_sets import IndexSet
from solvers.basis.predictor import Predictor, cached_predictor
from solvers.inputs.points import Points
from solvers.inputs.space import InputSpace

# A fit evaluates each trial expansion only once. Up to this many points, a `Predictor` is not worth building.
_FEW_POINTS = 4000
# Without one, terms are evaluated about this many values at a time, which stay in the processor's cache.
_BLOCK_VALUES = 2**15


@dataclass(frozen=True, eq=False)
class Expansion:
    """A polynomial chaos expansion y(z) = Σ c_α·ψ_α(z), of an output with K components.

    Its statistics follow from the coefficients because the terms are orthonormal, so they hold only for
    independent inputs. For correlated ones, see `joint_statistics.statistics`. Each statistic has the
    components as its last axis.

    Attributes:
        basis: The P terms.
        coefficients: P × K.
    """

    basis: IndexSet
    coefficients: Array

    @cached_property
    def _involved(self) -> Mask:
        """Which entries of the basis are factors, and not padding. Only the constant has none in column 0."""
        return self.basis.powers > 0

    @property
    def mean(self) -> Array:
        """The mean, which is the constant's coefficient: Petrou (2025), Eq. 2.18."""
        return self.coefficients[~self._involved[:, 0]].sum(axis=0)

    @cached_property
    def std(self) -> Array:
        """The standard deviation, √(Σ c_α²) over all terms but the constant: Petrou (2025), Eq. 2.23."""
        # With `hypot`, no square overflows.
        return np.asarray(np.hypot.reduce(self.coefficients[self._involved[:, 0]], axis=0, initial=0))

    @cached_property
    def variance_shares(self) -> Array:
        """Each term's share of the variance, P × K. It is NaN for a component with no variance."""
        shares: Array = np.where(self._involved[:, :1], self.coefficients, 0)
        return (shares / np.where(self.std > 0, self.std, np.nan)) ** 2

    def _sum_by_input(self, factors: Mask) -> Array:
        """For each input, the summed shares of the terms in which it is one of the marked factors."""
        sums = np.zeros((self.basis.dimension, self.coefficients.shape[1]))
        np.add.at(sums, self.basis.inputs[factors], self.variance_shares[factors.nonzero()[0]])
        sums[:, self.std == 0] = np.nan
        return sums

    @property
    def sobol_first(self) -> Array:
        """The first-order Sobol indices, D × K: the share of the terms in each input alone.

        See Sudret (2008), and Petrou (2025), Eq. 2.30.
        """
        return self._sum_by_input(self._involved & (self._involved.sum(axis=1, keepdims=True) == 1))

    @property
    def sobol_total(self) -> Array:
        """The total Sobol indices, D × K: the share of all the terms that involve each input.

        See Sudret (2008), and Petrou (2025), Eq. 2.31.
        """
        return self._sum_by_input(self._involved)

    def sobol(self, group: Iterable[int], kind: str) -> Array:
        """The Sobol index of a group of inputs, for each component.

        Args:
            group: The inputs' columns.
            kind: Which terms count. "closed" takes those in no other input, "total" those in any input of the
                group, and "interaction" those in all of the group's inputs and no other.
        """
        members = list(set(group))
        inside = (np.isin(self.basis.inputs, members) & self._involved).sum(axis=1)
        within = inside == self._involved.sum(axis=1)
        terms = {"closed": within, "total": inside > 0, "interaction": within & (inside == len(members))}
        if kind not in terms:
            raise ValueError(f"kind must be one of {', '.join(terms)}, not {kind!r}")
        share: Array = terms[kind] @ self.variance_shares
        return share

    def evaluate(self, space: InputSpace, points: Points, physical: bool = False) -> Array:
        """The values at N points, N × K. The points are in standard coordinates unless `physical` is set."""
        if physical or len(points) > _FEW_POINTS:
            return _predictor(self, space)(points, physical)
        used, renumbered = np.unique(self.basis.inputs, return_inverse=True)
        basis = IndexSet(len(used), renumbered.reshape(self.basis.inputs.shape), self.basis.powers)
        values = np.empty((len(points), self.coefficients.shape[1]))
        step = max(256, _BLOCK_VALUES // max(len(basis), space.dimension))
        for start in range(0, len(points), step):
            polynomials = space.polynomials(points[start : start + step], basis.max_power, used)
            values[start : start + step] = basis.evaluate(polynomials).T @ self.coefficients
        return values


@cached_predictor
def _predictor(expansion: Expansion, space: InputSpace) -> Predictor:
    return Predictor(space, list(expansion.basis), expansion.coefficients)
