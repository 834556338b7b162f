"""Runs whose value is absurd, such as a solver's mark for a missing one. They count as failed."""

import numpy as np

from solvers.arrays import Array, Mask
from solvers.inputs.space import InputSpace

_LEAST_GAP = 6
"""In decades, between an absurd value and the next largest."""
_LARGEST_SHARE = 0.2
_LONE, _FEWEST_FOR_LONE = 20, 8
_NAMED_INPUTS = 10
_ABSURD = 1e20
"""Beside nothing but zeros, only a value this large is absurd."""


def sizes_of(values: Array) -> Array:
    """The largest magnitude in each run, of N values or of N × C."""
    rows = values.reshape(len(values), -1) if values.size else np.empty((0, 1))
    return np.asarray(np.maximum(rows.max(axis=1), -rows.min(axis=1)))


def wild_runs(values: Array) -> Mask:
    """Of N values, or of N × C: those a million times the rest, where the rest span far less than that."""
    sizes = sizes_of(values)
    if (
        len(sizes) < 4
        or sizes.max() / 10**_LEAST_GAP <= np.partition(sizes, len(sizes) // 2)[len(sizes) // 2]
    ):
        return np.zeros(len(sizes), bool)
    falling = np.sort(sizes)[::-1]
    decades = np.log10(falling[falling > 0])
    for count in range(1, min(max(int(_LARGEST_SHARE * len(sizes)), 1), len(decades)) + 1):
        if len(rest := decades[count:]):
            # An output that spans many decades, or is mostly rounding error, leaves wide gaps by chance.
            is_absurd = decades[count - 1] - rest[0] > max(_LEAST_GAP, 2 * (rest[0] - np.median(rest)))
            # A quantity that is nil but for its solver's tolerance, and rarely is not, is no absurdity.
            is_absurd &= decades[count - 1] > min(_LEAST_GAP, rest[0] + np.log10(_ABSURD))
        else:
            is_absurd = falling[count - 1] >= _ABSURD
        if is_absurd:
            return np.asarray(sizes >= falling[count - 1])
    return np.zeros(len(sizes), bool)


def largest(values: Array) -> float:
    """The value of one run that is furthest from 0."""
    return float(np.ravel(values)[np.abs(values).argmax()])


def lone_run(values: Array) -> int | None:
    """The one of N values that holds nearly all their variance, if any does. It may be true, so it stays."""
    if len(values) < _FEWEST_FOR_LONE:
        return None
    order = values.argsort()
    middle, (least, second, last_but_one, most) = (
        values[order[len(order) // 2]],
        values[order[[0, 1, -2, -1]]],
    )
    if (most - middle) / _LONE > max(last_but_one - middle, middle - least):
        return int(order[-1])
    return int(order[0]) if (middle - least) / _LONE > max(middle - second, most - middle) else None


def described(space: InputSpace, z: Array) -> str:
    """A run, by its inputs' values."""
    x = zip(space.names[:_NAMED_INPUTS], space.decoded(space.to_physical(z[None])), strict=False)
    shown = (f"{name} = {value:{'g' if isinstance(value, float) else ''}}" for name, (value,) in x)
    return f"The run at {', '.join(shown)}"
