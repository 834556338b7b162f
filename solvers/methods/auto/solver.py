"""The sampling loop of `auto`, and when it stops."""

import math
from collections.abc import Generator, Iterable
from dataclasses import dataclass
from functools import partial
from itertools import count
from operator import attrgetter

import numpy as np
from pydantic import AliasChoices, Field, PositiveInt

from solvers.arrays import Array, Mask
from solvers.inputs.designs import seed_from
from solvers.inputs.space import InputSpace
from solvers.methods.auto.acquisition import choose, simplex
from solvers.methods.auto.ensemble import Smooth
from solvers.methods.auto.surrogate import Surrogate
from solvers.requests import Draw, Evaluate, Request, Samples
from solvers.result import Result
from solvers.solver import MIN_SAMPLES, Solver, SolverError, Solving

MAX_RUNS = 20_000
MAX_BATCH = 1000
_RUNS_PER_INPUT, _FEWEST_BY_DEFAULT = 6, 40
_RUNS_PER_INPUT_FOR_A_TOLERANCE, _FEWEST_FOR_A_TOLERANCE = 40, 400
_FIRST_DRAWN, _SMALLEST_BATCH = 6, 4
# An interval from fewer runs is too uncertain to stop on.
_FEWEST_TO_STOP = 20


def _result(surrogate: Surrogate) -> Result:
    return Result(
        surrogate.space,
        len(surrogate.y),
        surrogate.expansion,
        unexplained_std=surrogate.unexplained_std,
        notes=surrogate.space.notes_on(surrogate.z),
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


def _guides(surrogates: Iterable[Surrogate]) -> list[Smooth]:
    return [one.ensemble.guide for one in surrogates if one.ensemble and one.ensemble.guide]


@dataclass
class _Runs:
    drawn: Samples
    chosen: list[Samples]
    failed: Array
    """Chosen points that gave no result."""

    @property
    def spent(self) -> int:
        return sum(len(part.points) for part in [self.drawn, *self.chosen]) + len(self.failed)

    def evaluate(self, points: Array, left: int) -> Generator[Request, Samples]:
        self.chosen.append(answer := (yield Evaluate(points, count=min(len(points), left))))
        self.failed = np.vstack([self.failed, points[:left][answer.failed]])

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
    version = 2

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
        budget, first = self.most_runs(space), max(_FIRST_DRAWN, self.batch or 0)
        runs = _Runs((yield Draw(min(first, budget))), [], np.empty((0, space.dimension)))
        origin = runs.drawn.points[0].round(4).tolist()
        corners = simplex(space.dimension, seed_from(origin))
        for step in count():
            surrogates, drawn, left = runs.surrogates(space), len(runs.drawn.points), budget - runs.spent
            width = math.inf
            if not left or (self.tolerance and step and runs.spent - len(runs.failed) >= _FEWEST_TO_STOP):
                results = {name: _result(surrogate) for name, surrogate in surrogates.items()}
                width = _width(results.values()) if self.tolerance else width
                if not left or width <= (self.tolerance or 0):
                    break
            # The batch between the simplex and its mirror image is small, so that a tight budget has both.
            usual = (
                _SMALLEST_BATCH if step == 1 else max(_SMALLEST_BATCH, space.dimension // 2, runs.spent // 4)
            )
            size = self.batch or min(usual, MAX_BATCH)
            if step in (0, 2):
                yield from runs.evaluate(space.from_scores(-corners if step else corners), left)
            # In the long run half of the runs are drawn, because those show the error as the inputs meet it.
            elif (step == 1 or 2 * drawn > runs.spent) and (guides := _guides(surrogates.values())):
                points = choose(space, guides, runs.failed, size, seed_from(runs.spent, origin))
                yield from runs.evaluate(points, left)
            else:
                runs.drawn = yield Draw(drawn + min(size, left))
        return self._stopped(results, budget, width)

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
