"""Weighted least squares of a surrogate on quadrature points, with terms that are chosen as it goes."""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import lapack

from solvers.arrays import Array, Integers
from solvers.basis.expansion import Expansion
from solvers.basis.index_sets import IndexSet
from solvers.basis.side_by_side import side_by_side
from solvers.inputs.space import InputSpace
from solvers.methods.auto.ensemble import Ensemble
from solvers.methods.auto.newton import cholesky
from solvers.methods.auto.quadrature import Quadrature, quadrature, weighted_terms
from solvers.methods.auto.settings import PROJECTION
from solvers.statistics.covariances import WORK, covariances

_MOST_POINTS = 16384
_DAMPED_ITERATIONS = 6
_HIGHEST_JOINT_POWER = 12
# A term of which less than this share is new is a combination of those present.
_DISTINCT = 1e-9
_SHORTLIST = 400
# A step may be this many times larger under the inputs' distribution than on the points.
_UNSEEN_RATIO = 1.5
# A step may divide the error by this much. Short steps keep their unseen part small beside the error left.
_LONGEST_STEP = 50


@dataclass(frozen=True)
class Terms:
    """The state of a regression with P terms on N points. Values are times the root of each point's weight.

    Attributes:
        rows: The multi-indices, P × D.
        values: The terms at the points, P × N.
        guarded: The terms at the guard points, if there are any.
        factor: The Cholesky factor of `gram` plus a little of the true Gram matrix.
    """

    rows: Integers
    values: Array
    guarded: Array
    gram: Array
    factor: Array
    coefficients: Array
    residual: Array

    @property
    def error(self) -> float:
        """The mean squared error on the points."""
        return float(self.residual @ self.residual)


