"""Outputs of which much of the variance lies beyond the largest run, with moments by Gauss quadrature."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from cases import TEST_POINTS, Array
from scipy import special, stats

from problems.problem import Reference

_NODES = 36


@dataclass
class Skewed:
    name: str
    runs: int
    formula: Callable[..., Array]
    laws: list[Any]

    def __post_init__(self) -> None:
        self.inputs = {f"x{number}": law for number, law in enumerate(self.laws)}
        scores, weights = special.roots_hermitenorm(_NODES)
        tails = special.ndtr(-np.abs(scores))
        axes = [np.where(scores < 0, law.ppf(tails), law.isf(tails)) for law in self.laws]
        y, mass = self.formula(*np.meshgrid(*axes)), np.prod(np.meshgrid(*[weights] * len(axes)), axis=0)
        mean = np.average(y, weights=mass)
        self.reference = Reference(mean, np.sqrt(np.average((y - mean) ** 2, weights=mass)), "quadrature")

    def model(self, x: Array) -> Array:
        return self.formula(*x.T)

    def test(self, seed: int) -> tuple[Array, Array]:
        rng = np.random.default_rng(seed)
        x = np.column_stack([law.rvs(size=TEST_POINTS, random_state=rng) for law in self.laws])
        return x, self.model(x)


def skewed_cases() -> list[Skewed]:
    normal, log, uniform = stats.norm, stats.lognorm, stats.uniform(0.5, 1)
    return [
        Skewed("growth", 40, lambda a, b, c: np.exp(0.9 * a + 0.8 * b) + 0.3 * c, [normal()] * 3),
        Skewed(
            "crack",
            40,
            lambda a, b, c, d: a * (b * np.sqrt(c + 0.2)) ** 3 + 0.1 * d,
            [log(0.4), normal(1, 0.15), log(0.5), normal()],
        ),
        Skewed(
            "dose",
            40,
            lambda a, b, c, d: a * np.exp(-b * c) + 0.2 * d,
            [log(0.6), normal(2, 0.4), uniform, log(0.5)],
        ),
        Skewed(
            "flood",
            30,
            lambda a, b, c, d: (a / (b * np.sqrt(c))) ** 0.6 + 0.3 * d,
            [stats.gamma(3), log(0.25), uniform, normal()],
        ),
        Skewed("catenary", 45, lambda a, b, c: np.cosh(0.8 * a + 0.4 * b) + 0.3 * c, [normal()] * 3),
        Skewed(
            "loss", 50, lambda a, b, c, d: a * b + c * d**2, [log(0.7), log(0.4), log(0.3), stats.expon()]
        ),
        Skewed(
            "onset",
            45,
            lambda a, b, c: np.logaddexp(0, 2 * a + b - 1) ** 1.5 * c,
            [normal(), normal(), log(0.2)],
        ),
    ]
