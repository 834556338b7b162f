"""Hybrid least angle regression: the path orders the terms, and least squares sets their coefficients."""

from solvers.basis.index_sets import IndexSet
from solvers.data import TrainingData
from solvers.regression.fit import Fit
from solvers.regression.homotopy import path
from solvers.regression.inner_products import InnerProducts
from solvers.regression.revisable_fit import BestFit, RevisableFit
from solvers.regression.truncated import SparseSolver


class Lars(SparseSolver):
    """Least angle regression, refitted by least squares at each step; keeps the best corrected LOO."""

    lasso: bool = False
    """Whether a term leaves when its coefficient passes zero, which makes the path that of the LASSO."""

    def select(self, candidates: IndexSet, data: TrainingData) -> Fit:
        most_added = self.most_added(len(candidates), len(data))
        fit = RevisableFit(data.values, most_added + 1)
        best = BestFit(fit, data)
        for _ in path(InnerProducts(candidates, data.polynomials(candidates)), fit, most_added, self.lasso):
            if not best.worth_going_on():
                break
        return best.among(candidates)
