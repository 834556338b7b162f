"""The two functions of the worked examples in Petrou (2025), Eqs. 3.9 and 2.32."""

import math

from problems.inputs.distributions import Normal
from problems.model import Array
from problems.problem import BuiltIn, Problem, Reference


def linear(x: Array) -> Array:
    return x[:, 0] + x[:, 1]


def quadratic(x: Array) -> Array:
    return 10 * x[:, 0] ** 2 + 0.1 * x[:, 1] + 0.5 * x[:, 0] * x[:, 1]


class ToyLinear(BuiltIn):
    """x1 + x2, with normal inputs."""

    def build(self) -> Problem:
        inputs = {"x1": Normal(mean=1, std=2), "x2": Normal(mean=0, std=1)}
        reference = Reference(1, math.sqrt(5), "closed form", sobol_first=(0.8, 0.2), sobol_total=(0.8, 0.2))
        return Problem(inputs, self.formula(linear), {"y": reference})


class ToyQuadratic(BuiltIn):
    """10 x1² + 0.1 x2 + 0.5 x1 x2, with standard normal inputs."""

    def build(self) -> Problem:
        inputs = dict.fromkeys(("x1", "x2"), Normal(mean=0, std=1))
        first, second, both = 200, 0.01, 0.25
        variance = first + second + both
        reference = Reference(
            10,
            math.sqrt(variance),
            "closed form",
            sobol_first=(first / variance, second / variance),
            sobol_total=((first + both) / variance, (second + both) / variance),
        )
        return Problem(inputs, self.formula(quadratic), {"y": reference})
