"""Ordinary least squares on the whole basis: the NSPCE of Petrou (2025), section 2.1.1."""

from pydantic import Field

from solvers.arrays import Array
from solvers.least_squares import least_squares
from solvers.solver import Fit, SolverError, TruncatedSolver, ceiling
from solvers.space import InputSpace


class Ols(TruncatedSolver):
    """Least squares on every term, with `sampling_ratio` runs per term."""

    multiplier = "sampling_ratio"
    sampling_ratio: float | None = Field(3.0, ge=1)
    """Eq. 1.2."""

    def most_runs(self, space: InputSpace) -> int:
        return self.samples or ceiling((self.sampling_ratio or 3) * self.candidate_count(space))

    def check_size(self, space: InputSpace, samples: int) -> None:
        super().check_size(space, samples)
        terms = self.candidate_count(space)
        if samples < terms:
            raise SolverError(
                f"{samples:,} runs cannot determine {terms:,} terms. Lower degree, add runs, or use omp"
            )
        self.check_matrix(terms, samples)

    def regress(self, space: InputSpace, z: Array, y: Array, noise: float) -> Fit:
        basis = self.candidates(space)
        return Fit(basis, *least_squares(basis.evaluate(space.table(z, self.degree)), y))
