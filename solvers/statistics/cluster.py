"""The moments of an expansion's terms in one cluster: correlated inputs that are independent of all others.

The terms fall into groups by their factor in the uncorrelated inputs. Those factors are orthonormal, so only
the moments of each group's function of the cluster are needed. If that function is additive (a sum of
functions of one input), Mehler's formula gives them exactly. Otherwise it gives those of an additive
approximation, which serves as a control variate, and quadrature adds the difference.

Shapes are for J groups, m inputs in the cluster, K components and N quadrature points.
"""

import math
from collections.abc import Iterator, Sequence
from functools import cached_property, lru_cache
from typing import NamedTuple

import numpy as np
from scipy import interpolate, sparse

from solvers.arrays import Array, Integers, Mask
from solvers.basis.index_sets import IndexSet
from solvers.inputs.hermite_series import MAX_SCORE, ORDER, SCORES, WEIGHTS, hermite, series
from solvers.inputs.marginals import Map, Marginal
from solvers.statistics import normal_rules
from solvers.statistics.normal_rules import REPLICATES, Rule

_FEWEST_POINTS, _MOST_POINTS = 2**9, 2**14
_BLOCK_VALUES = 2**18
# Regularises the additive approximation, against polynomials that are large only where there is no point.
_RIDGE = 0.02


class Integrals(NamedTuple):
    """The integrals over a cluster. All are linear in the quadrature rule, so replicates can be averaged.

    Attributes:
        means: Each group's mean, J × K.
        squares: Each group's second moments about zero, J × K × K.
        conditional: The Hermite series of group 0's conditional mean given each input, m × orders × K.
        total: The expected covariance given all inputs but one, summed over the groups, m × K × K.
    """

    means: Array
    squares: Array
    conditional: Array
    total: Array


@lru_cache(maxsize=256)
def _from_score(one: Marginal) -> Map:
    """`Marginal.from_score`, interpolated because many quantile functions are slow."""
    if one.is_score or one.is_stepped:
        return one.from_score
    spline = interpolate.PchipInterpolator(SCORES, one.from_score(SCORES))
    return lambda scores: spline(np.clip(scores, -MAX_SCORE, MAX_SCORE))


@lru_cache(maxsize=1024)
def _series(one: Marginal, power: int) -> Array:
    """The Hermite series, in the input's normal score, of its polynomial of this degree."""
    if one.is_score:
        return np.eye(1, ORDER, power - 1).ravel()
    values = one.family(_from_score(one)(SCORES), power)[power]
    # The grid of scores misses a little variance at a histogram's steps, so restore the unit norm.
    return series(values) / (math.sqrt(WEIGHTS @ (values - WEIGHTS @ values) ** 2) if one.is_stepped else 1)


def _conditional_covariance(one: Marginal, power: int, spread: float) -> Map:
    """The covariance of an input's polynomials of degree 1 to `power`, when its score has the std `spread`.

    It is returned as a function, from N means of the score to power × power × N covariances.
    """
    offsets, weights = SCORES[:: 4 if one.is_stepped else 32], WEIGHTS[:: 4 if one.is_stepped else 32]
    if one.is_score:
        rule = normal_rules.gauss_hermite(1, power)
        offsets, weights = rule.points[:, 0], rule.weights
    weights = weights / weights.sum()

    def at(means: Array) -> Array:
        values = one.family(_from_score(one)(means + spread * offsets[:, None]), power)[1:]
        values -= (weights @ values)[:, None]
        covariance: Array = np.einsum("pon,qon->pqn", values * weights[:, None], values)
        return covariance

    if one.is_score:
        return at
    spline = interpolate.CubicSpline(SCORES[::12], at(SCORES[::12]), axis=2)
    # With the points contiguous in memory, sums over them are several times faster.
    return lambda means: np.ascontiguousarray(spline(np.clip(means, -MAX_SCORE, MAX_SCORE)))


class _LabelledSums:
    """The sum of the terms with each label. It maps univariate polynomials to labels × K × N values."""

    def __init__(self, basis: IndexSet, coefficients: Array, labels: Integers, count: int) -> None:
        self.basis, self.shape = basis, (count, coefficients.shape[1])
        terms, components = np.nonzero(coefficients)
        places = labels[terms] * self.shape[1] + components, terms
        shape = math.prod(self.shape), len(basis)
        matrix = sparse.csr_array((coefficients[terms, components], places), shape)
        self.matrix = matrix.toarray() if 16 * matrix.nnz > math.prod(matrix.shape) else matrix

    def __call__(self, polynomials: Array) -> Array:
        values: Array = self.matrix @ self.basis.evaluate(polynomials)
        return values.reshape(*self.shape, -1)


