"""One solver on one function, in memory."""

import warnings
from collections.abc import Callable, Mapping
from typing import Any

from harness.analysis.failures import failure_caveat
from harness.api.fitting import named_solver, one_or_all
from harness.errors import BadInput, StudyFailed
from harness.execution.backends.local import local_workers, release
from harness.execution.cell import Cost, solve, validate, validation_samples
from harness.execution.dispatcher import Dispatcher, MemorySink, Waits
from harness.execution.group import Group, Known
from harness.execution.stream import MostlyFailing
from harness.storage.records import VALIDATION
from harness.study.feasibility import obstacle
from harness.study.problem_section import Subject
from harness.study.settings import choose
from problems.python.model import FunctionModel
from solvers.catalog import DEFAULT_SOLVER
from solvers.inputs.designs import DESIGNS
from solvers.inputs.space import InputSpace
from solvers.result import Result


def propagate(
    model: Callable[..., Any],
    inputs: Mapping[str, Any],
    solver: str = DEFAULT_SOLVER,
    *,
    correlation: Any = None,
    seed: int = 0,
    design: str = "sobol",
    validation: int = 0,
    vectorised: bool = False,
    workers: int | None = None,
    **settings: Any,
) -> Any:
    """Run `model` where the solver asks, and return the `Result`, or a dict of them for several outputs.

    It gives what a study file with the same settings gives, but stores nothing: for a model whose runs
    are worth keeping, use `run`.
    """
    chosen = named_solver(solver, settings)
    design = choose(design, DESIGNS, "design", "design")
    if not callable(model):
        raise BadInput(f"model must be a function, not {model!r}")
    if validation < 0 or validation == 1 or (workers is not None and workers < 1):
        raise BadInput("validation must be 0 or at least 2, and workers at least 1")
    try:
        space = InputSpace(inputs, correlation)
        subject = Subject("", "", FunctionModel(model, space.names, vectorised), space)
    except ValueError as error:
        raise BadInput(str(error)) from None
    if reason := obstacle(subject, chosen):
        raise BadInput(reason)
    results: dict[str, Result] = {}

    def work() -> Waits[None]:
        results.update((yield from solve(Group(dispatcher, subject, design, seed, Known()), chosen, Cost())))
        if validation:
            own = Group(dispatcher, subject, VALIDATION, 0, Known())
            validate(results, (yield from validation_samples(own, validation)))

    sink = MemorySink()
    with local_workers(workers) as pool:
        dispatcher = Dispatcher(pool, sink)
        try:
            dispatcher.start(work())
            dispatcher.run(feed=lambda: False)
        except MostlyFailing as error:
            raise StudyFailed(str(error)) from None
        finally:
            release()
    if not results:
        raise StudyFailed(str(dispatcher.error or "a worker was told to stop"))
    result = next(iter(results.values()))
    if result.failed_runs:
        reasons = [reason for _, runs in sink.unsaved.all_runs() for reason in runs.failures.values()]
        first = f" The first: {reasons[0].splitlines()[0]}." if reasons else ""
        caveat = failure_caveat([bool(result.expansion)])
        note = f"{result.failed_runs} of {result.runs} runs failed.{first} {caveat}"
        warnings.warn(note, stacklevel=2)
        for result in results.values():
            result.notes.append(note)
    return one_or_all(results)
