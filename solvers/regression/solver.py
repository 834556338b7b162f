"""The base class of solvers that are a regression on drawn runs."""

import math
from abc import abstractmethod
from functools import partial

import numpy as np

from solvers.basis.expansion import Expansion
from solvers.basis.index_sets import IndexSet, truncation
from solvers.data import TrainingData
from solvers.inputs.space import InputSpace
from solvers.regression.fit import Fit
from solvers.regression.simplest import exact_plane, simplest
from solvers.requests import Draw
from solvers.result import Result
from solvers.solver import MIN_SAMPLES, Solver, SolverError, Solving
from solvers.statistics.intervals import CrossValidation
from solvers.surrogate import PolynomialSurrogate

MAX_SAMPLES = 1_000_000
MAX_MATRIX_VALUES = 500_000_000


def _exact_with_lower_powers(fit: Fit, data: TrainingData) -> Fit | None:
    """The exact fit, if there is one, once the lower powers of measured inputs join the terms.

    On runs that miss a measured input's outliers, its polynomials all look alike, and a sparse solver may
    take a high one for a low one. That goes unseen on the runs, and is far off at the outliers.
    """
    measured = {d for d, one in enumerate(data.space.marginals) if one.samples}
    terms = dict.fromkeys([*fit.basis, *(((d, 1),) for d in sorted(measured))])
    for term in fit.basis:
        for place, (d, power) in enumerate(term):
            for lower in range(power if d in measured else 0):
                terms[term[:place] + (((d, lower),) if lower else ()) + term[place + 1 :]] = None
    if fit.loo_error <= data.rounding**2 or not len(fit.basis) < len(terms) < len(data) - 1:
        return None
    wider = Fit.by_least_squares(IndexSet.from_terms(data.space.dimension, terms), data)
    is_exact = wider.loo_error <= data.rounding
    return wider.without_rounding(data.rounding * np.abs(wider.coefficients).max()) if is_exact else None


class RegressionSolver(Solver):
    """A solver that draws its runs and fits an expansion to them. This class adds cross-validation."""

    @abstractmethod
    def regress(self, data: TrainingData) -> Fit:
        """Fit values of mean 0 and variance 1.

        Cross-validation calls this on nine tenths of the runs, so too few runs must not be an error.
        """

    @abstractmethod
    def candidate_count(self, space: InputSpace) -> int:
        """The size of the basis that the terms are chosen from."""

    def check_size(self, space: InputSpace, samples: int) -> None:
        """Raise `SolverError` if this many runs cannot be fitted."""
        if not MIN_SAMPLES <= samples <= MAX_SAMPLES:
            raise SolverError(f"a fit takes from {MIN_SAMPLES} to {MAX_SAMPLES:,} runs, not {samples:,}")

    def check(self, space: InputSpace) -> None:
        self.check_size(space, self.most_runs(space))

    def solve(self, space: InputSpace) -> Solving:
        runs = yield Draw(self.most_runs(space))
        return {name: self.fit(TrainingData.of(space, runs.points, y)) for name, y in runs.values.items()}

    def fit(self, data: TrainingData) -> Result:
        self.check_size(data.space, len(data))
        return self.result(data, *self._expand(data))

    def _expand(self, data: TrainingData) -> tuple[Expansion, float]:
        """The expansion of the physical values, and its leave-one-out error."""
        mean, spread, standard = data.standardised()
        if spread == 0:
            return Expansion(truncation(data.space.dimension, 0), np.array([[mean]])), math.nan
        fit = self.regress(standard)
        if standard.layout.is_designed:
            fit = exact_plane(standard) or simplest(fit, standard)
        if not data.space.regular:
            fit = _exact_with_lower_powers(fit, standard) or fit
        return fit.rescaled(mean, spread), fit.loo_error

    def result(self, data: TrainingData, expansion: Expansion, loo_error: float) -> Result:
        """The result for an expansion that was fitted to these runs."""
        return Result(
            data.space,
            len(data),
            PolynomialSurrogate(data.space, expansion),
            loo_error=loo_error,
            candidates=self.candidate_count(data.space),
            cross_validate=partial(self._cross_validate, data, expansion),
            notes=data.space.notes_on(data.points),
        )

    def _cross_validate(self, data: TrainingData, whole: Expansion) -> CrossValidation:
        predicted, parts = np.empty_like(data.values), []
        for held_out in data.folds():
            parts.append(self._expand(data[~held_out])[0])
            predicted[held_out] = parts[-1].evaluate(data.space, data.points[held_out])[:, 0]
        return CrossValidation.of(data.space, whole, parts, data.values, predicted, data.independent_runs)