class Regression:
    """A regression that grows by a batch of terms at a time, for terms that are orthonormal."""

    most_points = _MOST_POINTS

    def __init__(self, space: InputSpace, ensemble: Ensemble, count: int, shares: Array) -> None:
        self.space, self.count, self.rule = space, count, quadrature(space, count, shares)
        self.target = ensemble(self.rule.points) * np.sqrt(self.rule.weights)
        self.most_terms = max(count // PROJECTION.points_per_term, 2 * space.dimension)
        rows, none = np.empty((0, space.dimension), np.int8), np.empty((0, 0))
        self.terms = Terms(rows, np.empty((0, count)), none, none, none, np.empty(0), self.target)

    def _evaluate(self, rows: Integers) -> Array:
        return weighted_terms(self.space, IndexSet.from_dense(rows), self.rule)

    def _factor(self, rows: Integers, gram: Array) -> tuple[Array, Array]:
        """`Terms.guarded` and `Terms.factor`."""
        return np.empty((0, 0)), cholesky(gram, PROJECTION.guard_weight)

    def with_terms(self, rows: Integers, values: Array | None = None, start: Array | float = 0.0) -> Terms:
        """The least-squares fit with these terms added, by iterated Tikhonov regularisation from `start`.

        A combination of terms that is large only where there is no point moves little. Fitting it freely
        would make the expansion wild there.
        """
        old, values = self.terms, self._evaluate(rows) if values is None else values
        cross = values @ old.values.T
        gram = np.block([[old.gram, cross.T], [cross, values @ values.T]])
        coefficients = np.append(old.coefficients, np.zeros(len(rows)) + start)
        rows, values = np.vstack([old.rows, rows]), np.vstack([old.values, values])
        (guarded, factor), right = self._factor(rows, gram), values @ self.target
        for _ in range(_DAMPED_ITERATIONS):
            coefficients = coefficients + lapack.dpotrs(factor, right - gram @ coefficients, lower=1)[0]
        return Terms(rows, values, guarded, gram, factor, coefficients, self.target - coefficients @ values)

    def extend(self, candidates: Integers, room: int, tolerance: float) -> int:
        """Add up to `room` of the candidates that help reach the tolerance, and say how many would."""
        values, error = self._evaluate(candidates), self.terms.error
        norms = np.einsum("ij,ij->i", values, values)
        gains = (values @ self.terms.residual) ** 2 / (norms + 1e-300)
        order = np.argsort(-gains, kind="stable")
        order = order[gains[order] > PROJECTION.least_gain * error / self.count]
        needed = int(np.searchsorted(np.cumsum(gains[order]), error - tolerance / 2)) + 1
        if len(chosen := order[: min(room, needed)]):
            self.terms = self.with_terms(candidates[chosen], values[chosen])
        return min(len(order), needed)


def _mean_square(space: InputSpace, expansion: Expansion, work: float = WORK) -> float:
    found = covariances(space, expansion, work)
    return float(found.covariance.item() + found.mean.item() ** 2)


def unseen_change(space: InputSpace, before: Expansion, after: Expansion, rule: Quadrature) -> float:
    """How much more two expansions differ, in mean square, under the inputs' distribution than on a rule."""
    both = side_by_side([before, after])
    change = Expansion(both.basis, np.diff(both.coefficients))
    seen = float(rule.weights @ change.evaluate(space, rule.points)[:, 0] ** 2)
    return max(_mean_square(space, change) - _UNSEEN_RATIO * seen, 0)


class ObliqueRegression(Regression):
    """For terms that are far from orthogonal on the points. Guard points tell their true Gram matrix."""

    most_points = _MOST_POINTS // 2

    def __init__(self, space: InputSpace, ensemble: Ensemble, count: int, shares: Array) -> None:
        super().__init__(space, ensemble, count, shares)
        self.guard = quadrature(space, count // 2, shares, guard=True)
        # Correlated inputs go far out together, where their powers add up.
        correlated: list[int] = space.copula.inputs.tolist() if space.copula else []
        self.tailed = [d for d in correlated if np.isinf(space.marginals[d].support).any()]

    def _guarded(self, rows: Integers) -> Array:
        return weighted_terms(self.space, IndexSet.from_dense(rows), self.guard)

    def _factor(self, rows: Integers, gram: Array) -> tuple[Array, Array]:
        guarded = self._guarded(rows)
        both = gram + PROJECTION.guard_weight * guarded @ guarded.T
        sizes = np.sqrt(both.diagonal())
        return guarded, sizes[:, None] * cholesky(both / sizes / sizes[:, None], _DISTINCT)

    def extend(self, candidates: Integers, room: int, tolerance: float) -> int:
        """One at a time, each by what is new in it. A term may be needed only to cancel part of another."""
        candidates = candidates[candidates[:, self.tailed].sum(axis=1) <= _HIGHEST_JOINT_POWER]
        if not len(candidates):
            return 0
        old, weight = self.terms, PROJECTION.guard_weight
        values, guarded = self._evaluate(candidates), self._guarded(candidates)
        sizes = np.einsum("ij,ij->i", values, values) + weight * np.einsum("ij,ij->i", guarded, guarded)
        known = lapack.dtrtrs(old.factor, old.values @ values.T + weight * old.guarded @ guarded.T, lower=1)[
            0
        ]
        new = sizes * (1 + _DISTINCT) - np.einsum("ij,ij->j", known, known)
        unfitted = lapack.dtrtrs(old.factor, old.values @ old.residual, lower=1)[0]
        products, error = values @ old.residual - unfitted @ known, old.error
        shortlist = np.argsort(-(products**2) / new, kind="stable")[: _SHORTLIST + self.space.dimension]
        values, guarded, known = values[shortlist], guarded[shortlist], known[:, shortlist]
        left = values @ values.T + weight * guarded @ guarded.T - known.T @ known
        left[np.diag_indices_from(left)], products = new[shortlist], products[shortlist]
        floor, chosen = _DISTINCT * sizes[shortlist], list[int]()
        while error > max(tolerance / 2, old.error / _LONGEST_STEP) and len(chosen) <= room:
            gains = products**2 / np.maximum(left.diagonal(), floor)
            gains[chosen] = 0
            if gains[best := int(gains.argmax())] <= PROJECTION.least_gain * error / self.count:
                break
            chosen.append(best)
            step = left[best] / max(left[best, best], floor[best])
            error, products = error - gains[best], products - products[best] * step
            left -= np.outer(step, left[best])
        taken = chosen[:room]
        while taken and not self._add_if_seen(candidates[shortlist[taken]], values[taken]):
            taken = taken[: len(taken) // 2]
        # Terms that the points cannot determine call for more points, as a lack of room does.
        return len(chosen) if 4 * len(taken) >= len(chosen[:room]) else room + 1

    def _add_if_seen(self, rows: Integers, values: Array) -> bool:
        """Add terms if the change is about as small under the inputs' distribution as on the points."""
        old, new = self.terms, self.with_terms(rows, values)
        change = new.coefficients - np.pad(old.coefficients, (0, len(rows)))
        size = _mean_square(self.space, Expansion(IndexSet.from_dense(new.rows), change[:, None]), WORK / 6)
        self.terms = old if size > _UNSEEN_RATIO * (old.error - new.error) else new
        return self.terms is new
