"""From the Bayesian model to a polynomial chaos expansion of the output. It costs no model run."""

import math

import numpy as np

from solvers.arrays import Array, Integers
from solvers.basis.expansion import Expansion
from solvers.basis.index_sets import IndexSet
from solvers.inputs.space import InputSpace
from solvers.methods.auto.ensemble import Ensemble
from solvers.methods.auto.local import LocalMember
from solvers.methods.auto.projection_regression import ObliqueRegression, Regression, unseen_change
from solvers.methods.auto.quadrature import Quadrature, quadrature, weighted_terms
from solvers.methods.auto.settings import PROJECTION

_FEWEST_POINTS = 2048
_ROUNDS, _CANDIDATES, _HIGHEST_POWER = 8, 2000, 16


def _new(rows: Integers, present: Integers, count: int) -> Integers:
    """The first `count` distinct rows that are not present."""
    both = np.ascontiguousarray(np.vstack([present, rows]))
    first = np.unique(both.view(f"V{both.shape[1]}"), return_index=True)[1]
    return both[np.sort(first[first >= len(present)])[:count]]


def _highest(space: InputSpace) -> Integers:
    """The highest power to try of each input. A word needs all of its own."""
    return np.where(space.are_words, space.highest_powers, np.minimum(space.highest_powers, _HIGHEST_POWER))


