"""What was measured of each output: where, how often and how precisely."""

import re
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from harness.analysis.abscissae import abscissae
from harness.calibration.noise import Noise, level_of, named_levels
from harness.errors import BadInput
from harness.study.settings import choose
from solvers.arrays import Array, Integers
from solvers.fields.field import root_mean_square
from solvers.fields.result import FieldResult
from solvers.result import Result

COMPONENT = re.compile(r"(.*\S)\[(\d+)\]")
# The least noise, as a share of the output's std and of its size. Below that, rounding rules.
_FINEST, _ROUNDING = 1e-8, 1e-14


@dataclass(frozen=True, eq=False)
class Measured:
    """The readings of one output. A scalar is taken as a field of one component."""

    name: str
    result: Result
    places: Array
    """The distinct components that were measured. A fraction lies between two."""
    owners: Integers
    """Each reading's number among `places`."""
    values: Array
    noise: Noise
    axis: tuple[str, Array] | None = None
    """The name and the values of a field's abscissa."""

    @property
    def is_field(self) -> bool:
        return isinstance(self.result, FieldResult)

    def at_places(self, components: Array) -> Array:
        """Interpolated along the last axis."""
        below, above = np.floor(self.places).astype(int), np.ceil(self.places).astype(int)
        share = self.places - below
        values: Array = components[..., below] * (1 - share) + components[..., above] * share
        return values

    def predict(self, x: Array) -> Array:
        """N × places."""
        if isinstance(result := self.result, FieldResult) and result.expansion:
            scores = result.expansion.evaluate(result.space, x, physical=True)
            return np.asarray(
                self.at_places(result.field.centre) + scores @ self.at_places(result.field.modes)
            )
        return self.result.predict(x)[:, None]

    @cached_property
    def plain_means(self) -> Array:
        return np.bincount(self.owners, self.values) / np.bincount(self.owners)

    def averaged(self, sizes: Array) -> tuple[Array, Array, float]:
        """Each place's mean and its standard error, and the readings' chi-square about these means.

        Relative noise is a share of `sizes`.
        """
        size = root_mean_square(np.append(self.values, self.result.mean))
        least = _FINEST * root_mean_square(np.atleast_1d(self.result.std)) + _ROUNDING * (size or 1)
        noise = np.maximum(self.noise.absolute + self.noise.relative * sizes[self.owners], least)
        weights = (noise.min() / noise) ** 2
        totals = np.bincount(self.owners, weights)
        means = np.bincount(self.owners, weights * self.values) / totals
        scatter = float(np.sum(((self.values - means[self.owners]) / noise) ** 2))
        return means, np.maximum(noise.min() / np.sqrt(totals), least), scatter


def axes_of(results: Mapping[str, Result]) -> dict[str, str]:
    """The name of each field's abscissa."""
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


def _places_along(axis: str, along: Array, positions: Array) -> Array:
    """A position within rounding of a component's is that component."""
    order, slack = np.argsort(along), 1e-6 * np.ptp(along)
    if (outside := (positions < along.min() - slack) | (positions > along.max() + slack)).any():
        span = f"{along.min():g} to {along.max():g}"
        raise BadInput(
            f"{axis} = {positions[outside][0]:g} is outside the range of the model's {axis}, {span}"
        )
    places = np.interp(positions, along[order], order)
    return np.where(np.abs(places - places.round()) < 1e-3, places.round(), places)


def _field_places(name: str, size: int, values: Array, axis: str | None, along: Array | None) -> Array:
    count = values.shape[-1] if values.ndim else 1
    if along is not None and along.shape in (values.shape, (count,)):
        return along
    if along is not None:
        raise BadInput(f"there are {along.size:,} values of {axis}, but {count:,} of {name}")
    if count != size or values.ndim > 2:
        positions = f"give their positions as {axis}, " * bool(axis)
        raise BadInput(
            f"{name} has {size:,} components, and {count:,} were measured. To say which, {positions}"
            f"name them as in {name}[0], or fill the gaps with NaN"
        )
    return np.arange(size, dtype=float)


def _by_output(results: Mapping[str, Result], measurements: Any) -> dict[str, dict[int | None, Array]]:
    """Under each output, the values of named components, and under None those of the whole."""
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


def measured_outputs(results: Mapping[str, Result], measurements: Any, noise: Any) -> list[Measured]:
    given, axes, levels = _by_output(results, measurements), axes_of(results), named_levels(noise, results)
    found = []
    for name, parts in given.items():
        if name in axes.values() or all(np.isnan(values).all() for values in parts.values()):
            continue
        result, level, axis = results[name], level_of(name, levels), axes.get(name)
        size = result.components if isinstance(result, FieldResult) else None
        readings = []
        for component, values in parts.items():
            places = np.array(component or 0, float)
            if component is not None and component >= (size or 0):
                known = f"has the components 0 to {size - 1}" if size else "is one number"
                raise BadInput(f"there is no {name}[{component}]: {name} {known}")
            if component is None and size:
                along = None
                if axis and None in given.get(axis, {}):
                    along = _places_along(
                        axis, np.asarray(results[axis].mean), np.atleast_1d(given[axis][None])
                    )
                places = _field_places(name, size, values, axis, along)
            values, absolute = np.atleast_1d(values), level.absolute
            if component is not None and absolute.shape == (size,):
                absolute = absolute[component]
            if absolute.shape not in ((), values.shape, values.shape[-1:]):
                raise BadInput(
                    f"the noise of {name} has the shape {absolute.shape}, its values {values.shape}"
                )
            readings.append(np.array(np.broadcast_arrays(places, values, absolute))[:, ~np.isnan(values)])
        places, values, absolute = np.hstack(readings)
        for missing, what in ((np.isnan(places), axis), (np.isnan(absolute + level.relative), "noise level")):
            if missing.any():
                raise BadInput(f"the measurement {name} = {values[missing][0]:g} has no {what}")
        if level.relative and not (values.any() or absolute.all()):
            raise BadInput(f"{name} was measured as 0, so its noise needs an absolute part, as in 2%+0.05")
        distinct, owners = np.unique(places, return_inverse=True)
        abscissa = (axis, np.asarray(results[axis].mean)) if axis else None
        found.append(
            Measured(name, result, distinct, owners, values, Noise(absolute, level.relative), abscissa)
        )
    if not found:
        raise BadInput(f"nothing was measured. The outputs are {', '.join(results)}")
    return found
