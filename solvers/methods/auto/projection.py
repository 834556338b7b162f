"""From a surrogate of any form to an expansion of the physical output. It costs no model run."""

import math
from collections.abc import Callable, Sequence

import numpy as np

from solvers.arrays import Array, Integers
from solvers.basis.expansion import Expansion
from solvers.basis.index_sets import IndexSet
from solvers.inputs.space import InputSpace
from solvers.methods.auto.cloud import Cloud, cloud, guard_cloud, weighted_terms
from solvers.methods.auto.cloud_regression import SEEN, ObliqueRegression, Regression, unseen
from solvers.methods.auto.ensemble import Ensemble

__all__ = ["Cloud", "cloud", "project", "variations"]

_FEWEST_POINTS = 2048
_ROUNDS = 8
_CANDIDATES = 2000
_HIGHEST_POWER = 16
_VARIATION_POINTS = 1024

PointFunction = Callable[[Array], Array]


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


def _grow(fit: Regression, leading: Integers, tolerance: float) -> bool:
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
    regression = Regression if space.regular else ObliqueRegression
    # The high powers of a measured input live among its few most extreme values.
    fewest = regression.most_points if any(one.samples for one in space.marginals) else _FEWEST_POINTS
    fit = regression(space, ensemble, max(fewest, 2 ** (4 * space.dimension).bit_length()), shares)
    fit.add(np.zeros((1, space.dimension), np.int8))
    best = IndexSet.from_dense(fit.rows), fit.coefficients, math.inf
    while True:
        full = _grow(fit, leading, tolerance)
        # A few thousand points can miss a corner in which the expansion has gone astray.
        basis, fresh = IndexSet.from_dense(fit.rows), cloud(space, len(fit.z), shares, seed=-2)
        expansion = Expansion(basis, fit.coefficients[:, None])
        error = float(fresh.weights @ (expansion.evaluate(space, fresh.z)[:, 0] - ensemble(fresh.z)) ** 2)
        if space.dependent:
            error += unseen(space, Expansion(best[0], best[1][:, None]), expansion, fresh)
        best = (basis, fit.coefficients, error) if error < best[2] else best
        if error <= 1.5 * tolerance or len(fit.z) >= fit.most_points or not (full or error > 4 * fit.error):
            return best
        coarse, fit = fit, regression(space, ensemble, 2 * len(fit.z), shares)
        fit.add(coarse.rows, start=coarse.coefficients)
        # More points come before more terms, if the terms were already too many for the points.
        if error > 4 * coarse.error:
            fit.most_terms = len(coarse.rows) * 5 // 4


def variations(
    space: InputSpace, expansion: Expansion, whole: PointFunction, parts: Sequence[PointFunction]
) -> list[Expansion]:
    """The expansion of each part, from that of the whole. Only their difference is projected."""
    points = cloud(space, _VARIATION_POINTS)
    terms = expansion.basis.evaluate(space.polynomials(points.z, expansion.basis.max_power)) * points.weights
    values = whole(points.z)
    changes = terms @ np.array([part(points.z) - values for part in parts]).T
    if not space.regular:
        guard = guard_cloud(space, 4 * _VARIATION_POINTS)
        both = np.vstack([points.z, guard.z]), np.sqrt(np.append(points.weights, SEEN * guard.weights))
        gram = (weighted := weighted_terms(space, expansion.basis, *both)) @ weighted.T
        changes = np.linalg.solve(gram + np.diag(1e-4 * gram.diagonal()), changes)
    return [Expansion(expansion.basis, expansion.coefficients + change[:, None]) for change in changes.T]
