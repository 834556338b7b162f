"""K-fold cross-validation, and the error measure that all results share."""

import math
from collections.abc import Callable, Iterator

import numpy as np

from solvers.arrays import Array, Mask
from solvers.moments import standardise

# Five folds fit on so few runs that they can overstate the error twofold.
FOLDS = 10


def folds(z: Array, count: int = FOLDS) -> Iterator[Mask]:
    """The held-out points of each fold: scattered at random, and the same for any order of the rows."""
    fold = np.empty(len(z), int)
    fold[np.lexsort(z.T)] = np.random.default_rng(0).permutation(len(z)) % count
    return (fold == number for number in range(min(count, len(z))))


def held_out_predictions(predict: Callable[[Array, Array, Array], Array], z: Array, y: Array) -> Array:
    """Predict each value by `predict(z_kept, y_kept, z_held_out)`, from the folds without it."""
    predicted = np.empty_like(y)
    for held_out in folds(z):
        predicted[held_out] = predict(z[~held_out], y[~held_out], z[held_out])
    return predicted


def relative_error(actual: Array, predicted: Array) -> float:
    """Mean squared error over variance; NaN where the values do not vary."""
    spread = standardise(actual)[1]
    return float(np.mean(((predicted - actual) / spread) ** 2)) if spread else math.nan
