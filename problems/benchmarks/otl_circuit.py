"""The output-transformerless push-pull circuit, as the UQTestFuns collection gives it."""

from problems.benchmarks.references import uniform_problem
from problems.model import Array
from problems.problem import BuiltIn, Problem

RANGES = {
    "rb1": (50, 150, 8),
    "rb2": (25, 70, 6),
    "rf": (0.5, 3, 3),
    "rc1": (1.2, 2.5, 7),
    "rc2": (0.25, 1.2, 3),
    "gain": (50, 300, 10),
}


def midpoint_voltage(x: Array) -> Array:
    rb1, rb2, rf, rc1, rc2, gain = x.T
    base, load = 12 * rb2 / (rb1 + rb2), gain * (rc2 + 9)
    y: Array = ((base + 0.74 + 0.74 * rf / rc1) * load + 11.35 * rf) / (load + rf)
    return y


class OtlCircuit(BuiltIn):
    """Midpoint voltage of a push-pull amplifier with no output transformer."""

    def build(self) -> Problem:
        return uniform_problem(self, midpoint_voltage, RANGES)
