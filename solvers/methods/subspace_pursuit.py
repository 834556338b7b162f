"""Subspace pursuit: a basis of fixed size, improved by exchanging many terms at once."""

import math
from functools import lru_cache
from typing import Annotated, Literal

import numpy as np
from pydantic import PositiveInt

from solvers.arrays import Array, Integers
from solvers.basis.index_sets import IndexSet
from solvers.data import TrainingData
from solvers.inputs.space import InputSpace
from solvers.regression.fit import Fit
from solvers.regression.inner_products import InnerProducts
from solvers.regression.least_squares import least_squares, solve
from solvers.regression.truncated import SparseSolver
from solvers.regression.tuning import (
    best_option,
    number_or_cv,
    tuning_score,
)
from solvers.solver import SolverError

_MAX_EXCHANGES = 50
_SIZES = 12


def _with_largest(sizes: Array, count: int) -> Integers:
    """The places of the first entry, which is the constant's, and of the `count` largest others."""
    sizes[0] = np.inf
    return np.sort(np.argpartition(sizes, -count - 1)[-count - 1 :])


def _pursue(pool: InnerProducts, data: TrainingData, sparsity: int) -> Integers:
    terms: Integers = np.zeros(1, np.intp)
    residual = data.values - data.values.mean()
    least = math.inf
    for _ in range(_MAX_EXCHANGES):
        merged = np.union1d(terms, _with_largest(np.abs(pool(residual)), sparsity))
        values = pool.values(merged)
        kept = _with_largest(np.abs(solve(values, data.values)), sparsity)
        if np.array_equal(merged[kept], terms):
            break
        residual = data.values - solve(values[kept], data.values) @ values[kept]
        if (norm := math.sqrt(residual.dot(residual))) >= least:
            break
        terms, least = merged[kept], norm
        if least <= data.rounding_norm:
            break
    return terms


class SubspacePursuit(SparseSolver):
    """Keeps K terms, and exchanges them for better ones until the residual stops falling."""

    sparsity: Annotated[int | Literal["cv"], number_or_cv(PositiveInt)] = "cv"
    """K, the number of terms beside the constant."""

    def most_added(self, candidates: int, samples: int) -> int:
        """An exchange fits the constant and 2 K terms, or the whole pool."""
        return candidates - 1 if candidates < samples else (samples - 2) // 2

    def check_size(self, space: InputSpace, samples: int) -> None:
        super().check_size(space, samples)
        if self.sparsity != "cv" and 2 * self.sparsity + 2 > samples <= self.candidate_count(space):
            raise SolverError(
                f"a sparsity of {self.sparsity:,} takes {2 * self.sparsity + 2:,} runs, and there are "
                f"{samples:,}. Lower sparsity, or add runs"
            )

    def _fit(self, candidates: IndexSet, pool: InnerProducts, data: TrainingData, sparsity: int) -> Fit:
        terms = _pursue(pool, data, min(sparsity, self.most_added(len(candidates), len(data))))
        return Fit(candidates[terms], *least_squares(pool.values(terms), data.values)).without_rounding(
            data.rounding
        )

    def _best_sparsity(self, candidates: IndexSet, data: TrainingData) -> tuple[int, float]:
        @lru_cache
        def pool(kept: TrainingData) -> InnerProducts:
            return InnerProducts(candidates, kept.polynomials(candidates))

        def score(sparsity: int, bound: float) -> float:
            return tuning_score(data, lambda kept: self._fit(candidates, pool(kept), kept, sparsity), bound)

        fewest = min((len(kept) for kept, _ in data.tuning_splits), default=len(data))
        most = max(1, self.most_added(len(candidates), fewest))
        sizes = np.unique(np.geomspace(1, most, _SIZES).round().astype(int))
        # One rung, since sizes that are too small for the model score alike and say nothing of the rest.
        return best_option(data, [[0, *sizes.tolist()]], score)

    def score(self, candidates: IndexSet, data: TrainingData, bound: float) -> float:
        if self.sparsity == "cv":
            return self._best_sparsity(candidates, data)[1]
        return super().score(candidates, data, bound)

    def select(self, candidates: IndexSet, data: TrainingData) -> Fit:
        sparsity = self._best_sparsity(candidates, data)[0] if self.sparsity == "cv" else self.sparsity
        return self._fit(candidates, InnerProducts(candidates, data.polynomials(candidates)), data, sparsity)
