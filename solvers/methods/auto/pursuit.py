"""The fit for functions of a few terms, over which a smooth prior would spread itself too thin."""

import math
from dataclasses import dataclass

import numpy as np

from solvers.arrays import Array
from solvers.basis.index_sets import IndexSet
from solvers.methods.auto.evidence import Process
from solvers.regression.candidate_pool import DensePool
from solvers.regression.least_squares import GrowingFit

_MOST_TERMS = 100


@dataclass(frozen=True)
class FewTerms:
    basis: IndexSet
    """Without the constant, whose coefficient is the first."""
    coefficients: Array
    residual_variance: float
    log_evidence: float
    """Infinite for a fit that is exact."""


def _cost(terms: int, candidates: int) -> float:
    """The information in saying which terms they are, and the order of magnitude of each."""
    return terms * (math.log(candidates / terms) + 2.5)


def few_terms(candidates: IndexSet, polynomials: Array, y: Array, noise: float) -> FewTerms | None:
    """Greedy selection, stopped where the description of the data is shortest."""
    count = len(y)
    most = min(len(candidates), count // 2, count - 2, _MOST_TERMS)
    pool, fit, active = DensePool(candidates, polynomials), GrowingFit(y, most + 1), []
    shortest, size, residual = math.inf, 0, 0.0
    while fit.size <= most:
        term, values, _ = pool.best(fit.residual)
        if not fit.add(values):
            break
        active.append(term)
        variance = float(fit.residual @ fit.residual) / (count - fit.size)
        if variance <= noise**2:
            coefficients = fit.coefficients(fit.size)
            real = np.abs(coefficients[1:]) > noise
            return FewTerms(candidates[active][real], coefficients[np.append(True, real)], 0.0, math.inf)
        length = (count - fit.size) / 2 * math.log(variance) + _cost(len(active), len(candidates))
        if length < shortest:
            shortest, size, residual = length, len(active), variance
    if not size:
        return None
    coefficients = fit.coefficients(size + 1)
    likelihood = Process.of(pool.values[active[:size]], coefficients[1:] ** 2, residual).log_likelihood(y)
    return FewTerms(
        candidates[active[:size]], coefficients, residual, likelihood - _cost(size, len(candidates))
    )
