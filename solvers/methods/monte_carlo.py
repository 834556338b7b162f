"""Plain sampling, the reference that needs no assumption about the model."""

import math
from dataclasses import dataclass
from functools import cached_property, partial

from pydantic import Field

from solvers.data import TrainingData
from solvers.inputs.designs import MAX_POINTS
from solvers.inputs.space import InputSpace
from solvers.requests import Draw
from solvers.result import Result
from solvers.solver import Solver, SolverError, Solving
from solvers.statistics.intervals import CrossValidation, Interval, student
from solvers.statistics.moments import Moments


@dataclass(frozen=True, eq=False, repr=False)
class MonteCarloResult(Result):
    """The sample moments of a scalar output. It has no surrogate."""

    moments: Moments

    @classmethod
    def of(cls, space: InputSpace, runs: int, moments: Moments) -> MonteCarloResult:
        return cls(space, runs, None, moments, cross_validate=partial(CrossValidation.none, space.dimension))

    @property
    def mean(self) -> float:
        return self.moments.mean

    @property
    def std(self) -> float:
        return self.moments.std

    @property
    def mean_se(self) -> float:
        return self.moments.mean_se

    @property
    def std_se(self) -> float:
        return self.moments.std_se

    @cached_property
    def _shape(self) -> tuple[float, float]:
        return (self.moments.skewness, self.moments.kurtosis) if self.std else (math.nan, math.nan)

    def _moment_interval(self, name: str, level: float) -> Interval:
        factor = student(self.moments.count - 1, level)
        if self.limits.moments <= (1 if name == "mean" else 2):
            return -math.inf if name == "mean" else 0.0, math.inf
        # The sample lacks any region where the model fails, whose values may be a std or two from the rest.
        missing = self.std * self.limits.failing_share / (1 - self.limits.failing_share)
        if name == "mean":
            half = factor * math.hypot(self.mean_se, missing)
            return self.mean - half, self.mean + half
        half = factor * math.hypot(self.std_se, missing)
        return max(self.std - half, 0.0), self.std + half


class MonteCarlo(Solver):
    """Sample mean and standard deviation, with standard errors."""

    samples: int = Field(1000, ge=2, le=MAX_POINTS)

    def most_runs(self, space: InputSpace) -> int:
        return self.samples

    def solve(self, space: InputSpace) -> Solving:
        runs = yield Draw(self.samples, moments_only=True)
        return {name: MonteCarloResult.of(space, self.samples, one) for name, one in runs.moments.items()}

    def fit(self, data: TrainingData) -> Result:
        data = data[data.drawn]
        if len(data) < 2:
            raise SolverError("a standard deviation takes at least 2 runs")
        return MonteCarloResult.of(data.space, len(data), Moments.of(data.values))
