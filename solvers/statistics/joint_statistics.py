"""An expansion's statistics where its inputs are correlated, so that its coefficients do not give them.

The indices are those of Kucherenko, Tarantola and Annoni (2012). With independent inputs they are Sobol's.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np

from solvers.arrays import Array, Integers
from solvers.basis.expansion import Expansion
from solvers.basis.index_sets import IndexSet
from solvers.inputs.copula import Copula
from solvers.inputs.marginals import Marginal
from solvers.inputs.space import InputSpace
from solvers.statistics.covariances import WORK, Covariances, Integral, covariances

# The replicates are few, so their spread is itself uncertain: Student's factor over the normal one.
_FEW_REPLICATES = 1.2
# What the tabulated functions of a score are good to: smooth ones, and those with the steps of a sample.
_SMOOTH, _STEPPED = 1e-8, 1e-4


@dataclass
class _Doubled:
    """A law that also has a second draw of some inputs, given all the others. The copies come last."""

    marginals: list[Marginal]
    copula: Copula | None

    @classmethod
    def of(cls, marginals: list[Marginal], copula: Copula, group: Integers) -> _Doubled:
        inside = np.flatnonzero(np.isin(copula.inputs, group))
        rows = np.append(np.arange(len(copula.inputs)), inside)
        matrix, copies = copula.matrix[np.ix_(rows, rows)], np.arange(len(copula.inputs), len(rows))
        own = np.linalg.inv(np.linalg.inv(copula.matrix)[np.ix_(inside, inside)])
        matrix[np.ix_(inside, copies)] -= own
        matrix[np.ix_(copies, inside)] -= own
        matrix[np.abs(matrix) < 1e-13] = 0
        inputs = np.append(copula.inputs, len(marginals) + np.searchsorted(group, copula.inputs[inside]))
        return cls(marginals + [marginals[d] for d in group], Copula(inputs, matrix))


class JointStatistics:
    """With the names and shapes that `Expansion` has for independent inputs."""

    def __init__(self, space: InputSpace, copula: Copula, expansion: Expansion, work: float = WORK) -> None:
        self._space, self._copula = space, copula
        # In this unit no square overflows.
        self._unit = np.where(expansion.std > 0, expansion.std, 1)
        self._centre, varying = expansion.mean, expansion.basis.powers[:, :1] > 0
        self._scaled = Expansion(expansion.basis, np.where(varying, expansion.coefficients, 0) / self._unit)
        self._integral = Integral(space, copula, self._scaled, work)
        self._values = self._summary(self._integral.covariances())
        self.mean, self.std = self._centre + self._unit * self._values[0], self._unit * self._values[1]
        self.sobol_first, self.sobol_total = np.split(np.clip(self._values[2:], 0, 1), 2)

    @staticmethod
    def _summary(found: Covariances) -> Array:
        variance = np.maximum(found.covariance.diagonal(), 0)
        parts = np.concatenate([found.first, found.total]).diagonal(axis1=1, axis2=2)
        return np.vstack([found.mean, np.sqrt(variance), parts / np.where(variance > 0, variance, np.nan)])

    @cached_property
    def errors(self) -> tuple[Array, Array]:
        """The quadrature's standard errors: of the mean and std (2 × K), and of the indices (2 × D × K)."""
        count, errors = self._integral.replicates, np.zeros_like(self._values)
        if count > 1:
            each = np.array([self._summary(self._integral.covariances(one)) for one in range(count)])
            errors = _FEW_REPLICATES * np.sqrt(
                np.nan_to_num((each - self._values) ** 2).mean(axis=0) / (count - 1)
            )
        if tabulated := [one for d in self._copula.inputs if not (one := self._space.marginals[d]).is_score]:
            errors += (_STEPPED if any(one.samples for one in tabulated) else _SMOOTH) * (self.std > 0)
        return errors[:2] * self._unit, errors[2:].reshape(2, self._space.dimension, -1)

    def _total(self, members: set[int]) -> Array:
        """Half the variance of the change when the group is drawn again, given the other inputs."""
        basis, group = self._scaled.basis, np.array(sorted(members), int)
        redrawn = np.isin(basis.inputs, group) & (basis.powers > 0)
        variance: Array = np.where(self.std > 0, self._values[1], np.nan) ** 2
        if not (rows := redrawn.any(axis=1)).any():
            return 0 * variance
        copies = np.where(redrawn, basis.dimension + np.searchsorted(group, basis.inputs), basis.inputs)
        inputs, coefficients = np.vstack([basis.inputs[rows], copies[rows]]), self._scaled.coefficients[rows]
        both = IndexSet(basis.dimension + len(group), inputs, np.tile(basis.powers[rows], (2, 1)))
        law = _Doubled.of(self._space.marginals, self._copula, group)
        change = covariances(law, Expansion(both, np.vstack([coefficients, -coefficients])))
        share: Array = np.clip(change.covariance.diagonal() / 2 / variance, 0, 1)
        return share

    def sobol(self, group: Iterable[int], kind: str) -> Array:
        members = set(group)
        if kind not in ("closed", "total"):
            raise ValueError(
                f"kind must be closed or total, not {kind!r}: the variance of correlated inputs does not "
                "split into interactions"
            )
        if len(members) == 1:
            single: Array = (self.sobol_total if kind == "total" else self.sobol_first)[members.pop()]
            return single
        return (
            self._total(members)
            if kind == "total"
            else 1 - self._total({*range(self._space.dimension)} - members)
        )


@lru_cache(maxsize=4)
def _joint(space: InputSpace, copula: Copula, expansion: Expansion) -> JointStatistics:
    return JointStatistics(space, copula, expansion)


def statistics(space: InputSpace, expansion: Expansion) -> Expansion | JointStatistics:
    """What has the expansion's `mean`, `std`, `sobol_first`, `sobol_total` and `sobol` under this law."""
    return _joint(space, space.copula, expansion) if space.copula else expansion
