"""Subspace pursuit: a basis of fixed size, improved by exchanging many terms at once."""

import math
from functools import lru_cache
from typing import Annotated, Literal

import numpy as np
from pydantic import PositiveInt

from solvers.arrays import Array, Integers
from solvers.basis.index_sets import IndexSet
from solvers.inputs.space import InputSpace
from solvers.regression.inner_products import InnerProducts
from solvers.regression.least_squares import least_squares, solve
from solvers.regression.truncated import SparseSolver
from solvers.regression.tuning import Runs, climb, number_or_cv
from solvers.solver import Fit, SolverError

_MAX_EXCHANGES = 50
_SIZES = 12


def _with_largest(sizes: Array, count: int) -> Integers:
    """The places of the first entry, which is the constant's, and of the `count` largest others."""
    sizes[0] = np.inf
    return np.sort(np.argpartition(sizes, -count - 1)[-count - 1 :])


def _pursue(pool: InnerProducts, runs: Runs, sparsity: int) -> Integers:
    terms: Integers = np.zeros(1, np.intp)
    residual = runs.y - runs.y.mean()
    least = math.inf
    for _ in range(_MAX_EXCHANGES):
        merged = np.union1d(terms, _with_largest(np.abs(pool(residual)), sparsity))
        values = pool.values(merged)
        kept = _with_largest(np.abs(solve(values, runs.y)), sparsity)
        if np.array_equal(merged[kept], terms):
            break
        residual = runs.y - solve(values[kept], runs.y) @ values[kept]
        if (norm := math.sqrt(residual.dot(residual))) >= least:
            break
        terms, least = merged[kept], norm
        if least <= runs.exact:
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

    def _fit(self, candidates: IndexSet, pool: InnerProducts, runs: Runs, sparsity: int) -> Fit:
        terms = _pursue(pool, runs, min(sparsity, self.most_added(len(candidates), len(runs))))
        return Fit(candidates[terms], *least_squares(pool.values(terms), runs.y)).without_noise(runs.noise)

    def _best_sparsity(self, candidates: IndexSet, runs: Runs) -> tuple[int, float]:
        @lru_cache
        def pool(kept: Runs) -> InnerProducts:
            return InnerProducts(candidates, kept.polynomials(candidates))

        def score(sparsity: int, bound: float) -> float:
            return runs.score(lambda kept: self._fit(candidates, pool(kept), kept, sparsity), bound)

        fewest = min((len(kept) for kept, _ in runs.splits), default=len(runs))
        most = max(1, self.most_added(len(candidates), fewest))
        sizes = np.unique(np.geomspace(1, most, _SIZES).round().astype(int))
        # One rung, since sizes that are too small for the model score alike and say nothing of the rest.
        return climb(runs, [[0, *sizes.tolist()]], score)

    def score(self, candidates: IndexSet, runs: Runs, bound: float) -> float:
        if self.sparsity == "cv":
            return self._best_sparsity(candidates, runs)[1]
        return super().score(candidates, runs, bound)

    def select(self, candidates: IndexSet, runs: Runs) -> Fit:
        sparsity = self._best_sparsity(candidates, runs)[0] if self.sparsity == "cv" else self.sparsity
        return self._fit(candidates, InnerProducts(candidates, runs.polynomials(candidates)), runs, sparsity)
