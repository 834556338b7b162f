"""Fitting runs that the caller already has."""

import warnings
from collections.abc import Mapping
from functools import partial
from typing import Any

import numpy as np

from harness.data_checks import disagreements
from harness.errors import BadInput
from harness.execution.threads import with_threads_for
from harness.study.settings import build, choose
from solvers.arrays import Array
from solvers.catalog import DEFAULT_SOLVER, SOLVERS, solver_type
from solvers.result import Result
from solvers.solver import Solver
from solvers.space import InputSpace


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
        if column.shape not in ((rows,), (rows, 1)):
            raise BadInput(
                f"{name} must have one value for each of the {rows} rows of x, not the shape {column.shape}. "
                "Give several outputs as a dict of columns"
            )
        columns[str(name)] = column.reshape(rows)
    if not columns:
        raise BadInput("y has no outputs")
    return columns


def fit(x: Any, y: Any, inputs: Mapping[str, Any], solver: str = DEFAULT_SOLVER, **settings: Any) -> Any:
    """Fit an expansion to given runs, and return its `Result`.

    `x` is N × D in physical units, with columns in the order of `inputs`, or a table with their names.
    `y` is N values, or a table of named outputs, for which a dict of results comes back. A row with a
    missing output is a failed run. `inputs` maps names to `scipy.stats` distributions.
    """
    chosen = named_solver(solver, settings)
    try:
        space = InputSpace(inputs)
        points = space.points(x)
        outputs = _outputs(y, len(points))
        z = space.to_standard(points)
        if not np.isfinite(z).all():
            row, column = np.argwhere(~np.isfinite(z))[0]
            name, value = space.names[column], points[row, column]
            raise BadInput(f"row {row} of x has {name} = {value:g}, which its distribution cannot give")
        notes = with_threads_for(len(z), partial(disagreements, space, points, z))
        good = np.logical_and.reduce([np.isfinite(column) for column in outputs.values()])
        failed = len(good) - int(good.sum())
        if failed:
            notes.append(f"{failed} of {len(good)} rows have no finite output, and are left out of the fit")
        fits = {name: partial(chosen.fit, space, z[good], column[good]) for name, column in outputs.items()}
        results = {name: with_threads_for(len(z), one) for name, one in fits.items()}
    except ValueError as error:
        raise BadInput(str(error)) from None
    for note in notes:
        warnings.warn(note, stacklevel=2)
    for result in results.values():
        result.runs, result.failed_runs = len(good), failed
        result.notes += notes
    return one_or_all(results)
