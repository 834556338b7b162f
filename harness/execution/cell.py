"""The work of one cell: answer its solver's requests, then have a worker judge the result."""

import math
import time
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np

from harness.execution.dispatcher import Waits
from harness.execution.group import Answer, Group
from harness.execution.moments_task import MAX_STORED_DRAW
from harness.execution.threads import with_threads_for
from harness.storage.records import VALIDATION, OutputResult, chosen_name
from harness.storage.results import stored
from harness.study.plan import digest, lineage
from solvers.fields.common_axis import Along, on_common_axis
from solvers.fields.cross_validation import relative_field_error
from solvers.fields.gaps import FoundGap, Gaps, cut_to, lengths
from solvers.fields.result import AnyResult
from solvers.fields.steering import solve_outputs
from solvers.requests import Draw, Evaluations, Request
from solvers.scrutiny.wild_runs import wild_runs
from solvers.solver import Solver, SolverError, Solving
from solvers.statistics.intervals import relative_error


@dataclass
class Cost:
    """The runs and the fitting time that a cell has used."""

    draw: Answer | None = None
    """The largest, since it contains the others."""
    batches: list[Answer] = field(default_factory=list)
    fit_seconds: float = 0.0
    failed_outputs: dict[str, str] = field(default_factory=dict)
    """Why an output has no result."""
    axes: dict[str, Along] = field(default_factory=dict)
    """Those of the curves that were put on a common axis."""

    @property
    def answers(self) -> list[Answer]:
        return [*self.batches, self.draw] if self.draw else self.batches

    @property
    def reused_runs(self) -> int:
        return sum(answer.reused_runs for answer in self.answers)

    @property
    def history(self) -> str:
        """A digest of which runs have failed."""
        return digest([(number, a.failed_places) for number, a in enumerate(self.answers) if a.failed_places])

    def totals(self) -> tuple[int, int, float]:
        """Runs, failed runs, and seconds in the model."""
        answers = self.answers
        return (
            sum(a.runs for a in answers),
            sum(a.failed_runs for a in answers),
            math.fsum(a.seconds for a in answers),
        )


def _resume(solving: Solving[AnyResult], samples: Evaluations, cost: Cost) -> Request | dict[str, AnyResult]:
    began = time.thread_time()
    try:
        return with_threads_for(len(samples.points), partial(solving.send, samples))
    except StopIteration as finished:
        results: dict[str, AnyResult] = finished.value
        return results
    finally:
        cost.fit_seconds += time.thread_time() - began


def _solve_once(group: Group, solver: Solver, cost: Cost, gaps: Gaps) -> Waits[dict[str, AnyResult]]:
    solving = solve_outputs(solver, group.subject.space, gaps)
    step: Request | dict[str, AnyResult] = next(solving)
    first_count, depth, inherited = 0, 0, None
    while not isinstance(step, dict):
        if isinstance(step, Draw):
            first_count = first_count or step.count
            answer = yield from group.draw(step, first_count, depth, with_spare=solver.takes_any_points)
            if solver.takes_any_points:
                inherited = inherited or group.inherited(lineage(solver), first_count)
                answer = replace(answer, samples=replace(answer.samples, inherited=inherited))
            cost.draw = max(answer, cost.draw or answer, key=lambda draw: draw.runs)
        else:
            name = chosen_name(group.design, group.seed, lineage(solver), len(cost.batches))
            answer = yield from group.evaluate(step, name, cost.history, depth, solver.takes_any_points)
            cost.batches.append(answer)
        step = yield from group.dispatcher.step(partial(_resume, solving, answer.samples, cost))
        depth += 1
    return step


def solve(group: Group, solver: Solver, cost: Cost) -> Waits[dict[str, AnyResult]]:
    """Answer the solver's requests from the group's runs, and return each output's result, if any."""
    further = group.subject.further_outputs
    curves = {one for name, along in further.axes.items() for one in (name, along.output)}
    gaps = Gaps({*further.derived, *curves}, dict(further.axes))
    while True:
        try:
            results = yield from _solve_once(group, solver, cost, gaps)
            break
        except FoundGap:
            cost.draw, cost.batches = None, []
    cost.axes = gaps.axes
    if cost.draw and cost.draw.samples.moments:
        gaps.failures |= dict.fromkeys(
            further.derived, f"Monte Carlo derives outputs from up to {MAX_STORED_DRAW:,} samples"
        )
    unread = {name: reason for answer in cost.answers for name, reason in answer.unread.items()}
    for name in [name for name in {**unread, **gaps.failures} if name not in results]:
        cause = f". The first that lacks it: {unread[name]}" if name in unread else ""
        cost.failed_outputs[name] = gaps.failures.get(name, "no run gave it") + cause
    for name, reason in list(cost.failed_outputs.items())[:1] if not results else ():
        raise SolverError(f"the output {name!r} has no result: {reason}")
    runs, failed, _ = cost.totals()
    return {name: replace(result, runs=runs, failed_runs=failed) for name, result in results.items()}


def validation_samples(group: Group, count: int) -> Waits[Evaluations]:
    """`group` is the problem's own: all its seeds and designs are judged on the same runs."""
    answer = yield from group.draw(Draw(count), count, depth=0, name=VALIDATION)
    return answer.samples


def on_fitted_axes(
    validation: Evaluations | None, results: dict[str, AnyResult], axes: dict[str, Along]
) -> Evaluations | None:
    """The validation runs, with each curve at the positions of its fit."""
    if not validation:
        return None
    values = dict(validation.values)
    for name, along in axes.items():
        if along.output in results:
            with suppress(SolverError):
                at = tuple(np.ravel(results[along.output].mean).tolist())
                values |= on_common_axis([validation], name, replace(along, at=at))[0]
    return replace(validation, values=values)


def validated(name: str, result: AnyResult, validation: Evaluations | None) -> AnyResult:
    """The result of the named output, with its `true_error` on the validation runs if there are any."""
    if not (validation and result.expansion) or (actual := validation.values.get(name)) is None:
        return result
    length = np.size(result.mean)
    usable = lengths(actual) == length
    actual, points = cut_to(actual[usable], length), validation.points[usable]
    if len(actual) < 2:
        return result
    sound = ~wild_runs(actual)
    actual, predicted = actual[sound], result.predict(result.space.to_physical(points[sound]))
    error = relative_field_error if actual.ndim > 1 else relative_error
    return replace(result, true_error=error(actual, predicted)) if predicted.shape == actual.shape else result


def assess(results: dict[str, AnyResult], validation: Evaluations | None) -> tuple[OutputResult, ...]:
    """Validate and cross-validate each output, and give what is stored of it."""

    def one(name: str) -> OutputResult:
        return stored(name, validated(name, results[name], validation))

    return tuple(with_threads_for(result.runs, partial(one, name)) for name, result in results.items())
