"""Least squares of a surrogate on a cloud, with terms that are chosen as it goes."""

import numpy as np
from scipy.linalg import lapack

from solvers.arrays import Array, Integers
from solvers.basis.expansion import Expansion
from solvers.basis.index_sets import IndexSet
from solvers.basis.side_by_side import side_by_side
from solvers.inputs.space import InputSpace
from solvers.methods.auto.cloud import Cloud, cloud, guard_cloud, weighted_terms
from solvers.methods.auto.ensemble import Ensemble
from solvers.methods.auto.evidence import cholesky
from solvers.statistics.covariances import WORK, covariances

_MOST_POINTS, _POINTS_PER_TERM = 16384, 8
SEEN, _REPEATS = 0.05, 6
_HIGHEST_JOINT_POWER = 12
# A term of which less than this share is new is one of those present.
_DISTINCT = 1e-9
_SHORTLIST = 400
# A step may be this much larger than the cloud sees. Short steps keep that small beside the error left.
_TAME, _LONGEST_STEP = 1.5, 50


def _restrained(factor: Array, gram: Array, right: Array, before: Array) -> Array:
    """Least squares, except that a combination of terms which the cloud hardly sees moves little.

    That is a polynomial that is large only where there is no point, and fitting it freely would make the
    expansion wild there. `factor` is that of the cloud's Gram matrix plus a little of the true one.
    """
    coefficients = before
    for _ in range(_REPEATS):
        coefficients = coefficients + lapack.dpotrs(factor, right - gram @ coefficients, lower=1)[0]
    return coefficients


