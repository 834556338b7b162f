"""Sobol's g function, with the constants of the R package sensitivity."""

from functools import partial

import numpy as np
from pydantic import Field

from problems.benchmarks.references import from_variances, numbered
from problems.inputs.distributions import Uniform
from problems.model import Array
from problems.problem import BuiltIn, Problem

LEADING, OTHERS = (0, 1, 4.5, 9), 99


def sobol_g(a: Array, x: Array) -> Array:
    y: Array = ((np.abs(4 * x - 2) + a) / (1 + a)).prod(axis=1)
    return y


class SobolG(BuiltIn):
    """Π (|4x − 2| + a) / (1 + a): a kink in every input, so polynomials converge slowly."""

    dimension: int = Field(8, ge=1, le=2000)

    def build(self) -> Problem:
        a = np.append(LEADING, np.full(self.dimension, OTHERS))[: self.dimension]
        first = 1 / (3 * (1 + a) ** 2)
        square = (1 + first).prod()
        reference = from_variances(1, square - 1, first, square * first / (1 + first), "closed form")
        inputs = numbered("x", self.dimension, Uniform(low=0, high=1))
        return Problem(inputs, self.formula(partial(sobol_g, a)), {"y": reference})
