"""The sampling loop of `auto`, and when it stops."""

from collections.abc import Generator, Iterable
from dataclasses import dataclass, replace
from enum import Enum, auto
from itertools import chain, repeat
from typing import ClassVar

import numpy as np
from pydantic import AliasChoices, Field, PositiveInt

from solvers.arrays import Array
from solvers.data import TrainingData
from solvers.inputs.designs import seed_from
from solvers.inputs.space import InputSpace
from solvers.methods.auto.acquisition import Acquisition, exploring, for_moments, simplex
from solvers.methods.auto.errors import cross_validate
from solvers.methods.auto.fitting import AutoFit
from solvers.methods.auto.settings import SAMPLING
from solvers.requests import Draw, Evaluate, Evaluations, Request
from solvers.result import Result
from solvers.solver import MIN_SAMPLES, Solver, SolverError, Solving
from solvers.statistics.intervals import CrossValidation

MAX_RUNS = 20_000
MAX_BATCH = 1000


class Phase(Enum):
    """The batches that follow the first draw, in order. The last repeats."""

    SIMPLEX = auto()
    FIRST_CHOICE = auto()
    """It is small, so that a tight budget still has both simplices."""
    MIRRORED_SIMPLEX = auto()
    DRAW_OR_CHOOSE = auto()


@dataclass
class _CrossValidatedOnce:
    """A cross-validation that is kept when its result is copied or sent to a worker."""

    fit: AutoFit
    found: CrossValidation | None = None

    def __call__(self) -> CrossValidation:
        self.found = self.found or cross_validate(self.fit)
        return self.found


def _result(fit: AutoFit) -> Result:
    notes = fit.space.notes_on(fit.data.points)
    return Result(
        fit.space, len(fit.data), fit.surrogate, notes=notes, cross_validate=_CrossValidatedOnce(fit)
    )


def _widest_interval(results: Iterable[Result]) -> float:
    """The largest relative half-width. A mean that may be zero is measured against the std."""
    widths = [0.0]
    for result in (result for result in results if result.std):
        (low, high), (least, most) = result.interval("mean"), result.interval("std")
        size = result.std if low <= 0 <= high else abs(result.mean)
        widths += [(high - low) / 2 / size, (most - least) / 2 / result.std]
    return max(widths)


@dataclass
class _RunsSoFar:
    drawn: Evaluations
    chosen: list[Evaluations]
    failed: Array
    """Chosen points that gave no result."""
    budget: int

    @property
    def spent(self) -> int:
        return sum(len(part.points) for part in [self.drawn, *self.chosen]) + len(self.failed)

    @property
    def has_free_batch(self) -> bool:
        return len(self.chosen) < len(self.drawn.inherited.batches)

    @property
    def free_draws(self) -> int:
        """The inherited draws that are left.

        Any beyond two thirds of the runs may have been made for other solvers. They are taken only if nothing
        then needs to be paid for.
        """
        drawn, chosen = self.drawn.inherited.drawn, sum(self.drawn.inherited.batches)
        usable = drawn if chosen and drawn + chosen >= self.budget else min(drawn, 2 * chosen)
        return max(usable - len(self.drawn.points), 0)

    def evaluate(self, points: Array, left: int) -> Generator[Request, Evaluations]:
        """Ask for these points, or for as many of them as the budget has left."""
        if self.free_draws and self.has_free_batch:
            left = min(left, self.drawn.inherited.batches[len(self.chosen)])
        self.chosen.append(answer := (yield Evaluate(points, count=left)))
        failed = points[:left][answer.failed] if answer.failed_points is None else answer.failed_points
        self.failed = np.vstack([self.failed, failed])

    def fits(self, space: InputSpace) -> dict[str, AutoFit]:
        spare = [part.spare for part in (self.drawn, *self.chosen) if part.spare]
        parts = [self.drawn, *(part for part in (*self.chosen, *spare) if len(part.points))]
        if any(part.values.keys() != self.drawn.values.keys() for part in parts):
            raise SolverError("the model's runs do not all give the same outputs")
        z = np.vstack([part.points for part in parts])
        drawn = np.arange(len(z)) < len(self.drawn.points)
        values = {name: np.concatenate([part.values[name] for part in parts]) for name in self.drawn.values}
        return {name: AutoFit(TrainingData(space, z, y, drawn)) for name, y in values.items()}


