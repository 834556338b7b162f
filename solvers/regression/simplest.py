"""Among the fits that the runs cannot tell apart, the simplest."""

import math
from itertools import product

import numpy as np

from solvers.arrays import Array
from solvers.basis.index_sets import IndexSet, Term
from solvers.data import TrainingData
from solvers.inputs.hermite_series import SCORES, WEIGHTS
from solvers.inputs.marginals import Marginal
from solvers.regression.fit import Fit
from solvers.regression.least_squares import GrowingFit

_MOST_DIVISORS = 5000
_WELL_CONDITIONED = 5
_SERIES_DEGREE, _SERIES_ERROR = 20, 1e-9
_NEW = 1e-6
"""A term of which a smaller share is new on the runs is an alias of simpler ones."""


def _divisors(term: Term) -> list[Term]:
    choices = product(*([(d, lower) for lower in range(power + 1)] for d, power in term))
    return [tuple(factor for factor in choice if factor[1]) for choice in choices]


def simplest(fit: Fit, data: TrainingData) -> Fit:
    """The same values at the runs of a designed table, from the terms of lowest degree that give them."""
    dimension = data.space.dimension
    if not data.layout.is_designed or np.prod(fit.basis.powers + 1.0, axis=1).sum() > _MOST_DIVISORS:
        return fit
    linear = {((d, 1),) for d in range(dimension)}
    terms = linear.union(*map(_divisors, fit.basis)) - {()}
    ordered = sorted(terms, key=lambda term: (sum(power for _, power in term), len(term), term))
    growing = GrowingFit(fit.coefficients @ data.term_values(fit.basis), min(len(data), len(ordered) + 1))
    kept: list[Term] = [()]
    for term, values in zip(ordered, data.term_values(IndexSet.from_terms(dimension, ordered)), strict=True):
        if len(kept) < len(data) and np.ptp(values) > _NEW and growing.add(values):
            kept.append(term)
    found = Fit(IndexSet.from_terms(dimension, kept), growing.coefficients(len(kept)), fit.loo_error)
    found = found.without_rounding(max(data.rounding, 1e-10))
    # With a term for each run, any values are reproduced, so nothing has been shown to be an alias.
    return found if len(kept) < len(data) or len(found.basis) <= len(fit.basis) else fit


def _own_series(marginal: Marginal) -> Array | None:
    """The coefficients of a physical input in its polynomials, if they converge."""
    if marginal.transform is None:
        return np.array(
            [marginal.loc + marginal.scale * marginal.family.a[0], marginal.scale * marginal.family.b[1]]
        )
    z = marginal.from_score(SCORES)
    x, terms = (
        marginal.loc + marginal.scale * marginal.transform.inverse(z),
        marginal.family(z, _SERIES_DEGREE),
    )
    mean = WEIGHTS @ x
    series = terms @ (WEIGHTS * (x - mean))
    if not abs(series[1:] @ series[1:] / (WEIGHTS @ (x - mean) ** 2) - 1) < _SERIES_ERROR:
        return None
    return np.append(mean, series[1:])


def exact_plane(data: TrainingData) -> Fit | None:
    """The function that is linear in the physical inputs, if the runs determine one and lie on it."""
    varying = np.flatnonzero(data.layout.levels > 1)
    if not 0 < len(varying) < len(data):
        return None
    x = data.space.to_physical(data.points)[:, varying]
    centre, scale = x.mean(axis=0), x.std(axis=0)
    columns = np.column_stack([np.ones(len(x)), (x - centre) / scale])
    tolerance = 100 * (data.rounding + 1e-15 * np.abs(centre / scale).max())
    # A few rows refute most planes, at a small cost.
    for rows in (slice(len(varying) + 10), slice(None)):
        slopes, _, rank, sizes = np.linalg.lstsq(columns[rows], data.values[rows], rcond=_NEW)
        if np.abs(columns[rows] @ slopes - data.values[rows]).max() > tolerance:
            return None
    # Any values lie on a plane through D + 1 runs, and drawn ones may tilt it without limit.
    is_arbitrary = (
        len(data) == rank and not data.layout.is_designed and sizes[0] > _WELL_CONDITIONED * sizes[-1]
    )
    if rank <= len(varying) or is_arbitrary:
        return None
    terms: dict[Term, float] = {(): slopes[0]}
    for d, slope, middle, unit in zip(varying.tolist(), slopes[1:], centre, scale, strict=True):
        if abs(slope) > tolerance:
            if (series := _own_series(data.space.marginals[d])) is None:
                return None
            terms[()] += slope * (series[0] - middle) / unit
            terms |= {((d, power),): slope * one / unit for power, one in enumerate(series) if power}
    basis, loo_error = IndexSet.from_terms(data.space.dimension, terms), 0.0 if len(data) > rank else math.nan
    return Fit(basis, np.array(list(terms.values())), loo_error).without_rounding(data.rounding)
