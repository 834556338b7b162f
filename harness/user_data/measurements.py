"""Checking the measurements that users give, and matching them to outputs and components."""

import re
from collections import defaultdict
from collections.abc import Mapping
from typing import Any

import numpy as np

from harness.errors import BadInput
from harness.study.settings import choose
from harness.user_data.noise_levels import level_of, named_levels
from solvers.arrays import Array
from solvers.fields.abscissae import abscissae
from solvers.fields.result import AnyResult, FieldResult
from solvers.inverse.measurements import Measurements, Noise

COMPONENT = re.compile(r"(.*\S)\[(\d+)\]")


def abscissa_names(results: Mapping[str, AnyResult]) -> dict[str, str]:
    """The name of each field's abscissa, for those that have one."""
    fields = {name: result for name, result in results.items() if isinstance(result, FieldResult)}
    constant = [name for name, result in fields.items() if not result.std.any()]
    return abscissae({name: result.mean for name, result in fields.items()}, constant)


def _numbers(name: str, given: Any) -> Array:
    try:
        if not np.iscomplexobj(given) and not np.isinf(values := np.asarray(given, float)).any():
            return values
    except TypeError, ValueError:
        pass
    raise BadInput(f"the measurements of {name} must be finite real numbers, with NaN for a missing one")


def _locations_along(axis: str, along: Array, positions: Array) -> Array:
    """Positions on an abscissa as fractional components. One within rounding of a component is that one."""
    order, slack = np.argsort(along), 1e-6 * np.ptp(along)
    if (outside := (positions < along.min() - slack) | (positions > along.max() + slack)).any():
        span = f"{along.min():g} to {along.max():g}"
        raise BadInput(
            f"{axis} = {positions[outside][0]:g} is outside the range of the model's {axis}, {span}"
        )
    locations = np.interp(positions, along[order], order)
    return np.where(np.abs(locations - locations.round()) < 1e-3, locations.round(), locations)


def _field_locations(name: str, size: int, values: Array, axis: str | None, along: Array | None) -> Array:
    """The component that each of a field's readings belongs to."""
    count = values.shape[-1] if values.ndim else 1
    if along is not None and along.shape in (values.shape, (count,)):
        return along
    if along is not None:
        raise BadInput(f"there are {along.size:,} values of {axis}, but {count:,} of {name}")
    if count != size or values.ndim > 2:
        positions = f"give their positions as {axis}, " if axis else ""
        raise BadInput(
            f"{name} has {size:,} components, and {count:,} were measured. To say which, {positions}"
            f"name them as in {name}[0], or fill the gaps with NaN"
        )
    return np.arange(size, dtype=float)


def _by_output(results: Mapping[str, AnyResult], measurements: Any) -> dict[str, dict[int | None, Array]]:
    """The readings by output and then by component, where None stands for the whole output."""
    if not hasattr(measurements, "keys"):
        if len(varying := [name for name, one in results.items() if np.any(one.std)] or list(results)) > 1:
            raise BadInput(f"say which outputs were measured, of {', '.join(varying)}")
        measurements = {varying[0]: measurements}
    found: dict[str, dict[int | None, Array]] = defaultdict(dict)
    for key in measurements.keys():  # noqa: SIM118 (a pandas Series iterates over its values)
        part = None if key in results else COMPONENT.fullmatch(str(key))
        name = choose(part[1] if part else key, results, "output", "measurements")
        if (component := int(part[2]) if part else None) in found[name]:
            raise BadInput(f"measurements: {key} is given twice")
        found[name][component] = _numbers(str(key), measurements[key])
    return found


def measured_outputs(results: Mapping[str, AnyResult], measurements: Any, noise: Any) -> list[Measurements]:
    """The checked measurements of each measured output. The arguments are as in `harness.calibrate`.

    Raises:
        BadInput: A name, shape, position or noise level does not fit the surrogates.
    """
    given, axes, levels = (
        _by_output(results, measurements),
        abscissa_names(results),
        named_levels(noise, results),
    )
    found = []
    for name, parts in given.items():
        if name in axes.values() or all(np.isnan(values).all() for values in parts.values()):
            continue
        result, level, axis = results[name], level_of(name, levels), axes.get(name)
        size = result.components if isinstance(result, FieldResult) else None
        readings = []
        for component, values in parts.items():
            locations = np.array(component or 0, float)
            if component is not None and component >= (size or 0):
                known = f"has the components 0 to {size - 1}" if size else "is one number"
                raise BadInput(f"there is no {name}[{component}]: {name} {known}")
            if component is None and size:
                along = None
                if axis and None in given.get(axis, {}):
                    along = _locations_along(
                        axis, np.asarray(results[axis].mean), np.atleast_1d(given[axis][None])
                    )
                locations = _field_locations(name, size, values, axis, along)
            values, absolute = np.atleast_1d(values), level.absolute
            if component is not None and absolute.shape == (size,):
                absolute = absolute[component]
            if absolute.shape not in ((), values.shape, values.shape[-1:]):
                raise BadInput(
                    f"the noise of {name} has the shape {absolute.shape}, its values {values.shape}"
                )
            readings.append(np.array(np.broadcast_arrays(locations, values, absolute))[:, ~np.isnan(values)])
        locations, values, absolute = np.hstack(readings)
        for missing, what in (
            (np.isnan(locations), axis),
            (np.isnan(absolute + level.relative), "noise level"),
        ):
            if missing.any():
                raise BadInput(f"the measurement {name} = {values[missing][0]:g} has no {what}")
        if level.relative and not (values.any() or absolute.all()):
            raise BadInput(f"{name} was measured as 0, so its noise needs an absolute part, as in 2%+0.05")
        distinct, location_index = np.unique(locations, return_inverse=True)
        abscissa = (axis, np.asarray(results[axis].mean)) if axis else None
        found.append(
            Measurements(
                name, result, distinct, location_index, values, Noise(absolute, level.relative), abscissa
            )
        )
    if not found:
        raise BadInput(f"nothing was measured. The outputs are {', '.join(results)}")
    return found
