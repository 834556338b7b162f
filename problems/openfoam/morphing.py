"""Free-form deformation by volumetric B-splines, in two or three dimensions: Petrou (2025), chapter 4."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import cycle, product
from math import prod
from typing import Annotated, Literal, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import Field, NonNegativeInt, PositiveFloat, PositiveInt, model_validator

from problems.inputs.distributions import Input, Normal
from problems.model import Array, Settings

type Indices = NDArray[np.intp]

MAX_CONTROL_POINTS = 100_000
_POINTS_AT_ONCE = 50_000


class Box(Settings):
    """A morphing box: an axis-aligned lattice of evenly spaced control points.

    The displacements of its free control points are normal inputs. Petrou (2025), chapter 4.
    """

    low: list[float]
    high: list[float]
    control_points: list[Annotated[int, Field(ge=2)]]
    std: PositiveFloat | dict[str, PositiveFloat]
    """Of the displacements: one for all directions, or one for each direction that moves."""
    degree: PositiveInt | list[PositiveInt] | None = None
    """Of the B-splines. By default cubic, or lower if there are too few control points."""
    fixed: NonNegativeInt | list[NonNegativeInt] | None = None
    """The layers of control points held at each end of an axis. The default, 2, keeps slopes continuous."""
    free: list[list[NonNegativeInt]] | None = None
    """In place of `fixed`: the indices, from 0, of each control point that moves."""
    limit: PositiveFloat | None = None
    """The largest displacement, at which the normal distributions are truncated."""
    plane: Literal["xy", "xz", "yz"] = "xy"

    @model_validator(mode="after")
    def _check(self) -> Self:
        if len(self.low) not in (2, 3):
            raise ValueError("low must have two coordinates, or three")
        for key in ("high", "control_points", "degree", "fixed"):
            if isinstance(values := getattr(self, key), list) and len(values) != len(self.low):
                raise ValueError(f"{key} must have {len(self.low)} values, as low has")
        per_axis = zip(self.axes, self.low, self.high, self.control_points, self.degrees, strict=True)
        for axis, low, high, count, degree in per_axis:
            if low >= high:
                raise ValueError(f"low ({low:g}) must be less than high ({high:g}) in {axis}")
            if degree >= count:
                raise ValueError(f"degree {degree} needs over {degree} control points in {axis}, not {count}")
        if prod(self.control_points) > MAX_CONTROL_POINTS:
            raise ValueError(f"a box may have at most {MAX_CONTROL_POINTS:,} control points")
        if isinstance(self.std, dict) and not (self.std and set(self.std) <= set(self.axes)):
            raise ValueError(f"std must be a number, or a table with keys among {', '.join(self.axes)}")
        self._check_free_points()
        return self

    def _check_free_points(self) -> None:
        if self.free is not None and self.fixed is not None:
            raise ValueError("give either fixed or free, not both")
        for index in self.free or []:
            if len(index) != len(self.low) or np.any(np.array(index) >= self.control_points):
                raise ValueError(
                    f"free: {index} is not in a lattice of {self.control_points}, counted from 0"
                )
        if len(set(self.free_points)) < len(self.free_points):
            raise ValueError("free lists a control point twice")
        if not self.free_points:
            raise ValueError(
                "no control point is free. Lower fixed, which is 2 by default, or add control points"
            )

    @property
    def axes(self) -> str:
        """The box's directions, such as "xy"."""
        return "xyz" if len(self.low) == 3 else self.plane

    @property
    def columns(self) -> list[int]:
        """Where the box's axes are among a point's three coordinates."""
        return ["xyz".index(axis) for axis in self.axes]

    def _per_axis(self, value: int | list[int]) -> list[int]:
        return value if isinstance(value, list) else [value] * len(self.low)

    @property
    def degrees(self) -> list[int]:
        return self._per_axis(self.degree or [min(3, count - 1) for count in self.control_points])

    @property
    def free_points(self) -> list[tuple[int, ...]]:
        """The lattice indices of the control points that move."""
        if self.free is not None:
            return list(map(tuple, self.free))
        layers = self._per_axis(2 if self.fixed is None else self.fixed)
        ranges = (range(n, count - n) for n, count in zip(layers, self.control_points, strict=True))
        return list(product(*ranges))

    @property
    def stds(self) -> dict[str, float]:
        """The standard deviation of the displacements in each direction that moves."""
        given = self.std if isinstance(self.std, dict) else dict.fromkeys(self.axes, self.std)
        return {axis: given[axis] for axis in self.axes if axis in given}

    def input_names(self, name: str) -> list[str]:
        """The names of the inputs, as in bend_2_0_y: the box, the control point's indices, the direction."""
        return ["_".join([name, *map(str, index), axis]) for index in self.free_points for axis in self.stds]

    def inputs(self, name: str) -> dict[str, Input]:
        """The distribution of each displacement, for the box of this name."""
        low = None if self.limit is None else -self.limit
        normals = [Normal(mean=0, std=std, low=low, high=self.limit) for std in self.stds.values()]
        return dict(zip(self.input_names(name), cycle(normals)))

    def lattice(self) -> list[Array]:
        """The control points' coordinates along each axis."""
        return [np.linspace(*span) for span in zip(self.low, self.high, self.control_points, strict=True)]

    def control_moves(self, values: Array) -> Array:
        """The displacements, of shape (*control_points, 3), for values in the order of `inputs`."""
        moves = np.zeros((*self.control_points, 3))
        indices = tuple(np.array(self.free_points).T)
        for axis, column in zip(self.stds, np.reshape(values, (-1, len(self.stds))).T, strict=True):
            moves[..., "xyz".index(axis)][indices] = column
        return moves

    def _margin(self) -> Array:
        """A tolerance for each axis, so that rounding cannot put a wall on the box's side outside it."""
        return np.array([1e-7 * (high - low) for low, high in zip(self.low, self.high, strict=True)])

    def contains(self, points: Array) -> NDArray[np.bool_]:
        """A mask of those of P × 3 points that lie in the box."""
        own, margin = points[:, self.columns], self._margin()
        return np.asarray(((own >= self.low - margin) & (own <= self.high + margin)).all(axis=1))

    def embed(self, points: Array) -> Embedding:
        """Evaluate the B-spline basis at those of P × 3 points that lie in the box. This is slow."""
        inside = np.flatnonzero(self.contains(points))
        axes = zip(self.columns, self.lattice(), self.degrees, strict=True)
        bases = [_basis_at(points[inside, i], controls, degree) for i, controls, degree in axes]
        return Embedding(inside, bases)

    def open_sides(self) -> Iterator[tuple[int, float, float]]:
        """The sides that hold a free control point: the axis, its coordinate, and ±1 for the way out."""
        indices = np.array(self.free_points)
        for axis, count in enumerate(self.control_points):
            if (indices[:, axis] == 0).any():
                yield self.columns[axis], self.low[axis] - self._margin()[axis], -1
            if (indices[:, axis] == count - 1).any():
                yield self.columns[axis], self.high[axis] + self._margin()[axis], 1


