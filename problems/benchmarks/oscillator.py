"""The damped oscillator in the slides of Jakeman, Eldred and Sargsyan, on the ranges of Dakota's driver."""

import numpy as np

from problems.benchmarks.references import uniform_problem
from problems.model import Array
from problems.problem import BuiltIn, Problem

RANGES = {
    "damping": (0.08, 0.12, 7),
    "stiffness": (0.03, 0.04, 7),
    "force": (0.08, 0.12, 2),
    "frequency": (0.8, 1.2, 18),
    "position": (0.45, 0.55, 2),
    "velocity": (-0.05, 0.05, 2),
}
TIME = 20


def final_position(x: Array) -> Array:
    """x″ + γx′ + kx = f cos ωt, solved exactly. Over the whole range it is underdamped."""
    damping, stiffness, force, frequency, position, velocity = x.T
    steady = force / (stiffness - frequency**2 + 1j * damping * frequency)
    natural = np.sqrt(stiffness - damping**2 / 4)
    cosine = position - steady.real
    sine = (velocity + frequency * steady.imag + damping / 2 * cosine) / natural
    free = np.exp(-damping / 2 * TIME) * (cosine * np.cos(natural * TIME) + sine * np.sin(natural * TIME))
    y: Array = free + (steady * np.exp(1j * frequency * TIME)).real
    return y


class Oscillator(BuiltIn):
    """Position of a forced, damped oscillator at t = 20: of high degree in one input."""

    def build(self) -> Problem:
        return uniform_problem(self, final_position, RANGES)
