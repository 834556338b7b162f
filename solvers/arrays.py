"""Array types."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float64]
Integers = NDArray[np.integer[Any]]
Mask = NDArray[np.bool_]


def finite_rows(column: Array) -> Mask:
    """Which of N values, or of N × C, are finite throughout."""
    return np.asarray(np.isfinite(column).all(axis=tuple(range(1, column.ndim))))
