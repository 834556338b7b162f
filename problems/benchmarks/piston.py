"""The piston function, as the UQTestFuns collection gives it."""

import numpy as np

from problems.benchmarks.references import uniform_problem
from problems.model import Array
from problems.problem import BuiltIn, Problem

RANGES = {
    "mass": (30, 60, 6),
    "area": (0.005, 0.02, 14),
    "volume": (0.002, 0.01, 12),
    "stiffness": (1000, 5000, 10),
    "pressure": (90_000, 110_000, 4),
    "ambient_temperature": (290, 296, 2),
    "gas_temperature": (340, 360, 2),
}


def cycle_time(x: Array) -> Array:
    mass, area, initial_volume, stiffness, pressure, ambient, gas = x.T
    energy = pressure * initial_volume * ambient / gas
    force = pressure * area + 19.62 * mass - stiffness * initial_volume / area
    volume = area / (2 * stiffness) * (np.sqrt(force**2 + 4 * stiffness * energy) - force)
    y: Array = 2 * np.pi * np.sqrt(mass / (stiffness + energy * (area / volume) ** 2))
    return y


class Piston(BuiltIn):
    """Time of one cycle of a piston in a cylinder, in seconds."""

    def build(self) -> Problem:
        return uniform_problem(self, cycle_time, RANGES)
