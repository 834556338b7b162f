"""Regression on a truncated basis, whose degree and q-norm are given or chosen by cross-validation."""

from abc import abstractmethod
from collections.abc import Iterator
from functools import partial
from typing import Any, ClassVar, Self

from pydantic import PositiveFloat, PositiveInt, model_validator

from solvers.arrays import Array
from solvers.basis.index_sets import IndexSet, count_terms, truncation
from solvers.inputs.space import InputSpace
from solvers.regression.tuning import DegreeOrCv, QNormOrCv, Runs, climb, with_degree_by_cv
from solvers.solver import MAX_MATRIX_VALUES, Degree, Fit, RegressionSolver, SolverError, ceiling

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
    """A regression on N = b·D runs (Eq. 3.4)."""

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
    def select(self, candidates: IndexSet, runs: Runs) -> Fit:
        """Fit the runs with some of the candidates, of which the first is the constant."""

    def score(self, candidates: IndexSet, runs: Runs, bound: float) -> float:
        """How well `select` does on runs that it has not seen, as `Runs.score` measures it."""
        return runs.score(partial(self.select, candidates), bound)

    def most_searched(self, dimension: int, samples: int | None) -> int:
        """The size of the largest basis that "cv" may try. Unless told, it leaves room for degree 2."""
        usual = max(SEARCHED_CANDIDATES, count_terms(dimension, 2))
        return min(self.max_candidates or usual, MAX_CANDIDATES)

    def _ladder(self, dimension: int, samples: int | None) -> Iterator[dict[int, tuple[int, float]]]:
        """For each degree, the degree and q-norm of each new basis, by its size. The first always counts."""
        degrees = range(1, (self.max_degree or SEARCHED_DEGREE) + 1) if self.degree == "cv" else [self.degree]
        q_norms = list(Q_NORMS) if self.q_norm == "cv" else [self.q_norm]
        most = self.most_searched(dimension, samples)
        for degree in degrees:
            rung: dict[int, tuple[int, float]] = {}
            for place, q_norm in enumerate(q_norms):
                count = count_terms(dimension, degree, q_norm, self.interaction)
                if count > most and (place or degree > degrees[0]):
                    del q_norms[place:]
                    break
                rung.setdefault(count, (degree, q_norm))
            if not rung:
                return
            yield rung

    def largest_basis(self, space: InputSpace, samples: int | None) -> int:
        if self.degree != "cv" and self.q_norm != "cv":
            return count_terms(space.dimension, self.degree, self.q_norm, self.interaction)
        return max(map(max, self._ladder(space.dimension, samples)))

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

    def regress(self, space: InputSpace, z: Array, y: Array, noise: float) -> Fit:
        def basis(option: tuple[int, float]) -> IndexSet:
            return truncation(space.dimension, *option, self.interaction)

        runs = Runs(space, z, y, noise)
        if self.degree != "cv" and self.q_norm != "cv":
            return self.select(basis((self.degree, self.q_norm)), runs)
        ladder = (rung.values() for rung in self._ladder(space.dimension, len(y)))
        best, _ = climb(runs, ladder, lambda option, bound: self.score(basis(option), runs, bound))
        return self.select(basis(best), runs)


class SparseSolver(TruncatedSolver, PerInputSolver):
    """A selection from a fixed pool of candidates."""

    def most_added(self, candidates: int, samples: int) -> int:
        """The most terms beside the constant. One more would leave no run to estimate an error with."""
        return min(candidates - 1, samples - 2)

    def check_size(self, space: InputSpace, samples: int) -> None:
        super().check_size(space, samples)
        self.check_matrix(self.most_added(self.candidate_count(space), samples), samples)
