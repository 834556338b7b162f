"""The moments of an expansion's components, and each input's part in their covariance."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from solvers.arrays import Array, Integers
from solvers.basis.expansion import Expansion
from solvers.basis.index_sets import IndexSet, Term
from solvers.inputs.copula import Copula
from solvers.inputs.marginals import Marginal

WORK = 6e8
"""About how many multiplications a cluster's quadrature may take."""


class Law(Protocol):
    marginals: list[Marginal]
    copula: Copula | None


@dataclass(frozen=True)
class Covariances:
    """For K components. A sum of them with weights w has the variance wᵀ·covariance·w."""

    mean: Array
    covariance: Array
    first: Array
    """D × K × K: the covariance of the components' means, given one input."""
    total: Array
    """D × K × K: their mean covariance, given all the other inputs."""


def _orthonormal(expansion: Expansion) -> Covariances:
    basis, coefficients = expansion.basis, expansion.coefficients
    involved = basis.powers > 0
    varying, alone = coefficients[involved[:, 0]], involved.sum(axis=1) == 1
    first, total = np.zeros((2, basis.dimension, coefficients.shape[1], coefficients.shape[1]))
    order = np.argsort(basis.inputs[involved], kind="stable")
    used, starts = np.unique(basis.inputs[involved][order], return_index=True)
    for d, terms in zip(used, np.split(involved.nonzero()[0][order], starts[1:]), strict=False):
        own, touched = coefficients[terms[alone[terms]]], coefficients[terms]
        first[d], total[d] = own.T @ own, touched.T @ touched
    return Covariances(expansion.mean, varying.T @ varying, first, total)


def _clusters(copula: Copula, parts: Sequence[Term]) -> Iterator[tuple[Integers, Integers]]:
    """The inputs that correlations or terms link, and the rows of the terms in them."""
    from scipy.sparse.csgraph import connected_components

    place = {d: row for row, d in enumerate(copula.inputs.tolist())}
    links = copula.matrix != 0
    for part in parts:
        for d, _ in part[1:]:
            links[place[part[0][0]], place[d]] = True
    labels = connected_components(links, directed=False)[1]
    of_terms = np.array([labels[place[part[0][0]]] if part else -1 for part in parts])
    for label in np.unique(of_terms[of_terms >= 0]):
        yield copula.inputs[labels == label], np.flatnonzero(of_terms == label)


class Integral:
    """An expansion's moments under a joint law. Where they take a random rule, it has replicates."""

    def __init__(self, law: Law, copula: Copula, expansion: Expansion, work: float = WORK) -> None:
        from solvers.statistics.correlated_block import Cluster

        correlated, terms = set(copula.inputs.tolist()), list(expansion.basis)
        parts = [tuple(factor for factor in term if factor[0] in correlated) for term in terms]
        rests: dict[Term, int] = {(): 0}
        groups = np.array(
            [
                rests.setdefault(tuple(one for one in term if one[0] not in correlated), len(rests))
                for term in terms
            ]
        )
        self._rests = IndexSet.from_terms(len(law.marginals), rests)
        self._plain = np.zeros((len(rests), expansion.coefficients.shape[1]))
        plain = [not part for part in parts]
        np.add.at(self._plain, groups[plain], expansion.coefficients[plain])
        self._clusters = []
        for inputs, rows in _clusters(copula, parts):
            place = {d: row for row, d in enumerate(inputs.tolist())}
            basis = IndexSet.from_terms(
                len(inputs), (tuple((place[d], p) for d, p in parts[row]) for row in rows)
            )
            present, local = np.unique(np.append(0, groups[rows]), return_inverse=True)
            marginals = [law.marginals[d] for d in inputs]
            cluster = Cluster(marginals, copula.among(inputs), basis, expansion.coefficients[rows], local[1:])
            self._clusters.append(
                (inputs, present, *cluster.integrate(work * max(len(rows) / len(terms), 0.1)))
            )
        self.replicates = max([1, *(len(sums) for _, _, sums, _ in self._clusters)])

    def covariances(self, replicate: int | None = None) -> Covariances:
        """From one replicate, or from all."""
        averaged, found = self._plain.copy(), []
        for inputs, groups, replicates, beyond in self._clusters:
            chosen = replicates if replicate is None else [replicates[replicate % len(replicates)]]
            means, squares, given, total = (np.mean(values, axis=0) for values in zip(*chosen, strict=True))
            averaged[groups] += means
            spreads = squares - means[:, :, None] * means[:, None]
            found.append((inputs, self._rests[groups], spreads, given.mT @ given + beyond, total))
        # Averaged over the correlated inputs, it is an expansion in independent ones.
        whole = _orthonormal(Expansion(self._rests, averaged))
        for inputs, rests, spreads, first, total in found:
            whole.covariance[:] += spreads.sum(axis=0)
            whole.first[inputs], whole.total[inputs] = first, total
            np.add.at(whole.total, rests.inputs[rests.powers > 0], spreads[rests.powers.nonzero()[0]])
        return whole


def covariances(law: Law, expansion: Expansion, work: float = WORK) -> Covariances:
    return Integral(law, law.copula, expansion, work).covariances() if law.copula else _orthonormal(expansion)
