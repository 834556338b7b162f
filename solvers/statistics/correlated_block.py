"""The moments of the terms in one cluster: correlated inputs that are independent of all the others.

The terms fall into groups by their factor in uncorrelated inputs, and these factors are orthonormal. So all
that is needed are the moments of each group's function of the cluster. Where that is a sum over the inputs,
Mehler's formula gives them. Otherwise it gives those of a close sum, and quadrature adds the difference.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property, lru_cache
from typing import NamedTuple

import numpy as np
from scipy import interpolate, sparse

from solvers.arrays import Array, Integers, Mask
from solvers.basis.index_sets import IndexSet
from solvers.inputs.hermite_series import ORDER, REACH, SCORES, WEIGHTS, hermite, series
from solvers.inputs.marginals import Map, Marginal
from solvers.statistics.normal_rules import (
    REPLICATES,
    Rule,
    gauss_hermite,
    grid_size,
    shifted_grids,
    sobol_points,
)

_FEWEST_POINTS, _MOST_POINTS = 2**9, 2**14
_BLOCK_VALUES = 2**18
# Keeps the close sum from following polynomials that are large only where there is no point.
_RESTRAINT = 0.02


class Sums(NamedTuple):
    """For J groups, m inputs and K components. All are linear in the rule, so replicates can be averaged."""

    means: Array
    """J × K."""
    squares: Array
    """J × K × K, about zero."""
    given: Array
    """m × orders × K: the Hermite series of the first group's mean, given one input."""
    total: Array
    """m × K × K: the mean covariance given all other inputs, summed over the groups."""


@lru_cache(maxsize=256)
def _from_score(one: Marginal) -> Map:
    """Tabulated, because many quantile functions are slow."""
    if one.is_score or one.samples:
        return one.from_score
    table = interpolate.PchipInterpolator(SCORES, one.from_score(SCORES))
    return lambda scores: table(np.clip(scores, -REACH, REACH))


@lru_cache(maxsize=1024)
def _series(one: Marginal, power: int) -> Array:
    """Of the input's polynomial of that degree."""
    if one.is_score:
        return np.eye(1, ORDER, power - 1).ravel()
    values = one.family(_from_score(one)(SCORES), power)[power]
    # The grid of scores is a little off at the steps of a measured law.
    return series(values) / (math.sqrt(WEIGHTS @ (values - WEIGHTS @ values) ** 2) if one.samples else 1)


def _conditional_covariance(one: Marginal, power: int, spread: float) -> Callable[[Array], Array]:
    """Of the input's polynomials, power × power × N, where its score has this std about each of N means."""
    offsets, weights = SCORES[:: 4 if one.samples else 32], WEIGHTS[:: 4 if one.samples else 32]
    if one.is_score:
        rule = gauss_hermite(1, power)
        offsets, weights = rule.points[:, 0], rule.weights
    weights = weights / weights.sum()

    def at(means: Array) -> Array:
        values = one.family(_from_score(one)(means + spread * offsets[:, None]), power)[1:]
        values -= (weights @ values)[:, None]
        covariance: Array = np.einsum("pon,qon->pqn", values * weights[:, None], values)
        return covariance

    if one.is_score:
        return at
    table = interpolate.CubicSpline(SCORES[::12], at(SCORES[::12]), axis=2)
    # With the points lying together, the sums over them are several times faster.
    return lambda means: np.ascontiguousarray(table(np.clip(means, -REACH, REACH)))


class _Combination:
    """Sums of terms by a label: from a table of polynomials to labels × K × N values."""

    def __init__(self, basis: IndexSet, coefficients: Array, labels: Integers, count: int) -> None:
        self.basis, self.shape = basis, (count, coefficients.shape[1])
        terms, components = np.nonzero(coefficients)
        places = labels[terms] * self.shape[1] + components, terms
        matrix = sparse.csr_array(
            (coefficients[terms, components], places), (math.prod(self.shape), len(basis))
        )
        self.matrix = matrix.toarray() if 16 * matrix.nnz > math.prod(matrix.shape) else matrix

    def __call__(self, table: Array) -> Array:
        values: Array = self.matrix @ self.basis.evaluate(table)
        return values.reshape(*self.shape, -1)


