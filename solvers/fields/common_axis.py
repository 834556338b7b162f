"""Curves whose positions differ from run to run, interpolated onto one axis."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from solvers.arrays import Array
from solvers.requests import Evaluations
from solvers.solver import SolverError

POINTS = 201
_ROUNDING = 1e-6


@dataclass(frozen=True)
class Along:
    """The output that holds a curve's positions, and those at which to take it. By default they are found."""

    output: str
    at: tuple[float, ...] | None = None


def _rows(parts: Sequence[Evaluations], name: str) -> list[Array]:
    columns = (part.values.get(name, np.full(len(part.points), np.nan)) for part in parts)
    return [row[np.isfinite(row)] for y in columns for row in y.reshape(len(y), -1)]


def _is_axis(positions: Array, values: Array) -> bool:
    steps = np.diff(positions)
    is_monotonic = (steps >= 0).all() or (steps <= 0).all()
    return bool(len(positions) == len(values) > 1 and is_monotonic and positions[0] != positions[-1])


def found_axes(parts: Sequence[Evaluations], names: Sequence[str]) -> dict[str, Along]:
    """The axis of each of these outputs whose length varies, where only one output can be it.

    That is one named as `stress.time` for `stress`, or else the only monotonic one of the same lengths.
    """
    rows = {name: _rows(parts, name) for name in names}
    varying = [name for name in names if len({len(row) for row in rows[name]} - {0}) > 1]

    def serves(axis: str, name: str) -> bool:
        return all(_is_axis(*pair) for pair in zip(rows[axis], rows[name], strict=True) if len(pair[1]))

    found = {}
    for name in varying:
        axes = [one for one in varying if one != name and serves(one, name)]
        owned = [one for one in axes if one.rpartition(".")[0] == name]
        if owned or (len(axes) == 1 and not serves(name, name)):
            found[name] = Along((owned or axes)[0])
    return found


def _shared_positions(curves: Sequence[Array], axis: str) -> Array:
    """The runs' own positions if they all have the same; otherwise even ones, over the span that all have."""
    if all(np.array_equal(one, curves[0]) for one in curves):
        return curves[0]
    low, high = max(one.min() for one in curves), min(one.max() for one in curves)
    if not low < high:
        raise SolverError(f"the runs share no range of {axis}. Give the positions to keep with at")
    return np.linspace(low, high, POINTS)


def interpolated(positions: Array, values: Array, at: Array) -> Array:
    """One run's curve at these positions. It is all NaN if it is no curve, or does not span them."""
    slack = _ROUNDING * np.ptp(at)
    if (
        not _is_axis(positions, values)
        or at.min() < positions.min() - slack
        or at.max() > positions.max() + slack
    ):
        return np.full(len(at), np.nan)
    step = 1 if positions[-1] > positions[0] else -1
    return np.interp(at, positions[::step], values[::step])


def on_common_axis(parts: Sequence[Evaluations], name: str, along: Along) -> list[Mapping[str, Array]]:
    """For each part, the curve and its axis with the same positions in every run."""
    curves = list(zip(_rows(parts, along.output), _rows(parts, name), strict=True))
    if not (usable := [positions for positions, values in curves if _is_axis(positions, values)]):
        raise SolverError(f"in no run is {along.output} an output that rises or falls, with as many values")
    at = np.array(along.at) if along.at else _shared_positions(usable, along.output)
    values = np.array([interpolated(*curve, at) for curve in curves])
    ends = np.cumsum([len(part.points) for part in parts])[:-1]
    return [{name: y, along.output: np.broadcast_to(at, y.shape)} for y in np.split(values, ends)]
