"""The sampling loop of `auto`, and when it stops."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from functools import partial
from operator import attrgetter

import numpy as np
from pydantic import AliasChoices, Field, PositiveInt

from solvers.arrays import Array, Mask
from solvers.auto.acquisition import choose
from solvers.auto.surrogate import Surrogate
from solvers.designs import seed_from
from solvers.requests import Draw, Evaluate, Samples
from solvers.result import Result
from solvers.solver import MIN_SAMPLES, Solver, SolverError, Solving
from solvers.space import InputSpace

MAX_RUNS = 20_000
MAX_BATCH = 1000
_RUNS_PER_INPUT, _FEWEST_BY_DEFAULT = 6, 40
_RUNS_PER_INPUT_FOR_A_TOLERANCE, _FEWEST_FOR_A_TOLERANCE = 40, 400
# An interval from fewer drawn runs is too uncertain to stop on.
_FEWEST_TO_STOP = 20


def _result(surrogate: Surrogate) -> Result:
    return Result(
        surrogate.space,
        len(surrogate.y),
        surrogate.expansion,
        unexplained_std=surrogate.unexplained_std,
        cross_validate=partial(attrgetter("refits"), surrogate),
    )


def _width(results: Iterable[Result]) -> float:
    """The widest relative half-width. A mean that may be zero is measured against the std."""
    widths = [0.0]
    for result in (result for result in results if result.std):
        (low, high), (least, most) = result.interval("mean"), result.interval("std")
        size = result.std if low <= 0 <= high else abs(result.mean)
        widths += [(high - low) / 2 / size, (most - least) / 2 / result.std]
    return max(widths)


@dataclass
class _Runs:
    drawn: Samples
    chosen: list[Samples]
    failed: Array
    """Chosen points that gave no result."""

    @property
    def spent(self) -> int:
        return sum(len(part.points) for part in [self.drawn, *self.chosen]) + len(self.failed)

    def surrogates(self, space: InputSpace) -> dict[str, Surrogate]:
        parts = [self.drawn, *(part for part in self.chosen if len(part.points))]
        if any(part.values.keys() != self.drawn.values.keys() for part in parts):
            raise SolverError("the model's runs do not all give the same outputs")
        z = np.vstack([part.points for part in parts])
        drawn = np.arange(len(z)) < len(self.drawn.points)
        values = {name: np.concatenate([part.values[name] for part in parts]) for name in self.drawn.values}
        return {name: Surrogate(space, z, y, drawn) for name, y in values.items()}


class Auto(Solver):
    """Learns which terms matter, runs the model where that teaches most, and needs no tuning."""

    budget: int | None = Field(
        None, ge=MIN_SAMPLES, le=MAX_RUNS, validation_alias=AliasChoices("budget", "samples")
    )
    tolerance: float | None = Field(None, gt=0, lt=1)
    """On the relative half-width of the 95% intervals for the mean and the std."""
    batch: PositiveInt | None = Field(None, le=MAX_BATCH)

    stopping_settings = frozenset({"budget", "tolerance"})
    chooses_points = True

    def most_runs(self, space: InputSpace) -> int:
        if self.tolerance:
            usual = max(_RUNS_PER_INPUT_FOR_A_TOLERANCE * space.dimension, _FEWEST_FOR_A_TOLERANCE)
        else:
            usual = max(_RUNS_PER_INPUT * space.dimension, _FEWEST_BY_DEFAULT)
        return self.budget or min(usual, MAX_RUNS)

    def fit(self, space: InputSpace, z: Array, y: Array) -> Result:
        return self.refit(space, z, y, np.ones(len(y), bool))

    def refit(self, space: InputSpace, z: Array, y: Array, drawn: Mask) -> Result:
        if not MIN_SAMPLES <= len(y) <= MAX_RUNS:
            raise SolverError(f"auto takes from {MIN_SAMPLES} to {MAX_RUNS:,} runs, not {len(y):,}")
        return _result(Surrogate(space, z, y, drawn))

    def solve(self, space: InputSpace) -> Solving:
        """Nothing but the last batch's length depends on the budget, so a larger one repeats no run."""
        budget, start = self.most_runs(space), max(2 * space.dimension + 2, 10, self.batch or 0)
        runs = _Runs((yield Draw(min(start, budget))), [], np.empty((0, space.dimension)))
        while True:
            surrogates, drawn, left = runs.surrogates(space), len(runs.drawn.points), budget - runs.spent
            width = math.inf
            if not left or (self.tolerance and drawn >= _FEWEST_TO_STOP):
                results = {name: _result(surrogate) for name, surrogate in surrogates.items()}
                width = _width(results.values()) if self.tolerance else width
                if not left or width <= (self.tolerance or 0):
                    return self._stopped(results, budget, width)
            size = self.batch or min(max(4, space.dimension // 2, runs.spent // 4), MAX_BATCH)
            # Half of the runs stay drawn, because only those can measure the error.
            ensembles = [one.ensemble for one in surrogates.values()] if 2 * drawn > runs.spent else []
            if guides := [ensemble.guide for ensemble in ensembles if ensemble and ensemble.guide]:
                seed = seed_from(runs.spent, runs.drawn.points[0].round(4).tolist())
                points = choose(space, guides, runs.failed, size, seed)
                runs.chosen.append(answer := (yield Evaluate(points, count=min(size, left))))
                runs.failed = np.vstack([runs.failed, points[: min(size, left)][answer.failed]])
            else:
                runs.drawn = yield Draw(drawn + min(size, left))

    def _stopped(self, results: dict[str, Result], budget: int, width: float) -> dict[str, Result]:
        met = width <= (self.tolerance or 0)
        for result in results.values():
            result.stopped_by = "tolerance" if met else "budget"
            if self.tolerance and not met:
                result.notes.append(f"auto reached its budget of {budget:,} runs before the tolerance.")
            elif not (met or self.budget):
                result.notes.append(
                    f"auto took its default budget of {budget:,} runs. Set budget or tolerance to change it."
                )
        return results
