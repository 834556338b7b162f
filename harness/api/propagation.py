"""One solver on one function, in memory."""

import warnings
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, overload

import numpy as np

from harness.analysis.failures import failure_caveat
from harness.api.fitting import named_solver, one_or_all, without_constants
from harness.errors import BadInput, StudyFailed
from harness.execution.backends.local import local_workers, release
from harness.execution.cell import Cost, on_fitted_axes, solve, validated, validation_samples
from harness.execution.dispatcher import Dispatcher, MemorySink, Waits
from harness.execution.group import Group, Known
from harness.execution.stream import MostlyFailing
from harness.storage.records import VALIDATION
from harness.study.feasibility import obstacle
from harness.study.problem_section import Subject
from harness.study.settings import choose
from problems.arguments import Arguments
from problems.python.model import FunctionModel
from solvers.catalog import DEFAULT_SOLVER
from solvers.fields.result import AnyResult
from solvers.inputs.designs import DESIGNS
from solvers.inputs.space import InputSpace
from solvers.result import Result


def _arguments(space: InputSpace, names: Iterable[str], constants: dict[str, Any]) -> Arguments:
    words = {space.names[d]: one.words for d, one in space.levels.items() if one.words}
    whole = {
        space.names[d]
        for d, one in space.levels.items()
        if not one.words and isinstance(one.given_values[0], int)
    }
    return Arguments(list(names), constants, None, words, whole)


@overload
def propagate(
    model: Callable[..., float], inputs: Mapping[str, object], solver: str = ..., **keywords: Any
) -> Result: ...
@overload
def propagate(
    model: Callable[..., np.ndarray | Sequence[float]],
    inputs: Mapping[str, object],
    solver: str = ...,
    **keywords: Any,
) -> AnyResult: ...
@overload
def propagate(
    model: Callable[..., object], inputs: Mapping[str, object], solver: str = ..., **keywords: Any
) -> AnyResult | dict[str, AnyResult]: ...
def propagate(
    model: Callable[..., object],
    inputs: Mapping[str, object],
    solver: str = DEFAULT_SOLVER,
    *,
    correlation: object = None,
    seed: int = 0,
    design: str = "sobol",
    validation: int = 0,
    vectorised: bool = False,
    workers: int | None = None,
    **settings: object,
) -> AnyResult | dict[str, AnyResult]:
    """Run a function where the solver asks, and fit a surrogate to it.

    It gives what a study file with the same settings gives, but stores nothing: for a model whose runs
    are worth keeping, use `run`. `inputs`, `solver`, `correlation` and `settings` are as for `fit`.

    Args:
        model: Takes the inputs by name, and returns a number, an array, or a dict of them.
        design: How points are drawn: `sobol`, `lhs` or `random`.
        validation: The number of further runs on which `true_error` is measured.
        vectorised: Whether the function takes many points at once.
        workers: The number of processes that run it.

    Returns:
        A `Result`, or a `FieldResult` for a field. For several outputs, a dict of them by name.

    Raises:
        BadInput: If the arguments cannot work, before any run.
        StudyFailed: If most runs fail.
    """
    chosen = named_solver(solver, settings)
    design = choose(design, DESIGNS, "design", "design")
    if not callable(model):
        raise BadInput(f"model must be a function, not {model!r}")
    if validation < 0 or validation == 1 or (workers is not None and workers < 1):
        raise BadInput("validation must be 0 or at least 2, and workers at least 1")
    try:
        uncertain, constants = without_constants(inputs)
        space = InputSpace(uncertain, correlation)
        subject = Subject(
            "", "", FunctionModel(model, _arguments(space, inputs, constants), vectorised), space
        )
    except ValueError as error:
        raise BadInput(str(error)) from None
    if reason := obstacle(subject, chosen):
        raise BadInput(reason)
    results: dict[str, AnyResult] = {}

    def work() -> Waits[None]:
        results.update((yield from solve(Group(dispatcher, subject, design, seed, Known()), chosen, cost)))
        if validation:
            own = Group(dispatcher, subject, VALIDATION, 0, Known())
            runs = on_fitted_axes((yield from validation_samples(own, validation)), results, cost.axes)
            results.update({name: validated(name, one, runs) for name, one in results.items()})

    sink, cost = MemorySink(), Cost()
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
        raise StudyFailed(str(dispatcher.error or [*dispatcher.unprepared, "a worker was told to stop"][0]))
    for name, why in cost.failed_outputs.items():
        warnings.warn(f"{name} has no result: {why}", stacklevel=2)
    result = next(iter(results.values()))
    if not result.failed_runs:
        return one_or_all(results, is_one_of_several=bool(cost.failed_outputs))
    reasons = [reason for _, runs in sink.unsaved.all_runs() for reason in runs.failures.values()]
    first = f" The first: {reasons[0].splitlines()[0]}." if reasons else ""
    caveat = failure_caveat([bool(result.expansion)])
    note = f"{result.failed_runs} of {result.runs} runs failed.{first} {caveat}"
    warnings.warn(note, stacklevel=2)
    return one_or_all(results, [note], bool(cost.failed_outputs))