def _basis_at(coordinates: Array, controls: Array, degree: int) -> Array:
    """The basis functions at the parameters where the undeformed spline gives these coordinates."""
    from scipy.interpolate import BSpline

    knots = np.pad(np.linspace(0, 1, len(controls) - degree + 1), degree, mode="edge")
    position = BSpline(knots, controls, degree)
    target = coordinates.clip(controls[0], controls[-1])
    # Evenly spaced controls on clamped knots make x(u) monotone but not linear. From a start that is
    # interpolated on a grid, Newton's method reaches rounding error in three steps.
    grid = np.linspace(0, 1, 100 * len(controls))
    u = np.interp(target, position(grid), grid)
    for _ in range(4):
        u = (u - (position(u) - target) / position(u, nu=1)).clip(0, 1)
    basis: Array = BSpline(knots, np.eye(len(controls)), degree)(u)
    return basis


@dataclass(frozen=True)
class Embedding:
    """The indices of the M mesh points in a box, and for each axis their M × controls basis values."""

    inside: Indices
    bases: list[Array]

    def displacements(self, control_moves: Array) -> Array:
        """The M × 3 displacements of the points, for the result of `Box.control_moves`."""
        result = np.empty((len(self.inside), 3))
        for start in range(0, len(result), _POINTS_AT_ONCE):
            first, *others = (basis[start : start + _POINTS_AT_ONCE] for basis in self.bases)
            partial = first @ control_moves.reshape(first.shape[1], -1)
            for basis in others:
                partial = np.einsum("nj,njk->nk", basis, partial.reshape(*basis.shape, -1))
            result[start : start + _POINTS_AT_ONCE] = partial
        return result
