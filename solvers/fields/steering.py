"""A sampling solver at work on all outputs: fields among them, and runs that fail or are absurd."""

from collections.abc import Generator
from dataclasses import dataclass, field, replace

import numpy as np

from solvers.arrays import Array, Mask
from solvers.data import TrainingData
from solvers.fields.fitting import fit_field
from solvers.fields.result import AnyResult
from solvers.fields.skeleton import Deviations, Skeleton
from solvers.inputs.space import InputSpace
from solvers.requests import Draw, Evaluations, Request
from solvers.result import Result
from solvers.scrutiny.review import reviewed
from solvers.scrutiny.wild_runs import described, largest, wild_runs
from solvers.solver import Solver, SolverError, Solving
from solvers.statistics.moments import Moments

STEERING_COMPONENTS = 3
"""How many components of a field the solver sees while it chooses its runs."""
_NAMED_RUNS = 3


def _leading_components(y: Array) -> list[int]:
    deviations = Deviations(y)
    return Skeleton(deviations).leading(STEERING_COMPONENTS) if deviations.varies.any() else [0]


def _component_name(name: str, component: int) -> str:
    return f"{name}\0{component}"


def _as_failed(runs: Evaluations, wild: Mask) -> Evaluations:
    failed = None if runs.failed is None else runs.failed.copy()
    if failed is not None:
        failed[~failed] = wild
    points = (
        runs.points[wild]
        if runs.failed_points is None
        else np.vstack([runs.failed_points, runs.points[wild]])
    )
    values = {name: y[~wild] for name, y in runs.values.items()}
    return replace(runs, points=runs.points[~wild], values=values, failed=failed, failed_points=points)


@dataclass
class _Runs:
    """Those that the solver has been sent: its largest draw, and each batch that it chose."""

    space: InputSpace
    drawn: list[Evaluations] = field(default_factory=list)
    chosen: list[Evaluations] = field(default_factory=list)
    absurd: dict[bytes, str] = field(default_factory=dict)
    """A note for each such run, by its point."""

    def _wild(self, new: Evaluations, earlier: list[Evaluations]) -> Mask:
        found = np.zeros(len(new.points), bool)
        for name, y in new.values.items() if len(found) else ():
            alike = [old for one in earlier if (old := one.values.get(name, y[:0])).shape[1:] == y.shape[1:]]
            for row in np.flatnonzero(wild_runs(np.concatenate([y, *alike]) if alike else y)[: len(y)]):
                found[row] = True
                self.absurd[new.points[row].tobytes()] = (
                    f"{described(self.space, new.points[row])} gave {name} = {largest(y[row]):g}, "
                    "out of all proportion to the others. It is left out."
                )
        return found

    def ask(self, request: Request) -> Generator[Request, Evaluations, Evaluations]:
        """An absurd run counts as failed, so one that was drawn is replaced."""
        answer, is_draw = (yield request), isinstance(request, Draw)
        earlier = self.chosen if is_draw else self.drawn + self.chosen
        while (wild := self._wild(answer, earlier)).any():
            if not (isinstance(request, Draw) and (~wild).sum() < request.count):
                answer = _as_failed(answer, wild)
                break
            answer = yield replace(request, count=request.count + int(wild.sum()))
        if is_draw:
            self.drawn = [max([answer, *self.drawn], key=lambda one: len(one.points))]
        else:
            self.chosen.append(answer)
        return answer

    @property
    def notes(self) -> list[str]:
        notes = list(self.absurd.values())
        more = [f"So are {len(notes) - _NAMED_RUNS:,} more."] if notes[_NAMED_RUNS:] else []
        return notes[:_NAMED_RUNS] + more

    def data(self) -> dict[str, TrainingData]:
        """By output. It is empty if only moments were kept."""
        every = self.drawn + self.chosen
        if not (parts := [part for part in every if len(part.points)]):
            return {}
        if len({tuple(sorted((name, y.shape[1:]) for name, y in part.values.items())) for part in parts}) > 1:
            raise SolverError(
                "the model's runs do not all give the same outputs, with the same number of values"
            )
        z = np.vstack([part.points for part in parts])
        failures = [z[:0] if part.failed_points is None else part.failed_points for part in every]
        drawn, lost = (len(self.drawn[0].points), len(failures[0])) if self.drawn else (0, 0)
        return {
            name: TrainingData(
                self.space,
                z,
                np.concatenate([part.values[name] for part in parts]),
                np.arange(len(z)) < drawn,
                failed=np.vstack(failures),
                failed_share=lost / (drawn + lost or 1),
            )
            for name in parts[0].values
        }


def _scalars(values: dict[str, Array], shown: dict[str, list[int]]) -> dict[str, Array]:
    """The scalar outputs, and the components of each field that are `shown`, which this fills in."""
    scalars = {}
    for name, y in values.items():
        if y.ndim == 1:
            scalars[name] = y
        elif name in shown or len(y):
            shown[name] = shown.get(name) or _leading_components(y)
            scalars |= {
                _component_name(name, one): y[:, one].copy() for one in shown[name] if one < y.shape[1]
            }
    return scalars


def solve_outputs(solver: Solver, space: InputSpace) -> Solving[AnyResult]:
    """As `solver.solve`. The solver sees a few components of each field, and all are fitted at the end."""
    solving, runs = solver.solve(space), _Runs(space)
    step: Request | dict[str, Result] = next(solving)
    shown: dict[str, list[int]] = {}
    while not isinstance(step, dict):
        answer = yield from runs.ask(step)
        values, moments = _scalars(answer.values, shown), answer.moments
        if isinstance(step, Draw) and step.moments_only and values:
            moments = {name: Moments.of(y) for name, y in values.items()}
        try:
            step = solving.send(replace(answer, values=values, moments=moments))
        except StopIteration as finished:
            step = finished.value
        except SolverError as error:
            raise SolverError(" ".join([f"{error}.", *runs.notes]) if runs.notes else str(error)) from None
    results: dict[str, AnyResult] = {}
    for name, data in runs.data().items():
        result: AnyResult = step[_component_name(name, shown[name][0]) if name in shown else name]
        if name in shown:
            result = replace(fit_field(solver, data), stopped_by=result.stopped_by, notes=result.notes)
        results[name] = reviewed(
            replace(result, notes=[*result.notes, *runs.notes]) if runs.notes else result, data
        )
    return results or {**step}
