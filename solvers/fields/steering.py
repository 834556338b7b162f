"""A sampling solver on outputs of which some are fields."""

from dataclasses import replace

import numpy as np

from solvers.arrays import Array
from solvers.data import TrainingData
from solvers.fields.fitting import fit_field
from solvers.fields.result import AnyResult
from solvers.fields.skeleton import Deviations, Skeleton
from solvers.inputs.space import InputSpace
from solvers.requests import Draw, Evaluations, Request
from solvers.result import Result
from solvers.solver import Solver, SolverError, Solving
from solvers.statistics.moments import Moments

STEERING_COMPONENTS = 3
"""How many components of a field the solver sees while it chooses its runs."""


def _leading_components(y: Array) -> list[int]:
    deviations = Deviations(y)
    return Skeleton(deviations).leading(STEERING_COMPONENTS) if deviations.varies.any() else [0]


def _component_name(name: str, component: int) -> str:
    return f"{name}\0{component}"


def solve_outputs(solver: Solver, space: InputSpace) -> Solving[AnyResult]:
    """As `solver.solve`. The solver sees a few components of each field, and all are fitted at the end."""
    solving = solver.solve(space)
    step: Request | dict[str, Result] = next(solving)
    drawn: list[Evaluations] = []
    chosen: list[Evaluations] = []
    shown: dict[str, list[int]] = {}
    while not isinstance(step, dict):
        samples = yield step
        if isinstance(step, Draw):
            drawn = [max([samples, *drawn], key=lambda one: len(one.points))]
        elif len(samples.points):
            chosen.append(samples)
        values = {}
        for name, y in samples.values.items():
            if y.ndim == 1:
                values[name] = y
            elif name in shown or len(y):
                shown[name] = shown.get(name) or _leading_components(y)
                values |= {
                    _component_name(name, one): y[:, one].copy() for one in shown[name] if one < y.shape[1]
                }
        moments = samples.moments
        if isinstance(step, Draw) and step.moments_only and values:
            moments = {name: Moments.of(y) for name, y in values.items()}
        try:
            step = solving.send(replace(samples, values=values, moments=moments))
        except StopIteration as finished:
            step = finished.value
    if not shown:
        return {**step}
    parts = drawn + chosen
    if len({tuple(sorted((name, y.shape[1:]) for name, y in part.values.items())) for part in parts}) > 1:
        raise SolverError("the model's runs do not all give the same outputs, with the same number of values")
    z = np.vstack([part.points for part in parts])
    is_drawn = np.arange(len(z)) < sum(len(part.points) for part in drawn)
    results: dict[str, AnyResult] = {}
    for name in parts[0].values:
        if name in shown:
            data = TrainingData(space, z, np.vstack([part.values[name] for part in parts]), is_drawn)
            leading = step[_component_name(name, shown[name][0])]
            results[name] = replace(
                fit_field(solver, data), stopped_by=leading.stopped_by, notes=leading.notes
            )
        else:
            results[name] = step[name]
    return results
