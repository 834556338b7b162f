"""Fitting runs that the caller already has."""

import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from numbers import Real
from typing import TYPE_CHECKING, Any, overload

import numpy as np
from numpy.typing import ArrayLike

from harness.errors import BadInput
from harness.execution.threads import with_threads_for
from harness.study.settings import build, choose
from harness.user_data.given_runs import given_runs
from solvers.arrays import Array
from solvers.catalog import DEFAULT_SOLVER, SOLVERS, solver_type
from solvers.fields.field import MAX_COMPONENTS
from solvers.fields.result import AnyResult
from solvers.inputs.space import InputSpace
from solvers.solver import Solver

if TYPE_CHECKING:
    import pandas as pd

type Points = ArrayLike | Mapping[str, ArrayLike]


def named_solver(name: str, settings: Mapping[str, Any]) -> Solver:
    """The solver of this name and these settings, checked as in a study file."""
    method = choose(name, SOLVERS, "solver", "solver")
    return build(solver_type(method), settings, method)


def without_constants(inputs: Mapping[str, object]) -> tuple[Mapping[str, object], dict[str, Any]]:
    """The uncertain inputs, and the others: numbers and words."""
    given = inputs.items() if isinstance(inputs, Mapping) else ()
    constants = {name: one for name, one in given if isinstance(one, Real | str)}
    return {name: one for name, one in given if name not in constants}, constants


def one_or_all(
    results: Mapping[str, AnyResult], notes: Sequence[str] = (), is_one_of_several: bool = False
) -> AnyResult | dict[str, AnyResult]:
    """What the caller gets, with these notes added. Cross-validation runs later, and limits its threads."""
    finished: dict[str, AnyResult] = {}
    for name, result in results.items():
        limited: Callable[[], Any] = partial(with_threads_for, result.runs, result.cross_validate)
        finished[name] = replace(result, cross_validate=limited, notes=[*result.notes, *notes])
    return finished if len(finished) > 1 or is_one_of_several else next(iter(finished.values()))


def _outputs(y: Any, rows: int) -> dict[str, Array]:
    columns = {}
    for name, values in y.items() if isinstance(y, Mapping) or hasattr(y, "columns") else [("y", y)]:
        if np.iscomplexobj(values):
            raise BadInput(f"{name} is complex. Fit its real and imaginary parts as two outputs")
        column = np.asarray(values, dtype=float)
        if column.shape[:1] != (rows,) or not 0 < column[:1].size <= MAX_COMPONENTS:
            raise BadInput(
                f"{name} must have one value for each of the {rows} rows of x, or a field of up to "
                f"{MAX_COMPONENTS:,} values for each, and has the shape {column.shape}"
            )
        columns[str(name)] = column.reshape(rows) if column.size == rows else column.reshape(rows, -1)
    if not columns:
        raise BadInput("y has no outputs")
    return columns


@overload
def fit(
    x: Points,
    y: Mapping[str, ArrayLike] | pd.DataFrame,
    inputs: Mapping[str, object],
    solver: str = ...,
    **keywords: object,
) -> AnyResult | dict[str, AnyResult]: ...
@overload
def fit(
    x: Points, y: ArrayLike, inputs: Mapping[str, object], solver: str = ..., **keywords: object
) -> AnyResult: ...
def fit(
    x: Points,
    y: Mapping[str, ArrayLike] | ArrayLike,
    inputs: Mapping[str, object],
    solver: str = DEFAULT_SOLVER,
    *,
    correlation: object = None,
    **settings: object,
) -> AnyResult | dict[str, AnyResult]:
    """Fit a surrogate to runs that are already made.

    Args:
        x: N × D physical points, with columns in the order of `inputs`; or a table with their names.
        y: N values; N × C for a field; or a dict or DataFrame of named outputs. A row with a missing
            output is a failed run.
        inputs: A `scipy.stats` distribution, measured samples, or a dict from values to their weights, for
            each input's name. A number or a word is a constant, which has no column in an array `x`.
        solver: A name from `pce list`. `settings` are its own.
        correlation: Between inputs, as docs/inputs.md describes it.

    Returns:
        A `Result`, or a `FieldResult` for a field. For several outputs, a dict of them by name.

    Raises:
        BadInput: If the arguments cannot work. The message names the cause.
    """
    chosen = named_solver(solver, settings)
    try:
        space = InputSpace(without_constants(inputs)[0], correlation)
        points = space.points(x)
        given = with_threads_for(len(points), partial(given_runs, space, points, _outputs(y, len(points))))
        results = {name: given.fit(chosen, name) for name in given.values}
    except ValueError as error:
        raise BadInput(str(error)) from None
    for note in given.notes:
        warnings.warn(note, stacklevel=2)
    runs, failed = len(points), int(given.failed.sum())
    return one_or_all(
        {name: replace(one, runs=runs, failed_runs=failed) for name, one in results.items()}, given.notes
    )
