"""Basis selection: Algorithm 2 of the slides of Jakeman et al."""

from collections.abc import Iterator
from typing import Literal, cast

from pydantic import Field

from solvers.arrays import Array
from solvers.basis.index_sets import IndexSet, admissible_neighbours, count_terms, truncation
from solvers.catalog import solver_type
from solvers.inputs.space import InputSpace
from solvers.regression.truncated import (
    MAX_CANDIDATES,
    SEARCHED_CANDIDATES,
    SEARCHED_DEGREE,
    PerInputSolver,
    SparseSolver,
)
from solvers.regression.tuning import Runs, climb
from solvers.solver import Degree, Fit

INITIAL_TERMS_PER_RUN = 10


class BasisSelection(PerInputSolver):
    """Restricts the basis to the terms that a sparse fit uses, adds their neighbours, and repeats."""

    inner: Literal["omp", "lars", "bpdn", "subspace_pursuit", "forward_backward"] = "omp"
    start: Literal["cv", "slides"] = "cv"
    """The slides start from the total degree nearest to ten terms per run. "cv" also tries the lower ones,
    since a term that the first fit misses among too many candidates is seldom won back."""
    expansions: int = Field(3, ge=1, le=10)
    """t*."""
    iterations: int = Field(20, ge=1, le=1000)
    max_degree: Degree = SEARCHED_DEGREE
    max_candidates: int = Field(SEARCHED_CANDIDATES, ge=1, le=MAX_CANDIDATES)

    def _inner(self) -> SparseSolver:
        return cast(SparseSolver, solver_type(self.inner)())

    def candidate_count(self, space: InputSpace) -> int:
        """That of the largest basis that may be tried."""
        return max(
            min(count_terms(space.dimension, self.max_degree), self.max_candidates), space.dimension + 1
        )

    def check_size(self, space: InputSpace, samples: int) -> None:
        super().check_size(space, samples)
        self.check_matrix(self._inner().most_added(self.candidate_count(space), samples), samples)

    def _first_bases(self, space: InputSpace, samples: int) -> list[IndexSet]:
        sizes = {degree: count_terms(space.dimension, degree) for degree in range(1, self.max_degree + 1)}
        allowed = (degree for degree, size in sizes.items() if size <= self.candidate_count(space))
        nearest = min(allowed, key=lambda degree: abs(sizes[degree] - INITIAL_TERMS_PER_RUN * samples))
        degrees = range(1, nearest + 1) if self.start == "cv" else [nearest]
        return [truncation(space.dimension, degree) for degree in degrees]

    def _expanded(self, restricted: IndexSet) -> Iterator[IndexSet]:
        """EXPAND for t = 1 to t*, while the limits leave room."""
        terms = list(restricted)
        for _ in range(self.expansions):
            room = self.max_candidates - len(terms)
            added = admissible_neighbours(terms, restricted.dimension, self.max_degree, room)
            if not added:
                return
            terms += added
            yield IndexSet.from_terms(restricted.dimension, terms)

    def regress(self, space: InputSpace, z: Array, y: Array, noise: float) -> Fit:
        inner, runs = self._inner(), Runs(space, z, y, noise)

        def score(basis: IndexSet, bound: float) -> float:
            return inner.score(basis, runs, bound)

        basis, best = climb(runs, [self._first_bases(space, len(y))], score)
        fit = inner.select(basis, runs)
        for _ in range(self.iterations):
            if runs.is_exact(best) or not (bases := list(self._expanded(fit.basis))):
                break
            basis, found = climb(runs, [bases], score, best)
            if not runs.improves(found, best):
                break
            fit, best = inner.select(basis, runs), found
        return fit
