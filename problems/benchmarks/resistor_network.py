"""The resistor network in the slides of Jakeman, Eldred and Sargsyan, with parameter values of our own."""

import numpy as np
from pydantic import Field

from problems.benchmarks.references import by_sampling, numbered
from problems.inputs.distributions import Uniform
from problems.model import Array
from problems.problem import BuiltIn, Problem


def far_end_voltage(x: Array) -> Array:
    """The voltage at the end of a ladder, whose every stage is a resistor in series and one to ground."""
    # Work back from one volt at the far end to the source that it takes, then scale to a source of one.
    voltage, current = np.ones(len(x)), np.zeros(len(x))
    for series, to_ground in x.T.reshape(-1, 2, len(x))[::-1]:
        current += voltage / to_ground
        voltage += current * series
    return 1 / voltage


class ResistorNetwork(BuiltIn):
    """Voltage at the far end of a ladder of resistors: many inputs of like weight."""

    dimension: int = Field(40, ge=2, le=200, multiple_of=2)
    tolerance: float = Field(0.1, gt=0, lt=1)
    """Each resistance is uniform within 1 ± tolerance. This is ε in Jakeman et al."""

    def build(self) -> Problem:
        resistance = Uniform(low=1 - self.tolerance, high=1 + self.tolerance)
        reference = by_sampling(far_end_voltage, self.dimension, resistance)
        inputs = numbered("r", self.dimension, resistance)
        return Problem(inputs, self.formula(far_end_voltage), {"y": reference})
