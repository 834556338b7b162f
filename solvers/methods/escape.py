"""Effective sampling via coefficient-adaptive polynomial expansion: Petrou (2025), section 3.1.2."""

from functools import partial

import numpy as np
from pydantic import Field, PositiveFloat, model_validator

from solvers.arrays import Array
from solvers.basis.index_sets import IndexSet, Term, admissible_neighbours, count_terms
from solvers.inputs.space import InputSpace
from solvers.regression.least_squares import least_squares
from solvers.regression.tuning import DegreeOrCv, Runs, climb, with_degree_by_cv
from solvers.requests import Draw
from solvers.result import Result
from solvers.solver import (
    MAX_MATRIX_VALUES,
    Degree,
    Fit,
    RegressionSolver,
    SolverError,
    Solving,
    ceiling,
    noise_level,
    rescaled,
)
from solvers.statistics.moments import standardise

SEARCHED_DEGREE = 6
"""The default of `max_degree`. It is low because each iteration costs runs."""


def _fit(space: InputSpace, terms: list[Term], z: Array, y: Array) -> Fit:
    basis = IndexSet.from_terms(space.dimension, terms)
    return Fit(basis, *least_squares(basis.evaluate(space.polynomials(z, basis.max_power)), y))


def _check_matrix(terms: int, samples: int) -> None:
    if terms * samples > MAX_MATRIX_VALUES:
        raise SolverError(f"ESCAPE has grown to {terms:,} terms at {samples:,} points. Lower degree or m")


def _significant(
    space: InputSpace, active: list[Term], admissible: list[Term], z: Array, y: Array, noise: float
) -> list[Term]:
    """Steps 7 and 8: the admissible terms whose sensitivity passes Eq. 3.21."""
    if not admissible:
        return []
    _check_matrix(len(active) + len(admissible), len(y))
    sensitivity = _fit(space, active + admissible, z, y).coefficients[len(active) :] ** 2
    passed = np.flatnonzero(sensitivity > max(sensitivity.mean() / 2, noise**2))
    if len(active) + len(passed) >= len(y):
        # Only on given runs, which cannot grow: keep the strongest terms that they can support.
        room = max(len(y) // 2 - len(active), 0)
        passed = np.sort(np.argsort(-sensitivity, kind="stable")[:room])
    return [admissible[j] for j in passed]


def _grown(degree: int, runs: Runs) -> Fit:
    space, z, y, noise = runs.space, runs.z, runs.y, runs.noise
    active: list[Term] = [()]
    for _ in range(degree):
        active += _significant(space, active, admissible_neighbours(active, space.dimension), z, y, noise)
    return _fit(space, active, z, y).without_noise(noise)


def _best_degree(runs: Runs, highest: int) -> int:
    ladder = ([degree] for degree in range(1, highest + 1))
    return climb(runs, ladder, lambda degree, bound: runs.score(partial(_grown, degree), bound))[0]


def _gains_from(degree: int, space: InputSpace, z: Array, y: Array) -> bool:
    """Whether the iteration that reaches this degree predicts better than those before it."""
    mean, spread, standard = standardise(y)
    return spread > 0 and _best_degree(Runs(space, z, standard, noise_level(mean, spread)), degree) == degree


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
        return count_terms(space.dimension, self._highest)

    def _runs_for(self, space: InputSpace, terms: int) -> int:
        return max(ceiling(self.initial * space.dimension), ceiling(self.m * terms))

    def most_runs(self, space: InputSpace) -> int:
        return self._runs_for(space, self.candidate_count(space))

    def check(self, space: InputSpace) -> None:
        first_draw = self._runs_for(space, space.dimension + 1)
        self.check_size(space, first_draw)
        _check_matrix(space.dimension + 1, first_draw)

    def regress(self, space: InputSpace, z: Array, y: Array, noise: float) -> Fit:
        runs = Runs(space, z, y, noise)
        return _grown(_best_degree(runs, self._highest) if self.degree == "cv" else self.degree, runs)

    def solve(self, space: InputSpace) -> Solving:
        # Every output starts from the same D + 1 terms, so steps 2 and 6 make a single first draw.
        samples = yield Draw(self._runs_for(space, space.dimension + 1))
        active: dict[str, list[Term]] = {name: [()] for name in samples.values}
        for degree in range(1, self._highest + 1):
            # A set grown k − 1 times has no neighbour above degree k, so step 4 needs no filter.
            admissible = {
                name: admissible_neighbours(terms, space.dimension) for name, terms in active.items()
            }
            largest = max(len(active[name]) + len(admissible[name]) for name in active)
            needed = self._runs_for(space, largest)
            if needed > len(samples.points):
                _check_matrix(largest, needed)
                samples = yield Draw(needed)
            for name, terms in active.items():
                mean, spread, y = standardise(samples.values[name])
                if spread:
                    noise = noise_level(mean, spread)
                    terms += _significant(space, terms, admissible[name], samples.points, y, noise)
            if self.degree == "cv" and not any(
                _gains_from(degree, space, samples.points, y) for y in samples.values.values()
            ):
                break
        return {
            name: self._finish(space, active[name], samples.points, samples.values[name]) for name in active
        }

    def _finish(self, space: InputSpace, terms: list[Term], z: Array, y: Array) -> Result:
        """Eq. 3.22."""
        mean, spread, standard = standardise(y)
        if spread == 0 or self.degree == "cv":
            return self.fit(space, z, y)
        fit = _fit(space, terms, z, standard).without_noise(noise_level(mean, spread))
        return self.result(space, z, y, rescaled(fit, mean, spread), fit.loo_error)
