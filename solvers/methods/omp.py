"""Orthogonal matching pursuit, as in Petrou (2025), section 3.1.1, whose steps the comments cite."""

import math

from solvers.basis.index_sets import IndexSet
from solvers.data import TrainingData
from solvers.regression.candidate_pool import candidate_pool
from solvers.regression.fit import Fit
from solvers.regression.least_squares import GrowingFit
from solvers.regression.truncated import SparseSolver

MIN_CORRELATION = 1e-3
PATIENCE = 0.1
"""The share of the most iterations that may pass without a better LOO error."""


class Omp(SparseSolver):
    """Orthogonal matching pursuit: adds the term most correlated with the residual, keeps the best LOO."""

    def most_added(self, candidates: int, samples: int) -> int:
        """Step 11a. The cap counts the terms added to the constant, as the worked example does."""
        return min(candidates - 1, (samples - 1) // 2)

    def select(self, candidates: IndexSet, data: TrainingData) -> Fit:
        pool = candidate_pool(candidates, data.polynomials(candidates))
        most_added = self.most_added(len(candidates), len(data))
        patience = math.ceil(PATIENCE * min(len(candidates), (len(data) - 1) / 2) - 1e-9)
        fit, active = GrowingFit(data.values, most_added + 1), [0]
        best_error, best_size = fit.loo_error(), 1
        exact = data.rounding_norm
        while fit.size <= most_added and fit.size - best_size < patience:
            residual_norm = math.sqrt(fit.residual.dot(fit.residual))
            if residual_norm <= exact:  # Step 11b: a LOO error of zero, to rounding.
                break
            term, values, projection = pool.best(fit.residual)
            if projection < MIN_CORRELATION * residual_norm or not fit.add(values):  # Step 11c.
                break
            active.append(term)
            if (error := fit.loo_error()) < best_error:
                best_error, best_size = error, fit.size
        chosen = Fit(candidates[active[:best_size]], fit.coefficients(best_size), best_error)
        return chosen.without_rounding(data.rounding)
