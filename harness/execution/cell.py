"""The work of one cell: answer its solver's requests, then have a worker judge the result."""

import math
import time
from dataclasses import dataclass, field, replace
from functools import partial

from harness.execution.dispatcher import Waits
from harness.execution.group import Answer, Group
from harness.execution.threads import with_threads_for
from harness.storage.records import VALIDATION, OutputResult
from harness.storage.results import stored
from harness.study.plan import digest
from solvers.fields.cross_validation import relative_field_error
from solvers.fields.result import AnyResult
from solvers.fields.steering import solve_outputs
from solvers.requests import Draw, Evaluations, Request
from solvers.scrutiny.wild_runs import wild_runs
from solvers.solver import Solver, Solving
from solvers.statistics.intervals import relative_error


@dataclass
class Cost:
    """The runs and the fitting time that a cell has used."""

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


def _resume(solving: Solving[AnyResult], samples: Evaluations, cost: Cost) -> Request | dict[str, AnyResult]:
    began = time.thread_time()
    try:
        return with_threads_for(len(samples.points), partial(solving.send, samples))
    except StopIteration as finished:
        results: dict[str, AnyResult] = finished.value
        return results
    finally:
        cost.fit_seconds += time.thread_time() - began


def lineage(solver: Solver) -> str:
    """The key of a solver's chosen batches."""
    settings = solver.model_dump(mode="json", exclude=set(solver.stopping_settings))
    return digest(type(solver).__name__, solver.points_version, settings)


def solve(group: Group, solver: Solver, cost: Cost) -> Waits[dict[str, AnyResult]]:
    """Answer the solver's requests from the group's runs, and return its result for each output."""
    solving = solve_outputs(solver, group.subject.space)
    step: Request | dict[str, AnyResult] = next(solving)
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
    runs, failed, _ = cost.totals()
    return {name: replace(result, runs=runs, failed_runs=failed) for name, result in step.items()}


def validation_samples(group: Group, count: int) -> Waits[Evaluations]:
    """`group` is the problem's own: all its seeds and designs are judged on the same runs."""
    answer = yield from group.draw(Draw(count), count, depth=0, name=VALIDATION)
    return answer.samples


def validated(name: str, result: AnyResult, validation: Evaluations | None) -> AnyResult:
    """The result of the named output, with its `true_error` on the validation runs if there are any."""
    if not (validation and result.expansion) or (actual := validation.values.get(name)) is None:
        return result
    sound = ~wild_runs(actual)
    actual, predicted = actual[sound], result.predict(result.space.to_physical(validation.points[sound]))
    error = relative_field_error if actual.ndim > 1 else relative_error
    return replace(result, true_error=error(actual, predicted)) if predicted.shape == actual.shape else result


def assess(results: dict[str, AnyResult], validation: Evaluations | None) -> tuple[OutputResult, ...]:
    """Validate and cross-validate each output, and give what is stored of it."""

    def one(name: str) -> OutputResult:
        return stored(name, validated(name, results[name], validation))

    return tuple(with_threads_for(result.runs, partial(one, name)) for name, result in results.items())
