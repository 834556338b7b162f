"""Basis pursuit denoising: the least ‖c‖₁ with ‖Ψc − y‖₂ ≤ ε, found exactly on the LASSO path."""

import math
from collections.abc import Iterator, Sequence
from typing import Annotated, Literal

import numpy as np
from pydantic import Field

from solvers.arrays import Array
from solvers.basis.index_sets import IndexSet
from solvers.data import TrainingData
from solvers.regression.fit import Fit
from solvers.regression.homotopy import path
from solvers.regression.inner_products import InnerProducts
from solvers.regression.revisable_fit import RevisableFit
from solvers.regression.truncated import SparseSolver
from solvers.regression.tuning import (
    improves,
    is_exact,
    number_or_cv,
)

TOLERANCES = (*(10 ** (-step / 5) for step in range(41)), 0.0)
"""Those that "cv" tries."""


class Bpdn(SparseSolver):
    """ℓ1 minimisation within a tolerance on the residual, which cross-validation chooses."""

    tolerance: Annotated[float | Literal["cv"], number_or_cv(Annotated[float, Field(ge=0, le=1)])] = "cv"
    """ε, as the root mean square of the residual over the standard deviation of the values."""

    def most_added(self, candidates: int, samples: int) -> int:
        return min(candidates, samples) - 1

    def _solutions(
        self, candidates: IndexSet, data: TrainingData, tolerances: Sequence[float]
    ) -> Iterator[Fit]:
        """One for each of the falling tolerances. Least squares stands for those that no fit can meet."""
        most_added = self.most_added(len(candidates), len(data))
        fit = RevisableFit(data.values, most_added + 1)
        stretches = path(InnerProducts(candidates, data.polynomials(candidates)), fit, most_added, lasso=True)
        stretch = next(stretches, None)
        for tolerance in tolerances:
            penalty = 0.0
            while stretch:
                # The direction is orthogonal to the residual of least squares, so their squares add.
                least = fit.residual.dot(fit.residual)
                spare = len(data) * tolerance**2 - least
                slope = stretch.direction.dot(stretch.direction)
                if stretch.end**2 * slope <= max(spare, data.rounding_norm**2 - least):
                    penalty = min(math.sqrt(max(spare, 0) / slope), stretch.start) if slope else 0.0
                    break
                stretch = next(stretches, None)
            coefficients, residual = fit.solution(), fit.residual
            if stretch:
                coefficients -= penalty * stretch.shrinkage
                residual = residual + penalty * stretch.direction
            yield Fit(candidates[fit.terms], coefficients, fit.loo_error_of(residual))

    def _scores(self, candidates: IndexSet, data: TrainingData) -> Array:
        scores = np.zeros(len(TOLERANCES))
        for kept, held_out in data.tuning_splits:
            polynomials = held_out.polynomials(candidates)
            for place, fit in enumerate(self._solutions(candidates, kept, TOLERANCES)):
                scores[place] += np.sum(
                    (fit.coefficients @ fit.basis.evaluate(polynomials) - held_out.values) ** 2
                )
        return scores

    def score(self, candidates: IndexSet, data: TrainingData, bound: float) -> float:
        if self.tolerance == "cv":
            return float(self._scores(candidates, data).min())
        return super().score(candidates, data, bound)

    def select(self, candidates: IndexSet, data: TrainingData) -> Fit:
        tolerance = self.tolerance
        if tolerance == "cv":
            scores = self._scores(candidates, data)
            best = scores.min()
            unbeaten = (
                one for one, score in zip(TOLERANCES, scores, strict=True) if not improves(data, best, score)
            )
            tolerance = 0.0 if is_exact(data, best) else next(unbeaten)
        return next(self._solutions(candidates, data, [tolerance])).without_rounding(data.rounding)
