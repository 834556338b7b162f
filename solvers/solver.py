"""The interface of solvers."""

import math
from abc import abstractmethod
from collections.abc import Generator
from typing import ClassVar

from pydantic import BaseModel, ConfigDict

from solvers.data import TrainingData
from solvers.inputs.space import InputSpace
from solvers.requests import Evaluations, Request
from solvers.result import Result

type Solving[Found = Result] = Generator[Request, Evaluations, dict[str, Found]]
"""A solver at work: it yields requests, is sent their runs, and returns a result for each output."""

MIN_SAMPLES = 3


class SolverError(ValueError):
    """These settings cannot work on these inputs or runs. The message names the setting to change."""


class Solver(BaseModel):
    """A method and its settings, which are the keys of a study file's `[[solver]]` section.

    A solver never calls the model. It must be a function of its settings and of the runs that it is sent,
    because resuming replays it. The first line of a subclass's docstring is its summary in `pce list`.
    """

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True)

    version: ClassVar[int] = 2
    """Raise it when the results change, so that stored fits are made again."""

    points_version: ClassVar[int] = 1
    """Raise it only if the runs that it chose before no longer suit it. They are then paid for again."""

    seeded: ClassVar[bool] = True
    """False for a solver that draws nothing, which a study then runs for one seed and design only."""

    chooses_points: ClassVar[bool] = False
    """Whether it asks for runs at points of its own choice."""

    takes_any_points: ClassVar[bool] = False
    """Whether runs at other points will do in place of those that it chose, and it uses spare ones."""

    stopping_settings: ClassVar[frozenset[str]] = frozenset()
    """The settings that only say when to stop. Solvers that differ in no other share their chosen runs."""

    @abstractmethod
    def most_runs(self, space: InputSpace) -> int:
        """An upper bound on the successful runs that `solve` asks for."""

    def check(self, space: InputSpace) -> None:
        """Raise `SolverError` if `solve` cannot work, before any run is paid for."""

    @abstractmethod
    def solve(self, space: InputSpace) -> Solving:
        """Ask for runs, and fit every output."""

    @abstractmethod
    def fit(self, data: TrainingData) -> Result:
        """Fit one scalar output on runs that are already made."""


def ceiling(value: float) -> int:
    """Round a number of runs up, ignoring the rounding error of a product such as 1.1 × 50."""
    return math.ceil(min(value, 1e30) * (1 - 1e-14))
