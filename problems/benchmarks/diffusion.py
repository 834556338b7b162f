"""One-dimensional diffusion with a random diffusivity.

The equations are Eqs. 2 to 4 in the slides of Jakeman, Eldred and Sargsyan. They give no parameter values,
so these are our own.
"""

from functools import lru_cache, partial
from typing import Literal, Self

import numpy as np
from numpy.polynomial import legendre
from pydantic import Field, model_validator

from problems.benchmarks.references import by_sampling, numbered
from problems.inputs.distributions import Normal, Uniform
from problems.inputs.karhunen_loeve import Modes, leading_modes
from problems.model import Array
from problems.problem import BuiltIn, Problem

PROBE = 1 / 3
LEAST_DIFFUSIVITY = 0.1
"""The minimum of the affine diffusivity, whose mean is 1, over all positions and all inputs."""
LOG_STD = 0.5

# Three Gauss panels, of which the first ends at the probe.
_PANEL_NODES, _PANEL_WEIGHTS = legendre.leggauss(64)
NODES = ((np.arange(3)[:, None] + (_PANEL_NODES + 1) / 2) / 3).ravel()
WEIGHTS = np.tile(_PANEL_WEIGHTS, 3) / 6


def solution_at_probe(diffusivity: Array) -> Array:
    """The N values of u(1/3), for a diffusivity of N × nodes.

    −(a u′)′ = 1 integrates to a u′ = C − x, and u(1) = 0 fixes C.
    """
    powers = WEIGHTS * np.array([np.ones_like(NODES), NODES])
    whole, whole_x, part, part_x = np.vstack([powers, powers * (NODES < PROBE)]) @ (1 / diffusivity).T
    y: Array = whole_x / whole * part - part_x
    return y


@lru_cache(maxsize=4)
def _integrals_up_to(points: int) -> Array:
    """Nodes × points: the weights that integrate each panel's interpolant from 0 to evenly spaced points."""
    degree = len(_PANEL_NODES) - 1
    antiderivatives = legendre.legint(np.linalg.inv(legendre.legvander(_PANEL_NODES, degree)), lbnd=-1)
    ends = np.clip(6 * np.linspace(0, 1, points) - 2 * np.arange(3)[:, None] - 1, -1, 1)
    weights: Array = np.vstack([legendre.legval(panel, antiderivatives) for panel in ends]) / 6
    return weights


def whole_solution(diffusivity: Array, points: int) -> Array:
    """The solution at evenly spaced positions, N × points, for a diffusivity of N × nodes."""
    inverse = 1 / diffusivity
    constant = inverse @ (WEIGHTS * NODES) / (inverse @ WEIGHTS)
    u: Array = ((constant[:, None] - NODES) * inverse) @ _integrals_up_to(points)
    # The boundary values are exact, where the sums leave rounding errors.
    u[:, [0, -1]] = 0
    return u


@lru_cache(maxsize=16)
def _modes(correlation_length: float, count: int) -> Modes:
    return leading_modes("gaussian", NODES[:, None] / correlation_length, WEIGHTS, count)


class Diffusion(BuiltIn):
    """u(1/3) where −(a u′)′ = 1 and u(0) = u(1) = 0, with a Karhunen-Loève field for a."""

    dimension: int = Field(14, ge=1, le=100)
    correlation_length: float = Field(0.1, ge=0.025)
    field: Literal["affine", "lognormal"] = "affine"
    points: int | None = Field(None, ge=3, le=100_000, exclude_if=lambda points: points is None)
    """Adds the fields u and x at this many positions. If None, it is no part of the stored runs' key."""

    @model_validator(mode="after")
    def _has_the_modes(self) -> Self:
        if (count := len(_modes(self.correlation_length, self.dimension).shares)) < self.dimension:
            raise ValueError(
                f"the field has only {count} modes above rounding. Lower dimension or correlation_length"
            )
        return self

    def diffusivity(self, x: Array) -> Array:
        """The diffusivity at the quadrature nodes, N × nodes, for N × D Karhunen-Loève coefficients."""
        modes = _modes(self.correlation_length, self.dimension)
        if self.field == "lognormal":
            return np.exp(modes.combine(LOG_STD * x))
        reach = float((np.sqrt(modes.shares) @ np.abs(modes.shapes)).max())
        return 1 + modes.combine((1 - LEAST_DIFFUSIVITY) / reach * x)

    def _at_probe(self, x: Array) -> Array:
        return solution_at_probe(self.diffusivity(x))

    def _with_fields(self, points: int, x: Array) -> dict[str, Array]:
        diffusivity = self.diffusivity(x)
        return {
            "y": solution_at_probe(diffusivity),
            "u": whole_solution(diffusivity, points),
            "x": np.tile(np.linspace(0, 1, points), (len(x), 1)),
        }

    def build(self) -> Problem:
        each = Normal(mean=0, std=1) if self.field == "lognormal" else Uniform(low=-1, high=1)
        reference = by_sampling(self._at_probe, self.dimension, each)
        model = self.formula(partial(self._with_fields, self.points) if self.points else self._at_probe)
        return Problem(numbered("xi", self.dimension, each), model, {"y": reference})
