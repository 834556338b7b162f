"""The interface of solvers, and the parts that regression solvers share."""

import math
from abc import abstractmethod
from collections.abc import Generator
from dataclasses import dataclass
from typing import Annotated, ClassVar

import numpy as np
from pydantic import BaseModel, ConfigDict, Field

from solvers.arrays import Array, Mask
from solvers.basis.expansion import Expansion
from solvers.basis.index_sets import IndexSet, truncation
from solvers.inputs.polynomials import MAX_DEGREE
from solvers.inputs.space import InputSpace
from solvers.regression.cross_validation import folds
from solvers.regression.least_squares import least_squares
from solvers.requests import Draw, Request, Samples
from solvers.result import Result
from solvers.statistics.intervals import Refits
from solvers.statistics.moments import ROUNDING, standardise

Solving = Generator[Request, Samples, dict[str, Result]]
"""A solver at work: it yields requests, is sent samples, and returns a result per output."""

Degree = Annotated[int, Field(ge=1, le=MAX_DEGREE)]

MIN_SAMPLES = 3
MAX_SAMPLES = 1_000_000
MAX_MATRIX_VALUES = 500_000_000


class SolverError(ValueError):
    """These settings cannot work on these inputs or runs. The message names the setting to change."""


class Solver(BaseModel):
    """A frozen set of settings. The first line of a solver's docstring is its summary in `pce list`."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True)

    version: ClassVar[int] = 1
    """Raise it when the results change, so that stored fits are made again."""

    seeded: ClassVar[bool] = True
    """False for a solver that draws nothing, which a study then runs for one seed and design only."""

    chooses_points: ClassVar[bool] = False

    stopping_settings: ClassVar[frozenset[str]] = frozenset()
    """Those that only say when to stop. Solvers that differ in nothing else share their chosen runs."""

    @abstractmethod
    def most_runs(self, space: InputSpace) -> int:
        """A bound on the successful runs that `solve` asks for."""

    def check(self, space: InputSpace) -> None:
        """Raise `SolverError` if `solve` cannot work, before any run is paid for."""

    @abstractmethod
    def solve(self, space: InputSpace) -> Solving: ...

    @abstractmethod
    def fit(self, space: InputSpace, z: Array, y: Array) -> Result:
        """The result for one output on given runs: N × D standard coordinates and N values."""

    def refit(self, space: InputSpace, z: Array, y: Array, drawn: Mask) -> Result:
        """As `fit`, on the runs that `solve` asked for. `drawn` marks those that it did not choose."""
        return self.fit(space, z, y)


@dataclass(frozen=True)
class Fit:
    """What a regression finds. The basis starts with the constant."""

    basis: IndexSet
    coefficients: Array
    loo_error: float

    def without_noise(self, noise: float) -> Fit:
        """Drop the terms that only fit rounding, as those picked on the way to an exact fit do."""
        keep = np.abs(self.coefficients) > noise
        keep[0] = True
        return self if keep.all() else Fit(self.basis[keep], self.coefficients[keep], self.loo_error)


def noise_level(mean: float, spread: float) -> float:
    """The size of rounding errors in values that `standardise` gave this mean and spread."""
    return 1e-12 + ROUNDING * abs(mean) / spread


def _exact_with_lower_powers(space: InputSpace, fit: Fit, z: Array, y: Array, noise: float) -> Fit | None:
    """On runs that miss a measured input's outliers, its polynomials all look alike, and a sparse solver may
    take a high one for a low one. That goes unseen on the runs, and is far off at the outliers."""
    measured = {d for d, one in enumerate(space.marginals) if one.samples}
    terms = dict.fromkeys([*fit.basis, *(((d, 1),) for d in sorted(measured))])
    for term in fit.basis:
        for f, (d, power) in enumerate(term):
            for lower in range(power if d in measured else 0):
                terms[term[:f] + ((d, lower),) * (lower > 0) + term[f + 1 :]] = None
    if fit.loo_error <= noise**2 or not len(fit.basis) < len(terms) < len(y) - 1:
        return None
    basis = IndexSet.from_terms(space.dimension, terms)
    wider = Fit(basis, *least_squares(basis.evaluate(space.polynomials(z, basis.max_power)), y))
    return wider.without_noise(noise * np.abs(wider.coefficients).max()) if wider.loo_error <= noise else None


class RegressionSolver(Solver):
    """A solver that is a pure function of given runs underneath. It need only define `regress`."""

    @abstractmethod
    def regress(self, space: InputSpace, z: Array, y: Array, noise: float) -> Fit:
        """Fit values of mean 0 and variance 1, in which anything under `noise` is rounding.

        Cross-validation calls this on nine tenths of the runs, so too few runs must not be an error.
        """

    @abstractmethod
    def candidate_count(self, space: InputSpace) -> int:
        """P_total, the size of the basis that the terms are chosen from."""

    def check_size(self, space: InputSpace, samples: int) -> None:
        """Raise `SolverError` if this many runs cannot be fitted."""
        if not MIN_SAMPLES <= samples <= MAX_SAMPLES:
            raise SolverError(f"a fit takes from {MIN_SAMPLES} to {MAX_SAMPLES:,} runs, not {samples:,}")

    def check(self, space: InputSpace) -> None:
        self.check_size(space, self.most_runs(space))

    def solve(self, space: InputSpace) -> Solving:
        samples = yield Draw(self.most_runs(space))
        return {name: self.fit(space, samples.points, y) for name, y in samples.values.items()}

    def expand(self, space: InputSpace, z: Array, y: Array) -> tuple[Expansion, float]:
        """The expansion of physical values, and its LOO error."""
        mean, spread, standard = standardise(y)
        if spread == 0:
            return Expansion(truncation(space.dimension, 0), np.array([[mean]])), math.nan
        fit = self.regress(space, z, standard, noise := noise_level(mean, spread))
        if not space.regular:
            fit = _exact_with_lower_powers(space, fit, z, standard, noise) or fit
        return rescaled(fit, mean, spread), fit.loo_error

    def fit(self, space: InputSpace, z: Array, y: Array) -> Result:
        self.check_size(space, len(y))
        return self.result(space, z, y, *self.expand(space, z, y))

    def result(self, space: InputSpace, z: Array, y: Array, expansion: Expansion, loo_error: float) -> Result:
        return Result(
            space,
            runs=len(y),
            expansion=expansion,
            loo_error=loo_error,
            candidates=self.candidate_count(space),
            cross_validate=_CrossValidation(self, space, z, y, expansion),
            notes=space.notes_on(z),
        )


@dataclass(frozen=True)
class _CrossValidation:
    """A class and not a closure, because results travel to the workers by pickle."""

    solver: RegressionSolver
    space: InputSpace
    z: Array
    y: Array
    whole: Expansion

    def __call__(self) -> Refits:
        predicted, parts = np.empty_like(self.y), []
        for held_out in folds(self.z):
            parts.append(self.solver.expand(self.space, self.z[~held_out], self.y[~held_out])[0])
            predicted[held_out] = parts[-1].evaluate(self.space, self.z[held_out])[:, 0]
        return Refits.of(self.space, self.whole, parts, self.y, predicted, len(self.y))


def rescaled(fit: Fit, mean: float, spread: float) -> Expansion:
    coefficients = spread * fit.coefficients[:, None]
    coefficients[0] += mean
    return Expansion(fit.basis, coefficients)


def ceiling(value: float) -> int:
    """Round up, but not for the last digit of a product such as 1.1 × 50."""
    return math.ceil(min(value, 1e30) * (1 - 1e-14))
