"""Plain sampling, the reference that needs no assumption about the model."""

from pydantic import Field

from solvers.arrays import Array
from solvers.inputs.designs import MAX_POINTS
from solvers.inputs.space import InputSpace
from solvers.requests import Draw
from solvers.result import Result
from solvers.solver import Solver, SolverError, Solving
from solvers.statistics.moments import Moments


class MonteCarlo(Solver):
    """Sample mean and standard deviation, with standard errors."""

    samples: int = Field(1000, ge=2, le=MAX_POINTS)

    def most_runs(self, space: InputSpace) -> int:
        return self.samples

    def solve(self, space: InputSpace) -> Solving:
        samples = yield Draw(self.samples, moments_only=True)
        return {name: Result(space, self.samples, moments=part) for name, part in samples.moments.items()}

    def fit(self, space: InputSpace, z: Array, y: Array) -> Result:
        if len(y) < 2:
            raise SolverError("a standard deviation takes at least 2 runs")
        return Result(space, len(y), moments=Moments.of(y))
