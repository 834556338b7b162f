"""Basis pursuit denoising: the least ‖c‖₁ with ‖Ψc − y‖₂ ≤ ε, found exactly on the LASSO path."""

import math
from collections.abc import Iterator, Sequence
from typing import Annotated, Literal

import numpy as np
from pydantic import Field

from solvers.arrays import Array
from solvers.basis.index_sets import IndexSet
from solvers.regression.homotopy import path
from solvers.regression.inner_products import InnerProducts
from solvers.regression.revisable_fit import RevisableFit
from solvers.regression.truncated import SparseSolver
from solvers.regression.tuning import Runs, number_or_cv
from solvers.solver import Fit

TOLERANCES = (*(10 ** (-step / 5) for step in range(41)), 0.0)
"""Those that "cv" tries."""


class Bpdn(SparseSolver):
    """ℓ1 minimisation within a tolerance on the residual, which cross-validation chooses."""

    tolerance: Annotated[float | Literal["cv"], number_or_cv(Annotated[float, Field(ge=0, le=1)])] = "cv"
    """ε, as the root mean square of the residual over the standard deviation of the values."""

    def most_added(self, candidates: int, samples: int) -> int:
        return min(candidates, samples) - 1

    def _solutions(self, candidates: IndexSet, runs: Runs, tolerances: Sequence[float]) -> Iterator[Fit]:
        """One for each of the falling tolerances. Least squares stands for those that no fit can meet."""
        most_added = self.most_added(len(candidates), len(runs))
        fit = RevisableFit(runs.y, most_added + 1)
        stretches = path(InnerProducts(candidates, runs.polynomials(candidates)), fit, most_added, lasso=True)
        stretch = next(stretches, None)
        for tolerance in tolerances:
            penalty = 0.0
            while stretch:
                # The direction is orthogonal to the residual of least squares, so their squares add.
                least = fit.residual.dot(fit.residual)
                spare = len(runs) * tolerance**2 - least
                slope = stretch.direction.dot(stretch.direction)
                if stretch.end**2 * slope <= max(spare, runs.exact**2 - least):
                    penalty = min(math.sqrt(max(spare, 0) / slope), stretch.start) if slope else 0.0
                    break
                stretch = next(stretches, None)
            coefficients, residual = fit.solution(), fit.residual
            if stretch:
                coefficients -= penalty * stretch.shrinkage
                residual = residual + penalty * stretch.direction
            yield Fit(candidates[fit.terms], coefficients, fit.loo_error_of(residual))

    def _scores(self, candidates: IndexSet, runs: Runs) -> Array:
        scores = np.zeros(len(TOLERANCES))
        for kept, held_out in runs.splits:
            polynomials = held_out.polynomials(candidates)
            for place, fit in enumerate(self._solutions(candidates, kept, TOLERANCES)):
                scores[place] += np.sum(
                    (fit.coefficients @ fit.basis.evaluate(polynomials) - held_out.y) ** 2
                )
        return scores

    def score(self, candidates: IndexSet, runs: Runs, bound: float) -> float:
        if self.tolerance == "cv":
            return float(self._scores(candidates, runs).min())
        return super().score(candidates, runs, bound)

    def select(self, candidates: IndexSet, runs: Runs) -> Fit:
        tolerance = self.tolerance
        if tolerance == "cv":
            scores = self._scores(candidates, runs)
            best = scores.min()
            unbeaten = (
                one for one, score in zip(TOLERANCES, scores, strict=True) if not runs.improves(best, score)
            )
            tolerance = 0.0 if runs.is_exact(best) else next(unbeaten)
        return next(self._solutions(candidates, runs, [tolerance])).without_noise(runs.noise)
