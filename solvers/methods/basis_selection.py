"""Basis selection: Algorithm 2 of the slides of Jakeman et al."""

from collections.abc import Iterator
from typing import Literal

from pydantic import Field

from solvers.basis.index_sets import IndexSet
from solvers.basis.space_terms import neighbours, truncated, truncated_count
from solvers.data import TrainingData
from solvers.inputs.space import InputSpace
from solvers.methods.bpdn import Bpdn
from solvers.methods.forward_backward import ForwardBackward
from solvers.methods.lars import Lars
from solvers.methods.omp import Omp
from solvers.methods.subspace_pursuit import SubspacePursuit
from solvers.regression.fit import Fit
from solvers.regression.truncated import (
    MAX_CANDIDATES,
    SEARCHED_CANDIDATES,
    SEARCHED_DEGREE,
    PerInputSolver,
    SparseSolver,
)
from solvers.regression.tuning import (
    Degree,
    best_option,
    improves,
    is_exact,
)

INITIAL_TERMS_PER_RUN = 10
_INNER: dict[str, type[SparseSolver]] = {
    "omp": Omp,
    "lars": Lars,
    "bpdn": Bpdn,
    "subspace_pursuit": SubspacePursuit,
    "forward_backward": ForwardBackward,
}


class BasisSelection(PerInputSolver):
    """Restricts the basis to the terms that a sparse fit uses, adds their neighbours, and repeats."""

    inner: Literal["omp", "lars", "bpdn", "subspace_pursuit", "forward_backward"] = "omp"
    start: Literal["cv", "slides"] = "cv"
    """The slides start from the total degree nearest to ten terms per run. "cv" also tries the lower ones,
    since a term that the first fit misses among too many candidates is seldom won back."""
    expansions: int = Field(3, ge=1, le=10)
    """How many times in a row neighbours are added: the slides' t*."""
    iterations: int = Field(20, ge=1, le=1000)
    max_degree: Degree = SEARCHED_DEGREE
    max_candidates: int = Field(SEARCHED_CANDIDATES, ge=1, le=MAX_CANDIDATES)

    def candidate_count(self, space: InputSpace) -> int:
        """That of the largest basis that may be tried."""
        return max(
            min(truncated_count(space, self.max_degree), self.max_candidates), truncated_count(space, 1)
        )

    def check_size(self, space: InputSpace, samples: int) -> None:
        super().check_size(space, samples)
        self.check_matrix(_INNER[self.inner]().most_added(self.candidate_count(space), samples), samples)

    def _first_bases(self, space: InputSpace, samples: int) -> list[IndexSet]:
        sizes = {degree: truncated_count(space, degree) for degree in range(1, self.max_degree + 1)}
        allowed = (degree for degree, size in sizes.items() if size <= self.candidate_count(space))
        nearest = min(allowed, key=lambda degree: abs(sizes[degree] - INITIAL_TERMS_PER_RUN * samples))
        degrees = range(1, nearest + 1) if self.start == "cv" else [nearest]
        return [truncated(space, degree) for degree in degrees]

    def _expanded(self, space: InputSpace, restricted: IndexSet) -> Iterator[IndexSet]:
        """The basis after each of the expansions, while the limits leave room."""
        terms = list(restricted)
        for _ in range(self.expansions):
            room = self.max_candidates - len(terms)
            added = neighbours(space, terms, self.max_degree, room)
            if not added:
                return
            terms += added
            yield IndexSet.from_terms(restricted.dimension, terms)

    def regress(self, data: TrainingData) -> Fit:
        inner = _INNER[self.inner]()

        def score(basis: IndexSet, bound: float) -> float:
            return inner.score(basis, data, bound)

        basis, best = best_option(data, [self._first_bases(data.space, len(data))], score)
        fit = inner.select(basis, data)
        for _ in range(self.iterations):
            if is_exact(data, best) or not (bases := list(self._expanded(data.space, fit.basis))):
                break
            basis, found = best_option(data, [bases], score, best)
            if not improves(data, found, best):
                break
            fit, best = inner.select(basis, data), found
        return fit
