"""Ordinary least squares on the whole basis: the NSPCE of Petrou (2025), section 2.1.1."""

from pydantic import Field

from solvers.basis.index_sets import IndexSet
from solvers.data import TUNING_FOLDS, TrainingData
from solvers.inputs.space import InputSpace
from solvers.regression.fit import Fit
from solvers.regression.truncated import TruncatedSolver
from solvers.solver import SolverError, ceiling


class Ols(TruncatedSolver):
    """Least squares on every term, with `sampling_ratio` runs per term."""

    multiplier = "sampling_ratio"
    sampling_ratio: float | None = Field(3.0, ge=1)
    """Runs per term: Petrou (2025), Eq. 1.2."""

    def most_runs(self, space: InputSpace) -> int:
        return self.samples or ceiling((self.sampling_ratio or 3) * self.candidate_count(space))

    def most_searched(self, dimension: int, samples: int | None) -> int:
        """No more terms than the runs that each fold keeps."""
        most = super().most_searched(dimension, samples)
        return min(most, samples * (TUNING_FOLDS - 1) // TUNING_FOLDS) if samples else most

    def check(self, space: InputSpace) -> None:
        if self.degree == "cv" and not (self.samples or self.max_degree):
            raise SolverError('with degree = "cv", give samples or max_degree, to set the number of runs')
        super().check(space)

    def check_size(self, space: InputSpace, samples: int) -> None:
        super().check_size(space, samples)
        terms = self.largest_basis(space, samples)
        if samples < terms:
            raise SolverError(
                f"{samples:,} runs cannot determine {terms:,} terms. Lower degree, add runs, or use omp"
            )
        self.check_matrix(terms, samples)

    def select(self, candidates: IndexSet, data: TrainingData) -> Fit:
        return Fit.by_least_squares(candidates, data)
