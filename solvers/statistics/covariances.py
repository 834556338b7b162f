"""The means and covariances of an expansion's components, and each input's part in those covariances.

With independent inputs they follow from the coefficients. Correlated inputs fall into clusters that are
independent of each other, and `cluster` integrates over each.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from solvers.arrays import Array, Integers
from solvers.basis.expansion import Expansion
from solvers.basis.index_sets import IndexSet, Term
from solvers.inputs.copula import Copula
from solvers.inputs.marginals import Marginal
from solvers.inputs.space import InputSpace

WORK = 6e8
"""The default budget of the quadrature over correlated inputs, in multiplications."""


@dataclass(frozen=True)
class Covariances:
    """The second moments of an output Y with K components.

    A weighted sum of the components has the variance wᵀ·covariance·w, and likewise for `first` and `total`.

    Attributes:
        mean: E[Y], K values.
        covariance: Cov[Y], K × K.
        first: Cov[E[Y | Xᵢ]] for each input i, D × K × K. It gives the first-order indices.
        total: E[Cov[Y | all inputs but Xᵢ]], D × K × K. It gives the total indices.
    """

    mean: Array
    covariance: Array
    first: Array
    total: Array


def _independent(expansion: Expansion) -> Covariances:
    """The covariances for independent inputs, under which the terms are orthonormal."""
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
    """Each cluster's inputs, and the rows of the terms in them. Correlations and shared terms link inputs.

    `parts` holds each term's factors in the correlated inputs.
    """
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
    """The integrals that give an expansion's `Covariances` when inputs are correlated.

    Each term is split into its *part* in the correlated inputs and the *rest*. Terms with the same rest form
    a group. The rests are orthonormal, so only each group's function of the correlated inputs is integrated.

    Args:
        marginals: The marginals of all the inputs.
        copula: Their copula.
        expansion: The expansion.
        work: About how many multiplications the quadrature may take.

    Attributes:
        replicates: The number of independent estimates. It is 1 if no rule is randomised.
    """

    def __init__(
        self, marginals: Sequence[Marginal], copula: Copula, expansion: Expansion, work: float = WORK
    ) -> None:
        from solvers.statistics.cluster import Cluster

        correlated, terms = set(copula.inputs.tolist()), list(expansion.basis)
        parts = [tuple(factor for factor in term if factor[0] in correlated) for term in terms]
        rests = [tuple(factor for factor in term if factor[0] not in correlated) for term in terms]
        group_of: dict[Term, int] = {(): 0}
        groups = np.array([group_of.setdefault(rest, len(group_of)) for rest in rests])
        self._rests = IndexSet.from_terms(len(marginals), group_of)
        self._uncorrelated = np.zeros((len(group_of), expansion.coefficients.shape[1]))
        uncorrelated = [not part for part in parts]
        np.add.at(self._uncorrelated, groups[uncorrelated], expansion.coefficients[uncorrelated])
        self._clusters = []
        for inputs, rows in _clusters(copula, parts):
            place = {d: row for row, d in enumerate(inputs.tolist())}
            renumbered = (tuple((place[d], p) for d, p in parts[row]) for row in rows)
            basis = IndexSet.from_terms(len(inputs), renumbered)
            present, local = np.unique(np.append(0, groups[rows]), return_inverse=True)
            own = [marginals[d] for d in inputs]
            cluster = Cluster(own, copula.among(inputs), basis, expansion.coefficients[rows], local[1:])
            share = max(len(rows) / len(terms), 0.1)
            self._clusters.append((inputs, present, *cluster.integrate(work * share)))
        self.replicates = max([1, *(len(sums) for _, _, sums, _ in self._clusters)])

    def covariances(self, replicate: int | None = None) -> Covariances:
        """The estimate from one replicate or, by default, from all of them."""
        averaged, found = self._uncorrelated.copy(), []
        for inputs, groups, replicates, truncated in self._clusters:
            chosen = replicates if replicate is None else [replicates[replicate % len(replicates)]]
            means, squares, given, total = (np.mean(values, axis=0) for values in zip(*chosen, strict=True))
            averaged[groups] += means
            spreads = squares - means[:, :, None] * means[:, None]
            found.append((inputs, self._rests[groups], spreads, given.mT @ given + truncated, total))
        # Averaged over the correlated inputs, it is an expansion in independent ones.
        whole = _independent(Expansion(self._rests, averaged))
        for inputs, rests, spreads, first, total in found:
            whole.covariance[:] += spreads.sum(axis=0)
            whole.first[inputs], whole.total[inputs] = first, total
            np.add.at(whole.total, rests.inputs[rests.powers > 0], spreads[rests.powers.nonzero()[0]])
        return whole


def covariances(space: InputSpace, expansion: Expansion, work: float = WORK) -> Covariances:
    """The `Covariances` of an expansion. Correlated inputs take about `work` multiplications."""
    if not space.copula:
        return _independent(expansion)
    return Integral(space.marginals, space.copula, expansion, work).covariances()
