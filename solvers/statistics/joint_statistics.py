"""An expansion's statistics where its inputs are correlated, so that its coefficients do not give them.

The indices are those of Kucherenko, Tarantola and Annoni (2012). With independent inputs they are Sobol's.
"""

from collections.abc import Iterable
from functools import cached_property, lru_cache

import numpy as np

from solvers.arrays import Array, Integers
from solvers.basis.expansion import Expansion
from solvers.basis.index_sets import IndexSet
from solvers.inputs.copula import Copula
from solvers.inputs.space import InputSpace
from solvers.statistics.covariances import WORK, Covariances, Integral

# The replicates are few, so their scatter is itself uncertain. This is Student's factor over the normal one.
_FEW_REPLICATES = 1.2
# The accuracy of an interpolated function of a score: for a smooth marginal, and for a measured one.
_SMOOTH, _STEPPED = 1e-8, 1e-4


def _with_copies(copula: Copula, dimension: int, group: Integers) -> Copula:
    """The copula of the inputs and a second draw of those in `group`, conditional on all the others.

    The copies are numbered from `dimension`, in the order of `group`.
    """
    inside = np.flatnonzero(np.isin(copula.inputs, group))
    rows = np.append(np.arange(len(copula.inputs)), inside)
    matrix, copies = copula.matrix[np.ix_(rows, rows)], np.arange(len(copula.inputs), len(rows))
    conditional = np.linalg.inv(np.linalg.inv(copula.matrix)[np.ix_(inside, inside)])
    matrix[np.ix_(inside, copies)] -= conditional
    matrix[np.ix_(copies, inside)] -= conditional
    matrix[np.abs(matrix) < 1e-13] = 0
    return Copula(np.append(copula.inputs, dimension + np.searchsorted(group, copula.inputs[inside])), matrix)


class JointStatistics:
    """The statistics of an expansion in correlated inputs, with the names and shapes that `Expansion` has.

    Attributes:
        mean: The mean of each of the K components.
        std: Their standard deviations.
        sobol_first: Var[E[Y | Xᵢ]] / Var[Y] for each input i, D × K.
        sobol_total: E[Var[Y | all inputs but Xᵢ]] / Var[Y], D × K.
    """

    def __init__(self, space: InputSpace, copula: Copula, expansion: Expansion, work: float = WORK) -> None:
        self._space, self._copula = space, copula
        # In this unit no square overflows.
        self._unit = np.where(expansion.std > 0, expansion.std, 1)
        self._centre, varying = expansion.mean, expansion.basis.powers[:, :1] > 0
        self._scaled = Expansion(expansion.basis, np.where(varying, expansion.coefficients, 0) / self._unit)
        self._integral = Integral(space.marginals, copula, self._scaled, work)
        self._values = self._summary(self._integral.covariances())
        self.mean, self.std = self._centre + self._unit * self._values[0], self._unit * self._values[1]
        self.sobol_first, self.sobol_total = np.split(np.clip(self._values[2:], 0, 1), 2)

    @staticmethod
    def _summary(found: Covariances) -> Array:
        """The mean, the std, the first-order indices and the total indices, stacked as (2 + 2 D) × K."""
        variance = np.maximum(found.covariance.diagonal(), 0)
        parts = np.concatenate([found.first, found.total]).diagonal(axis1=1, axis2=2)
        return np.vstack([found.mean, np.sqrt(variance), parts / np.where(variance > 0, variance, np.nan)])

    @cached_property
    def errors(self) -> tuple[Array, Array]:
        """The quadrature's standard errors: of the mean and std (2 × K), and of the indices (2 × D × K)."""
        count, errors = self._integral.replicates, np.zeros_like(self._values)
        if count > 1:
            each = np.array([self._summary(self._integral.covariances(one)) for one in range(count)])
            scatter = np.nan_to_num((each - self._values) ** 2).mean(axis=0)
            errors = _FEW_REPLICATES * np.sqrt(scatter / (count - 1))
        if interpolated := [
            one for d in self._copula.inputs if not (one := self._space.marginals[d]).is_score
        ]:
            errors += (_STEPPED if any(one.is_stepped for one in interpolated) else _SMOOTH) * (self.std > 0)
        return errors[:2] * self._unit, errors[2:].reshape(2, self._space.dimension, -1)

    def _total(self, members: set[int]) -> Array:
        """A group's total index: Var[Y − Y′] / (2 Var[Y]), where Y′ redraws the group given the others."""
        basis, group = self._scaled.basis, np.array(sorted(members), int)
        redrawn = np.isin(basis.inputs, group) & (basis.powers > 0)
        variance: Array = np.where(self.std > 0, self._values[1], np.nan) ** 2
        if not (rows := redrawn.any(axis=1)).any():
            return 0 * variance
        copies = np.where(redrawn, basis.dimension + np.searchsorted(group, basis.inputs), basis.inputs)
        inputs, coefficients = np.vstack([basis.inputs[rows], copies[rows]]), self._scaled.coefficients[rows]
        both = IndexSet(basis.dimension + len(group), inputs, np.tile(basis.powers[rows], (2, 1)))
        marginals = self._space.marginals + [self._space.marginals[d] for d in group]
        copula = _with_copies(self._copula, basis.dimension, group)
        difference = Expansion(both, np.vstack([coefficients, -coefficients]))
        change = Integral(marginals, copula, difference).covariances()
        return np.clip(change.covariance.diagonal() / 2 / variance, 0, 1)

    def sobol(self, group: Iterable[int], kind: str) -> Array:
        """The "closed" or "total" index of the inputs in these columns, for each component."""
        members = set(group)
        if kind not in ("closed", "total"):
            raise ValueError(
                f"kind must be closed or total, not {kind!r}: the variance of correlated inputs does not "
                "split into interactions"
            )
        if len(members) == 1:
            single: Array = (self.sobol_total if kind == "total" else self.sobol_first)[members.pop()]
            return single
        others = set(range(self._space.dimension)) - members
        return self._total(members) if kind == "total" else 1 - self._total(others)


_cached_statistics = lru_cache(maxsize=4)(JointStatistics)


def statistics(space: InputSpace, expansion: Expansion) -> Expansion | JointStatistics:
    """An object with the expansion's `mean`, `std`, `sobol_first`, `sobol_total` and `sobol`.

    For independent inputs, that is the expansion itself.
    """
    return _cached_statistics(space, space.copula, expansion) if space.copula else expansion
