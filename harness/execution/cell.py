"""The work of one cell: answer its solver's requests, then have a worker judge the result."""

import math
import time
from dataclasses import dataclass, field
from functools import partial

from harness.execution.dispatcher import Waits
from harness.execution.group import Answer, Group
from harness.execution.threads import with_threads_for
from harness.storage.records import VALIDATION, OutputResult
from harness.storage.results import stored
from harness.study.plan import digest
from solvers.fields.refits import relative_field_error
from solvers.fields.result import FieldResult
from solvers.fields.steering import solve_outputs
from solvers.regression.cross_validation import relative_error
from solvers.requests import Draw, Request, Samples
from solvers.result import Result
from solvers.solver import Solver, Solving


@dataclass
class Cost:
    draw: Answer | None = None
    """The largest, since it contains the others."""
    batches: list[Answer] = field(default_factory=list)
    fit_seconds: float = 0.0

    def totals(self) -> tuple[int, int, float]:
        """Runs, failed runs, and seconds in the model."""
        answers = [*self.batches, self.draw] if self.draw else self.batches
        return (
            sum(a.runs for a in answers),
            sum(a.failed_runs for a in answers),
            math.fsum(a.seconds for a in answers),
        )


def _resume(solving: Solving, samples: Samples, cost: Cost) -> Request | dict[str, Result]:
    began = time.thread_time()
    try:
        return with_threads_for(len(samples.points), partial(solving.send, samples))
    except StopIteration as finished:
        results: dict[str, Result] = finished.value
        return results
    finally:
        cost.fit_seconds += time.thread_time() - began


def lineage(solver: Solver) -> str:
    """The key of a solver's chosen batches."""
    settings = solver.model_dump(mode="json", exclude=set(solver.stopping_settings))
    return digest(type(solver).__name__, solver.version, settings)


def solve(group: Group, solver: Solver, cost: Cost) -> Waits[dict[str, Result]]:
    solving = solve_outputs(solver, group.subject.space)
    step: Request | dict[str, Result] = next(solving)
    first_count = depth = 0
    while not isinstance(step, dict):
        if isinstance(step, Draw):
            first_count = first_count or step.count
            answer = yield from group.draw(step, first_count, depth)
            cost.draw = max(answer, cost.draw or answer, key=lambda draw: draw.runs)
        else:
            answer = yield from group.evaluate(step, lineage(solver), len(cost.batches), depth)
            cost.batches.append(answer)
        step = yield from group.dispatcher.step(partial(_resume, solving, answer.samples, cost))
        depth += 1
    for result in step.values():
        result.runs, result.failed_runs, _ = cost.totals()
    return step


def validation_samples(group: Group, count: int) -> Waits[Samples]:
    """`group` is the problem's own: all its seeds and designs are judged on the same runs."""
    answer = yield from group.draw(Draw(count), count, depth=0, name=VALIDATION)
    return answer.samples


def validate(results: dict[str, Result], validation: Samples | None) -> None:
    for name, result in results.items():
        if not (validation and result.expansion) or (actual := validation.values.get(name)) is None:
            continue
        scores = result.expansion.evaluate(result.space, validation.points)
        predicted = result.field(scores) if isinstance(result, FieldResult) else scores[:, 0]
        if predicted.shape == actual.shape:
            result.true_error = (relative_field_error if actual.ndim > 1 else relative_error)(
                actual, predicted
            )


def _assessed(name: str, result: Result, validation: Samples | None) -> OutputResult:
    validate({name: result}, validation)
    return stored(name, result)


def assess(results: dict[str, Result], validation: Samples | None) -> tuple[OutputResult, ...]:
    """Cross-validate, and keep what is stored."""
    return tuple(
        with_threads_for(result.runs, partial(_assessed, name, result, validation))
        for name, result in results.items()
    )
