"""A user's points, converted a block at a time so that a large table is never copied whole."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from solvers.arrays import Array
from solvers.inputs.space import InputSpace


@dataclass(frozen=True)
class _Columns:
    columns: list[Array]

    def __len__(self) -> int:
        return len(self.columns[0])

    def __getitem__(self, rows: slice) -> Array:
        return np.array([column[rows] for column in self.columns], float).T


Points = Array | _Columns


def uncopied(space: InputSpace, x: Any) -> Points:
    """As `space.points`, for reading by `blocks`."""
    if isinstance(x, np.ndarray) and x.shape[1:] == (space.dimension,):
        return x
    if hasattr(x, "keys") and all(name in x for name in space.names):
        columns = [np.asarray(x[name]) for name in space.names]
        if columns[0].ndim == 1 and all(column.shape == columns[0].shape for column in columns):
            return _Columns(columns)
    return space.points(x)


def blocks(points: Points, step: int) -> Iterator[tuple[slice, Array]]:
    """Each block's rows, and its values with each input's lying together."""
    for start in range(0, len(points), step):
        rows = slice(start, start + step)
        yield rows, np.asfortranarray(points[rows], float)
