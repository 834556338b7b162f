"""Orthogonal matching pursuit, as in Petrou (2025), section 3.1.1."""

import math

from solvers.arrays import Array
from solvers.candidate_pool import candidate_pool
from solvers.least_squares import GrowingFit
from solvers.solver import Fit, SparseSolver
from solvers.space import InputSpace

MIN_CORRELATION = 1e-3
PATIENCE = 0.1
"""The share of the most iterations that may pass without a better LOO error."""


class Omp(SparseSolver):
    """Orthogonal matching pursuit: adds the term most correlated with the residual, keeps the best LOO."""

    def _most_added(self, space: InputSpace, samples: int) -> int:
        """Step 11a. The cap counts the terms added to the constant, as the worked example does."""
        return min(self.candidate_count(space) - 1, (samples - 1) // 2)

    def check_size(self, space: InputSpace, samples: int) -> None:
        super().check_size(space, samples)
        self.check_matrix(self._most_added(space, samples), samples)

    def regress(self, space: InputSpace, z: Array, y: Array, noise: float) -> Fit:
        candidates = self.candidates(space)
        pool = candidate_pool(candidates, space.table(z, self.degree))
        most_added = self._most_added(space, len(y))
        patience = math.ceil(PATIENCE * min(len(candidates), (len(y) - 1) / 2) - 1e-9)
        fit, active = GrowingFit(y, most_added + 1), [0]
        best_error, best_size = fit.loo_error(), 1
        exact = noise * math.sqrt(len(y))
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
        return chosen.without_noise(noise)