class Cluster:
    """The terms of an expansion that involve one cluster of correlated inputs.

    Args:
        marginals: The marginals of the cluster's m inputs.
        matrix: The correlations of their normal scores, m × m.
        basis: Each term's factors in the cluster, with the inputs numbered from 0 to m − 1.
        coefficients: Terms × K.
        groups: Each term's group. Group 0 is that of the terms with no factor outside the cluster.

    Attributes:
        mixed: Which terms are in several of the cluster's inputs.
        interacting: The inputs of those terms.
        sampled: The groups of those terms, which need quadrature.
        singles: The S terms in one input that additive functions are made of.
        owners: The input of each single.
        series: The Hermite series of each single, S × orders.
        additive: The coefficients of the terms that are not mixed, J × S × K.
    """

    def __init__(
        self,
        marginals: Sequence[Marginal],
        matrix: Array,
        basis: IndexSet,
        coefficients: Array,
        groups: Integers,
    ) -> None:
        self.marginals, self.matrix, self.precision = marginals, matrix, np.linalg.inv(matrix)
        self.basis, self.coefficients, self.groups = basis, coefficients, groups
        self.mixed: Mask = (basis.powers > 0).sum(axis=1) > 1
        self.interacting = np.unique(basis.inputs[self.mixed][basis.powers[self.mixed] > 0])
        self.sampled = np.unique(groups[self.mixed])
        alone = [term for term in basis if len(term) == 1]
        singles = sorted({*alone, *(((int(d), p),) for d in self.interacting for p in (1, 2))})
        self.singles = IndexSet.from_terms(len(matrix), singles)
        self.owners = self.singles.inputs[:, 0]
        self.series = np.array([_series(marginals[d], power) for ((d, power),) in singles])
        self.series = self.series[:, : np.flatnonzero(np.abs(self.series).max(axis=0) > 1e-8)[-1] + 1]
        self.additive = np.zeros((groups.max() + 1, len(singles), coefficients.shape[1]))
        place = {term: row for row, term in enumerate(singles)}
        positions = groups[~self.mixed], [place[term] for term in alone]
        np.add.at(self.additive, positions, coefficients[~self.mixed])

    def _conditional_series(self) -> Iterator[Array]:
        """For each order, the Hermite coefficient of each single's mean given each input, m × S."""
        links, power = self.matrix[:, self.owners], np.ones(1)
        for coefficients in self.series.T:
            power = power * links
            yield power * coefficients

    @cached_property
    def _gram(self) -> Array:
        """The covariances of the singles, S × S, by Mehler's formula."""
        orders = zip(self.series.T, self._conditional_series(), strict=True)
        products = sum(own[:, None] * part[self.owners] for own, part in orders)
        return np.where(self.owners[:, None] == self.owners, np.eye(len(self.owners)), products)

    def _unexplained(self, d: int, coefficients: Array, explained: float) -> Array:
        """The covariance left in input d's singles, given the share `explained` of its score's variance.

        `coefficients` is groups × S × K. The result is K × K, summed over the groups.
        """
        own, orders = coefficients[:, self.owners == d], np.arange(1, self.series.shape[1] + 1)
        rows = self.series[self.owners == d]
        left: Array = (own.mT @ (np.eye(len(rows)) - (rows * explained**orders) @ rows.T) @ own).sum(axis=0)
        return left

    def _rules(self, work: float) -> list[Rule]:
        """The best quadrature that about `work` multiplications allow: an exact rule, or replicates."""
        size, degree = len(self.matrix), max(int(self.basis.degrees.max()), 2)
        cost = len(self.basis) * self.basis.powers.shape[1] * (4 + self.coefficients.shape[1] / 4) + 60 * size
        count = 2 ** int(np.log2(np.clip(work / cost / REPLICATES, _FEWEST_POINTS, _MOST_POINTS)))
        if all(one.is_score for one in self.marginals) and (degree + 1) ** size <= REPLICATES * count:
            return [normal_rules.gauss_hermite(size, degree)]
        if not any(one.is_stepped for one in self.marginals) and normal_rules.grid_size(size) <= 2 * count:
            return list(normal_rules.shifted_grids(size))
        return list(normal_rules.sobol_points((self._axes**2).sum(axis=1), count))

    @cached_property
    def _axes(self) -> Array:
        """The scores' principal axes as rows, times their stds. The longest come first."""
        variances, directions = np.linalg.eigh(self.matrix)
        # An eigenvector's sign is arbitrary. Fix it, so that all machines use the same points.
        directions *= np.where(np.cos(np.arange(len(variances))) @ directions < 0, -1, 1)
        return (directions * np.sqrt(np.maximum(variances, 0))).T[::-1]

    def _blocks(self, rule: Rule) -> Iterator[tuple[Array, Array, Array]]:
        """The rule in blocks: the correlated scores (m × N), the univariate polynomials, and the weights."""
        widest = max(len(self.basis), 8 * len(self.matrix), len(self.sampled) * self.coefficients.shape[1])
        step, power = max(128, _BLOCK_VALUES // widest), max(self.basis.max_power, 2)
        for start in range(0, len(rule.weights), step):
            scores = self._axes.T @ rule.points[start : start + step].T
            rows = [one.family(_from_score(one)(scores[d]), power) for d, one in enumerate(self.marginals)]
            yield scores, np.stack(rows, axis=1), rule.weights[start : start + step]

    @cached_property
    def _interactions(self) -> _LabelledSums:
        """The sum of the mixed terms of each sampled group."""
        labels = np.searchsorted(self.sampled, self.groups[self.mixed])
        return _LabelledSums(self.basis[self.mixed], self.coefficients[self.mixed], labels, len(self.sampled))

    def _additive_part(self, rule: Rule) -> Array:
        """The least-squares fit of the singles to the mixed terms, as sampled groups × S × K coefficients."""
        gram = _RIDGE * np.pad(self._gram, (0, 1))
        right = np.zeros((len(self.sampled), len(gram), self.coefficients.shape[1]))
        for _, polynomials, weights in self._blocks(rule):
            singles = np.vstack([self.singles.evaluate(polynomials), np.ones(len(weights))])
            gram += (singles * weights) @ singles.T
            right += (singles * weights) @ self._interactions(polynomials).mT
        fitted: Array = (np.linalg.pinv(gram, hermitian=True) @ right)[:, :-1]
        return fitted

    @cached_property
    def _by_power(self) -> list[tuple[_LabelledSums, int, Map]]:
        """For each interacting input, the expansion as a series in that input's polynomials.

        Each entry has what multiplies each polynomial in each group, the highest degree, and the polynomials'
        covariance given the other inputs.
        """
        found = []
        for d in self.interacting:
            own = np.where(self.basis.inputs == d, self.basis.powers, 0)
            powers = own.sum(axis=1, dtype=int)
            rows = np.flatnonzero(powers)
            others = IndexSet(len(self.matrix), self.basis.inputs, self.basis.powers - own)[rows]
            present, groups = np.unique(self.groups[rows], return_inverse=True)
            top = int(powers.max())
            labels = groups * top + powers[rows] - 1
            factors = _LabelledSums(others, self.coefficients[rows], labels, len(present) * top)
            spread = float(self.precision[d, d]) ** -0.5
            found.append((factors, top, _conditional_covariance(self.marginals[int(d)], top, spread)))
        return found

    def _add_quadrature(self, integrals: Integrals, rule: Rule, fitted: Array) -> None:
        """Add to `integrals`, in place, what the additive approximation leaves out.

        `fitted` is the additive part of the mixed terms, which `integrals` already includes.
        """
        control = self.additive[self.sampled] + fitted
        for scores, polynomials, weights in self._blocks(rule):
            singles = self.singles.evaluate(polynomials)
            rest = self._interactions(polynomials) - fitted.mT @ singles
            weighted = rest * weights
            cross = (control.mT @ singles + rest / 2) @ weighted.mT
            integrals.means[self.sampled] += weighted.sum(axis=2)
            integrals.squares[self.sampled] += cross + cross.mT
            if self.sampled[0] == 0:
                integrals.conditional[:, : rule.order] += (
                    hermite(scores, rule.order) @ weighted[0].T
                ).swapaxes(0, 1)
            means = scores - self.precision @ scores / self.precision.diagonal()[:, None]
            for d, (factors, top, covariance) in zip(self.interacting, self._by_power, strict=True):
                values = factors(polynomials).reshape(-1, top, *rest.shape[1:])
                spread = np.einsum("pqn,jqkn->jpkn", covariance(means[d]) * weights, values)
                integrals.total[d] += (values @ spread.mT).sum(axis=(0, 1))

    def integrate(self, work: float) -> tuple[list[Integrals], Array]:
        """Integrate over the cluster, with about `work` multiplications.

        Returns:
            The integrals from each replicate of the rule, and the covariance of group 0's conditional means
            that lies beyond the last order of their Hermite series, m × K × K.
        """
        rules = self._rules(work) if self.mixed.any() else []
        control = self.additive.copy()
        if rules:
            control[self.sampled] += (fitted := self._additive_part(rules[0]))
        conditional = np.stack([part @ control[0] for part in self._conditional_series()], axis=1)
        missing_orders = max(rules[0].order - conditional.shape[1], 0) if rules else 0
        conditional = np.pad(conditional, ((0, 0), (0, missing_orders), (0, 0)))
        inputs = range(len(self.matrix))
        total = np.array([self._unexplained(d, self.additive, 1 - 1 / self.precision[d, d]) for d in inputs])
        total[self.interacting] = 0
        exact = Integrals(np.zeros_like(control[:, 0]), control.mT @ self._gram @ control, conditional, total)
        replicates = [Integrals(*map(np.copy, exact)) for _ in rules]
        for integrals, rule in zip(replicates, rules, strict=True):
            self._add_quadrature(integrals, rule, fitted)
        return replicates or [exact], np.array([self._unexplained(d, control[:1], 1) for d in inputs])
