"""The sparse member of the ensemble, for a model of so few terms that a smooth prior suits it badly."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from solvers.arrays import Array
from solvers.basis.derivatives import gradient
from solvers.basis.expansion import Expansion
from solvers.basis.index_sets import IndexSet
from solvers.data import TrainingData
from solvers.inputs.space import InputSpace
from solvers.methods.auto.evidence import Process
from solvers.methods.auto.newton import log_likelihood
from solvers.methods.auto.settings import ENSEMBLE
from solvers.regression.candidate_pool import DensePool
from solvers.regression.fit import Fit
from solvers.regression.least_squares import GrowingFit
from solvers.regression.simplest import simplest

_MOST_TERMS = 100


@dataclass(frozen=True, eq=False)
class SparseMember:
    """Least squares on a few terms. Its methods are those of `GaussianMember`.

    Attributes:
        basis: Without the constant.
        coefficients: The constant's first.
        noise: The variance of the residuals, which is 0 for an exact fit.
    """

    space: InputSpace
    basis: IndexSet
    coefficients: Array
    noise: float
    runs: int

    @cached_property
    def expansion(self) -> Expansion:
        terms = IndexSet.from_terms(self.space.dimension, [(), *self.basis])
        return Expansion(terms, self.coefficients[:, None])

    @classmethod
    def of(cls, fit: Fit, data: TrainingData, noise: float = 0.0) -> SparseMember:
        return cls(data.space, fit.basis[1:], fit.coefficients, noise, len(data))

    def __call__(self, z: Array, noise: Array | float = 0.0) -> Array:
        return self.expansion.evaluate(self.space, z)[:, 0] + math.sqrt(self.noise) * noise

    def gradient(self, x: Array) -> Array:
        return gradient(self.space, self.expansion, x)[..., 0]

    def variance(self, z: Array) -> Array:
        return np.full(len(z), self.noise)

    def draws(self, z: Array, count: int, rng: np.random.Generator) -> Array:
        terms = self.expansion.basis.evaluate(self.space.polynomials(z, self.expansion.basis.max_power))
        errors = rng.normal(size=(count, len(terms))) @ terms / math.sqrt(self.runs)
        return self(z, errors + rng.normal(size=(count, len(z))))

    def variants(self, z: Array) -> Array:
        return self(z)[None]

    def left_out(self, z: Array, y: Array) -> Array:
        return np.array([self(z), self.variance(z)])


def _cost(terms: int, candidates: int) -> float:
    """The information, in nats, in saying which terms they are and the order of magnitude of each."""
    return terms * (math.log(candidates / terms) + ENSEMBLE.sparse_term_cost)


def fit_sparse(candidates: IndexSet, data: TrainingData) -> tuple[SparseMember, float] | None:
    """Greedy selection, stopped at the minimum description length.

    Returns:
        The member and its log evidence, which is infinite for an exact fit; or None if no term helps.
    """
    count, y = len(data), data.values
    if not len(candidates := candidates[data.shows(candidates)]):
        return None
    most = min(len(candidates), count // 2, count - 2, _MOST_TERMS)
    pool, fit, active = (
        DensePool(candidates, data.polynomials(candidates)),
        GrowingFit(y, most + 1),
        list[int](),
    )
    shortest, size, noise = math.inf, 0, 0.0

    def member(size: int, noise: float) -> SparseMember:
        terms = IndexSet.from_terms(candidates.dimension, [(), *candidates[active[:size]]])
        found = Fit(terms, fit.coefficients(size + 1), math.nan).without_rounding(data.rounding)
        return SparseMember.of(simplest(found, data), data, noise)

    while fit.size <= most:
        term, values, _ = pool.best(fit.residual)
        if not fit.add(values):
            break
        active.append(term)
        variance = float(fit.residual @ fit.residual) / (count - fit.size)
        if variance <= data.rounding**2:
            return member(len(active), 0.0), math.inf
        length = (count - fit.size) / 2 * math.log(variance) + _cost(len(active), len(candidates))
        if length < shortest:
            shortest, size, noise = length, len(active), variance
    if not size:
        return None
    coefficients = fit.coefficients(size + 1)
    likelihood = log_likelihood(
        Process.of(pool.values[active[:size]], coefficients[1:] ** 2, noise).factor, y
    )
    return member(size, noise), likelihood - _cost(size, len(candidates))
