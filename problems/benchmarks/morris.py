"""Morris's screening function, with alternating signs in place of its random small coefficients."""

import math
from collections import defaultdict
from itertools import combinations

import numpy as np

from problems.benchmarks.references import from_variances, numbered
from problems.inputs.distributions import Uniform
from problems.model import Array
from problems.problem import BuiltIn, Problem, Reference

DIMENSION = 20
CURVED = [2, 4, 6]
COEFFICIENTS: dict[tuple[int, ...], int] = {
    **{(i,): 20 if i < 10 else (-1) ** (i + 1) for i in range(DIMENSION)},
    **{(i, j): -15 if j < 6 else (-1) ** (i + j) for i, j in combinations(range(DIMENSION), 2)},
    **dict.fromkeys(combinations(range(5), 3), -10),
    (0, 1, 2, 3): 5,
}
"""The coefficient of each product of inputs, by their indices from 0."""


def morris(x: Array) -> Array:
    w = x.T.copy()
    w[CURVED] *= 1.1 / (w[CURVED] + 0.1)
    w = 2 * w - 1
    y = np.zeros(len(x))
    for inputs, coefficient in COEFFICIENTS.items():
        y += coefficient * w[list(inputs)].prod(axis=0)
    return y


def _reference() -> Reference:
    """Moments and Sobol indices in closed form.

    The function is linear in each w, so expanding it in the centred w gives its ANOVA decomposition.
    """
    # With r = 0.1 / (x + 0.1), a curved w is 1.2 − 2.2 r.
    mean_r, mean_square_r = 0.1 * math.log(11), 1 / 11
    means, variances = np.zeros(DIMENSION), np.full(DIMENSION, 1 / 3)
    means[CURVED], variances[CURVED] = 1.2 - 2.2 * mean_r, 2.2**2 * (mean_square_r - mean_r**2)
    centred: defaultdict[tuple[int, ...], float] = defaultdict(float)
    for inputs, coefficient in COEFFICIENTS.items():
        for size in range(len(inputs) + 1):
            for kept in combinations(inputs, size):
                centred[kept] += coefficient * math.prod(means[i] for i in inputs if i not in kept)
    mean = centred.pop(())
    parts = {inputs: value**2 * variances[list(inputs)].prod() for inputs, value in centred.items()}
    first = [parts[i,] for i in range(DIMENSION)]
    total = [sum(part for inputs, part in parts.items() if i in inputs) for i in range(DIMENSION)]
    return from_variances(mean, sum(parts.values()), first, total, "closed form")


class Morris(BuiltIn):
    """Twenty inputs, ten of them strong, with interactions of up to four."""

    def build(self) -> Problem:
        inputs = numbered("x", DIMENSION, Uniform(low=0, high=1))
        return Problem(inputs, self.formula(morris), {"y": _reference()})
