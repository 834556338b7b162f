"""Effective sampling via coefficient-adaptive polynomial expansion: Petrou (2025), section 3.1.2.

The numbers of steps and equations are those of that thesis.
"""

from functools import partial

import numpy as np
from pydantic import Field, PositiveFloat, model_validator

from solvers.basis.index_sets import IndexSet, Term
from solvers.basis.space_terms import neighbours, truncated_count
from solvers.data import TrainingData
from solvers.inputs.space import InputSpace
from solvers.regression.fit import Fit
from solvers.regression.solver import MAX_MATRIX_VALUES, RegressionSolver
from solvers.regression.tuning import (
    Degree,
    DegreeOrCv,
    best_option,
    tuning_score,
    with_degree_by_cv,
)
from solvers.requests import Draw
from solvers.result import Result
from solvers.solver import SolverError, Solving, ceiling

SEARCHED_DEGREE = 6
"""The default of `max_degree`. It is low because each iteration costs runs."""


def _fit(terms: list[Term], data: TrainingData) -> Fit:
    return Fit.by_least_squares(IndexSet.from_terms(data.space.dimension, terms), data)


def _check_matrix(terms: int, samples: int) -> None:
    if terms * samples > MAX_MATRIX_VALUES:
        raise SolverError(f"ESCAPE has grown to {terms:,} terms at {samples:,} points. Lower degree or m")


def _significant(active: list[Term], admissible: list[Term], data: TrainingData) -> list[Term]:
    """Steps 7 and 8: the admissible terms whose sensitivity passes Eq. 3.21."""
    if not admissible:
        return []
    _check_matrix(len(active) + len(admissible), len(data))
    sensitivity = _fit(active + admissible, data).coefficients[len(active) :] ** 2
    passed = np.flatnonzero(sensitivity > max(sensitivity.mean() / 2, data.rounding**2))
    if len(active) + len(passed) >= len(data):
        # Only on given runs, which cannot grow: keep the strongest terms that they can support.
        room = max(len(data) // 2 - len(active), 0)
        passed = np.sort(np.argsort(-sensitivity, kind="stable")[:room])
    return [admissible[j] for j in passed]


def _grown(degree: int, data: TrainingData) -> Fit:
    """The fit after so many iterations, all on the same runs."""
    active: list[Term] = [()]
    for _ in range(degree):
        active += _significant(active, neighbours(data.space, active), data)
    return _fit(active, data).without_rounding(data.rounding)


def _best_degree(data: TrainingData, highest: int) -> int:
    def score(degree: int, bound: float) -> float:
        return tuning_score(data, partial(_grown, degree), bound)

    return best_option(data, ([degree] for degree in range(1, highest + 1)), score)[0]


class Escape(RegressionSolver):
    """Grows a downward-closed basis by the size of its coefficients, adding runs as it goes."""

    degree: DegreeOrCv = 2
    """k_final, which is also the number of iterations."""
    m: float = Field(2.0, ge=1)
    """Runs per term (Eq. 3.18)."""
    initial: PositiveFloat = 3.0
    """Runs per input at the start (step 2)."""
    max_degree: Degree | None = None
    """The highest that "cv" tries."""

    _degree_by_cv = model_validator(mode="before")(staticmethod(with_degree_by_cv))

    @property
    def _highest(self) -> int:
        return (self.max_degree or SEARCHED_DEGREE) if self.degree == "cv" else self.degree

    def candidate_count(self, space: InputSpace) -> int:
        return truncated_count(space, self._highest)

    def _runs_for(self, space: InputSpace, terms: int) -> int:
        return max(ceiling(self.initial * space.dimension), ceiling(self.m * terms))

    def most_runs(self, space: InputSpace) -> int:
        return self._runs_for(space, self.candidate_count(space))

    def check(self, space: InputSpace) -> None:
        first_draw = self._runs_for(space, truncated_count(space, 1))
        self.check_size(space, first_draw)
        _check_matrix(truncated_count(space, 1), first_draw)

    def regress(self, data: TrainingData) -> Fit:
        return _grown(_best_degree(data, self._highest) if self.degree == "cv" else self.degree, data)

    def solve(self, space: InputSpace) -> Solving:
        # Every output starts from the same D + 1 terms, so steps 2 and 6 make a single first draw.
        runs = yield Draw(self._runs_for(space, truncated_count(space, 1)))
        active: dict[str, list[Term]] = {name: [()] for name in runs.values}
        for degree in range(1, self._highest + 1):
            # A set grown k − 1 times has no neighbour above degree k, so step 4 needs no filter.
            admissible = {name: neighbours(space, terms) for name, terms in active.items()}
            largest = max(len(active[name]) + len(admissible[name]) for name in active)
            needed = self._runs_for(space, largest)
            if needed > len(runs.points):
                _check_matrix(largest, needed)
                runs = yield Draw(needed)
            outputs = {name: TrainingData.of(space, runs.points, y) for name, y in runs.values.items()}
            standardised = {name: data.standardised() for name, data in outputs.items()}
            varying = {name: data for name, (_, spread, data) in standardised.items() if spread}
            for name, data in varying.items():
                active[name] += _significant(active[name], admissible[name], data)
            if self.degree == "cv" and all(_best_degree(data, degree) < degree for data in varying.values()):
                break
        return {name: self._finish(active[name], outputs[name]) for name in active}

    def _finish(self, terms: list[Term], data: TrainingData) -> Result:
        """The last fit, Eq. 3.22."""
        mean, spread, standard = data.standardised()
        if spread == 0 or self.degree == "cv":
            return self.fit(data)
        fit = _fit(terms, standard).without_rounding(standard.rounding)
        return self.result(data, fit.rescaled(mean, spread), fit.loo_error)
