"""A sampling solver at work on all outputs: fields among them, and runs that fail or are absurd."""

from collections.abc import Generator
from dataclasses import dataclass, field, replace

import numpy as np

from solvers.arrays import Array, Mask
from solvers.data import TrainingData
from solvers.fields.common_axis import found_axes, on_common_axis
from solvers.fields.fitting import fit_field
from solvers.fields.gaps import STAND_IN, Gaps, is_usable, usable_runs
from solvers.fields.result import AnyResult
from solvers.fields.skeleton import Deviations, Skeleton
from solvers.inputs.space import InputSpace
from solvers.requests import Draw, Evaluations, Request
from solvers.result import Result
from solvers.scrutiny.review import reviewed
from solvers.scrutiny.wild_runs import described, largest, sizes_of, wild_runs
from solvers.solver import Solver, SolverError, Solving
from solvers.statistics.moments import Moments

STEERING_COMPONENTS = 3
"""How many components of a field the solver sees while it chooses its runs."""
_NAMED_RUNS = 3


def _leading_components(y: Array) -> list[int]:
    deviations = Deviations(y)
    return Skeleton(deviations).leading(STEERING_COMPONENTS) if deviations.varies.any() else [0]


def _stacked(parts: list[Array]) -> Array:
    return parts[0] if len(parts) == 1 and parts[0].ndim > 1 else np.concatenate(parts)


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
    gaps: Gaps
    with_gaps: list[Evaluations] = field(default_factory=lambda: [Evaluations(np.empty((0, 0)), {})])
    """The largest draw and each batch again, with the outputs that the solver does not see."""
    drawn: list[Evaluations] = field(default_factory=list)
    chosen: list[Evaluations] = field(default_factory=list)
    absurd: dict[bytes, str] = field(default_factory=dict)
    """A note for each such run, by its point."""

    def _wild(self, new: Evaluations, earlier: list[Evaluations]) -> Mask:
        found = np.zeros(len(new.points), bool)
        for name, y in new.values.items() if len(found) else ():
            alike = [old for one in earlier if (old := one.values.get(name, y[:0])).shape[1:] == y.shape[1:]]
            for row in np.flatnonzero(
                wild_runs(np.concatenate([sizes_of(one) for one in (y, *alike)]))[: len(y)]
            ):
                found[row] = True
                self.absurd[new.points[row].tobytes()] = (
                    f"{described(self.space, new.points[row])} gave {name} = {largest(y[row]):g}, "
                    "out of all proportion to the others. It is left out."
                )
        return found

    def ask(self, request: Request) -> Generator[Request, Evaluations, Evaluations]:
        """An absurd run counts as failed, so one that was drawn is replaced."""
        answer, is_draw = self.gaps.whole(given := (yield request)), isinstance(request, Draw)
        earlier = self.chosen if is_draw else self.drawn + self.chosen
        while (wild := self._wild(answer, earlier)).any():
            if not (isinstance(request, Draw) and (~wild).sum() < request.count):
                answer = _as_failed(answer, wild)
                break
            answer = self.gaps.whole(given := (yield replace(request, count=request.count + int(wild.sum()))))
        if answer.spare and (absurd := self._wild(answer.spare, [answer, *earlier])).any():
            answer = replace(answer, spare=_as_failed(answer.spare, absurd))
        given = _as_failed(given, wild) if wild.any() else given
        if is_draw:
            self.with_gaps[0] = max(given, self.with_gaps[0], key=lambda one: len(one.points))
            self.drawn = [max([answer, *self.drawn], key=lambda one: len(one.points))]
        else:
            self.with_gaps.append(given)
            self.chosen.append(answer)
        return answer

    @property
    def notes(self) -> list[str]:
        notes = list(self.absurd.values())
        more = [f"So are {len(notes) - _NAMED_RUNS:,} more."] if notes[_NAMED_RUNS:] else []
        return notes[:_NAMED_RUNS] + more

    def _data(self, z: Array, y: Array, drawn: Mask, lacking: Array, drawn_lacking: int) -> TrainingData:
        every = self.drawn + self.chosen
        failures = [z[:0] if part.failed_points is None else part.failed_points for part in every]
        lost = drawn_lacking + (len(failures[0]) if self.drawn else 0)
        share = lost / (drawn.sum() + lost or 1)
        return TrainingData(
            self.space, z, y, drawn, failed=np.vstack([*failures, lacking]), failed_share=share
        )

    def data(self) -> dict[str, TrainingData]:
        """For each output that the solver has seen. It is empty if only moments were kept."""
        every = self.drawn + self.chosen
        every += [part.spare for part in every if part.spare]
        if not (parts := [part for part in every if len(part.points)]):
            return {}
        z = np.vstack([part.points for part in parts])
        drawn = np.arange(len(z)) < sum(len(part.points) for part in self.drawn)
        return {
            name: self._data(z, _stacked([part.values[name] for part in parts]), drawn, z[:0], 0)
            for name in parts[0].values
        }

    def parts_apart(self) -> list[Evaluations]:
        """The runs with all their outputs, the drawn ones first, and with curves on their common axes."""
        parts = [*self.with_gaps, *(part.spare for part in self.with_gaps if part.spare)]
        parts = [part for part in parts if len(part.points)]
        names = [
            name
            for name in dict.fromkeys(n for part in parts for n in part.values)
            if name in self.gaps.apart
        ]
        uneven = [name for name in names if name not in self.gaps.axes and not is_usable(name, parts)]
        self.gaps.axes |= found_axes(parts, uneven)
        resampled = [dict(part.values) for part in parts]
        for name, along in self.gaps.axes.items():
            try:
                for values, new in zip(resampled, on_common_axis(parts, name, along), strict=True):
                    values |= new
            except SolverError as error:
                self.gaps.failures[name] = str(error)
        return [replace(part, values=values) for part, values in zip(parts, resampled, strict=True)]

    def data_apart(self, name: str, parts: list[Evaluations]) -> tuple[TrainingData, int]:
        """The runs that have an output with gaps, and the number of those that have not."""
        usable, y = usable_runs(name, parts)
        sound = ~wild_runs(y)
        usable[usable] = sound
        z = np.vstack([part.points for part in parts])
        drawn = np.arange(len(z)) < len(self.with_gaps[0].points)
        data = self._data(z[usable], y[sound], drawn[usable], z[~usable], int((drawn & ~usable).sum()))
        return data, int((~usable).sum())


