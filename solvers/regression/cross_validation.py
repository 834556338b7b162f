"""K-fold cross-validation, and the error measure that all results share."""

import math
from collections.abc import Iterator

import numpy as np

from solvers.arrays import Array, Mask
from solvers.statistics.moments import standardise

# Five folds fit on so few runs that they can overstate the error twofold.
FOLDS = 10


def folds(z: Array, count: int = FOLDS) -> Iterator[Mask]:
    """The held-out points of each fold: scattered at random, and the same for any order of the rows."""
    fold = np.empty(len(z), int)
    fold[np.lexsort(z.T)] = np.random.default_rng(0).permutation(len(z)) % count
    return (fold == number for number in range(min(count, len(z))))


def relative_error(actual: Array, predicted: Array) -> float:
    """Mean squared error over variance; NaN where the values do not vary."""
    spread = standardise(actual)[1]
    return float(np.mean(((predicted - actual) / spread) ** 2)) if spread else math.nan
