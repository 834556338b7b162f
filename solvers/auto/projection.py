"""From a surrogate of any form to an expansion of the physical output. It costs no model run."""

import math
from dataclasses import dataclass

import numpy as np
from scipy import special
from scipy.linalg import lapack

from solvers.arrays import Array, Integers
from solvers.auto.ensemble import Ensemble
from solvers.auto.evidence import cholesky
from solvers.designs import design
from solvers.index_sets import IndexSet
from solvers.space import InputSpace

_FEWEST_POINTS, _MOST_POINTS, _POINTS_PER_TERM = 2048, 16384, 8
_ROUNDS = 8
_CANDIDATES = 2000
_HIGHEST_POWER = 16


@dataclass(frozen=True)
class Cloud:
    """Points whose weighted sums are expectations."""

    z: Array
    weights: Array


def cloud(space: InputSpace, count: int) -> Cloud:
    """Half of the points are spread wider than the inputs, because high powers live in the tails."""
    scores = special.ndtri(design("sobol", space.dimension, seed=-1).points(0, count))
    width = 1 + 1.2 / math.sqrt(space.dimension)
    scores[count // 2 :] *= width
    log_ratio = (scores**2).sum(axis=1) * (1 - width**-2) / 2 - space.dimension * math.log(width)
    weights = special.expit(-log_ratio)
    return Cloud(space.quantiles(np.clip(special.ndtr(scores), 1e-14, 1 - 1e-14)), weights / weights.sum())


def _index_set(rows: Integers) -> IndexSet:
    width = max(1, int(np.count_nonzero(rows, axis=1).max()))
    inputs = np.argsort(rows == 0, axis=1, kind="stable")[:, :width]
    powers = np.take_along_axis(rows, inputs, axis=1)
    return IndexSet(rows.shape[1], (inputs * (powers > 0)).astype(np.int16), powers.astype(np.int8))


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


class _Regression:
    """Weighted least squares on a cloud, which grows by a batch of terms at a time."""

    def __init__(self, space: InputSpace, ensemble: Ensemble, count: int) -> None:
        points = cloud(space, count)
        self.space, self.z, self.root = space, points.z, np.sqrt(points.weights)
        self.residual = self.target = ensemble(points.z) * self.root
        self.rows: Integers = np.empty((0, space.dimension), np.int8)
        self.values, self.gram, self.coefficients = np.empty((0, count)), np.empty((0, 0)), np.empty(0)

    def _evaluate(self, rows: Integers) -> Array:
        basis, values = _index_set(rows), np.empty((len(rows), len(self.z)))
        for start in range(0, len(self.z), 256):
            block = slice(start, start + 256)
            values[:, block] = (
                basis.evaluate(self.space.table(self.z[block], basis.max_power)) * self.root[block]
            )
        return values

    def add(self, rows: Integers, values: Array | None = None) -> None:
        values = self._evaluate(rows) if values is None else values
        cross = values @ self.values.T
        self.gram = np.block([[self.gram, cross.T], [cross, values @ values.T]])
        self.rows, self.values = np.vstack([self.rows, rows]), np.vstack([self.values, values])
        self.coefficients = lapack.dpotrs(cholesky(self.gram, 0), self.values @ self.target, lower=1)[0]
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


def project(space: InputSpace, ensemble: Ensemble, tolerance: float) -> tuple[IndexSet, Array, float]:
    """Terms (the constant first), coefficients, and the mean squared error, which aims at `tolerance`."""
    leading = np.vstack([member.basis.dense().astype(np.int8) for _, member in ensemble.members])
    sizes = np.concatenate(
        [w * np.abs(member.coefficients[1 : 1 + len(member.basis)]) for w, member in ensemble.members]
    )
    leading = np.vstack([np.eye(space.dimension, dtype=np.int8), leading[np.argsort(-sizes, kind="stable")]])
    count = max(_FEWEST_POINTS, 2 ** (4 * space.dimension).bit_length())
    fit = _Regression(space, ensemble, count)
    fit.add(np.zeros((1, space.dimension), np.int8))
    for _ in range(_ROUNDS):
        if fit.error <= tolerance:
            break
        candidates = _new(leading, fit.rows, _CANDIDATES // 2 + space.dimension)
        if len(fit.rows) > 1:
            products = _new(
                _products(fit.rows, fit.coefficients), np.vstack([fit.rows, candidates]), _CANDIDATES // 2
            )
            candidates = np.vstack([candidates, products])
        before, room = fit.error, max(count // _POINTS_PER_TERM, 2 * space.dimension) - len(fit.rows)
        wanted = fit.extend(candidates, room, tolerance) if len(candidates) else 0
        if wanted > room and fit.error > tolerance and count < _MOST_POINTS:
            count, rows = 2 * count, fit.rows
            fit = _Regression(space, ensemble, count)
            fit.add(rows)
        elif fit.error > 0.8 * before:
            break
    return _index_set(fit.rows), fit.coefficients, fit.error