class Cluster:
    """`basis` has each term's factor in the cluster. Group 0 is that of the terms with no other factor."""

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
        """The terms in several of the cluster's inputs."""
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
        np.add.at(
            self.additive, (groups[~self.mixed], [place[term] for term in alone]), coefficients[~self.mixed]
        )

    def _through(self) -> Iterator[Array]:
        """For each order, m × singles: that coefficient of a polynomial's mean, given one input."""
        links, power = self.matrix[:, self.owners], np.ones(1)
        for coefficients in self.series.T:
            power = power * links
            yield power * coefficients

    @cached_property
    def _gram(self) -> Array:
        products = sum(
            own[:, None] * part[self.owners] for own, part in zip(self.series.T, self._through(), strict=True)
        )
        return np.where(self.owners[:, None] == self.owners, np.eye(len(self.owners)), products)

    def _unexplained(self, d: int, coefficients: Array, explained: float) -> Array:
        """What is left of the covariance of input d's own terms, when that share of its score is known."""
        own, orders = coefficients[:, self.owners == d], np.arange(1, self.series.shape[1] + 1)
        rows = self.series[self.owners == d]
        left: Array = (own.mT @ (np.eye(len(rows)) - (rows * explained**orders) @ rows.T) @ own).sum(axis=0)
        return left

    def _rules(self, work: float) -> list[Rule]:
        size, degree = len(self.matrix), max(int(self.basis.degrees.max()), 2)
        cost = len(self.basis) * self.basis.powers.shape[1] * (4 + self.coefficients.shape[1] / 4) + 60 * size
        count = 2 ** int(np.log2(np.clip(work / cost / REPLICATES, _FEWEST_POINTS, _MOST_POINTS)))
        if all(one.is_score for one in self.marginals) and (degree + 1) ** size <= REPLICATES * count:
            return [gauss_hermite(size, degree)]
        if not any(one.samples for one in self.marginals) and grid_size(size) <= 2 * count:
            return list(shifted_grids(size))
        return list(sobol_points((self._axes**2).sum(axis=1), count))

    @cached_property
    def _axes(self) -> Array:
        """Principal ones, the longest first, where Sobol points are best."""
        variances, directions = np.linalg.eigh(self.matrix)
        directions *= np.where(np.cos(np.arange(len(variances))) @ directions < 0, -1, 1)
        axes: Array = (directions * np.sqrt(np.maximum(variances, 0))).T[::-1]
        return axes

    def _blocks(self, rule: Rule) -> Iterator[tuple[Array, Array, Array]]:
        """The scores (m × N), the table of polynomials, and the weights."""
        widest = max(len(self.basis), 8 * len(self.matrix), len(self.sampled) * self.coefficients.shape[1])
        for points, weights in rule.blocks(max(128, _BLOCK_VALUES // widest)):
            scores, power = self._axes.T @ points.T, max(self.basis.max_power, 2)
            rows = [
                one.family(_from_score(one)(row), power)
                for one, row in zip(self.marginals, scores, strict=True)
            ]
            yield scores, np.stack(rows, axis=1), weights

    @cached_property
    def _interactions(self) -> _Combination:
        labels = np.searchsorted(self.sampled, self.groups[self.mixed])
        return _Combination(self.basis[self.mixed], self.coefficients[self.mixed], labels, len(self.sampled))

    def _additive_part(self, rule: Rule) -> Array:
        """Of the interactions, by least squares: groups × singles × K."""
        gram = _RESTRAINT * np.pad(self._gram, (0, 1))
        right = np.zeros((len(self.sampled), len(gram), self.coefficients.shape[1]))
        for _, table, weights in self._blocks(rule):
            singles = np.vstack([self.singles.evaluate(table), np.ones(len(weights))])
            gram += (singles * weights) @ singles.T
            right += (singles * weights) @ self._interactions(table).mT
        fitted: Array = (np.linalg.pinv(gram, hermitian=True) @ right)[:, :-1]
        return fitted

    @cached_property
    def _by_power(self) -> list[tuple[_Combination, int, Callable[[Array], Array]]]:
        """For each input that interacts, what multiplies each of its polynomials in each group."""
        found = []
        for d in self.interacting:
            own = np.where(self.basis.inputs == d, self.basis.powers, 0)
            powers = own.sum(axis=1, dtype=int)
            rows = np.flatnonzero(powers)
            others = IndexSet(len(self.matrix), self.basis.inputs, self.basis.powers - own)[rows]
            present, groups = np.unique(self.groups[rows], return_inverse=True)
            top = int(powers.max())
            factors = _Combination(
                others, self.coefficients[rows], groups * top + powers[rows] - 1, len(present) * top
            )
            spread = float(self.precision[d, d]) ** -0.5
            found.append((factors, top, _conditional_covariance(self.marginals[int(d)], top, spread)))
        return found

    def _add_quadrature(self, sums: Sums, rule: Rule, moved: Array) -> None:
        """`moved` is the part of the interactions that `sums` has already."""
        close = self.additive[self.sampled] + moved
        for scores, table, weights in self._blocks(rule):
            singles = self.singles.evaluate(table)
            rest = self._interactions(table) - moved.mT @ singles
            weighted = rest * weights
            cross = (close.mT @ singles + rest / 2) @ weighted.mT
            sums.means[self.sampled] += weighted.sum(axis=2)
            sums.squares[self.sampled] += cross + cross.mT
            if self.sampled[0] == 0:
                sums.given[:, : rule.order] += (hermite(scores, rule.order) @ weighted[0].T).swapaxes(0, 1)
            means = scores - self.precision @ scores / self.precision.diagonal()[:, None]
            for d, (factors, top, covariance) in zip(self.interacting, self._by_power, strict=True):
                values = factors(table).reshape(-1, top, *rest.shape[1:])
                spread = np.einsum("pqn,jqkn->jpkn", covariance(means[d]) * weights, values)
                sums.total[d] += (values @ spread.mT).sum(axis=(0, 1))

    def integrate(self, work: float) -> tuple[list[Sums], Array]:
        """The replicates, and the covariance of the first group's mean that `given` is too short for."""
        rules, close = self._rules(work) if self.mixed.any() else [], self.additive.copy()
        if rules:
            close[self.sampled] += (moved := self._additive_part(rules[0]))
        given = np.stack([part @ close[0] for part in self._through()], axis=1)
        given = np.pad(given, ((0, 0), (0, max(rules[0].order - given.shape[1], 0) if rules else 0), (0, 0)))
        inputs = range(len(self.matrix))
        total = np.array([self._unexplained(d, self.additive, 1 - 1 / self.precision[d, d]) for d in inputs])
        total[self.interacting] = 0
        exact = Sums(np.zeros_like(close[:, 0]), close.mT @ self._gram @ close, given, total)
        replicates = [Sums(*map(np.copy, exact)) for _ in rules]
        for sums, rule in zip(replicates, rules, strict=True):
            self._add_quadrature(sums, rule, moved)
        return replicates or [exact], np.array([self._unexplained(d, close[:1], 1) for d in inputs])
