"""The borehole function with uniform inputs, on the ranges of the R package TestFunctions."""

import numpy as np

from problems.benchmarks.references import uniform_problem
from problems.model import Array
from problems.problem import BuiltIn, Problem

RANGES = {
    "radius": (0.05, 0.15, 6),
    "influence_radius": (100, 50_000, 40),
    "upper_transmissivity": (63_070, 115_600, 2),
    "upper_head": (990, 1110, 2),
    "lower_transmissivity": (63.1, 116, 4),
    "lower_head": (700, 820, 2),
    "length": (1120, 1680, 6),
    "conductivity": (9855, 12_045, 3),
}


def flow_rate(x: Array) -> Array:
    radius, influence, upper, upper_head, lower, lower_head, length, conductivity = x.T
    resistance = np.log(influence / radius) * (1 / upper + 1 / lower)
    y: Array = 2 * np.pi * (upper_head - lower_head) / (resistance + 2 * length / (radius**2 * conductivity))
    return y


class Borehole(BuiltIn):
    """Flow of water through a borehole between two aquifers, in m³ a year."""

    def build(self) -> Problem:
        return uniform_problem(self, flow_rate, RANGES)