class Regression:
    """Weighted least squares on a cloud, which grows by a batch of terms at a time."""

    most_points = _MOST_POINTS

    def __init__(self, space: InputSpace, ensemble: Ensemble, count: int, shares: Array) -> None:
        points = cloud(space, count, shares)
        self.space, self.z, self.root = space, points.z, np.sqrt(points.weights)
        self.residual = self.target = ensemble(points.z) * self.root
        self.most_terms = max(count // _POINTS_PER_TERM, 2 * space.dimension)
        self.rows: Integers = np.empty((0, space.dimension), np.int8)
        self.values, self.gram, self.coefficients = np.empty((0, count)), np.empty((0, 0)), np.empty(0)

    def _evaluate(self, rows: Integers) -> Array:
        return weighted_terms(self.space, IndexSet.from_dense(rows), self.z, self.root)

    def _factor(self) -> Array:
        return cholesky(self.gram, SEEN)

    def add(self, rows: Integers, values: Array | None = None, start: Array | float = 0.0) -> None:
        values = self._evaluate(rows) if values is None else values
        cross = values @ self.values.T
        self.gram = np.block([[self.gram, cross.T], [cross, values @ values.T]])
        self.rows, self.values = np.vstack([self.rows, rows]), np.vstack([self.values, values])
        before, self.factor = np.append(self.coefficients, np.zeros(len(rows)) + start), self._factor()
        self.coefficients = _restrained(self.factor, self.gram, self.values @ self.target, before)
        self.residual = self.target - self.coefficients @ self.values

    @property
    def error(self) -> float:
        return float(self.residual @ self.residual)

    def extend(self, candidates: Integers, room: int, tolerance: float) -> int:
        """Add the candidates that stand out from the noise of the cloud, and say how many there were."""
        values = self._evaluate(candidates)
        norms = np.einsum("ij,ij->i", values, values)
        # A term whose norm the cloud gets wrong would get its coefficient wrong too.
        gains = (values @ self.residual) ** 2 / (norms + 1e-300) * (np.abs(norms - 1) < 0.6)
        order = np.argsort(-gains, kind="stable")
        order = order[gains[order] > 4 * self.error / len(self.z)]
        needed = int(np.searchsorted(np.cumsum(gains[order]), self.error - tolerance / 2)) + 1
        if len(chosen := order[: min(room, needed)]):
            self.add(candidates[chosen], values[chosen])
        return min(len(order), needed)


def _mean_square(space: InputSpace, expansion: Expansion, work: float = WORK) -> float:
    found = covariances(space, expansion, work)
    return float(found.covariance.item() + found.mean.item() ** 2)


def unseen(space: InputSpace, before: Expansion, after: Expansion, points: Cloud) -> float:
    """How much more two expansions differ under the inputs' law than on a cloud."""
    both = side_by_side([before, after])
    change = Expansion(both.basis, np.diff(both.coefficients))
    seen = float(points.weights @ change.evaluate(space, points.z)[:, 0] ** 2)
    return max(_mean_square(space, change) - _TAME * seen, 0)


class ObliqueRegression(Regression):
    """For terms that are far from orthogonal on the cloud. A wider cloud tells their true Gram matrix."""

    most_points = _MOST_POINTS // 2

    def __init__(self, space: InputSpace, ensemble: Ensemble, count: int, shares: Array) -> None:
        super().__init__(space, ensemble, count, shares)
        self.guard = guard_cloud(space, count // 2, shares)
        # Correlated inputs go far out together, where their powers add up.
        correlated: list[int] = space.copula.inputs.tolist() if space.copula else []
        self.tailed = [d for d in correlated if np.isinf(space.marginals[d].support).any()]

    def _guarded(self, rows: Integers) -> Array:
        return weighted_terms(
            self.space, IndexSet.from_dense(rows), self.guard.z, np.sqrt(self.guard.weights)
        )

    def _factor(self) -> Array:
        self.guard_values = self._guarded(self.rows)
        both = self.gram + SEEN * self.guard_values @ self.guard_values.T
        sizes = np.sqrt(both.diagonal())
        return np.asarray(sizes[:, None] * cholesky(both / sizes / sizes[:, None], _DISTINCT))

    def extend(self, candidates: Integers, room: int, tolerance: float) -> int:
        """One at a time, each by what is new in it. A term may be needed only to cancel part of another."""
        candidates = candidates[candidates[:, self.tailed].sum(axis=1) <= _HIGHEST_JOINT_POWER]
        if not len(candidates):
            return 0
        values, guarded = self._evaluate(candidates), self._guarded(candidates)
        sizes = np.einsum("ij,ij->i", values, values) + SEEN * np.einsum("ij,ij->i", guarded, guarded)
        cross = self.values @ values.T + SEEN * self.guard_values @ guarded.T
        known = lapack.dtrtrs(self.factor, cross, lower=1)[0]
        new = sizes * (1 + _DISTINCT) - np.einsum("ij,ij->j", known, known)
        stuck = lapack.dtrtrs(self.factor, self.values @ self.residual, lower=1)[0]
        products, error = values @ self.residual - stuck @ known, self.error
        shortlist = np.argsort(-(products**2) / new, kind="stable")[: _SHORTLIST + self.space.dimension]
        values, guarded, known = values[shortlist], guarded[shortlist], known[:, shortlist]
        left = values @ values.T + SEEN * guarded @ guarded.T - known.T @ known
        left[np.diag_indices_from(left)], products = new[shortlist], products[shortlist]
        floor, chosen = _DISTINCT * sizes[shortlist], list[int]()
        while error > max(tolerance / 2, self.error / _LONGEST_STEP) and len(chosen) <= room:
            gains = products**2 / np.maximum(left.diagonal(), floor)
            gains[chosen] = 0
            if gains[best := int(gains.argmax())] <= 4 * error / len(self.z):
                break
            chosen.append(best)
            step = left[best] / max(left[best, best], floor[best])
            error, products = error - gains[best], products - products[best] * step
            left -= np.outer(step, left[best])
        taken = chosen[:room]
        while taken and not self._add_if_tame(candidates[shortlist[taken]], values[taken]):
            taken = taken[: len(taken) // 2]
        # Terms that the cloud cannot hold down call for more points, as a lack of room does.
        return len(chosen) if 4 * len(taken) >= len(chosen[:room]) else room + 1

    def _add_if_tame(self, rows: Integers, values: Array) -> bool:
        """Whether the change is as small under the inputs' law as the cloud takes it to be."""
        before, error = vars(self).copy(), self.error
        self.add(rows, values)
        change = self.coefficients - np.pad(before["coefficients"], (0, len(rows)))
        size = _mean_square(self.space, Expansion(IndexSet.from_dense(self.rows), change[:, None]), WORK / 6)
        if size > _TAME * (error - self.error):
            vars(self).update(before)
        return len(self.rows) > len(before["rows"])