def _fitted_apart(solver: Solver, runs: _Runs, name: str, parts: list[Evaluations]) -> AnyResult:
    data, lacking = runs.data_apart(name, parts)
    if lacking and solver.chooses_points and not solver.takes_any_points:
        raise SolverError(f"{lacking:,} of the runs lack it, and the solver needs every one")
    result: AnyResult = fit_field(solver, data) if data.values.ndim > 1 else solver.fit(data)
    notes = list(result.notes)
    if lacking:
        notes.append(
            f"{name} rests on {len(data):,} of the {len(data) + lacking:,} runs. The others lack it."
        )
    if (along := runs.gaps.axes.get(name)) and not along.at:
        low, high = parts[0].values[along.output][0, [0, -1]]
        notes.append(f"{name} is taken where all runs reach: {along.output} from {low:.4g} to {high:.4g}.")
    return reviewed(replace(result, notes=notes), data)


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


def solve_outputs(solver: Solver, space: InputSpace, gaps: Gaps) -> Solving[AnyResult]:
    """As `solver.solve`. The solver sees a few components of each field, and all are fitted at the end.

    Raises:
        FoundGap: Call it again, with the same `gaps`.
    """
    solving, runs = solver.solve(space), _Runs(space, gaps)
    step: Request | dict[str, Result] = next(solving)
    shown: dict[str, list[int]] = {}
    while not isinstance(step, dict):
        answer = yield from runs.ask(step)
        values, moments = _scalars(answer.values, shown), answer.moments
        if isinstance(step, Draw) and step.moments_only and values:
            moments = {name: Moments.of(y) for name, y in values.items()}
        spare = answer.spare and replace(answer.spare, values=_scalars(answer.spare.values, shown))
        try:
            step = solving.send(replace(answer, values=values, moments=moments, spare=spare))
        except StopIteration as finished:
            step = finished.value
        except SolverError as error:
            raise SolverError(" ".join([f"{error}.", *runs.notes]) if runs.notes else str(error)) from None
    results: dict[str, AnyResult] = {}
    for name, data in (seen := runs.data()).items():
        if name == STAND_IN:
            continue
        result: AnyResult = step[_component_name(name, shown[name][0]) if name in shown else name]
        if name in shown:
            result = replace(fit_field(solver, data), stopped_by=result.stopped_by, notes=result.notes)
        results[name] = reviewed(
            replace(result, notes=[*result.notes, *runs.notes]) if runs.notes else result, data
        )
    names = list(dict.fromkeys(name for part in runs.with_gaps for name in part.values))
    parts = runs.parts_apart() if gaps.apart and seen else []
    for name in [name for name in names if name in gaps.apart and name not in gaps.failures]:
        try:
            results[name] = _fitted_apart(solver, runs, name, parts)
        except SolverError as error:
            gaps.failures[name] = str(error)
    return {name: results[name] for name in names if name in results} if seen else {**step}
