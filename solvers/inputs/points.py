"""A user's points, converted a block at a time so that a large table is never copied whole."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from solvers.arrays import Array
from solvers.inputs.space import InputSpace


@dataclass(frozen=True)
class _Columns:
    """A table's columns, of which a slice of rows is an array of points."""

    columns: list[Array]

    def __len__(self) -> int:
        return len(self.columns[0])

    def __getitem__(self, rows: slice) -> Array:
        return np.array([column[rows] for column in self.columns], float).T


type Points = Array | _Columns


def uncopied(space: InputSpace, x: Any) -> Points:
    """A user's points, as `InputSpace.points` takes them but not yet copied. Read them with `blocks`."""
    if isinstance(x, np.ndarray) and x.shape[1:] == (space.dimension,) and x.dtype.kind not in "OUT":
        return x
    if hasattr(x, "keys") and all(name in x and np.ndim(x[name]) for name in space.names):
        columns = [np.asarray(space.encoded(d, x[name])) for d, name in enumerate(space.names)]
        if columns[0].ndim == 1 and all(column.shape == columns[0].shape for column in columns):
            return _Columns(columns)
    return space.points(x)


def blocks(points: Points, step: int) -> Iterator[tuple[slice, Array]]:
    """The points, `step` at a time: each block's slice of rows, and its values as floats in column order."""
    for start in range(0, len(points), step):
        rows = slice(start, start + step)
        yield rows, np.asfortranarray(points[rows], float)
