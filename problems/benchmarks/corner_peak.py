"""Genz's corner peak, with the three decays of coefficients in the slides of Jakeman, Eldred and Sargsyan."""

from functools import partial
from typing import Literal

import numpy as np
from pydantic import Field
from scipy import special, stats

from problems.benchmarks.references import from_variances, numbered
from problems.inputs.distributions import Uniform
from problems.model import Array
from problems.problem import BuiltIn, Problem, Reference

COEFFICIENT_SUM = 0.25


def corner_peak(c: Array, x: Array) -> Array:
    y: Array = (1 + x @ c) ** -(len(c) + 1)
    return y


def _reference(c: Array) -> Reference:
    """Moments and Sobol indices from integrals in one and two variables.

    (1 + c·x)^−n is the mean of exp(−t c·x) over t ~ gamma(n), and that exponential factorises by input.
    """
    gamma = stats.gamma(len(c) + 1)
    t = np.geomspace(gamma.ppf(1e-18) / 2, gamma.isf(1e-18), 128)
    weights = gamma.pdf(t) * t
    weights /= weights.sum()
    means = special.exprel(-c[:, None] * t)
    mean = means.prod(axis=0) @ weights
    # For each input, the mean of exp(−t c x) exp(−t′ c x′): with x′ independent of x, and with x′ = x.
    independent = means[:, :, None] * means[:, None, :]
    shared = special.exprel(-c[:, None, None] * (t[:, None] + t))
    all_independent, all_shared = independent.prod(axis=0), shared.prod(axis=0)
    variance = weights @ (all_shared - all_independent) @ weights
    first = (all_independent * (shared / independent - 1)) @ weights @ weights
    total = (all_shared * (1 - independent / shared)) @ weights @ weights
    return from_variances(mean, variance, first.clip(0), total.clip(0), "integrals in one and two variables")


class CornerPeak(BuiltIn):
    """(1 + c·x)^−(D+1) on the unit cube: smooth, with inputs of like or of very unlike weight."""

    dimension: int = Field(10, ge=1, le=100)
    decay: Literal["none", "quadratic", "exponential"] = "quadratic"
    """How the coefficients fall: c⁽¹⁾, c⁽²⁾ or c⁽³⁾ of Jakeman et al."""

    def build(self) -> Problem:
        k = np.arange(1.0, self.dimension + 1)
        c = {"none": k - 0.5, "quadratic": k**-2, "exponential": 1e-8 ** (k / self.dimension)}[self.decay]
        c *= COEFFICIENT_SUM / c.sum()
        inputs = numbered("x", self.dimension, Uniform(low=0, high=1))
        return Problem(inputs, self.formula(partial(corner_peak, c)), {"y": _reference(c)})