class Auto(Solver):
    """Learns which terms matter, runs the model where that teaches most, and needs no tuning."""

    budget: int | None = Field(
        None, ge=MIN_SAMPLES, le=MAX_RUNS, validation_alias=AliasChoices("budget", "samples")
    )
    tolerance: float | None = Field(None, gt=0, lt=1)
    """On the relative half-width of the 95% intervals for the mean and the std."""
    batch: PositiveInt | None = Field(None, le=MAX_BATCH)

    acquisition: ClassVar[Acquisition] = staticmethod(for_moments)
    stopping_settings = frozenset({"budget", "tolerance"})
    chooses_points = takes_any_points = True
    version, points_version = 3, 2

    def most_runs(self, space: InputSpace) -> int:
        if self.tolerance:
            per_input, fewest = SAMPLING.runs_per_input_for_tolerance, SAMPLING.fewest_runs_for_tolerance
        else:
            per_input, fewest = SAMPLING.runs_per_input, SAMPLING.fewest_runs
        return self.budget or min(max(per_input * space.dimension, fewest), MAX_RUNS)

    def fit(self, data: TrainingData) -> Result:
        if not MIN_SAMPLES <= len(data) <= MAX_RUNS:
            raise SolverError(f"auto takes from {MIN_SAMPLES} to {MAX_RUNS:,} runs, not {len(data):,}")
        return _result(AutoFit(data))

    def _batch_size(self, phase: Phase, dimension: int, spent: int) -> int:
        grown = 0 if phase is Phase.FIRST_CHOICE else max(dimension // 2, spent // 4)
        return self.batch or min(max(SAMPLING.smallest_batch, grown), MAX_BATCH)

    @classmethod
    def chosen(
        cls, fits: list[AutoFit], failed: Array, size: int, explored: int, seed: int
    ) -> tuple[Array, int]:
        """A batch, and how many of its points explore corners: all while every fit is exact.

        Half do so at first where there is a front, since a model that has one may have more.
        """
        space, taken = fits[0].space, np.vstack([fits[0].data.points, failed])
        models = [model for fit in fits if (model := fit.ensemble.acquisition_model)]
        if not models:
            return exploring(space, taken, size, seed), size
        is_wary = explored < SAMPLING.corner_runs and any(fit.ensemble.fronts for fit in fits)
        corners = exploring(space, taken, size // 2 if is_wary else 0, seed)
        rest = cls.acquisition(space, models, np.vstack([failed, corners]), size - len(corners), seed)
        return np.vstack([corners, rest]), len(corners)

    def solve(self, space: InputSpace) -> Solving:
        """Nothing but the last batch's length depends on the budget, so a larger one repeats no run."""
        budget, first = self.most_runs(space), max(SAMPLING.first_drawn, self.batch or 0)
        runs = _RunsSoFar((yield Draw(min(first, budget))), [], np.empty((0, space.dimension)), budget)
        origin = runs.drawn.points[0].round(4).tolist()
        corners = simplex(space.dimension, seed_from(origin))
        was_exact, explored = False, 0
        for phase in chain(Phase, repeat(Phase.DRAW_OR_CHOOSE)):
            fits, drawn, left = runs.fits(space), len(runs.drawn.points), budget - runs.spent
            may_stop = phase is not Phase.SIMPLEX and runs.spent - len(runs.failed) >= SAMPLING.fewest_to_stop
            if not left or (self.tolerance and may_stop):
                results = {name: _result(fit) for name, fit in fits.items()}
                met = bool(self.tolerance and _widest_interval(results.values()) <= self.tolerance)
                if met or not left:
                    break
            if phase in (Phase.SIMPLEX, Phase.MIRRORED_SIMPLEX):
                scores = corners if phase is Phase.SIMPLEX else -corners
                yield from runs.evaluate(space.from_scores(scores), left)
                continue
            size, seed = self._batch_size(phase, space.dimension, runs.spent), seed_from(runs.spent, origin)
            is_drawn_short = phase is not Phase.FIRST_CHOICE and drawn <= SAMPLING.drawn_share * runs.spent
            draws = is_drawn_short and not (was_exact and explored < SAMPLING.corner_runs)
            # Inherited runs of either kind are used up before any is paid for.
            if bool(runs.free_draws) != runs.has_free_batch and phase is not Phase.FIRST_CHOICE:
                draws = bool(runs.free_draws)
            if draws:
                runs.drawn = yield Draw(drawn + min(size, left, runs.free_draws or size))
                continue
            points, cornered = self.chosen(list(fits.values()), runs.failed, size, explored, seed)
            was_exact, explored = cornered == size, explored + cornered
            yield from runs.evaluate(points, left)
        return {name: self._stopped(result, budget, met) for name, result in results.items()}

    def _stopped(self, result: Result, budget: int, met_tolerance: bool) -> Result:
        notes = list(result.notes)
        if self.tolerance and not met_tolerance:
            notes.append(f"auto reached its budget of {budget:,} runs before the tolerance.")
        elif not (met_tolerance or self.budget):
            notes.append(
                f"auto took its default budget of {budget:,} runs. Set budget or tolerance to change it."
            )
        return replace(result, stopped_by="tolerance" if met_tolerance else "budget", notes=notes)
