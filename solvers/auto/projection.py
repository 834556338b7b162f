"""From a surrogate of any form to an expansion of the physical output. It costs no model run."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from scipy import special
from scipy.linalg import lapack

from solvers.arrays import Array, Integers
from solvers.auto.ensemble import Ensemble
from solvers.auto.evidence import cholesky
from solvers.designs import design
from solvers.expansion import Expansion
from solvers.index_sets import IndexSet
from solvers.space import InputSpace

_FEWEST_POINTS, _MOST_POINTS, _POINTS_PER_TERM = 2048, 16384, 8
_ROUNDS = 8
_CANDIDATES = 2000
_HIGHEST_POWER = 16
_WIDENING = 1.6
# In standard deviations. Past this the surrogate is a guess, and its polynomial would ring to follow it.
_FARTHEST = 5.0
_SEEN, _REPEATS = 0.05, 6
_VARIATION_POINTS = 1024

Predictor = Callable[[Array], Array]


@dataclass(frozen=True)
class Cloud:
    """Points whose weighted sums are expectations."""

    z: Array
    weights: Array


def cloud(space: InputSpace, count: int, shares: Array | None = None, seed: int = -1) -> Cloud:
    """Half of the points are spread wider than the inputs, because high powers live in the tails.

    Only so much widening leaves them any weight, and `shares` divides it among the inputs.
    """
    scores = special.ndtri(design("sobol", space.dimension, seed).points(0, count))
    widths = 1 + _WIDENING * np.sqrt(
        np.full(space.dimension, 1 / space.dimension) if shares is None else shares
    )
    scores[count // 2 :] *= widths
    log_ratio = scores**2 @ (1 - widths**-2) / 2 - np.log(widths).sum()
    weights = special.expit(-log_ratio) * (np.abs(scores).max(axis=1) < _FARTHEST)
    return Cloud(
        space.quantiles(special.ndtr(np.clip(scores, -_FARTHEST, _FARTHEST))), weights / weights.sum()
    )


def _new(rows: Integers, present: Integers, count: int) -> Integers:
    """The first `count` distinct rows that are not present."""
    both = np.ascontiguousarray(np.vstack([present, rows]))
    first = np.unique(both.view(f"V{both.shape[1]}"), return_index=True)[1]
    return both[np.sort(first[first >= len(present)])[:count]]


def _products(rows: Integers, coefficients: Array) -> Integers:
    """A curved function of a sum has the products of the sum's terms, of about their sizes multiplied."""
    sizes = np.abs(coefficients[1:])
    strongest = np.argsort(-sizes)[:100]
    pairs = np.argsort(-np.outer(sizes, sizes[strongest]), axis=None)[: 4 * _CANDIDATES]
    products = rows[1:][pairs // len(strongest)] + rows[1:][strongest[pairs % len(strongest)]]
    bounded: Integers = products[products.max(axis=1) <= _HIGHEST_POWER]
    return bounded


def _restrained(gram: Array, right: Array, before: Array) -> Array:
    """Least squares, except that a combination of terms which the cloud hardly sees moves little.

    The true Gram matrix is the identity. A small eigenvalue is a polynomial that is large only where
    there is no point, and fitting it freely would make the expansion wild there.
    """
    factor, coefficients = cholesky(gram, _SEEN), before
    for _ in range(_REPEATS):
        coefficients = coefficients + lapack.dpotrs(factor, right - gram @ coefficients, lower=1)[0]
    return coefficients


class _Regression:
    """Weighted least squares on a cloud, which grows by a batch of terms at a time."""

    def __init__(self, space: InputSpace, ensemble: Ensemble, count: int, shares: Array) -> None:
        points = cloud(space, count, shares)
        self.space, self.z, self.root = space, points.z, np.sqrt(points.weights)
        self.residual = self.target = ensemble(points.z) * self.root
        self.most_terms = max(count // _POINTS_PER_TERM, 2 * space.dimension)
        self.rows: Integers = np.empty((0, space.dimension), np.int8)
        self.values, self.gram, self.coefficients = np.empty((0, count)), np.empty((0, 0)), np.empty(0)

    def _evaluate(self, rows: Integers) -> Array:
        basis, values = IndexSet.from_dense(rows), np.empty((len(rows), len(self.z)))
        for start in range(0, len(self.z), 256):
            block = slice(start, start + 256)
            values[:, block] = (
                basis.evaluate(self.space.table(self.z[block], basis.max_power)) * self.root[block]
            )
        return values

    def add(self, rows: Integers, values: Array | None = None, start: Array | float = 0.0) -> None:
        values = self._evaluate(rows) if values is None else values
        cross = values @ self.values.T
        self.gram = np.block([[self.gram, cross.T], [cross, values @ values.T]])
        self.rows, self.values = np.vstack([self.rows, rows]), np.vstack([self.values, values])
        self.coefficients = _restrained(
            self.gram, self.values @ self.target, np.append(self.coefficients, np.zeros(len(rows)) + start)
        )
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


def _grow(fit: _Regression, leading: Integers, tolerance: float) -> bool:
    """Add terms while they help. Returns whether it stopped only for lack of points."""
    for _ in range(_ROUNDS):
        if fit.error <= tolerance:
            break
        candidates = _new(leading, fit.rows, _CANDIDATES // 2 + fit.space.dimension)
        if len(fit.rows) > 1:
            taken = np.vstack([fit.rows, candidates])
            candidates = np.vstack(
                [candidates, _new(_products(fit.rows, fit.coefficients), taken, _CANDIDATES // 2)]
            )
        before, room = fit.error, max(fit.most_terms - len(fit.rows), 0)
        if len(candidates) and fit.extend(candidates, room, tolerance) > room:
            return fit.error > tolerance
        if fit.error > 0.8 * before:
            break
    return False


def project(space: InputSpace, ensemble: Ensemble, tolerance: float) -> tuple[IndexSet, Array, float]:
    """Terms (the constant first), coefficients, and the mean squared error, which aims at `tolerance`."""
    leading = np.vstack([member.basis.dense().astype(np.int8) for _, member in ensemble.members])
    sizes = np.concatenate(
        [w * np.abs(member.coefficients[1 : 1 + len(member.basis)]) for w, member in ensemble.members]
    )
    shares = sizes @ leading + 1e-300
    shares /= shares.sum()
    leading = np.vstack([np.eye(space.dimension, dtype=np.int8), leading[np.argsort(-sizes, kind="stable")]])
    fit = _Regression(space, ensemble, max(_FEWEST_POINTS, 2 ** (4 * space.dimension).bit_length()), shares)
    fit.add(np.zeros((1, space.dimension), np.int8))
    best = IndexSet.from_dense(fit.rows), fit.coefficients, math.inf
    while True:
        full = _grow(fit, leading, tolerance)
        # A few thousand points can miss a corner in which the expansion has gone astray.
        basis, fresh = IndexSet.from_dense(fit.rows), cloud(space, len(fit.z), shares, seed=-2)
        predicted = Expansion(basis, fit.coefficients[:, None]).evaluate(space, fresh.z)[:, 0]
        error = float(fresh.weights @ (predicted - ensemble(fresh.z)) ** 2)
        best = (basis, fit.coefficients, error) if error < best[2] else best
        if error <= 1.5 * tolerance or len(fit.z) >= _MOST_POINTS or not (full or error > 4 * fit.error):
            return best
        coarse, fit = fit, _Regression(space, ensemble, 2 * len(fit.z), shares)
        fit.add(coarse.rows, start=coarse.coefficients)
        # More points come before more terms, if the terms were already too many for the points.
        if error > 4 * coarse.error:
            fit.most_terms = len(coarse.rows) * 5 // 4


def variations(
    space: InputSpace, expansion: Expansion, whole: Predictor, parts: Sequence[Predictor]
) -> list[Expansion]:
    """The expansion of each part, from that of the whole. Only their difference is projected."""
    points = cloud(space, _VARIATION_POINTS)
    terms = expansion.basis.evaluate(space.table(points.z, expansion.basis.max_power)) * points.weights
    values = whole(points.z)
    changes = (terms @ (part(points.z) - values) for part in parts)
    return [Expansion(expansion.basis, expansion.coefficients + change[:, None]) for change in changes]
