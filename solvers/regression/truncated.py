"""Regression on a truncated basis, whose degree and q-norm are given or chosen by cross-validation."""

from abc import abstractmethod
from collections.abc import Iterator
from functools import partial
from typing import Any, ClassVar, Self

from pydantic import PositiveFloat, PositiveInt, model_validator

from solvers.basis.index_sets import IndexSet, count_terms
from solvers.basis.space_terms import truncated, truncated_count
from solvers.data import TrainingData
from solvers.inputs.space import InputSpace
from solvers.regression.fit import Fit
from solvers.regression.solver import MAX_MATRIX_VALUES, RegressionSolver
from solvers.regression.tuning import (
    Degree,
    DegreeOrCv,
    QNormOrCv,
    best_option,
    tuning_score,
    with_degree_by_cv,
)
from solvers.solver import SolverError, ceiling

MAX_CANDIDATES = 25_000_000
SEARCHED_DEGREE = 20
SEARCHED_CANDIDATES = 20_000
"""The defaults of `max_degree` and `max_candidates`."""
Q_NORMS = (0.5, 0.75, 1.0)


class SizedSolver(RegressionSolver):
    """A regression on one draw, whose size is `samples` or follows from another setting."""

    samples: PositiveInt | None = None

    multiplier: ClassVar[str]
    """The setting that gives the number of runs unless `samples` does."""

    @model_validator(mode="after")
    def _one_way_to_size(self) -> Self:
        if self.samples and getattr(self, self.multiplier):
            raise ValueError(f"give either {self.multiplier} or samples, not both")
        return self

    @model_validator(mode="before")
    @classmethod
    def _samples_replace_the_default(cls, settings: dict[str, Any]) -> dict[str, Any]:
        return {cls.multiplier: None, **settings} if settings.get("samples") else settings

    def check_matrix(self, terms: int, samples: int) -> None:
        if terms * samples > MAX_MATRIX_VALUES:
            raise SolverError(
                f"{terms:,} terms at {samples:,} points need {terms * samples * 8 / 1e9:,.0f} GB, and the "
                f"limit is {MAX_MATRIX_VALUES * 8 / 1e9:.0f} GB. Lower degree, {self.multiplier} or samples"
            )


class PerInputSolver(SizedSolver):
    """A regression on N = b·D runs (Petrou, 2025, Eq. 3.4)."""

    multiplier = "b"
    b: PositiveFloat | None = 5.0

    def most_runs(self, space: InputSpace) -> int:
        return self.samples or ceiling((self.b or 5) * space.dimension)


class TruncatedSolver(SizedSolver):
    """A regression on a basis that is fixed in advance. It need only define `select`."""

    degree: DegreeOrCv = 2
    q_norm: QNormOrCv = 1.0
    interaction: PositiveInt | None = None
    max_degree: Degree | None = None
    max_candidates: PositiveInt | None = None
    """These two bound the bases that "cv" tries."""

    _degree_by_cv = model_validator(mode="before")(staticmethod(with_degree_by_cv))

    @abstractmethod
    def select(self, candidates: IndexSet, data: TrainingData) -> Fit:
        """Fit the runs with some of the candidates, of which the first is the constant."""

    def score(self, candidates: IndexSet, data: TrainingData, bound: float) -> float:
        """How well `select` does on runs that it has not seen, as `tuning_score` measures it."""
        return tuning_score(data, partial(self.select, candidates), bound)

    def most_searched(self, dimension: int, samples: int | None) -> int:
        """The size of the largest basis that "cv" may try. Unless told, it leaves room for degree 2."""
        usual = max(SEARCHED_CANDIDATES, count_terms(dimension, 2))
        return min(self.max_candidates or usual, MAX_CANDIDATES)

    def _levels(self, space: InputSpace, samples: int | None) -> Iterator[dict[int, tuple[int, float]]]:
        """The bases that "cv" tries: for each degree, a dict from a basis's size to its degree and q-norm.

        The smallest basis is tried even if it is over the limit.
        """
        degrees = range(1, (self.max_degree or SEARCHED_DEGREE) + 1) if self.degree == "cv" else [self.degree]
        q_norms = list(Q_NORMS) if self.q_norm == "cv" else [self.q_norm]
        most = self.most_searched(space.dimension, samples)
        for degree in degrees:
            level: dict[int, tuple[int, float]] = {}
            for place, q_norm in enumerate(q_norms):
                count = truncated_count(space, degree, q_norm, self.interaction)
                if count > most and (place or degree > degrees[0]):
                    del q_norms[place:]
                    break
                level.setdefault(count, (degree, q_norm))
            if not level:
                return
            yield level

    def largest_basis(self, space: InputSpace, samples: int | None) -> int:
        if self.degree != "cv" and self.q_norm != "cv":
            return truncated_count(space, self.degree, self.q_norm, self.interaction)
        return max(map(max, self._levels(space, samples)))

    def candidate_count(self, space: InputSpace) -> int:
        """Under "cv", that of the largest basis that may be tried."""
        return self.largest_basis(space, self.samples)

    def check_size(self, space: InputSpace, samples: int) -> None:
        count = self.candidate_count(space)
        if count > MAX_CANDIDATES:
            raise SolverError(
                f"{space.dimension} inputs at degree {self.degree} give {count:,} terms, and the limit is "
                f"{MAX_CANDIDATES:,}. Lower degree, q_norm or interaction"
            )
        super().check_size(space, samples)

    def regress(self, data: TrainingData) -> Fit:
        def basis(option: tuple[int, float]) -> IndexSet:
            return truncated(data.space, *option, self.interaction)

        if self.degree != "cv" and self.q_norm != "cv":
            return self.select(basis((self.degree, self.q_norm)), data)
        levels = (level.values() for level in self._levels(data.space, len(data)))
        best, _ = best_option(data, levels, lambda option, bound: self.score(basis(option), data, bound))
        return self.select(basis(best), data)


class SparseSolver(TruncatedSolver, PerInputSolver):
    """A selection from a fixed pool of candidates."""

    def most_added(self, candidates: int, samples: int) -> int:
        """The most terms beside the constant. One more would leave no run to estimate an error with."""
        return min(candidates - 1, samples - 2)

    def check_size(self, space: InputSpace, samples: int) -> None:
        super().check_size(space, samples)
        self.check_matrix(self.most_added(self.candidate_count(space), samples), samples)
