"""The terms and coefficients that a regression finds."""

from dataclasses import dataclass

import numpy as np

from solvers.arrays import Array
from solvers.basis.expansion import Expansion
from solvers.basis.index_sets import IndexSet
from solvers.data import TrainingData
from solvers.regression.least_squares import least_squares


@dataclass(frozen=True)
class Fit:
    """An expansion of standardised values. The basis starts with the constant."""

    basis: IndexSet
    coefficients: Array
    loo_error: float

    @classmethod
    def by_least_squares(cls, basis: IndexSet, data: TrainingData) -> Fit:
        """The fit with all the terms of this basis."""
        return cls(basis, *least_squares(data.term_values(basis), data.values))

    def without_rounding(self, rounding: float) -> Fit:
        """Drop the terms that only fit rounding errors, as those picked on the way to an exact fit do."""
        keep = np.abs(self.coefficients) > rounding
        keep[0] = True
        return self if keep.all() else Fit(self.basis[keep], self.coefficients[keep], self.loo_error)

    def rescaled(self, mean: float, spread: float) -> Expansion:
        """The expansion of the physical values, which have this mean and spread."""
        coefficients = spread * self.coefficients[:, None]
        coefficients[0] += mean
        return Expansion(self.basis, coefficients)
