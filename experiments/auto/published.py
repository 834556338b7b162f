"""Published test functions that `auto` was not developed on. Each has 10 runs per input, and at least 30.

They are as collected by Surjanovic and Bingham, Virtual Library of Simulation Experiments (2013). Once the
method has been changed after a look at these, its figures need others.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from cases import Array, Sampled
from scipy import stats

from solvers.inputs.space import InputSpace

UNIT = stats.uniform()
HARTMANN_WIDTHS = [
    [10, 3, 17, 3.5, 1.7, 8],
    [0.05, 10, 17, 0.1, 8, 14],
    [3, 3.5, 1.7, 10, 17, 8],
    [17, 8, 0.05, 10, 0.1, 14],
]
HARTMANN_CENTRES = [
    [0.1312, 0.1696, 0.5569, 0.0124, 0.8283, 0.5886],
    [0.2329, 0.4135, 0.8307, 0.3736, 0.1004, 0.9991],
    [0.2348, 0.1451, 0.3522, 0.2883, 0.3047, 0.6650],
    [0.4047, 0.8828, 0.8732, 0.5743, 0.1091, 0.0381],
]
WELCH_SLOPES = [
    0,
    0.05,
    0.08,
    0,
    1,
    -0.03,
    0.03,
    0,
    -0.09,
    -0.01,
    -0.07,
    0,
    0,
    -0.04,
    0.06,
    0,
    -0.01,
    -0.03,
    -5,
    0,
]


def robot_arm(x: Array) -> Array:
    """An and Owen (2001)."""
    return np.abs(np.sum(x[4:] * np.exp(1j * x[:4].cumsum(axis=0)), axis=0))


def friedman(x: Array) -> Array:
    """Friedman (1991)."""
    return 10 * np.sin(np.pi * x[0] * x[1]) + 20 * (x[2] - 0.5) ** 2 + 10 * x[3] + 5 * x[4]


def dette_pepelyshev(x: Array) -> Array:
    """Dette and Pepelyshev (2010)."""
    curved = 4 * (x[0] - 2 + 8 * x[1] - 8 * x[1] ** 2) ** 2 + (3 - 4 * x[1]) ** 2
    return (
        curved
        + 16 * np.sqrt(x[2] + 1) * (2 * x[2] - 1) ** 2
        + np.arange(4, 9) @ np.log1p(x[2:].cumsum(axis=0)[1:])
    )


def welch(x: Array) -> Array:
    """Welch et al. (1992)."""
    return (
        5 * x[11] / (1 + x[0]) + 5 * (x[3] - x[19]) ** 2 + 40 * x[18] ** 3 + x[12] ** 2 / 4 + WELCH_SLOPES @ x
    )


def hartmann(x: Array) -> Array:
    """Dixon and Szegö (1978)."""
    distances = np.einsum("kd,nkd->kn", HARTMANN_WIDTHS, (x.T[:, None] - HARTMANN_CENTRES) ** 2)
    return -np.array([1, 1.2, 3, 3.2]) @ np.exp(-distances)


def sulfur(x: Array) -> Array:
    """Charlson et al. (1992), up to its constant factor."""
    return -x[0] * x[1] * np.prod(x, axis=0)


def cantilever(x: Array) -> Array:
    """Eldred et al. (2007): the displacement, for a width of 4 and a thickness of 2."""
    return 4 * 100**3 / (x[0] * 8) * np.hypot(x[2] / 4, x[1] / 16)


def gramacy_lee(x: Array) -> Array:
    """Gramacy and Lee (2009), without noise."""
    return np.exp(np.sin((0.9 * (x[0] + 0.48)) ** 10)) + x[1] * x[2] + x[3]


def park(x: Array) -> Array:
    """Park (1991), the first function."""
    root = np.sqrt(1 + (x[1] + x[2] ** 2) * x[3] / x[0] ** 2)
    return x[0] / 2 * (root - 1) + (x[0] + 3 * x[3]) * np.exp(1 + np.sin(x[2]))


def franke(x: Array) -> Array:
    """Franke (1979)."""
    a, b = 9 * x
    peaks = 0.75 * np.exp(-((a - 2) ** 2 + (b - 2) ** 2) / 4) + 0.5 * np.exp(
        -((a - 7) ** 2 + (b - 3) ** 2) / 4
    )
    return (
        peaks
        + 0.75 * np.exp(-((a + 1) ** 2) / 49 - (b + 1) / 10)
        - 0.2 * np.exp(-((a - 4) ** 2) - (b - 7) ** 2)
    )


def currin(x: Array) -> Array:
    """Currin et al. (1988), the exponential function."""
    return (
        -np.expm1(-0.5 / x[1])
        * np.polyval([2300, 1900, 2092, 60], x[0])
        / np.polyval([100, 500, 4, 20], x[0])
    )


def branin(x: Array) -> Array:
    """Dixon and Szegö (1978)."""
    valley = x[1] - 5.1 * (x[0] / 2 / np.pi) ** 2 + 5 * x[0] / np.pi - 6
    return valley**2 + 10 * (1 - 1 / (8 * np.pi)) * np.cos(x[0]) + 10


SULFUR = zip(
    (0.76, 0.85, 0.39, 0.3, 5, 1.7, 71, 0.5, 5.5), (1.2, 1.1, 1.1, 1.3, 1.4, 1.2, 1.15, 1.5, 1.5), strict=True
)
INPUTS: dict[Callable[[Array], Array], list[Any]] = {
    robot_arm: [stats.uniform(0, 2 * np.pi)] * 4 + [UNIT] * 4,
    friedman: [UNIT] * 5,
    dette_pepelyshev: [UNIT] * 8,
    welch: [stats.uniform(-0.5, 1)] * 20,
    hartmann: [UNIT] * 6,
    sulfur: [stats.lognorm(np.log(factor), scale=median) for median, factor in SULFUR],
    cantilever: [stats.norm(2.9e7, 1.45e6), stats.norm(500, 100), stats.norm(1000, 100)],
    gramacy_lee: [UNIT] * 6,
    park: [UNIT] * 4,
    franke: [UNIT] * 2,
    currin: [UNIT] * 2,
    branin: [stats.uniform(-5, 15), stats.uniform(0, 15)],
}


class Published(Sampled):
    def __init__(self, function: Callable[[Array], Array]) -> None:
        self.name, self.function = function.__name__, function
        self.inputs = {f"x{d}": one for d, one in enumerate(INPUTS[function])}
        self.space, self.runs = InputSpace(self.inputs), max(10 * len(self.inputs), 30)

    def model(self, x: Array) -> Array:
        return self.function(x.T)
