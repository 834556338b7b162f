"""How a field's components follow from a few scores."""

from dataclasses import dataclass

import numpy as np

from solvers.arrays import Array

MAX_COMPONENTS = 1_000_000
_BLOCK_NUMBERS = 2**21


def column_blocks(rows: int, columns: int) -> list[slice]:
    """Ranges of columns that are small enough to copy, so that a large field is in memory only once."""
    width = max(_BLOCK_NUMBERS // max(rows, 1), 1)
    return [slice(start, min(start + width, columns)) for start in range(0, columns, width)]


@dataclass(frozen=True, eq=False)
class Field:
    """The C components are centre + scores @ modes. The K scores are of size 1 or so."""

    centre: Array
    modes: Array
    unexplained_std: Array
    """The part of each component's std that the scores' expansion does not have."""

    def __call__(self, scores: Array) -> Array:
        values: Array = scores @ self.modes
        values += self.centre
        return values


def root_mean_square(values: Array, axis: int | None = None) -> Array:
    """Without a square that could overflow."""
    unit = max(values.max(initial=0), -values.min(initial=0)) or 1.0
    return np.asarray(unit * np.sqrt(np.mean((values / unit) ** 2, axis=axis)))[()]
