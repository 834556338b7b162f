"""Fitting runs that the caller already has."""

import warnings
from collections.abc import Mapping
from functools import partial
from typing import Any

import numpy as np

from harness.errors import BadInput
from harness.execution.threads import with_threads_for
from harness.study.settings import build, choose
from harness.user_data.given_runs import given_runs
from solvers.arrays import Array
from solvers.catalog import DEFAULT_SOLVER, SOLVERS, solver_type
from solvers.fields import fit_output
from solvers.fields.field import MAX_COMPONENTS
from solvers.inputs.space import InputSpace
from solvers.result import Result
from solvers.solver import Solver


def named_solver(name: str, settings: Mapping[str, Any]) -> Solver:
    method = choose(name, SOLVERS, "solver", "solver")
    return build(solver_type(method), settings, method)


def one_or_all(results: dict[str, Result]) -> Any:
    """What the caller gets. Its cross-validation runs later, on demand."""
    for result in results.values():
        if result.cross_validate:
            result.cross_validate = partial(with_threads_for, result.runs, result.cross_validate)
    return results if len(results) > 1 else next(iter(results.values()))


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


def fit(
    x: Any,
    y: Any,
    inputs: Mapping[str, Any],
    solver: str = DEFAULT_SOLVER,
    *,
    correlation: Any = None,
    **settings: Any,
) -> Any:
    """Fit an expansion to given runs, and return its `Result`.

    `x` is N × D in physical units, with columns in the order of `inputs`, or a table with their names.
    `y` is N values, N × C for a field, or a table of named outputs, for which a dict of results comes back.
    A row with a missing output is a failed run. `inputs` maps names to `scipy.stats` distributions.
    """
    chosen = named_solver(solver, settings)
    try:
        space = InputSpace(inputs, correlation)
        points = space.points(x)
        given = with_threads_for(len(points), partial(given_runs, space, points, _outputs(y, len(points))))
        results = {
            name: with_threads_for(len(values), partial(fit_output, chosen, space, given.z, values))
            for name, values in given.values.items()
        }
    except ValueError as error:
        raise BadInput(str(error)) from None
    for note in given.notes:
        warnings.warn(note, stacklevel=2)
    for result in results.values():
        result.runs, result.failed_runs = len(points), int(given.failed.sum())
        result.notes += given.notes
    return one_or_all(results)