def _products(space: InputSpace, rows: Integers, coefficients: Array) -> Integers:
    """Products of the largest terms, as candidates: a curved function of a sum has those of its terms."""
    sizes = np.abs(coefficients[1:])
    strongest = np.argsort(-sizes)[:100]
    pairs = np.argsort(-np.outer(sizes, sizes[strongest]), axis=None)[: 4 * _CANDIDATES]
    products = rows[1:][pairs // len(strongest)] + rows[1:][strongest[pairs % len(strongest)]]
    bounded: Integers = products[(products <= _highest(space)).all(axis=1)]
    return bounded


def _grow(fit: Regression, leading: Integers, tolerance: float) -> bool:
    """Add terms while they help. Returns whether it stopped only for lack of points."""
    for number in range(_ROUNDS):
        if fit.terms.error <= tolerance:
            break
        candidates = _new(leading, fit.terms.rows, _CANDIDATES // 2 + fit.space.dimension)
        if len(fit.terms.rows) > 1:
            taken = np.vstack([fit.terms.rows, candidates])
            candidates = np.vstack(
                [
                    candidates,
                    _new(
                        _products(fit.space, fit.terms.rows, fit.terms.coefficients), taken, _CANDIDATES // 2
                    ),
                ]
            )
        before, room = fit.terms.error, max(fit.most_terms - len(fit.terms.rows), 0)
        if len(candidates) and fit.extend(candidates, room, tolerance) > room:
            return fit.terms.error > tolerance
        # The first round has no products, and a corner's variance is nearly all in those.
        if number and fit.terms.error > PROJECTION.stalled * before:
            break
    return False


def _leading_terms(space: InputSpace, ensemble: Ensemble) -> tuple[Integers, Array]:
    """The multi-indices of terms that are likely to matter, and a guess at the size of each."""
    rows, sizes = list[Integers](), []
    for weight, member in ensemble.members:
        if isinstance(member, LocalMember):
            effects = member.input_effects()
            # Each power of each input that matters: products of those follow as the projection grows.
            inputs, lower = np.nonzero(np.arange(_highest(space).max()) < _highest(space)[:, None])
            powers = lower + 1
            rows.append(np.eye(space.dimension, dtype=np.int8)[inputs] * powers[:, None])
            sizes.append(weight * (effects[inputs] / np.where(space.are_words[inputs], 1, powers) ** 2))
        else:
            rows.append(member.basis.dense())
            sizes.append(weight * np.abs(member.coefficients[1 : 1 + len(member.basis)]))
    return np.vstack(rows).astype(np.int8), np.concatenate(sizes)


def _without_excess(
    fit: Regression, basis: IndexSet, coefficients: Array, error: float
) -> tuple[IndexSet, Array, float]:
    """No true projection is larger than its function. Least squares is, if it swings where no point lies."""
    if coefficients @ coefficients <= (1 + PROJECTION.most_excess) * (fit.target @ fit.target):
        return basis, coefficients, error
    values = weighted_terms(fit.space, basis, fit.rule)
    seen, combinations = np.linalg.eigh(values @ values.T)
    coefficients = combinations @ (
        values @ fit.target @ combinations / np.maximum(seen, PROJECTION.least_seen)
    )
    return basis, coefficients, max(error, float(np.sum((fit.target - coefficients @ values) ** 2)))


def project(
    space: InputSpace, ensemble: Ensemble, tolerance: float, refine: bool
) -> tuple[IndexSet, Array, float]:
    """Sparse least squares of the ensemble on quadrature points, whose number doubles if it may `refine`.

    Returns:
        The terms (the constant first), their coefficients, and the mean squared error on fresh points,
        which aims at `tolerance`.
    """
    leading, sizes = _leading_terms(space, ensemble)
    shares = sizes @ leading + 1e-300
    shares /= shares.sum()
    leading = np.vstack([np.eye(space.dimension, dtype=np.int8), leading[np.argsort(-sizes, kind="stable")]])
    regression = Regression if space.regular else ObliqueRegression
    # The high powers of a measured input live among its few most extreme values.
    fewest = regression.most_points if any(one.samples for one in space.marginals) else _FEWEST_POINTS
    fit = regression(space, ensemble, max(fewest, 2 ** (4 * space.dimension).bit_length()), shares)
    fit.terms = fit.with_terms(np.zeros((1, space.dimension), np.int8))
    best = IndexSet.from_dense(fit.terms.rows), fit.terms.coefficients, math.inf
    while True:
        full = _grow(fit, leading, tolerance)
        # A few thousand points can miss a corner in which the expansion has gone astray.
        basis, fresh = IndexSet.from_dense(fit.terms.rows), quadrature(space, fit.count, shares, seed=-2)
        expansion = Expansion(basis, fit.terms.coefficients[:, None])
        error = float(
            fresh.weights @ (expansion.evaluate(space, fresh.points)[:, 0] - ensemble(fresh.points)) ** 2
        )
        if space.dependent:
            error += unseen_change(space, Expansion(best[0], best[1][:, None]), expansion, fresh)
        best = (basis, fit.terms.coefficients, error) if error < best[2] else best
        if (
            not refine
            or error <= 1.5 * tolerance
            or fit.count >= fit.most_points
            or not (full or error > PROJECTION.overfit * fit.terms.error)
        ):
            return _without_excess(fit, *best) if space.regular else best
        coarse, fit = fit, regression(space, ensemble, 2 * fit.count, shares)
        fit.terms = fit.with_terms(coarse.terms.rows, start=coarse.terms.coefficients)
        # More points come before more terms, if the terms were already too many for the points.
        if error > PROJECTION.overfit * coarse.terms.error:
            fit.most_terms = len(coarse.terms.rows) * 5 // 4


def fold_expansions(
    space: InputSpace, expansion: Expansion, rule: Quadrature, differences: Array
) -> list[Expansion]:
    """The expansion of each fold's model, from that of the whole and their differences at a rule's points."""
    z, basis = rule.points, expansion.basis
    changes = weighted_terms(space, basis, rule) @ (differences * np.sqrt(rule.weights)).T
    if not space.regular:
        guard = quadrature(space, 2 * len(z), guard=True)
        weights = np.append(rule.weights, PROJECTION.guard_weight * guard.weights)
        weighted = weighted_terms(space, basis, Quadrature(np.vstack([z, guard.points]), weights))
        gram = weighted @ weighted.T
        changes = np.linalg.solve(gram + np.diag(1e-4 * gram.diagonal()), changes)
    return [Expansion(basis, expansion.coefficients + change[:, None]) for change in changes.T]
