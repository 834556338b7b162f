"""The Ishigami function with its usual constants."""

import math

import numpy as np

from problems.inputs.distributions import Uniform
from problems.model import Array
from problems.problem import BuiltIn, Problem, Reference

A, B = 7.0, 0.1


def ishigami(x: Array) -> Array:
    y: Array = np.sin(x[:, 0]) * (1 + B * x[:, 2] ** 4) + A * np.sin(x[:, 1]) ** 2
    return y


class Ishigami(BuiltIn):
    """sin x1 + 7 sin² x2 + 0.1 x3⁴ sin x1: sparse, but of high degree."""

    def build(self) -> Problem:
        inputs = dict.fromkeys(("x1", "x2", "x3"), Uniform(low=-math.pi, high=math.pi))
        first, second = (1 + B * math.pi**4 / 5) ** 2 / 2, A**2 / 8
        first_and_third = 8 * B**2 * math.pi**8 / 225
        variance = first + second + first_and_third
        reference = Reference(
            A / 2,
            math.sqrt(variance),
            "closed form",
            sobol_first=(first / variance, second / variance, 0),
            sobol_total=((first + first_and_third) / variance, second / variance, first_and_third / variance),
        )
        return Problem(inputs, self.formula(ishigami), {"y": reference})
