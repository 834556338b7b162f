"""Forward selection with backward elimination, as section 5.2 of Petrou (2025) proposes."""

import numpy as np

from solvers.basis.index_sets import IndexSet
from solvers.data import TrainingData
from solvers.regression.fit import Fit
from solvers.regression.inner_products import InnerProducts
from solvers.regression.revisable_fit import BestFit, RevisableFit
from solvers.regression.truncated import SparseSolver

GIVEN_BACK = 0.5
"""The share of a step's gain that the eliminations after it may undo. Under 1, so the search cannot cycle."""


class ForwardBackward(SparseSolver):
    """Adds the term most correlated with the residual, and drops those that later terms made needless."""

    def most_added(self, candidates: int, samples: int) -> int:
        """Greedy steps soon fit any values, and then no LOO error can tell the fits apart."""
        return candidates - 1 if candidates < samples - 1 else (samples - 1) // 2

    def select(self, candidates: IndexSet, data: TrainingData) -> Fit:
        most_added = self.most_added(len(candidates), len(data))
        pool, fit = (
            InnerProducts(candidates, data.polynomials(candidates)),
            RevisableFit(data.values, most_added + 1),
        )
        best = BestFit(fit, data)
        for _ in range(10 * most_added):
            before = fit.residual.dot(fit.residual)
            term = int(np.abs(pool(fit.residual)).argmax())
            if fit.size > most_added or not fit.join(term, pool.values(term)):
                break
            allowance = GIVEN_BACK * (before - fit.residual.dot(fit.residual))
            while fit.size > 2 and (losses := fit.losses()[1:]).min() < allowance:
                allowance -= losses.min()
                fit.leave(int(losses.argmin()) + 1)
            if not best.worth_going_on():
                break
        return best.among(candidates)
