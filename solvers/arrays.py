"""The array types of the package: floats, integers and booleans."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

type Array = NDArray[np.float64]
type Integers = NDArray[np.integer[Any]]
type Mask = NDArray[np.bool_]


def finite_rows(column: Array) -> Mask:
    """Which rows of an output, N or N × components, hold only finite values."""
    return np.asarray(np.isfinite(column).all(axis=tuple(range(1, column.ndim))))
